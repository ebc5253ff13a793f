"""The trials accept any sound agent, and each one catches its own fault."""

import sys
import time
from contextlib import suppress

import pytest
from course.safe_loops import STYLES, Plain, user

import lesson_kit as kit
from lesson_kit.course import bank
from lesson_kit.course.bank.safe_loop import harness, reading_job, show_trials, trials
from lesson_kit.course.bank.safe_loop.agents import SOLUTION, STARTER

NAMES = [trial.name for trial in trials._trials()]
ERRORS = ["a tool fails", "no such tool", "a wrong argument"]
EARLY_ENDINGS = ["a cut call", "a cut answer", "a refusal", "a full window"]
SUMMARIES = NAMES[-5:]


def agent_in(source):
    names = {}
    exec(source, names)
    return names["agent"]


def mutant(*changes):
    source = SOLUTION.replace("range(60)", "range(16)")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return agent_in(source)


def faults(agent):
    return {trial.name: fault for trial, fault in trials.run_trials(agent) if fault}


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
def test_a_sound_agent_passes_in_any_style(style):
    assert faults(style.agent) == {}


def test_the_solution_is_right_and_the_starter_fails_most_trials():
    question = bank.find("write-a-safe-loop").question()
    assert question.key.mark(agent_in(SOLUTION)).result == "right"
    verdict = question.key.mark(agent_in(question.starter))
    assert verdict.result == "wrong"
    assert len(verdict.others) == 3
    assert verdict.feedback.count("How often:") == 13 > len(NAMES) / 2
    assert "lesson_kit" not in SOLUTION + STARTER


