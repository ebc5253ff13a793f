"""Notebook 7, as a learner works through it: edit the file, run the cell, and go on."""

import re
import sys

import nbformat
import pytest
from course import safe_loops
from refresh_notebooks import notebooks_named

from lesson_kit.course import study
from lesson_kit.offline import simulated_client

CELLS = nbformat.read(*notebooks_named(["07"]), as_version=4).cells
CODE = [cell.source for cell in CELLS if cell.cell_type == "code"]
*FIXES, TAKE_HOME = [
    code
    for cell in CELLS
    if cell.cell_type == "markdown"
    for code in re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL)
]


class Learner:
    def __init__(self, capsys):
        self.names, self._capsys = {}, capsys
        self.run("import runpy", "kit.starter_file")
        self.run("def my_agent", typing=("show_trials(my_agent)", ""))
        self.file = self.names["file"]

    def run(self, *marks, typing=("", "")):
        """Run the cell that holds each of `marks`, and return what they showed."""
        self._capsys.readouterr()
        for mark in marks:
            [source] = [one for one in CODE if mark in one]
            exec(source.replace(*typing), self.names)
        return self._capsys.readouterr().out

    def edit(self, old, new):
        code = self.file.read_text(encoding="utf-8")
        assert old in code
        self.file.write_text(code.replace(old, new), encoding="utf-8")

    def paste(self, code):
        with self.file.open("a", encoding="utf-8") as file:
            file.write(f"\n\n{code}")

    def long_job(self):
        shown = self.run("def read_file", "def edit_file", "board.run")
        assert "✓ done" in shown, shown
        return self.names["board"].sessions["my agent"]


@pytest.fixture
def learner(tmp_path, monkeypatch, capsys, quickly):
    monkeypatch.chdir(tmp_path)
    study._desk.cache_clear()
    yield Learner(capsys)
    study._desk.cache_clear()


def test_each_fix_turns_its_group_green_and_the_file_does_the_long_job(learner):
    assert "**9 of 22**" in learner.run("def my_agent")
    passed = {"errors": 12, "results": 15, "size": 17, "summaries": 22}
    for (group, count), fix in zip(passed.items(), FIXES, strict=True):
        assert "How often" in learner.run(f'my_agent, "{group}"')
        learner.paste(fix)
        shown = learner.run(f'my_agent, "{group}"')
        assert f"**{count} of 22**" in shown and "How often" not in shown

    check = {"typing": ("agent = ...", "agent = my_agent")}
    assert "✓ Right" in learner.run("kit.check", **check)
    plain = learner.long_job()
    assert plain.peak < 150_000 / 3
    assert any(turn.restart for turn in plain.turns)

    learner.edit("max_tokens=16_000,", 'max_tokens=16_000, cache_control={"type": "ephemeral"},')
    assert learner.long_job().cost < plain.cost / 3  # with no other cell run in between
    assert "✓ Right" in learner.run("kit.check", **check)


def test_returning_in_place_of_raising_fails_four_endings(learner):
    learner.edit(
        'raise RuntimeError(f"The reply ended early: {response.stop_reason}")',
        "return text_of(response)",
    )
    explained = re.findall(r"\*\*✗ (.*?)\.\*\*", learner.run('my_agent, "endings"'))
    assert explained == ["A cut call", "A cut answer", "A refusal", "A full window"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def use_tool(tools, call):", "def use_tool(tools, call)", "expected ':'` at line 34."),
        (
            '"content": output',
            '"content": otput',
            "not defined` at line 37, in `use_tool`.",
        ),
        ('"content": output', '"content": output, "is_error": True', "but the tool worked"),
    ],
)
def test_a_slip_that_breaks_an_ordinary_job_is_explained_once(learner, old, new, said):
    learner.edit(old, new)
    shown = learner.run('my_agent, "errors"')
    assert shown.count("How often") == 1
    assert "✗ An ordinary job." in shown and said in shown


def test_a_restart_keeps_the_learners_file(learner):
    learner.paste("# mine\n")
    edited = learner.file.read_bytes()
    study._desk.cache_clear()  # as a restart does
    assert "borrow ours" in learner.run("import runpy", "kit.starter_file", "kit.check")
    assert learner.file.read_bytes() == edited


def test_a_crash_in_the_long_job_names_the_line_of_the_file(learner):
    learner.names["agent"] = learner.names["my_agent"]
    for slip in ("first_slip", "second_slip"):  # the second run must read the file again
        learner.edit("    output = ", f"    {slip}()\n    output = ")
        shown = learner.run("def read_file", "def edit_file", "board.run")
        assert "✗ not done" in shown and f"at line 36, in `use_tool`: `{slip}()`" in shown
        learner.edit(f"    {slip}()\n", "")


def with_time_for_the_job(style, **changes):
    return type(style.__name__, (style,), {"turns": 45, **changes}).agent


def ask_for_summary(self):
    return self.ask([*self.messages, safe_loops.user("Write a summary in <summary> tags.")])


@pytest.mark.parametrize(
    "style",
    [safe_loops.Streams, safe_loops.SummaryBetweenTags, safe_loops.WarnsTheModelNearItsBudget],
)
def test_other_styles_that_pass_the_trials_also_do_the_long_job(learner, style):
    learner.names["agent"] = with_time_for_the_job(style, ask_for_summary=ask_for_summary)
    sizes = [turn.size for turn in learner.long_job().turns]
    assert sizes != sorted(sizes)  # it compacted
    assert "for a reminder" not in learner.names["board"]._scores["my agent"].reason


@pytest.mark.parametrize(
    ("style", "mark", "said"),
    [
        (safe_loops.Plain, "? not scored", "took `Write a note"),
        (safe_loops.RetriesWithPauses, "✓ done", "took `Write a note"),
        (safe_loops.SummarisesATranscript, "? not scored", "did not understand your request"),
    ],
)
def test_the_long_job_says_when_it_missed_a_request_for_a_summary(learner, style, mark, said):
    learner.names["agent"] = with_time_for_the_job(style)
    shown = learner.run("def read_file", "def edit_file", "board.run")
    assert mark in shown and said in shown and "“summary” or “summarise”" in shown


def test_running_out_of_turns_is_not_blamed_on_a_reminder(learner):
    learner.names["agent"] = with_time_for_the_job(safe_loops.RemindsTheModelOfItsTurns, turns=5)
    shown = learner.run("def read_file", "def edit_file", "board.run")
    assert "✗ not done" in shown and "out of turns" in shown


def test_the_finished_file_runs_the_closing_example_without_the_kit(learner, monkeypatch, capsys):
    for fix in FIXES:
        learner.paste(fix)
    learner.file.rename("my_agent.py")
    script = [("opening_hours", {"day": "Sunday"}), "It is closed."]
    client = simulated_client(script)
    monkeypatch.setattr("anthropic.Anthropic", lambda: client)
    monkeypatch.syspath_prepend(learner.file.parent)
    with monkeypatch.context() as without_the_kit:
        for name in [name for name in sys.modules if name.startswith("lesson_kit")]:
            without_the_kit.setitem(sys.modules, name, None)  # so that importing it fails
        import my_agent  # noqa: F401
    exec(TAKE_HOME, {})
    del sys.modules["my_agent"]
    assert "It is closed." in capsys.readouterr().out
