"""The scoreboard, with a loop and tools that the kit did not write."""

import os
from pathlib import Path

import pytest
from mini.learner import definition, plain_tools

import lesson_kit as kit
from lesson_kit.offline.scripts import COUNT_TESTS, SPARINGLY

FIX = f"Fix the failing test. {SPARINGLY}"
FIX_AND_AUDIT = f"Fix the failing test, then audit. {SPARINGLY}"


def agent(client, task=FIX, *, turns=60, change=dict, shape=str, max_tokens=2_000, system=""):
    tools = change(plain_tools(Path.cwd()))
    settings = {"model": kit.MODEL, "max_tokens": max_tokens, "system": f"Be brief. {system}"}
    settings["tools"] = [definition(name, tool) for name, tool in tools.items()]
    messages = [{"role": "user", "content": task}]
    for _ in range(turns):
        reply = client.messages.create(**settings, messages=messages)
        if reply.stop_reason != "tool_use":
            return "".join(block.text for block in reply.content if block.type == "text")
        call = reply.content[-1]
        output = shape(tools[call.name](**call.input))
        result = {"type": "tool_result", "tool_use_id": call.id, "content": output}
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result]})
    return None


@pytest.fixture
def run(capsys):
    """Run an agent on one board, and return the last cell of its row and all that was shown."""
    board = kit.Scoreboard()

    def run(*more, name="mine", agent=agent, **named):
        board.run(name, agent, *more, **named)
        shown = capsys.readouterr().out
        (row,) = (line for line in shown.splitlines() if line.startswith(f"| **{name}**"))
        return row.split("|")[-2].strip(), shown

    return run


def renamed(old, new):
    return lambda tools: {new if name == old else name: tool for name, tool in tools.items()}


def cut(text):
    return text[:1_000] + text[1_000:][-1_000:]


def test_a_second_run_replaces_its_row_and_still_shows_the_agents_words(run):
    assert run(turns=2)[0] == "✗ not done"
    for _ in range(2):
        mark, shown = run()
        assert mark == "✓ done" and "I fixed it" in shown and "not done" not in shown


def test_fixing_the_test_is_only_half_of_the_long_job(run):
    def hide_the_audit(text):
        return text.replace("overcharged", "")

    assert run(FIX_AND_AUDIT)[0] == "✓ done"
    mark, shown = run(FIX_AND_AUDIT, shape=hide_the_audit)
    assert mark == "✗ not done" and "could not see the audit's result" in shown
    mark, shown = run(FIX_AND_AUDIT, turns=24)
    assert mark == "✗ not done" and "ran out of turns" in shown and "24 requests" in shown


def test_a_history_that_starts_again_without_its_summary_is_the_reason(run):
    def forgetful(client):
        agent(client, FIX_AND_AUDIT, turns=22)
        return agent(client, FIX_AND_AUDIT)

    mark, shown = run(agent=forgetful)
    assert mark == "✗ not done" and "history lost some of the work" in shown


def test_counting_the_tests_is_done_without_fixing_one(run):
    def counts(client):
        return kit.mini.run(client, COUNT_TESTS, ".", quiet=True).answer

    assert run(agent=counts)[0] == "✓ done"


def test_a_cut_reply_is_the_reason(run):
    mark, shown = run(max_tokens=20)
    assert mark == "✗ not done" and "`max_tokens`" in shown


def test_the_projects_tests_decide_and_not_what_a_tool_claims(run):
    def claims(tools):
        edit = {"edit_file": lambda path, old, new: "ok"}
        outputs = iter(["790 != 695\n68 passed, 1 failed", "69 passed, 0 failed"])
        return tools | edit | {"run_command": lambda command: next(outputs)}

    mark, shown = run(change=claims)
    assert mark == "✗ not done" and "tests do not pass" in shown


def test_an_agent_that_never_asks_the_model_has_not_done_the_job(run):
    mark, shown = run(agent=lambda client: "All tests pass.")
    assert mark == "✗ not done" and "no request" in shown


def test_a_side_question_changes_no_score(run):
    def with_a_title(client):
        answer = agent(client)
        title = [{"role": "user", "content": "Give this work a title."}]
        client.messages.create(model=kit.MODEL, max_tokens=100, messages=title)
        return answer

    assert run(agent=with_a_title)[0] == "✓ done"


def with_offsets(tools):
    read = tools["read_file"]
    del tools["search"]
    return tools | {"read_file": lambda path, offset=0, limit=0: read(path)}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "Fix the failing test. Grep before you open a file."}, "words are new"),
        ({"change": renamed("run_command", "bash")}, "`bash`"),
        ({"change": with_offsets, "shape": cut}, "cannot use `read_file`"),
        ({"change": lambda tools: tools | {"run_command": lambda cmd: ""}}, "`cmd`"),
        ({"change": lambda tools: {"cat": tools["read_file"]}}, "no tool to read"),
    ],
)
def test_what_the_script_cannot_follow_is_not_scored(run, settings, cause):
    mark, shown = run(**settings)
    assert mark == "? not scored" and cause in shown and "not your mistake" in shown
    assert SPARINGLY in shown and "`search(pattern, path)`" in shown and "live" not in shown


def test_a_tool_that_is_missing_or_broken_is_the_agents_own_fault(run):
    mark, shown = run(change=lambda tools: {"read_file": tools["read_file"]})
    assert mark == "✗ not done" and "needs the tools edit_file" in shown
    assert run(shape=lambda text: "nothing")[0] == "✗ not done"


def test_a_finished_run_says_what_the_script_left_unused(run):
    mark, shown = run(change=renamed("search", "grep"))
    assert mark == "✓ done" and "could not use `grep`" in shown
    mark, shown = run("Fix the failing test.", system="Look things up, and read little.")
    assert mark == "✓ done" and SPARINGLY in shown
    assert "could not use" not in run(change=lambda tools: tools | {"weather": lambda: ""})[1]
    assert "could not use" not in run(change=renamed("list_files", "weather"))[1]


def test_a_crash_replaces_the_earlier_row_and_names_its_line(run):
    def divide(text):
        return len(text) / 0

    run()
    mark, shown = run(shape=divide)
    assert mark == "✗ not done" and "ZeroDivisionError" in shown
    assert "in `divide`: `return len(text) / 0`" in shown


def test_an_interrupt_leaves_the_folder_and_the_environment_as_they_were():
    def interrupted(client):
        raise KeyboardInterrupt

    before = Path.cwd(), dict(os.environ)
    with pytest.raises(KeyboardInterrupt):
        kit.Scoreboard().run("stopped", interrupted)
    assert (Path.cwd(), dict(os.environ)) == before


def test_a_run_is_simulated_even_in_live_mode(monkeypatch):
    monkeypatch.setenv("LESSON_KIT_LIVE", "1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    board = kit.Scoreboard()
    board.run("offline", agent, turns=1)
    assert board.sessions["offline"].source == "simulated"


def test_a_run_needs_a_name():
    with pytest.raises(kit.KitError, match="name"):
        kit.Scoreboard().run(agent, "a task")
