"""`session.finished`, for every way of making a session, and after saving it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from recorder.wire import ASK, client_of, message, replying, sse, streamed, text_events

import lesson_kit as kit
from lesson_kit.offline import Reply, simulated_async_client

TOOLS = [{"name": "find", "input_schema": {"type": "object"}}]
SCRIPT = [("find", {"page": page}) for page in range(3)]


@pytest.fixture
def is_finished(tmp_path):
    def is_finished(session):
        assert kit.load(session.save(tmp_path / "saved.jsonl")).finished == session.finished
        return session.finished

    return is_finished


def work(client, task="Look.", *, turns=9, is_error=False, **settings):
    messages = [{"role": "user", "content": task}]
    for _ in range(turns):
        reply = client.messages.create(**ASK | {"tools": TOOLS, "messages": messages, **settings})
        messages.append(reply.to_param())
        if reply.stop_reason != "tool_use":
            break
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "Found."}
        messages.append({"role": "user", "content": [result | {"is_error": is_error}]})
    return messages


def rehearsal(script=SCRIPT, **settings):
    return kit.watch(kit.connect(script=script), **settings)


@pytest.mark.parametrize("turns", range(6))
def test_a_rehearsal_needs_every_call_and_the_answer(is_finished, turns):
    client, session = rehearsal()
    work(client, turns=turns)
    assert session.finished == (turns > 3)
    if turns:
        assert is_finished(session) == ("nothing to fix" in kit.report(session).text) == (turns > 3)


@pytest.mark.parametrize(
    "stop", ["end_turn", "stop_sequence", "tool_use", "max_tokens", "refusal", "pause_turn"]
)
def test_a_real_client_is_finished_when_its_reply_ended_normally(is_finished, stop):
    client, session = kit.watch(replying(message(stop_reason=stop)))
    client.messages.create(**ASK)
    assert is_finished(session) == (stop in ("end_turn", "stop_sequence"))


@pytest.mark.parametrize("stops", [("max_tokens", "end_turn"), ("end_turn", "max_tokens")], ids=str)
def test_of_lone_requests_the_last_one_counts(is_finished, stops):
    client, session = kit.watch(replying(*(message(stop_reason=stop) for stop in stops)))
    for _ in stops:
        client.messages.create(**ASK)
    assert is_finished(session) == (stops[-1] == "end_turn")


def test_a_loop_that_gave_up_is_not_hidden_by_a_later_reply(is_finished):
    client, session = rehearsal(lambda request: Reply("Hi.", calls=SCRIPT[:1]))
    work(client, turns=2)
    work(client, "Give it a title.", tools=[])
    assert session.turns[-1].stop_reason == "end_turn"
    assert not is_finished(session)


def test_a_real_loop_may_go_on_in_a_thread_that_cannot_be_linked(is_finished):
    script = (Reply(calls=SCRIPT[:1]), Reply(calls=SCRIPT[1:2]), Reply("Found it."))
    replies = iter(script)
    client, session = rehearsal(lambda request: next(replies))
    work(client, turns=2)
    assert not is_finished(session)
    work(client, "Carry on from these notes, which another model wrote.")
    assert len(session.threads) == 2 and is_finished(session)


@pytest.mark.parametrize("turns_after", [1, 2])
def test_a_list_carries_on_from_a_summary_in_the_system_prompt(is_finished, turns_after):
    client, session = rehearsal()
    question = {"role": "user", "content": "Sum up."}
    history = [*work(client, turns=2), question]
    summary = work(client, messages=history, tool_choice={"type": "none"})[-1]["content"]
    work(client, system=f"So far: {summary[-1].text}", turns=turns_after)
    assert len(session.threads) > 1
    assert sum(len(turn.called) for turn in session.turns) == 3
    assert is_finished(session) == (turns_after == 2)


def test_a_title_for_a_finished_conversation_does_not_finish_another(is_finished):
    client, session = rehearsal()
    work(client, "Customer 1", turns=2)
    work(client, f"Give this a title: {work(client, 'Customer 2')[-1]['content']}", tools=[])
    assert not is_finished(session)


@pytest.mark.parametrize("script", [SCRIPT, lambda request: Reply(calls=SCRIPT[:1])])
def test_advice_on_an_unfinished_rehearsal_says_that_it_is_unfinished(script):
    client, session = rehearsal(script)
    work(client, system="Be brief. " * 2000, turns=3)
    report = kit.report(session)
    assert report.advice and "did not finish" in report.text and "did not finish" in report.html


@pytest.mark.parametrize("events", [3, None])
def test_a_stream_must_reach_its_end(is_finished, events):
    client, session = kit.watch(client_of(lambda request: streamed([sse(text_events()[:events])])))
    list(client.messages.create(**ASK, stream=True))
    assert is_finished(session) == (events is None)


@pytest.mark.parametrize(("script", "expected"), [(["Hi."], True), (["Hi.", "Bye."], False)])
def test_an_async_stream_keeps_the_scripts_place(is_finished, script, expected):
    client, session = kit.watch(simulated_async_client(script))

    async def ask():
        async with client.messages.stream(**ASK) as stream:
            await stream.until_done()

    asyncio.run(ask())
    assert is_finished(session) == expected


@pytest.mark.parametrize("turns", [(4, 4, 4), (2, 4, 4), (4, 4, 1)], ids=str)
def test_every_conversation_must_finish(is_finished, turns):
    client, session = rehearsal()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: work(client, f"Customer {n}", turns=turns[n]), range(3)))
    assert len(session.threads) == 3
    assert is_finished(session) == (min(turns) == 4)


@pytest.mark.parametrize("turns", [(4, 4), (2, 4), (4, 2)], ids=str)
def test_every_run_in_a_file_must_finish(tmp_path, turns):
    for limit in turns:
        work(rehearsal(path=tmp_path / "runs.jsonl")[0], turns=limit)
    assert kit.load(tmp_path / "runs.jsonl").finished == (min(turns) == 4)


def test_a_later_run_whose_error_was_swallowed_is_not_finished(tmp_path):
    work(rehearsal(path=tmp_path / "runs.jsonl")[0])
    client, _ = rehearsal(path=tmp_path / "runs.jsonl")
    work(client)
    with suppress(kit.KitError):
        work(client, "Look again.", max_tokens=5)
    assert not kit.load(tmp_path / "runs.jsonl").finished


def test_a_request_for_a_title_is_neither_the_work_nor_a_failure(is_finished):
    client, session = rehearsal()
    work(client, "Give it a title.", tools=[], max_tokens=5)
    assert not is_finished(session)
    work(client)
    work(client, "Give it a better title.", tools=[])
    assert is_finished(session)


def test_last_words_with_calls_left_do_not_finish(is_finished):
    client, session = rehearsal()
    messages = [*work(client, turns=2), {"role": "user", "content": "Time is up. Answer now."}]
    work(client, messages=messages, tool_choice={"type": "none"})
    assert session.turns[-1].stop_reason == "end_turn"
    assert not is_finished(session)


def test_a_swallowed_error_counts_even_if_it_left_no_turn(is_finished, tmp_path):
    client, session = rehearsal(path=tmp_path / "run.jsonl")
    work(client)
    with suppress(Exception):
        work(client, "Look again.", max_tokens=5)
    assert not is_finished(session) and not kit.load(tmp_path / "run.jsonl").finished
    assert "nothing to fix" not in kit.report(session).text


def test_a_function_may_rehearse_a_failure_and_finish(is_finished):
    def script(request):
        return Reply("It failed.") if len(request["messages"]) > 1 else Reply(calls=SCRIPT[:1])

    client, session = rehearsal(script)
    work(client, is_error=True)
    assert is_finished(session)


def test_mini_is_finished_only_with_its_answer(is_finished):
    session = kit.mini.run(kit.connect(), "Count the tests.", max_turns=2, quiet=True)
    assert not is_finished(session)
    assert is_finished(kit.mini.resume())


def test_a_job_that_compacts_finishes_and_an_estimate_never_ran():
    assert kit.load("long-job").finished
    assert not kit.estimate().finished