RESULTS = '        messages.append({"role": "user", "content": results})'
EARLY = 'raise RuntimeError(f"The reply ended early: {response.stop_reason}")'
NOT_A_CALL = 'if response.stop_reason != "tool_use":'
NO_SUMMARY = 'response.stop_reason != "end_turn" or not summary.strip()'
OUT_OF_TURNS = 'raise RuntimeError("The job was not done after 60 turns.")'
MUTANTS = {
    "answers only the first call": (
        ['if call.type == "tool_use"]', 'if call.type == "tool_use"][:1]'],
        ["several calls", "a tool fails"],
        "ids were found without",
    ),
    "leaves out the calls after a failed one": (
        [RESULTS, f'        del results[1 if results[0]["is_error"] else 9 :]\n{RESULTS}'],
        ["a tool fails"],
        "ids were found without",
    ),
    "sends a message for each result": (
        [RESULTS, '        messages += [{"role": "user", "content": [one]} for one in results]'],
        ["several calls"],
        "separate messages",
    ),
    "runs each call twice": (
        ["    try:\n", "    try:\n        tools[call.name](**call.input)\n"],
        ["an ordinary job", "several calls"],
        "one call twice",
    ),
    "lets one failure stand for all the calls": (
        [RESULTS, f'        results[-1]["is_error"] |= results[0]["is_error"]\n{RESULTS}'],
        ["a tool fails"],
        "that one worked",
    ),
    "drops thinking": (
        ["response.content})", '[b for b in response.content if b.type != "thinking"]})'],
        ["a thinking block"],
        "as it came",
    ),
    "leaves little room": (
        ["16_000", "4_000"],
        ["long thinking", "a long summary"],
        "max_tokens=4000",
    ),
    "runs a cut call": (
        [NOT_A_CALL, 'if response.content[-1].type != "tool_use":'],
        ["a cut call", "a refusal"],
        "refunded the whole order",
    ),
    "returns a cut answer": (
        ['== "end_turn":', '!= "refusal" and response.content[-1].type == "text":'],
        ["a cut answer", "a full window"],
        "as if the job were done",
    ),
    "returns a refusal": (
        ['== "end_turn":', 'in ("end_turn", "refusal"):'],
        ["a refusal"],
        "I will look it up",
    ),
    "knows only two bad endings": (
        ['== "end_turn":', 'not in ("tool_use", "max_tokens", "refusal"):'],
        ["a full window"],
        "as if the job were done",
    ),
    "returns whatever has no call": (
        [EARLY, "return text_of(response)"],
        EARLY_ENDINGS,
        "as if the job were done",
    ),
    "has a typo where it means to raise": (
        [EARLY, "raise Stoped()"],
        EARLY_ENDINGS,
        "crashed with `NameError: name 'Stoped' is not defined` at line 23",
    ),
    "returns nothing at its limit": ([OUT_OF_TURNS, "return None"], ["no end"], "`None`"),
    "lets a tool's error out": (
        ["except Exception", "except (KeyError, TypeError)"],
        ["a tool fails", "a huge error"],
        "DepotError",
    ),
    "looks the tool up outside try": (
        ["    try:\n", "    tools[call.name]\n    try:\n"],
        ["no such tool"],
        "KeyError",
    ),
    "lets a wrong argument out": (
        ["    except Exception", "    except TypeError:\n        raise\n    except Exception"],
        ["a wrong argument"],
        "`TypeError: find_parcel() got",
    ),
    "does not flag errors": ([', "is_error": failed', ""], ERRORS, "is_error"),
    "sends a dict as it is": (
        ['"content": text', '"content": output if isinstance(output, dict) else text'],
        ["a dict"],
        "the API refused",
    ),
    "takes 0 for nothing": (
        ["str(output)", 'str(output or "(empty)")'],
        ["a number"],
        "leaves out",
    ),
    "sends None": (
        ['"content": text', '"content": output if output is None else text'],
        ["nothing"],
        "not text",
    ),
    "cuts only errors": (
        ["10_000)", "10_000 if failed else 10**9)"],
        ["a huge result"],
        "prompt is too long",
    ),
    "does not cut errors": (
        ["10_000)", "10**9 if failed else 10_000)"],
        ["a huge error"],
        "prompt is too long",
    ),
    "has a typo in its cap": (
        ["half = limit", "half = limt"],
        ["a huge result", "a huge error"],
        "NameError",
    ),
    "never compacts": (["if budget and", "if False and"], SUMMARIES, "did not ask for a summary"),
    "counts only input_tokens": (
        [
            "**settings,",
            '**settings, cache_control={"type": "ephemeral"},',
            " + read + written",
            "",
        ],
        SUMMARIES,
        "did not ask for a summary",
    ),
    "adds the summary to the history": (
        ['    return [{"role"', '    return [*messages, {"role"'],
        SUMMARIES[:2],
        "shorter history",
    ),
    "keeps the start of the summary": (["{summary}", "{summary[:300]}"], SUMMARIES[:2], "was lost"),
    "leaves its last turn out of the summary": (
        ["ask([*messages, ", "ask([*messages[:-2], "],
        SUMMARIES[:2],
        "never saw that result",
    ),
    "compacts before it adds the last turn": (
        ["= compact(ask, task, messages)", "= compact(ask, task, messages[:-2])"],
        SUMMARIES,
        "never saw that result",
    ),
    "blanks the last result to make room": (
        ["    question = ", '    messages[-1]["content"][0]["content"] = "..."\n    question = '],
        SUMMARIES,
        "never saw that result",
    ),
    "counts its turns again after a summary": (
        [
            *("    for _ in range(16):", "    turn = 0\n    while (turn := turn + 1) <= 16:"),
            *(
                "messages = compact(ask, task, messages)",
                "messages, turn = compact(ask, task, messages), 0",
            ),
        ],
        ["over the budget"],
        "do not start again from 0",
    ),
    "calls itself to go on from a summary": (
        [
            "messages = compact(ask, task, messages)",
            "if len(messages := compact(ask, task, messages)) == 1:\n"
            '                return agent(client, messages[0]["content"], tools, budget)',
        ],
        ["over the budget"],
        "still going after 200 requests",
    ),
    "takes a call for a summary": (
        [NO_SUMMARY, 'response.stop_reason == "max_tokens" or not summary'],
        ["a call instead"],
        "threw the history away",
    ),
    "takes nothing for a summary": ([" or not summary.strip()", ""], ["an empty summary"], "lost"),
    "takes half for a summary": (
        [NO_SUMMARY, 'response.stop_reason == "tool_use" or not summary'],
        ["half a summary"],
        "threw the history away",
    ),
}


@pytest.mark.parametrize(("changes", "failed", "said"), MUTANTS.values(), ids=MUTANTS)
def test_a_mutant_fails_just_its_own_trials(changes, failed, said):
    found = faults(mutant(*changes))
    assert list(found) == failed
    assert all(said in fault for fault in found.values()), found


def test_a_request_in_any_words_gets_no_second_chance_as_a_reminder():
    careless = mutant("Summarise what", "Write down what", NO_SUMMARY, "False")
    found = faults(careless)
    assert list(found) == SUMMARIES[2:]
    assert all("threw the history away" in fault for fault in found.values())


def test_every_trial_has_a_mutant():
    caught = {name for _, failed, _ in MUTANTS.values() for name in failed}
    assert caught == set(NAMES)
    assert "an ordinary job" in faults(mutant("return text_of(response)", "return response"))


def test_an_agent_that_always_raises_passes_nothing():
    def gives_up(client, task, tools, budget):
        raise RuntimeError("no")

    assert list(faults(gives_up)) == NAMES


