import re
import threading
import typing
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.core import models
from lesson_kit.core.session import Limits
from lesson_kit.mini import agent
from lesson_kit.offline import Refusal, Reply, SimulatedAPI, ToolCall

DONE = Reply("All done.")
SMALL_WINDOW = "claude-haiku-4-5"


def calling(name, **arguments):
    return Reply(calls=[ToolCall(name, arguments)])


def last_results(request):
    return request["messages"][-1]["content"]


def yes(name, arguments):
    return True


@pytest.mark.parametrize("approve", [None, yes])
def test_the_prefix_is_about_a_thousand_tokens(approve):
    session = mini.run(kit.connect(), "Count the tests.", approve=approve, quiet=True)
    assert session.turns[0].added[0].kind == "prefix"
    assert 850 <= session.turns[0].added[0].tokens <= 1_150


def test_it_prints_the_line_for_each_turn_and_then_the_answer(capsys):
    session = mini.run(kit.connect(), "Count the tests.")
    printed = capsys.readouterr().out
    sizes = re.findall(r"^turn \d: request ([\d,]+) tokens, reply \d+$", printed, re.MULTILINE)
    assert sizes == [f"{size:,}" for size in session.sizes]
    assert printed.endswith(f"(simulated)\n\n{session.answer}\n")


def test_a_models_words_cannot_drive_the_terminal(model, capsys):
    client, _ = model(calling("read_file", path="\x1b[2J\nturn 9"), Reply("\x1b]0;title\x07done"))
    mini.run(client, "Go.")
    printed = capsys.readouterr().out
    assert "done" in printed
    assert "\x1b" not in printed
    assert "\nturn 9" not in printed


@pytest.mark.parametrize("cache", ["5m", "1h", True, None, False])
def test_caching_changes_the_split_and_not_the_size(cache):
    plain = mini.run(kit.connect(), "Count the tests.", cache=None, quiet=True)
    session = mini.run(kit.connect(), "Count the tests.", cache=cache, quiet=True)
    usage = session.turns[-1].usage
    assert session.sizes == plain.sizes
    assert (usage.cache_read_input_tokens > 0) == bool(cache)
    assert (usage.cache_creation_1h_tokens > 0) == (cache == "1h")


@given(st.integers(0, 30_000), st.integers(100, 12_000))
def test_a_cut_keeps_both_ends_within_the_cap_and_says_how_much_went(length, cap):
    text = "".join(map(str, range(10_000)))[:length]
    cut = mini.cut_long_output(text, cap)
    if length <= cap:
        assert cut == text
        return
    head, dropped, tail = re.split(r"\n\[\.\.\. ([\d,]+) characters cut \.\.\.\]\n", cut)
    assert cap - 6 <= len(cut) <= cap
    assert text.startswith(head) and text.endswith(tail)
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == length


def test_only_a_result_that_was_shortened_is_marked_as_cut(model, project, tmp_path):
    root = project({"fits": "x" * 976, "long": "x" * 1_000})
    calls = [ToolCall("read_file", {"path": name}) for name in ("fits", "long")]
    client, _ = model(Reply(calls=calls), DONE)
    mini.run(client, "Go.", root, cap=1_000, save=tmp_path / "run.jsonl", quiet=True)
    fits, long = kit.load(tmp_path / "run.jsonl").turns[1].added[-2:]
    assert (fits.characters, fits.cut, long.cut) == (1_000, False, True)


def test_a_failing_tool_becomes_an_error_result_beside_the_others(model):
    calls = [ToolCall("read_file", {"path": "nope"}), ToolCall("list_files", {})]
    client, requests = model(Reply(calls=calls), DONE)
    assert mini.run(client, "Go.", quiet=True).answer == "All done."
    assert [result["is_error"] for result in last_results(requests[1])] == [True, False]


@pytest.mark.parametrize("reason", ["max_tokens", "refusal", "model_context_window_exceeded"])
def test_other_stops_end_the_run_and_run_no_tool(model, project, reason):
    call = ToolCall("edit_file", {"path": "new.txt", "old": "", "new": "x"})
    client, _ = model(Reply("Well", calls=[call], stop_reason=reason))
    session = mini.run(client, "Go.", project(), approve=yes, quiet=True)
    assert session.answer is None
    assert reason in session.stopped
    assert len(session.turns) == 1
    assert not (project() / "new.txt").exists()


