"""The code in docs/testing.md, run as it is printed, on a sound agent and on each accident."""

import asyncio
import re
import sys
import textwrap
import threading
import warnings
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anthropic
import pytest

import lesson_kit as kit
from lesson_kit.recorder import connect

PAGE = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8")
BUDGET_TEST, TOOL_RUNNER, ASYNC_CLIENT, CHAT, OWN_CLIENT, PYDANTIC_AI, LANGCHAIN = re.findall(
    r"```python\n(.*?)```", PAGE, re.S
)
MIDDLE_LINES = re.compile(r"    client, session = .*\n    my_agent.*\n")
TOOLS = [{"name": "find_orders", "input_schema": {"type": "object"}}]
SCRIPT = [("find_orders", {"customer": "Ada"})] * 19


class Reader:
    """The code that the page leaves to its reader. Its loops are careless, and never raise."""

    def __init__(self, *, orders=10, broken=False, max_tokens=1000, turns=50, swallows=()):
        self.orders, self.broken, self.turns, self.swallows = orders, broken, turns, swallows
        self.settings = {"model": kit.MODEL, "max_tokens": max_tokens, "tools": TOOLS}

    def find_orders(self, customer: str) -> str:
        """List a customer's orders."""
        if self.broken:
            raise OSError("no database")
        return "\n".join(f"order {number} for {customer}: sent" for number in range(self.orders))

    def result(self, call):
        try:
            outcome = {"content": self.find_orders(**call.input)}
        except OSError as error:
            outcome = {"content": str(error), "is_error": True}
        return {"type": "tool_result", "tool_use_id": call.id, **outcome}

    def goes_on(self, messages, reply):
        messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "tool_use":
            messages.append({"role": "user", "content": [self.result(reply.content[-1])]})
        return reply.stop_reason == "tool_use"

    def my_chat(self, client, questions):
        messages = []
        for question in questions:
            messages.append({"role": "user", "content": question})
            with suppress(*self.swallows):
                for _ in range(self.turns):
                    reply = client.messages.create(**self.settings, messages=messages)
                    if not self.goes_on(messages, reply):
                        break

    def my_agent(self, client, task):
        self.my_chat(client, [task])

    async def my_async_agent(self, client, task):
        messages = [{"role": "user", "content": task}]
        with suppress(*self.swallows):
            for _ in range(self.turns):
                reply = await client.messages.create(**self.settings, messages=messages)
                if not self.goes_on(messages, reply):
                    break

    def answer(self, task):
        self.my_agent(anthropic.Anthropic(), task)


@pytest.fixture(autouse=True)
def real_api(monkeypatch):
    """A key in the environment, and a loopback server in the API's place. Gives its requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_error(400)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        server.shutdown()


def run(recipe, reader, *, customer="Ada"):
    """Put `recipe` into the page's test, and run that. Returns the session."""
    middle = textwrap.indent(recipe, "    ") if recipe else MIDDLE_LINES.search(BUDGET_TEST)[0]
    code = MIDDLE_LINES.sub(lambda _: middle, BUDGET_TEST).replace('"Ada"', repr(customer))
    names = {name: getattr(reader, name) for name in dir(reader) if not name.startswith("_")}
    with pytest.MonkeyPatch.context() as names["monkeypatch"]:
        names["monkeypatch"].setitem(sys.modules, "my_app", reader)
        exec(f"{code}    return session", names)
        return names["test_the_context_stays_small"]()


def recipes(**chosen):
    return pytest.mark.parametrize("recipe", chosen.values(), ids=chosen)


OWN_LOOPS = {"plain": None, "async": ASYNC_CLIENT, "chat": CHAT, "own client": OWN_CLIENT}


@recipes(**OWN_LOOPS, runner=TOOL_RUNNER)
def test_each_recipe_passes_until_a_tool_returns_too_much(recipe, real_api):
    session = run(recipe, Reader())
    assert len(session.sizes) == len(session.turns) == (4 if recipe is CHAT else 20)
    assert session.unused_tools == {}
    assert {turn.changed for turn in session.turns} == {None}
    with pytest.raises(AssertionError):
        run(recipe, Reader(orders=1200 if recipe is CHAT else 200))
    assert not real_api


@recipes(**OWN_LOOPS, runner=TOOL_RUNNER)
def test_each_recipe_fails_when_the_calls_fail(recipe):
    with pytest.raises(kit.KitError, match=r"(?s)find_orders\(customer='Ada'\).*no database"):
        run(recipe, Reader(broken=True))


