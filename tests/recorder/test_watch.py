"""Every way of calling the SDK is recorded, and the caller notices nothing."""

import asyncio
import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import anthropic
import httpx2
import pytest
from recorder.wire import ASK, client_of, message, replying, sse, start, streamed, text_events

import lesson_kit as kit
from lesson_kit import offline, stream
from lesson_kit.recorder.threads import Threads


def final_message(messages):
    with messages.stream(**ASK) as helper:
        return helper.get_final_message()


def read_later(messages):
    with messages.with_streaming_response.create(**ASK) as response:
        return response.parse()


def event_by_event(messages):
    events = list(messages.create(**ASK, stream=True))
    return events[-2]


@pytest.mark.parametrize("beta", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda messages: messages.create(**ASK),
        lambda messages: messages.with_raw_response.create(**ASK).parse(),
        read_later,
        final_message,
        event_by_event,
    ],
)
def test_each_kind_of_call_is_one_turn(call, beta):
    client, session = kit.watch(kit.connect())
    usage = call((client.beta if beta else client).messages).usage
    [turn] = session.turns
    assert (turn.size, turn.usage.output_tokens) == (kit.request_size(usage), usage.output_tokens)
    assert (turn.thread, turn.gaps, session.source) == ("main", (), "simulated")


def test_async_calls():
    client, session = kit.watch(offline.simulated_async_client())

    async def calls():
        await client.messages.create(**ASK)
        async with client.beta.messages.stream(**ASK) as helper:
            await helper.until_done()
        async with await client.messages.create(**ASK, stream=True) as events:
            await anext(events)

    asyncio.run(calls())
    assert [turn.gaps for turn in session.turns] == [(), (), ("output",)]
    assert session.tokens_sent == 3 * kit.tokens_in("Hello")


@pytest.mark.parametrize("streaming", [False, True])
def test_the_tool_runner_is_one_thread_though_the_server_holds_its_history(streaming):
    @anthropic.beta_tool
    def read(path: str) -> str:
        """Read a file."""
        return "word " * 500

    def script(request):
        done = len(request["messages"]) > 3
        return offline.Reply(
            "Done.", calls=[] if done else [offline.ToolCall("read", {"path": "a"})]
        )

    client, session = kit.watch(offline.simulated_client(offline.SimulatedAPI(script)))
    client.beta.messages.tool_runner(**ASK, tools=[read], stream=streaming).until_done()
    assert len(session.thread("main")) == len(session.turns) == 3
    assert [turn.largest_part.label for turn in session.turns] == ["prefix", "read a", "read a"]
    assert kit.breakdown(session).sum(axis=1).tolist() == session.sizes


def test_other_endpoints_and_the_original_client_are_not_recorded():
    original = kit.connect()
    client, session = kit.watch(original)
    client.messages.count_tokens(model=ASK["model"], messages=ASK["messages"])
    original.messages.create(**ASK)
    assert session.turns == []


def test_a_watched_client_can_be_watched_again_and_copied():
    client, outer = kit.watch(kit.connect())
    client, inner = kit.watch(client)
    final_message(client.with_options(timeout=5).messages)
    assert outer.sizes == inner.sizes == [kit.tokens_in("Hello")]


def test_retries_count_once():
    overloaded = httpx2.Response(529, headers={"retry-after-ms": "1"}, json={})
    responses = iter([overloaded, overloaded, httpx2.Response(200, json=message())])
    client, session = kit.watch(client_of(lambda request: next(responses)))
    client.messages.create(**ASK)
    assert (session.sizes, session.source) == ([100], "reported")


def test_each_event_reaches_the_caller_before_the_next_is_sent():
    happened = []

    def chunks():
        for event in text_events():
            happened.append("sent")
            yield sse([event])

    client, session = kit.watch(client_of(lambda request: streamed(chunks())))
    for event in stream.events(client, **ASK):
        happened.append(event)
        assert len(session.turns) == (event["type"] == "message_stop")
    assert happened == [step for event in text_events() for step in ("sent", event)]