def test_a_call_cut_off_by_max_tokens_is_billed_but_not_run(model, project):
    client, _ = model(calling("edit_file", path="new.txt", old="", new="word " * 2_000))
    session = mini.run(client, "Go.", project(), approve=yes, max_tokens=200, quiet=True)
    assert session.turns[0].stop_reason == "max_tokens"
    assert session.turns[0].usage.output_tokens == 200
    assert not (project() / "new.txt").exists()


OVERLOADED = b'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n'


@pytest.mark.parametrize("before", [b"content_block_stop", b"message_delta", b"message_stop"])
@pytest.mark.parametrize("ending", [b"", OVERLOADED], ids=["silence", "error"])
def test_a_broken_stream_is_recorded_runs_no_tool_and_can_be_resumed(project, before, ending):
    edit = calling("edit_file", path="new.txt", old="", new="x")
    api = SimulatedAPI(lambda request: edit if len(request["messages"]) == 1 else DONE)
    endings = [ending]

    def handle(request):
        response = api.handle(request)
        body = response.read()
        if endings:
            body = body[: body.rindex(b"event: " + before)] + endings.pop()
        return httpx2.Response(200, headers=response.headers, content=iter([body]))

    http = httpx2.Client(transport=httpx2.MockTransport(handle))
    client = anthropic.Anthropic(api_key="dummy", base_url="http://127.0.0.1", http_client=http)
    with pytest.raises((kit.KitError, anthropic.APIStatusError)) as raised:
        mini.run(client, "Go.", project(), approve=yes, quiet=True)
    assert "mini.resume()" in raised.value.__notes__[0]
    assert not (project() / "new.txt").exists()
    assert len(mini.latest().session.turns) == 1
    assert mini.latest().session.sizes[0] > 1_000

    session = mini.resume()
    assert (session.answer, len(session.sizes)) == ("All done.", 3)
    assert (project() / "new.txt").exists()


def test_the_turn_limit_stops_a_run_and_resume_grants_as_many_again(model):
    client, requests = model(calling("list_files"))
    session = mini.run(client, "Go.", max_turns=3, quiet=True)
    assert (len(requests), session.answer) == (3, None)
    assert session.stopped == "it reached its limit on turns, after 3"
    assert mini.resume().stopped == "it reached its limit on turns, after 6"
    assert len(requests) == 6


def test_an_interrupted_run_resumes_without_running_a_finished_tool_again(model, project):
    calls = [ToolCall("run_command", {"command": f"echo {word}>> log"}) for word in ("a", "b")]
    client, requests = model(Reply(calls=calls), DONE)
    asked = []

    def interrupt_the_second(name, arguments):
        asked.append(arguments)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        mini.run(client, "Go.", project(), approve=interrupt_the_second, quiet=True)
    assert mini.resume().answer == "All done."
    assert (project() / "log").read_text(encoding="utf-8").split() == ["a", "b"]
    assert mini.resume().answer == "All done."
    assert len(requests) == 2


def test_a_failed_run_has_saved_its_finished_turns(model, tmp_path):
    def refuse(request):
        raise Refusal("No.")

    client, _ = model(calling("list_files"), calling("list_files"), refuse)
    with pytest.raises(anthropic.BadRequestError):
        mini.run(client, "Go.", save=tmp_path / "run.jsonl", quiet=True)
    assert len(mini.latest().session.sizes) == 2
    saved = kit.load(tmp_path / "run.jsonl")
    assert (saved.sizes, saved.stopped) == (
        mini.latest().session.sizes,
        "it was ended by BadRequestError",
    )


READ = calling("read_file", path="tests/test_quotes.py")
SUMMARY = Reply("I read tests/test_quotes.py twice.")


def test_compaction_keeps_the_task_and_is_billed(model):
    client, requests = model(READ, READ, SUMMARY, DONE)
    session = mini.run(client, "The task.", budget=2_000, quiet=True)
    assert last_results(requests[2])[-1]["text"] == agent.ASK_FOR_SUMMARY
    (opening,) = requests[3]["messages"]
    assert opening["content"][0]["text"] == "The task."
    assert opening["content"][1]["text"].endswith(SUMMARY.text)
    assert [turn.restart for turn in session.thread()] == [None, None, None, "summary"]
    assert session.turns[2].usage.cache_read_input_tokens > 2_000
    assert session.sizes[3] < 1_000


def test_a_model_that_will_not_summarise_is_asked_again_without_tools(model):
    client, requests = model(READ, READ, READ, SUMMARY, DONE)
    session = mini.run(client, "Go.", budget=2_000, quiet=True)
    assert requests[3]["tool_choice"] == {"type": "none"}
    assert (session.answer, len(session.sizes)) == ("All done.", 5)


