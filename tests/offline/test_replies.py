"""What the simulated API answers, and what it says that cost."""

import asyncio
import json
import socket
import tracemalloc
from datetime import date
from typing import Literal

import anthropic
import httpx2
import pydantic
import pytest

from lesson_kit import count_request, request_size
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.counting.text import count_text
from lesson_kit.offline import (
    SIMULATED_HEADER,
    Refusal,
    Reply,
    SimulatedAPI,
    ToolCall,
    simulated_async_client,
    simulated_client,
)

HELLO = [{"role": "user", "content": "Hello"}]
REQUEST = {"model": COURSE_MODEL, "max_tokens": 2000, "messages": HELLO}
TOOLS = [{"name": "add", "input_schema": {"type": "object"}}]
ADD = ToolCall("add", {"a": 1, "b": 2})
THOUGHT = "I should add the two numbers with the tool. " * 30
BUSY = Reply("Adding نان.", THOUGHT, [ADD])
CACHED = {"type": "ephemeral"}
LONG = "Keep your answers short. " * 200
LONG_TOOL = {**TOOLS[0], "description": LONG, "cache_control": CACHED}


def answered(response):
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": "three"}
        for block in response.content
        if block.type == "tool_use"
    ]
    return [*HELLO, response.to_param(), {"role": "user", "content": results or "three"}]


@pytest.mark.parametrize(
    ("model", "thinking", "calls", "framing"),
    [
        (COURSE_MODEL, anthropic.omit, 0, 2),
        (COURSE_MODEL, anthropic.omit, 1, 5),
        (COURSE_MODEL, {"type": "adaptive", "display": "summarized"}, 1, 5),
        ("claude-opus-4-7", {"type": "adaptive"}, 0, 6),
        ("claude-sonnet-4-6", {"type": "adaptive"}, 0, 3),
        ("claude-haiku-4-5", {"type": "enabled", "budget_tokens": 1024}, 1, 12),
    ],
)
def test_the_next_request_is_this_one_plus_its_reply_and_what_arrived(
    sender, model, thinking, calls, framing
):
    send = sender(BUSY._replace(calls=[ADD] * calls))
    settings = {"model": model, "thinking": thinking, "tools": TOOLS}
    first = send(**settings)
    second = send(**settings, messages=answered(first))
    growth = request_size(second.usage) - request_size(first.usage)
    assert growth == first.usage.output_tokens + count_text("three", model) + framing
    assert first.usage.output_tokens_details.thinking_tokens == count_text(THOUGHT, model) + 5
    assert request_size(second.usage) == count_request(**settings, messages=answered(first))


def test_no_block_has_a_fixed_position_on_the_course_model(sender):
    send, messages, first_blocks = sender(), list(HELLO), set()
    for _ in range(2):
        response = send(messages=messages)
        first_blocks.add(response.content[0].type)
        messages += [response.to_param(), *HELLO]
    assert first_blocks == {"thinking", "text"}


def test_thinking_is_hidden_unless_asked_for(sender):
    notes = sender(BUSY)(thinking={"type": "adaptive", "display": "updates"})
    assert notes.content[0].thinking == THOUGHT
    assert sender(BUSY)().content[0].thinking == ""
    shown = sender(BUSY)(thinking={"type": "adaptive", "display": "summarized"})
    assert shown.content[0].thinking == THOUGHT
    assert [block.type for block in sender(BUSY)(model="claude-haiku-4-5").content] == ["text"]


def test_every_response_and_call_has_a_fresh_id(sender):
    responses = [sender(Reply(calls=[ADD, ADD]))(tools=TOOLS) for _ in range(2)]
    ids = [thing.id for response in responses for thing in (response, *response.content[1:])]
    assert len(set(ids)) == 6


def test_a_careless_double_can_reuse_ids_and_ignore_the_window(sender):
    send = sender(new_id=lambda kind: f"{kind}_1", window=10**9)
    huge = [{"role": "user", "content": "1," * 110_000}]
    assert send().id == send(model="claude-haiku-4-5", messages=huge).id == "msg_1"