@pytest.mark.parametrize("form", ["bytes", "crlf", "gzip"])
def test_however_a_stream_is_packed(form):
    body = sse(text_events())
    response = {
        "bytes": streamed(bytes([byte]) for byte in body),
        "crlf": streamed([body.replace(b"\n", b"\r\n")]),
        "gzip": streamed([gzip.compress(body)], **{"content-encoding": "gzip"}),
    }[form]
    client, session = kit.watch(client_of(lambda request: response))
    assert final_message(client.messages).content[0].text == session.answer == "Hello"
    assert session.turns[0].line(1) == "turn 1: request 100 tokens, reply 10"


@pytest.mark.parametrize("fault", [None, httpx2.ReadError("lost"), KeyboardInterrupt()])
def test_a_stream_that_breaks_off_keeps_the_usage_it_had_reported(fault):
    def chunks():
        yield sse([start(700)])
        if fault:
            raise fault

    client, session = kit.watch(client_of(lambda request: streamed(chunks())))
    if fault:
        with pytest.raises((anthropic.APIConnectionError, KeyboardInterrupt)):
            list(client.messages.create(**ASK, stream=True))
    else:
        list(client.messages.create(**ASK, stream=True))
    assert [(turn.size, turn.gaps) for turn in session.turns] == [(700, ("output",))]
    assert session.cost_text.startswith("at least")


def test_a_fault_in_recording_leaves_the_reply_and_the_size(monkeypatch, capsys):
    monkeypatch.setattr(Threads, "place", lambda *arguments: 1 / 0)
    client, session = kit.watch(replying(message(), message(usage={"input_tokens": "many"})))
    assert [client.messages.create(**ASK).content[0].text for _ in range(2)] == ["Hi", "Hi"]
    assert session.sizes == [100]
    assert capsys.readouterr().err.count("could not record") == 2


def test_calls_from_many_threads_are_all_kept():
    client, session = kit.watch(kit.connect())

    def converse(number):
        messages = [{"role": "user", "content": f"Task {number}"}]
        for _ in range(3):
            reply = client.messages.create(**{**ASK, "messages": messages})
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": "Go on."})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(8)))
    assert [len(turns) for turns in session.threads.values()] == [3] * 8


def test_the_line_follows_the_replys_text(capsys):
    client, _ = kit.watch(client_of(lambda _: streamed([sse(text_events())])), print_lines=True)
    for _ in range(2):
        with client.messages.stream(**ASK) as helper:
            for text in helper.text_stream:
                print(text)
    line = "Hel\nlo\nturn 1: request 100 tokens, reply 10"
    assert capsys.readouterr().out == f"{line}\n{line} (thread 2)\n"


def test_the_budget_warns_once_when_it_is_passed(capsys):
    client, _ = kit.watch(replying(*map(message, [1000, 1001, 1500])), budget=1000)
    messages = list(ASK["messages"])
    for _ in range(3):
        reply = client.messages.create(**{**ASK, "messages": messages})
        messages += [{"role": "assistant", "content": reply.content}, *ASK["messages"]]
    warning = "Warning: request 2 was 1,001 tokens, over the budget of 1,000.\n"
    assert capsys.readouterr().err == warning


def test_bad_arguments_are_named():
    with pytest.raises(kit.KitError, match="needs a client"):
        kit.watch(kit.watch(kit.connect()))
    with pytest.raises(kit.KitError, match="budget must be"):
        kit.watch(kit.connect(), budget=-1)