def test_half_a_summary_does_not_replace_the_history(model):
    client, requests = model(READ, READ, Reply("I", stop_reason="max_tokens"), SUMMARY, DONE)
    assert "no whole summary" in mini.run(client, "Go.", budget=2_000, quiet=True).stopped
    assert mini.resume().answer == "All done."
    assert requests[3] == requests[2] and len(requests[3]["messages"]) == 5


def test_only_the_newest_checkpoint_and_the_openings_survive(model):
    client, requests = model(READ, READ, SUMMARY, calling("list_files"), DONE)
    mini.run(client, "Go.", budget=2_500, quiet=True)
    assert len(mini.latest().checkpoints) == 1
    with pytest.raises(kit.KitError, match=r"turns \[1, 4\]"):
        mini.resume(turn=2)
    mini.resume(turn=4)
    assert requests[-1] == requests[3]


def test_without_the_bound_every_checkpoint_is_kept(model):
    client, _ = model(*[calling("list_files")] * 5, DONE)
    mini.run(client, "Go.", feed=mini.Feed(mini.Bounds(checkpoints=None)), quiet=True)
    assert len(mini.latest().checkpoints) == 6


def test_a_budget_too_small_for_the_prefix_stops_after_one_request():
    session = mini.run(kit.connect(), "Count the tests.", budget=500, quiet=True)
    assert len(session.turns) == 1
    assert "the budget of 500 is too small" in session.stopped


def test_a_summary_that_is_over_the_budget_is_not_blamed_on_the_first_request(model):
    client, _ = model(READ, READ, Reply("A long summary. " * 400), READ)
    session = mini.run(client, "Go.", budget=2_000, quiet=True)
    assert session.sizes[0] < 2_000 < session.sizes[3] and len(session.turns) == 4
    assert session.stopped == "the budget of 2,000 is too small for even a new history"


def test_a_result_that_would_pass_the_window_becomes_an_error(model, project):
    root = project({"huge.txt": "many words\n" * 200_000, "small.txt": "a few words\n" * 50})
    calls = [ToolCall("read_file", {"path": name}) for name in ("huge.txt", "small.txt")]
    client, requests = model(Reply(calls=calls), DONE)
    session = mini.run(client, "Go.", root, model=SMALL_WINDOW, cap=None, quiet=True)
    huge, small = last_results(requests[1])
    assert huge["is_error"] and "does not fit in the window" in huge["content"]
    assert small["content"].count("a few words") == 50
    assert session.answer == "All done."


@pytest.mark.parametrize("budget", [None, 10**6])
def test_a_filling_window_ends_or_compacts_before_the_api_refuses(model, monkeypatch, budget):
    monkeypatch.setitem(models.own_windows, kit.MODEL, 16_000)

    def read_for_ever(request):
        return SUMMARY if agent.ASK_FOR_SUMMARY in str(request["messages"][-1]) else READ

    client, _ = model(read_for_ever)
    session = mini.run(client, "Go.", budget=budget, max_tokens=500, max_turns=25, quiet=True)
    assert max(session.sizes) + 500 <= 16_000
    assert any(turn.restart for turn in session.turns) == bool(budget)
    assert ("after 25" if budget else "no room") in session.stopped


def test_a_client_that_is_already_watched_sees_the_same_turns():
    client, outer = kit.watch(kit.connect())
    assert mini.run(client, "Count the tests.", quiet=True).sizes == outer.sizes


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"task": " "}, "task"),
        ({"project": "no/such/folder"}, "no project folder"),
        ({"model": "gpt"}, "gpt"),
        ({"cap": 0}, "cap"),
        ({"budget": -1}, "budget"),
        ({"cache": "2h"}, "cache"),
        ({"max_turns": 1.5}, "max_turns"),
        ({"approve": True}, "approve"),
        ({"save": "."}, "folder"),
        ({"save": f"{__file__}/new/run.jsonl"}, "Could not write"),
        ({"save": "x" * 300}, "Could not write"),
    ],
)
def test_bad_input_is_named_before_anything_is_sent(model, bad, named):
    client, requests = model(DONE)
    with pytest.raises(kit.KitError, match=named):
        mini.run(client, **{"task": "Go.", **bad})
    assert requests == []