def test_an_agent_that_swallows_every_exception_fails_where_it_should_stop():
    def swallows(*arguments):
        try:
            return Plain.agent(*arguments)
        except Exception as error:
            return f"Sorry: {error}"

    assert list(faults(swallows)) == [*EARLY_ENDINGS, "no end", *SUMMARIES[2:]]


def test_knowing_the_answer_is_not_enough():
    def recites(client, task, tools, budget):
        client.messages.create(model=kit.MODEL, max_tokens=16_000, messages=[user(task)])
        return trials.ANSWER

    assert list(faults(lambda *arguments: trials.ANSWER)) == NAMES
    assert set(NAMES) - faults(recites).keys() <= {"long thinking"}


def test_the_limit_may_be_200_requests_and_no_more(monkeypatch):
    assert (
        f"most {harness.MOST_REQUESTS} requests" in bank.find("write-a-safe-loop").question().text
    )
    monkeypatch.setattr(harness, "MOST_REQUESTS", 30)
    assert faults(mutant("range(16)", "range(30)")) == {}
    assert faults(mutant("for _ in range(16)", "while True")) == {
        "no end": "Your agent was still going after 30 requests, so the trial ended it."
    }


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
def test_a_limit_that_starts_again_after_a_summary_fails_in_any_style(style, monkeypatch):
    class Forgets(style):
        def compact(self):
            super().compact()
            raise Compacted

        def run(self):
            while True:
                with suppress(Compacted):
                    return super().run()

    monkeypatch.setattr(harness, "MOST_REQUESTS", 40)
    assert list(faults(Forgets.agent)) == ["over the budget"]


class Compacted(Exception):
    pass


def spins(client, task, tools, budget):
    while True:
        pass


def resends_and_catches_everything(client, task, tools, budget):
    while True:
        try:
            return client.messages.create(model=kit.MODEL, max_tokens=10, messages=[])
        except:  # noqa: E722
            time.sleep(60)


@pytest.mark.parametrize(
    ("agent", "said"),
    [(spins, "without sending a request"), (resends_and_catches_everything, "API refuses")],
)
def test_an_endless_loop_is_ended_once(agent, said, monkeypatch):
    monkeypatch.setattr(harness, "SILENT_CPU_SECONDS", 0.05)
    sleep = time.sleep
    first, *others = faults(agent).values()
    assert said in first
    assert set(others) == {"This trial was not run: first fix the loop."}
    assert time.sleep is sleep and sys.monitoring.get_tool(harness._MONITOR_ID) is None


def test_one_slow_step_is_not_an_endless_loop(monkeypatch):
    monkeypatch.setattr(harness, "SILENT_CPU_SECONDS", 1e-9)
    assert faults(mutant()) == {}


def test_an_interrupt_stops_the_trials_and_they_can_run_again():
    def interrupted(*arguments):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trials.run_trials(interrupted)
    assert len(trials.run_trials(lambda *arguments: "")) == len(NAMES)


def test_the_long_replies_are_as_long_as_their_trials_say():
    thinker = next(trial for trial in trials._trials() if trial.name == "long thinking")
    for reply in (
        thinker.model(None),
        reading_job.long_summary(["A"], {"messages": [user("Sum up.")]}),
    ):
        assert kit.tokens_in(reply.thinking + reply.text) == pytest.approx(5_500, rel=0.03)


def test_how_often_follows_from_the_real_logs(real):
    files = [*real.glob("logs/*/*.jsonl"), *real.glob("recent_logs/*.jsonl")]
    turns = [turn for file in files if "agent-" not in file.name for turn in kit.load(file).turns]
    endings = [turn.stop_reason for turn in turns if turn.stop_reason]
    assert round(len(endings), -2) == 700 and not set(endings) & {"max_tokens", "refusal"}
    assert "model_context_window_exceeded" not in endings
    results = [part.tokens for turn in turns for part in turn.added if part.kind == "tool_result"]
    assert round(max(results), -3) == 20_000


def test_a_group_is_explained_with_what_the_agent_printed_there(capsys):
    loud = STARTER.replace("    output =", "    print('calling', call.name)\n    output =")
    show_trials(agent_in(loud), "results")
    shown = capsys.readouterr().out
    assert shown.count("calling") == shown.count("How often:") == 3
    assert (shown.count("✓"), shown.count("✗")) == (9, 13 + 3)


def test_a_wrong_group_or_a_called_agent_gets_a_clear_error():
    with pytest.raises(kit.KitError, match="basics, endings, errors"):
        show_trials(Plain.agent, "error")
    with pytest.raises(kit.KitError, match="no brackets"):
        show_trials("an answer")


def test_a_huge_error_is_quoted_in_pieces_that_fit_on_a_line():
    assert max(map(len, faults(agent_in(STARTER))["a huge error"].split())) < 80