def test_watch_does_not_load_the_simulated_api():
    code = (
        "import sys, lesson_kit as kit\n"
        "from wire import ASK, message, replying\n"
        "client, session = kit.watch(replying(message()))\n"
        "client.messages.create(**ASK)\n"
        "print(session.sizes, 'lesson_kit.offline' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    assert printed.split() == [b"[100]", b"False"]


def watched_body(file):
    body = file.read_bytes()
    if file.suffix == ".sse":
        client, session = kit.watch(client_of(lambda request: streamed([body])))
        return final_message(client.beta.messages), session
    client, session = kit.watch(replying(json.loads(body)))
    return client.beta.messages.create(**ASK), session


# Where the context is not the sum of the final usage's three parts.
CONTEXTS = {
    "sse_web_search": 2783,
    "sse_code_execution": 2293,
    "json_advisor_iterations": 1262,
    "sse_thinking_omitted": 1283,
}
SUMMED = {"code_execution", "mcp", "tool_search", "web_fetch", "web_search"}


def test_every_real_body_gives_the_right_size_and_bill(real):
    files = [f for f in (real / "wire").glob("[js]s[oe]*_*") if f.stem != "json_count_tokens"]
    assert len(files) >= 27
    for file in files:
        reply, session = watched_body(file)
        [turn], usage = session.turns, reply.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        assert turn.size == CONTEXTS.get(file.stem, usage.input_tokens + cached), file.name
        assert sum(part.tokens for part in turn.added) == turn.size, file.name
        assert turn.gaps == (("size",) if file.stem.removeprefix("json_") in SUMMED else ())
        assert session.cost == kit.cost(usage, reply.model), file.name


@pytest.mark.parametrize(
    ("name", "millionths"),
    [
        ("sse_web_search.sse", 12_177 * 5 + 84 * 25 + 10_000),
        ("json_compaction_iterations.json", (99_195 + 162) * 3 + (81 + 11) * 15),
        ("json_advisor_iterations.json", 2390 * 2 + 121 * 10 + 2518 * 5 + 22 * 25),
    ],
)
def test_bills_with_several_passes(real, name, millionths):
    assert watched_body(real / "wire" / name)[1].cost == Decimal(millionths) / 1_000_000


def test_only_a_reported_response_keeps_its_id():
    for client, expected in [(replying(message()), "msg_1"), (kit.connect(), "")]:
        watched, session = kit.watch(client)
        watched.messages.create(**ASK)
        assert session.turns[0].id == expected


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("category", "cost"), [("cyber", "0"), ("bio", "0.04")])
def test_a_refusal_before_any_output_is_billed_only_in_some_categories(streaming, category, cost):
    stop = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": category}}
    last = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 0}}
    events = sse([start(10_000), last, {"type": "message_stop"}])
    client, session = kit.watch(
        client_of(lambda _: streamed([events]))
        if streaming
        else replying(message(10_000, 0, [], **stop))
    )
    list(client.messages.create(**ASK, stream=streaming))
    assert (session.sizes, session.cost) == ([10_000], Decimal(cost))


def test_a_fallback_is_billed_at_the_price_of_the_model_that_answered():
    other = "claude-sonnet-4-6"
    handover = {"type": "fallback", "from": {"model": ASK["model"]}, "to": {"model": other}}
    attempts = [
        {"type": "message", "model": ASK["model"], "input_tokens": 1300, "output_tokens": 0},
        {"type": "fallback_message", "model": other, "input_tokens": 1000, "output_tokens": 100},
    ]
    usage = {"input_tokens": 1000, "output_tokens": 100, "iterations": attempts}
    content = [handover, {"type": "text", "text": "Hi"}]
    client, session = kit.watch(replying(message(content=content, model=other, usage=usage)))
    client.beta.messages.create(**ASK)
    assert (session.sizes, session.cost) == ([1000], Decimal("0.0045"))


def test_the_answer_and_the_sizes_come_from_the_same_thread():
    def said(size, words):
        return {**message(size), "id": f"msg_{size}", "content": [{"type": "text", "text": words}]}

    replies = said(10, "A title"), said(100, "Looking"), said(200, "It ships"), said(20, "Polite")
    client, session = kit.watch(replying(*replies))
    asked = [{"role": "user", "content": "Where is my parcel?"}]
    later = [*asked, {"role": "assistant", "content": "Looking"}, {"role": "user", "content": "Go"}]
    seen = []
    for messages in (ASK["messages"], asked, later, [{"role": "user", "content": "Rate this"}]):
        client.messages.create(**{**ASK, "messages": messages})
        seen.append((session.sizes, session.answer))
    assert seen == [([10], "A title")] * 2 + [([100, 200], "It ships")] * 2


def test_a_session_claims_no_source_before_its_first_response():
    client, session = kit.watch(kit.connect())
    assert session.provenance == "of unknown source"
    client.messages.create(**ASK)
    assert session.provenance == "simulated"