def test_a_stream_carries_the_same_message():
    api = SimulatedAPI(lambda request: BUSY._replace(chunk_characters=3), new_id=lambda kind: kind)
    client = simulated_client(api)
    arguments = {
        **REQUEST,
        "tools": TOOLS,
        "thinking": {"type": "adaptive", "display": "summarized"},
    }
    with client.messages.stream(**arguments) as stream:
        streamed = stream.get_final_message()
        assert stream.response.headers[SIMULATED_HEADER] == "1"
    whole = client.messages.create(**arguments)
    assert streamed.to_dict(exclude_none=True) == whole.to_dict(exclude_none=True)


def test_a_stream_is_made_as_it_is_read():
    call = ToolCall("add", {"command": "echo 1\n" * 20_000})
    api = SimulatedAPI(lambda request: Reply(calls=[call], chunk_characters=3))
    body = {**REQUEST, "max_tokens": 128_000, "tools": TOOLS, "stream": True}
    response = api.handle(
        httpx2.Request("POST", "https://simulated.invalid/v1/messages", json=body)
    )
    tracemalloc.start()
    streamed = sum(map(len, response.stream))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert streamed > 6_000_000
    assert peak < 1_000_000


@pytest.mark.parametrize("max_tokens", [0, 3, 100, 400, 700])
def test_max_tokens_cuts_the_reply(sender, max_tokens):
    response = sender(Reply(LONG, THOUGHT))(max_tokens=max_tokens)
    assert (response.stop_reason, response.usage.output_tokens) == ("max_tokens", max_tokens)
    text = "".join(block.text for block in response.content if block.type == "text")
    written = count_text(text) + response.usage.output_tokens_details.thinking_tokens
    assert LONG.startswith(text)
    assert max_tokens - 6 <= written <= max_tokens


def test_max_tokens_inside_a_call_leaves_plausible_arguments(sender):
    send = sender(Reply(calls=[ToolCall("add", {"path": "a.py", "text": LONG})]))
    response = send(tools=TOOLS, max_tokens=200)
    assert (response.stop_reason, response.content[-1].input) == ("max_tokens", {"path": "a.py"})
    deltas = [
        e.delta for e in send(tools=TOOLS, max_tokens=200, stream=True) if hasattr(e, "delta")
    ]
    partial = "".join(getattr(delta, "partial_json", "") for delta in deltas)
    assert partial.startswith('{"path": "a.py", "text": "Keep your')
    with pytest.raises(json.JSONDecodeError):
        json.loads(partial)


def test_input_and_output_share_the_window(sender):
    response = sender(Reply(LONG), window=300)()
    assert response.stop_reason == "model_context_window_exceeded"
    assert request_size(response.usage) + response.usage.output_tokens == 300


def test_a_stop_sequence_ends_the_text(sender):
    response = sender(Reply("one, two, three"))(stop_sequences=["three", "two"])
    assert (response.content[-1].text, response.stop_sequence) == ("one, ", "two")
    assert response.stop_reason == "stop_sequence"


def test_a_paused_turn_can_be_resumed(sender):
    send = sender(Reply("So far.", stop_reason="pause_turn"))
    messages = list(HELLO)
    for _ in range(3):
        messages.append(send(messages=messages).to_param())
    assert send(messages=messages).stop_reason == "pause_turn"


def test_a_pause_lets_only_that_reply_be_sent_back(sender):
    send = sender(Reply("So far.", stop_reason="pause_turn"))
    paused = {"role": "assistant", "content": send().content[-1].text}
    other_task = {"role": "user", "content": "Another task"}
    for messages in ([other_task, paused], [*HELLO, {"role": "assistant", "content": "It is"}]):
        with pytest.raises(anthropic.BadRequestError, match="prefill"):
            send(messages=messages)
    assert send(messages=[*HELLO, paused]).stop_reason == "pause_turn"


def test_dropping_old_thinking_loses_the_cache_from_there(sender):
    send, messages = sender(Reply("Yes.", THOUGHT)), [{"role": "user", "content": LONG}]
    for _ in range(3):
        last = send(messages=messages, cache_control=CACHED)
        messages += [last.to_param(), *HELLO]
    del messages[1]["content"][0]
    first = count_request(messages=messages[:1])
    assert 0 < send(messages=messages, cache_control=CACHED).usage.cache_read_input_tokens <= first


