"""Notebook 7, as a learner works through it: edit the file, run the cell, and go on."""

import re
import sys

import nbformat
import pytest
from course.safe_loops import Streams, SummaryInJson, user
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
        self.run("import runpy", "kit.starter_file", "def my_agent")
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
def learner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study._desk.cache_clear()
    yield Learner(capsys)
    study._desk.cache_clear()


def test_each_fix_turns_its_group_green_and_the_file_does_the_long_job(learner):
    assert "**8 of 21**" in learner.run("def my_agent")
    passed = {"errors": 11, "results": 14, "size": 16, "summaries": 21}
    for (group, count), fix in zip(passed.items(), FIXES, strict=True):
        assert "How often" in learner.run(f'my_agent, "{group}"')
        learner.paste(fix)
        shown = learner.run(f'my_agent, "{group}"')
        assert f"**{count} of 21**" in shown and "How often" not in shown

    check = {"typing": ("agent = ...", "agent = my_agent")}
    assert "✓ Right" in learner.run("kit.check", **check)
    plain = learner.long_job()
    assert plain.peak < 150_000 / 3
    assert any(turn.restart for turn in plain.turns)

    learner.edit("max_tokens=16_000,", 'max_tokens=16_000, cache_control={"type": "ephemeral"},')
    assert learner.long_job().cost < plain.cost / 3  # with no other cell run in between
    assert "✓ Right" in learner.run("kit.check", **check)


def test_returning_in_place_of_raising_fails_three_endings(learner):
    learner.edit(
        'raise RuntimeError(f"The reply ended early: {response.stop_reason}")',
        "return text_of(response)",
    )
    explained = re.findall(r"\*\*✗ (.*?)\.\*\*", learner.run('my_agent, "endings"'))
    assert explained == ["A cut call", "A cut answer", "A refusal"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def use_tool(tools, call):", "def use_tool(tools, call)", "expected ':'` at line 34."),
        ('"content": output', '"content": otput', "not defined` at line 37."),
        ('"content": output', '"content": output, "is_error": True', "but the tool worked"),
    ],
)
def test_a_slip_that_breaks_an_ordinary_job_is_explained_once(learner, old, new, said):
    learner.edit(old, new)
    shown = learner.run('my_agent, "errors"')
    assert shown.count("How often") == 1
    assert "✗ An ordinary job." in shown and said in shown


def test_running_every_cell_again_keeps_the_learners_file(learner, capsys):
    learner.paste("# mine\n")
    edited = learner.file.read_bytes()
    study._desk.cache_clear()  # as a restart does
    for source in CODE:
        exec(source, learner.names)
    assert learner.file.read_bytes() == edited
    assert "borrow ours" in capsys.readouterr().out


@pytest.mark.parametrize("style", [Streams, SummaryInJson])
def test_other_styles_that_pass_the_trials_also_do_the_long_job(learner, style):
    class Patient(style):
        turns = 60

        def ask_for_summary(self):
            return self.ask([*self.messages, user("Write a summary.")])

    learner.names["agent"] = Patient.agent
    sizes = [turn.size for turn in learner.long_job().turns]
    assert sizes != sorted(sizes)  # it compacted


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