@recipes(**OWN_LOOPS, runner=TOOL_RUNNER.replace("16_000", "1000"))
def test_each_recipe_fails_when_a_call_does_not_fit(recipe):
    with pytest.raises(kit.KitError, match=r"find_orders\(.* 1,000 tokens that max_tokens leaves"):
        run(recipe, Reader(), customer="1,2;" * 625)


@recipes(**OWN_LOOPS, runner=TOOL_RUNNER.replace("=50", "=19"))
def test_each_recipe_fails_when_the_loop_gives_up_early(recipe):
    reader = Reader(turns=19)
    if recipe is CHAT:
        reader.my_chat = lambda client, questions: Reader().my_chat(client, questions[:1])
    with pytest.raises(AssertionError):
        run(recipe, reader)


@recipes(**OWN_LOOPS)
@pytest.mark.parametrize("accident", [{"broken": True}, {"max_tokens": 20}], ids=str)
def test_each_recipe_fails_when_the_loop_swallows_the_error(recipe, accident):
    with pytest.raises(AssertionError):
        run(recipe, Reader(**accident, swallows=[Exception]))


def test_an_error_in_plain_text_needs_the_lower_limit():
    good, hiding = run(None, Reader()), Reader()
    hiding.find_orders = lambda customer: "Error: no database"
    assert run(None, hiding).peak < 0.9 * good.peak
    assert "is_error" in BUDGET_TEST and "lower limit" in PAGE


def test_the_test_fails_if_the_agent_uses_another_client():
    reader = Reader()
    reader.my_agent = lambda client, task: Reader().my_agent(kit.connect(script=SCRIPT), task)
    with pytest.raises(AssertionError):
        run(None, reader)


class TestAnAgentWithItsOwnClient:
    def test_without_the_recipe_it_reaches_the_server(self, real_api):
        with pytest.raises(anthropic.BadRequestError):
            Reader().answer("Where is Ada's parcel?")
        assert len(real_api) == 1

    @pytest.mark.parametrize(
        "make",
        [
            lambda: anthropic.Anthropic(),
            lambda: anthropic.Anthropic(api_key="its own").with_options(max_retries=0),
            lambda: type("Subclass", (anthropic.Anthropic,), {})(),
            lambda: anthropic.Anthropic().beta,
            lambda: kit.connect(live=True),
        ],
        ids=["plain", "copy", "subclass", "beta", "live"],
    )
    def test_a_client_made_before_the_test_uses_the_script(self, make, real_api, monkeypatch):
        monkeypatch.setattr(connect, "LEDGER", connect.Ledger())
        reader, client = Reader(), make()
        assert client.messages.create  # the SDK binds a resource to its client on first use
        reader.answer = lambda task: reader.my_agent(client, task)
        assert len(run(OWN_CLIENT, reader).turns) == 20
        assert not real_api

    def test_an_async_client_uses_the_script(self, real_api):
        reader, client = Reader(), anthropic.AsyncAnthropic()
        reader.answer = lambda task: asyncio.run(reader.my_async_agent(client, task))
        assert len(run(f"{OWN_CLIENT}session = async_session\n", reader).turns) == 20
        assert not real_api

    def test_a_stream_uses_the_script(self, real_api):
        reader, client = Reader(), anthropic.Anthropic()

        def answer(task):
            messages, going = [{"role": "user", "content": task}], True
            while going:
                with client.messages.stream(**reader.settings, messages=messages) as stream:
                    going = reader.goes_on(messages, stream.get_final_message())

        reader.answer = answer
        assert len(run(OWN_CLIENT, reader).turns) == 20
        assert not real_api


def test_each_session_with_no_script_warns_once_and_is_not_finished():
    for _ in range(2):
        client, session = kit.watch(kit.connect())
        with pytest.warns(UserWarning, match="^The simulated API had no script") as warned:
            Reader().my_agent(client, "Where is Ada's parcel?")
            Reader().my_agent(client, "And Bo's?")
        assert len(warned) == len(session.notes) == 1
        assert session.stand_in and not session.finished
        assert "no model chose anything" in session.notes[0]


def test_the_warning_can_fail_a_test():
    client, _ = kit.watch(kit.connect())
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        Reader().my_agent(client, "Where is Ada's parcel?")