def test_tool_choice_binds_the_script(sender):
    def calls(reply, **choice):
        response = sender(reply)(model="claude-opus-5", tools=TOOLS, tool_choice=choice)
        return [block.name for block in response.content if block.type == "tool_use"]

    twice = Reply("Adding.", calls=[ADD, ADD])
    assert calls(twice, type="none") == []
    assert calls(twice, type="auto", disable_parallel_tool_use=True) == ["add"]
    assert calls(Reply("No."), type="tool", name="add") == ["add"]


def test_an_output_format_gets_json_of_that_shape():
    class Line(pydantic.BaseModel):
        day: date
        state: Literal["open", "shut"]

    class Report(pydantic.BaseModel):
        first: Line
        rest: list[Line]
        total: float | None

    parsed = simulated_client().messages.parse(**REQUEST, output_format=Report).parsed_output
    assert parsed.first.state == "open"


def test_the_cache_is_written_read_and_lost(sender):
    now = [0]
    send = sender(clock=lambda: now[0])

    def split(wait, system=LONG, **arguments):
        now[0] += wait
        usage = send(system=system, cache_control=CACHED, **arguments).usage
        return usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens

    prefix = count_request(**REQUEST, system=LONG) - 2
    assert split(0) == (2, 0, prefix)
    assert split(299) == split(299) == (2, prefix, 0)
    assert split(301) == (2, 0, prefix)
    assert split(0, model="claude-sonnet-5-5") == (2, 0, prefix)
    assert split(0, system=LONG + "!")[1] == 0
    assert split(0, system="Short.")[1:] == (0, 0)


def test_a_change_of_settings_loses_only_the_messages(sender):
    send = sender()
    system = [{"type": "text", "text": LONG, "cache_control": {**CACHED, "ttl": "1h"}}]
    arguments = {"system": system, "tools": TOOLS, "cache_control": CACHED}
    first = send(**arguments).usage.cache_creation
    second = send(**arguments, tool_choice={"type": "none"}).usage
    assert second.cache_read_input_tokens == first.ephemeral_1h_input_tokens > 1000
    assert second.cache_creation_input_tokens == first.ephemeral_5m_input_tokens > 0


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"tool_choice": {"type": "auto"}}, "messages"),
        ({"thinking": {"type": "adaptive", "display": "summarized"}}, "messages"),
        ({"output_config": {"effort": "medium"}}, "messages"),
        ({"extra_body": {"speed": "standard"}}, "messages"),
        ({"output_config": {"effort": "low"}}, "system"),
        ({"extra_body": {"speed": "fast"}}, "tools"),
        ({"system": [{"type": "text", "text": "Other.", "cache_control": CACHED}]}, "tools"),
        ({"tools": TOOLS}, "nothing"),
        ({"tools": [{**LONG_TOOL, "strict": None}]}, "messages"),
        ({"tools": [{**LONG_TOOL, "strict": True}]}, "nothing"),
        ({"tools": [{**LONG_TOOL, "input_examples": [{"a": 1}]}]}, "nothing"),
    ],
)
def test_a_change_loses_the_cache_from_its_section_on(sender, change, kept):
    def cached(send, **arguments):
        usage = send(**arguments).usage
        return usage.cache_read_input_tokens, usage.cache_creation_input_tokens

    sections = {
        "tools": [LONG_TOOL],
        "system": [{"type": "text", "text": LONG, "cache_control": CACHED}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": LONG, "cache_control": CACHED}]}
        ],
    }
    ends, so_far = {"nothing": 0}, {}
    for name, section in sections.items():
        so_far[name] = section
        ends[name] = cached(sender(), **so_far)[1]
    send = sender()
    send(**sections)
    assert cached(send, **sections | change)[0] == ends[kept]


@pytest.mark.parametrize(("added", "found"), [(19, True), (20, False)])
def test_a_read_looks_back_twenty_positions(sender, added, found):
    def usage(*texts):
        content = [{"type": "text", "text": text} for text in texts]
        return send(messages=[{"role": "user", "content": content}], cache_control=CACHED).usage

    send = sender()
    written = usage(LONG).cache_creation_input_tokens
    assert written > 512
    assert usage(LONG, *["More."] * added).cache_read_input_tokens == (written if found else 0)