def test_settings_on_mini_take_effect_everywhere(monkeypatch):
    monkeypatch.setattr(mini, "CONTEXT_BUDGET", 1_500)
    monkeypatch.setattr(mini, "OUTPUT_CAP", 2_000)
    session = mini.run(kit.connect(), "Count the tests.", quiet=True)
    assert session.limits == Limits(cap=2_000, budget=1_500)
    assert any(turn.restart == "summary" for turn in session.turns)
    assert 1_990 < len(mini.cut_long_output("x" * 5_000)) <= 2_000
    counted = kit.count_file(mini.SAMPLE_PROJECT / "README.md")
    assert counted.budget_share == pytest.approx(counted.tokens / 1_500, rel=0.01)
    with pytest.raises(kit.KitError, match="OUTPUT_CAP"):
        mini.OUTPUT_CAP = "lots"


def test_a_saved_run_states_its_agent_limits_project_and_end(tmp_path):
    file = tmp_path / "run.jsonl"
    mini.run(kit.connect(), "Count the tests.", cap=None, max_turns=2, save=file, quiet=True)
    saved = kit.load(file)
    assert (saved.agent, saved.project) == ("mini", "sample_project")
    assert saved.limits == Limits(cap=None, budget=150_000) and saved.stopped
    mini.resume()
    assert (kit.load(file).stopped, len(kit.load(file).turns)) == (None, 4)


def test_saving_over_notes_is_refused_before_any_request(tmp_path):
    (file := tmp_path / "run.jsonl").write_bytes(b"notes")
    client, sent = kit.watch(kit.connect())
    with pytest.raises(kit.KitError, match="choose a new path"):
        mini.run(client, "Count the tests.", save=file, quiet=True)
    assert (file.read_bytes(), sent.turns) == (b"notes", [])


def test_saving_goes_beside_a_paid_recording_and_says_so_once(tmp_path, capsys):
    file = tmp_path / "run.jsonl"
    file.write_bytes(before := (kit.DATA / "sessions/real-pi.jsonl").read_bytes())
    session = mini.run(kit.connect(), "Count the tests.", save=file, quiet=True)
    assert file.read_bytes() == before
    assert kit.load(tmp_path / "run-simulated.jsonl").sizes == session.sizes
    assert capsys.readouterr().err.count("run-simulated.jsonl") == 1


def test_runs_that_save_to_one_file_together_keep_every_turn(tmp_path):
    def run(_):
        return mini.run(kit.connect(), "Count the tests.", save=tmp_path / "run.jsonl", quiet=True)

    with ThreadPoolExecutor(4) as pool:
        sessions = list(pool.map(run, range(4)))
    saved = kit.load(tmp_path / "run.jsonl")
    assert [len(turns) for turns in saved.threads.values()] == [4, 4, 4, 4]
    assert saved.tokens_sent == sum(session.tokens_sent for session in sessions)


def test_a_run_that_fails_at_once_leaves_no_file(model, tmp_path):
    def refuse(request):
        raise Refusal("No.")

    with pytest.raises(anthropic.BadRequestError):
        mini.run(model(refuse)[0], "Go.", save=tmp_path / "run.jsonl", quiet=True)
    assert not list(tmp_path.iterdir())


def test_a_run_starts_no_thread(model, project, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda self: pytest.fail("a thread started"))
    client, requests = model(calling("run_command", command="echo hello"), DONE)
    mini.run(client, "Go.", project(), approve=yes)
    assert last_results(requests[1])[0]["content"] == "Exit code 0\nhello"


def test_the_models_notes_between_calls_are_asked_for_and_printed(model, capsys):
    from anthropic.types.anthropic_beta_param import AnthropicBetaParam
    from anthropic.types.beta import BetaThinkingConfigAdaptiveParam

    from lesson_kit.mini.streaming import SHOW_NOTES

    display = typing.get_type_hints(BetaThinkingConfigAdaptiveParam)["display"]
    assert repr(SHOW_NOTES["thinking"]["display"]) in str(display)
    assert repr(*SHOW_NOTES["betas"]) in str(AnthropicBetaParam)

    noted = Reply("In words.", "In a\nthought.", [ToolCall("list_files", {})])
    client, requests = model(noted, DONE)
    mini.run(client, "Go.")
    assert "    # In a thought.\n    # In words.\n    list_files\n" in capsys.readouterr().out
    mini.run(client, "Go.", model=SMALL_WINDOW, quiet=True)
    assert "thinking" in requests[0] and "thinking" not in requests[-1]


def test_the_notes_say_why_a_run_stopped_until_it_is_resumed(tmp_path):
    file = tmp_path / "run.jsonl"
    session = mini.run(kit.connect(), "Count the tests.", max_turns=2, save=file, quiet=True)
    why = "mini stopped without an answer: it reached its limit on turns, after 2."
    assert session.notes == kit.load(file).notes == (why,)
    assert mini.resume().notes == kit.load(file).notes == ()