def test_an_alias_shares_the_cache_of_its_model(sender):
    send, arguments = sender(), {"system": LONG * 5, "cache_control": CACHED}
    first = send(model="claude-haiku-4-5", **arguments).usage
    second = send(model="claude-haiku-4-5-20251001", **arguments).usage
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens > 0


def test_many_parallel_calls_still_read_the_cache(sender):
    send = sender(Reply(calls=[ADD] * 30))
    arguments = {"system": LONG, "tools": TOOLS, "cache_control": CACHED, "max_tokens": 9000}
    first = send(**arguments)
    second = send(**arguments, messages=answered(first))
    assert second.usage.cache_read_input_tokens == first.usage.cache_creation_input_tokens > 0


def test_it_is_a_transport_for_any_client():
    api = SimulatedAPI(lambda request: Reply("Hi."))
    settings = {"api_key": "dummy", "base_url": "http://gateway.invalid/claude"}
    plain = anthropic.Anthropic(http_client=httpx2.Client(transport=api), **settings)
    awaited = anthropic.AsyncAnthropic(http_client=httpx2.AsyncClient(transport=api), **settings)
    assert plain.messages.create(**REQUEST).content[-1].text == "Hi."
    assert asyncio.run(awaited.messages.create(**REQUEST)).content[-1].text == "Hi."


@pytest.mark.parametrize("stream", [False, True])
def test_the_tool_runner_sees_one_growing_conversation(stream):
    @anthropic.beta_tool
    def add(a: int, b: int) -> str:
        """Add two numbers."""
        return str(a + b)

    def script(request):
        return BUSY if request["tools"] and len(request["messages"]) < 5 else Reply("Three.")

    def sizes(**options):
        messages = simulated_client(SimulatedAPI(script)).beta.messages
        runner = messages.tool_runner(**REQUEST, tools=[add], stream=stream, **options)
        return [request_size((m.get_final_message() if stream else m).usage) for m in runner]

    on_the_server = sizes()
    assert on_the_server == sizes(thread=False) == sorted(set(on_the_server))
    assert len(on_the_server) == 3


def test_the_async_client_creates_streams_and_counts():
    async def talk():
        messages = simulated_async_client(SimulatedAPI(lambda request: Reply(LONG))).messages
        async with messages.stream(**REQUEST) as stream:
            text = await stream.get_final_text()
        counted = await messages.count_tokens(model=COURSE_MODEL, messages=HELLO)
        return text, counted.input_tokens, (await messages.create(**REQUEST)).usage.input_tokens

    assert asyncio.run(talk()) == (LONG, count_request(**REQUEST), count_request(**REQUEST))


def test_a_failing_script_is_neither_retried_nor_disguised():
    calls = []

    def script(request):
        calls.append(request)
        return request["no such key"]

    with pytest.raises(anthropic.AnthropicError, match="no such key") as raised:
        simulated_client(SimulatedAPI(script)).messages.create(**REQUEST)
    assert not isinstance(raised.value, anthropic.APIConnectionError)
    assert isinstance(raised.value.__cause__, KeyError)
    assert len(calls) == 1


def test_a_script_can_play_a_busy_server():
    def script(request):
        raise Refusal("Slow down.", 429)

    client = simulated_client(SimulatedAPI(script)).with_options(max_retries=0)
    with pytest.raises(anthropic.RateLimitError) as raised:
        client.messages.create(**REQUEST)
    assert raised.value.body["error"]["type"] == "rate_limit_error"


def test_the_environment_is_ignored(monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "PROFILE", "WEBHOOK_SIGNING_KEY"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "dummy-secret")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-gateway: dummy-secret\nx-name: سارا")
    for name in ("ANTHROPIC_BASE_URL", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9/dummy-secret")
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("a socket was opened"))
    client = simulated_client().with_options(timeout=5)
    sent = client.messages.with_raw_response.create(**REQUEST).http_request
    assert "dummy-secret" not in f"{sent.url} {sent.headers.raw}"
