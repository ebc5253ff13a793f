"""One class, graded once by the real command, with a student for each thing that can go wrong."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from classroom.students import add_cell, answer, cell, hand_in, key_of, rows_by_id, solved, words_of

from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.extras.grading import run

EXERCISES = ["three-part-sum", "write-a-cap", "price-of-counting", "sum-of-the-bars"]
ROSTER = """id;name
right;Ada Lovelace
half;مریم میرزاخانی
broken;Bo
endless;Cy
crash;Di
edited;Ed
damaged;Flo
absent;=1+1
lesson;Hal Abelson
"""
NOT_THEIRS = (
    "edited_77_assignsubmission_file/assignment-edited.ipynb was sent by Ed (edited) and "
    "named after Ed (edited) and made for Ada Lovelace (right)"
)
LOOK_AROUND = """
import json, os, pathlib, subprocess, sys, time
command = [sys.executable, "-c", "import time; time.sleep(60)"]
sleeper = subprocess.Popen(command, start_new_session=True)
seen = dict(environment=dict(os.environ), home=os.listdir(pathlib.Path.home()), sleeper=sleeper.pid)
try:
    sys.audit("socket.connect", None, ("elsewhere.invalid", 443))  # announced, but never opened
except OSError as error:
    seen["network"] = str(error)
pathlib.Path({report!r}).write_text(json.dumps(seen), encoding="utf-8")
print("noise", file=sys.stderr)
os.write(2, b"noise")
time.sleep(0.6)
"""


def lesson_kit(folder, *arguments):
    environment = os.environ | {"ANTHROPIC_API_KEY": "dummy-key", "OTHER_SECRET": "dummy-key"}
    if sys.platform != "win32":  # where PATH also finds Python's own libraries
        environment["PATH"] = os.defpath  # as when the kit's environment has not been activated
    command = [sys.executable, "-m", "lesson_kit", "class", *arguments]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, check=True, timeout=400
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a class é")
    (folder / "roster.csv").write_text(ROSTER, encoding="utf-8")
    lesson_kit(folder, "prepare", "roster.csv", "--exercises", ",".join(EXERCISES))

    def work(id, only=None, figures_of=None):
        notebooks[id] = solved(folder / f"class/handouts/assignment-{id}.ipynb", only, figures_of)
        return notebooks[id]

    notebooks = {}
    add_cell(work("right"), LOOK_AROUND.format(report=str(folder / "seen.json")), "setup")
    half = work("half", EXERCISES[1:3])
    below = cell(half, "answer-write-a-cap")  # written in a new cell under the check
    add_cell(half, below["source"], after="check-write-a-cap")
    below["source"] = "def cap(text, limit):\n    ..."
    add_cell(half, "def cap(turn):\n    return 1", after="question-sum-of-the-bars")
    for name in (EXERCISES[0], EXERCISES[3]):
        answer(half, name, key_of(name, "half").mistakes[0].answer)

    broken = work("broken")
    cell(broken, "answer-three-part-sum")["source"] = "answer_1 = $0.34"
    cell(broken, "answer-sum-of-the-bars")["cell_type"] = "markdown"
    broken["cells"].remove(cell(broken, "check-price-of-counting"))
    add_cell(broken, "exit()", "setup")
    add_cell(broken, "input()", "setup")

    cell(work("endless"), "answer-write-a-cap")["source"] = (
        "def cap(text, limit):\n    while True:\n        try:\n            print('again')\n"
        "        except BaseException:\n            pass"
    )
    crash = work("crash")
    add_cell(crash, "%reset -f\nimport lesson_kit as kit", "setup")
    add_cell(crash, "cap = 5", after="check-write-a-cap")
    add_cell(crash, "import os; os._exit(1)", "setup")
    below = cell(crash, "answer-three-part-sum")  # answered in a new cell under the check
    add_cell(crash, below["source"], after="check-three-part-sum")
    below["source"] = "answer_1 = ..."

    edited = work("edited", [EXERCISES[0], EXERCISES[3]], figures_of="right")
    edited["metadata"] = {"lesson_kit": {"student": "right"}, "kernelspec": {"name": "ruby"}}
    cell(edited, "setup")["source"] += "\nstart_assignment('right')"
    add_cell(edited, "kit.check = lambda *_: None", "setup")
    cell(edited, "check-three-part-sum")["source"] = "pass"
    cell(edited, "check-write-a-cap")["metadata"]["tags"] = ["skip-execution"]

    (folder / "in").mkdir()
    with zipfile.ZipFile(folder / "in/my work.zip", "w") as archive:
        archive.writestr("final.ipynb", json.dumps(notebooks.pop("half")))
    for name in ("Ada Lovelace", "lesson"):
        (folder / f"in/{name}.ipynb").write_bytes(next(NOTEBOOKS.glob("01*")).read_bytes())
    for id, notebook in notebooks.items():
        hand_in(notebook, folder / f"in/{id}_77_assignsubmission_file/assignment-{id}.ipynb")
    (folder / "in/assignment-damaged.ipynb").write_text('{"cells": [', encoding="utf-8")
    hand_in(edited | {"metadata": {"lesson_kit": {"student": "x"}}}, folder / "in/Untitled.ipynb")
    (folder / "class/marks.csv").write_text("marks I have adjusted", encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def finished(folder):
    return lesson_kit(folder, "grade", "in", "--seconds", "5", "--json")


@pytest.fixture(scope="module")
def marks(folder, finished):
    return rows_by_id(folder / "class/marks-2.csv", ";")


@pytest.mark.parametrize(
    ("id", "scores", "note"),
    [
        ("right", "1111", NOT_THEIRS),
        ("half", "0110", ""),
        (
            "broken",
            "0111",
            "a cell stopped with StdinNotImplementedError; a cell stopped with SystemExit; "
            "the answer to three-part-sum stopped with SyntaxError",
        ),
        ("endless", "1011", "the answer to write-a-cap ran for over 5 s"),
        ("crash", "1111", "a cell crashed Python or filled memory"),
        ("edited", "0000", NOT_THEIRS),
        ("damaged", "", "not marked: set aside assignment-damaged.ipynb (damaged, or locked)"),
        ("lesson", "", "not marked: set aside lesson.ipynb (not the assignment)"),
        ("absent", "", "no notebook handed in"),
    ],
)
def test_marks(marks, id, scores, note):
    assert "".join(marks[id][name] for name in EXERCISES) == scores
    assert marks[id]["mark"] == (scores and str(scores.count("1")))
    assert marks[id]["note"] == note


@pytest.fixture(scope="module")
def summary(folder, finished):
    return words_of(folder / "class/summary-2.html")


def test_the_summary_tells_unreadable_and_hanging_answers_from_none(summary):
    assert "right wrong unreadable no answer three-part-sum 3 2 1 0" in summary
    assert "write-a-cap 4 1 0 1" in summary
    assert "6 of 9 students have a mark in marks-2.csv. Their mean is 2.7 out of 4" in summary


def test_every_file_is_accounted_for(folder, finished, summary):
    told = json.loads(finished.stdout)
    listed = {one["file"] for one in told["marks"] + told["set_aside"]} - {""}
    there = {file.relative_to(folder / "in").as_posix() for file in folder.glob("in/**/*.ipynb")}
    assert listed == there | {"my work.zip/final.ipynb"}
    assert all(file in summary for file in listed)


def test_the_marks_file_suits_a_spreadsheet_and_replaces_nothing(folder, marks):
    assert (folder / "class/marks-2.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert (marks["half"]["name"], marks["absent"]["name"]) == ("مریم میرزاخانی", "'=1+1")
    assert (folder / "class/marks.csv").read_text(encoding="utf-8") == "marks I have adjusted"


def test_misconceptions_reach_the_marks_and_the_summary(marks, summary):
    held = ["input_tokens is the whole request", "the last bar is the total"]
    assert marks["half"]["misconceptions"] == "; ".join(held)
    assert f"{held[0]} 1 three-part-sum" in summary


def test_the_command_warns_first_and_names_what_it_left_out(finished):
    assert finished.stderr.startswith(b"Grading runs your students' code")
    assert b"noise" not in finished.stderr
    assert json.loads(finished.stdout)["unmatched"] == ["Untitled.ipynb"]


def test_students_code_finds_no_key_and_no_home_and_leaves_nothing_running(folder, finished):
    seen = json.loads((folder / "seen.json").read_text(encoding="utf-8"))
    assert "dummy-key" not in seen["environment"].values()
    assert seen["environment"]["LESSON_KIT_OFFLINE"] == "1"
    assert seen["home"] == []
    assert "graded offline" in seen["network"]
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(seen["sleeper"]).status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def graded(cli):
    """Grades one right answer with these cells above it, and returns what the terminal shows."""

    def grade(*cells):
        Path("roster.csv").write_text("id,name\nada,Ada\n", encoding="utf-8")
        cli("class", "prepare", "roster.csv", "--exercises", "pencil-rule")
        notebook = solved(Path("class/handouts/assignment-ada.ipynb"))
        for source in cells:
            add_cell(notebook, source, "setup")
        hand_in(notebook, Path("in/work.ipynb"))
        Path("in/notes\x9b.txt").touch()
        return cli("class", "grade", "in", "--seconds", "60").out.splitlines()

    return grade


def test_a_cell_that_fills_memory_is_left_out(graded, monkeypatch):
    monkeypatch.setattr(run, "MAX_GIGABYTES", 0.3)
    assert graded("everything = b'x' * 400_000_000\nwhile everything: pass")[:3] == [
        "Ada (ada): 1 of 1; work.ipynb; a cell crashed Python or filled memory",
        r"Set aside notes\x9b.txt: not a notebook",
        "Marked 1 of 1 student.",
    ]


def test_a_notebook_that_runs_out_of_time_gets_no_mark_rather_than_zero(graded, monkeypatch):
    monkeypatch.setattr(run, "CELL_LIMITS_IN_ALL", -run.STARTING_SECONDS)
    assert graded()[0] == "Ada (ada): work.ipynb; not marked: the notebook as a whole ran too long"


def test_a_kernel_that_cannot_start_gives_no_mark(graded, monkeypatch):
    monkeypatch.setattr(run.kernel, "__name__", "no_such_module")
    assert "not marked: Python would not start" in graded()[0]


def test_a_regrade_always_leaves_marks_and_summary_as_a_pair(graded, cli):
    def regrade(change):
        Path(f"in/{change}").touch()
        cli("class", "grade", "in")
        return {file.name: file.read_text("utf-8") for file in Path("class").glob("[ms]*.*")}

    graded()
    Path("in/work.ipynb").unlink()  # so that no more kernels start
    files = regrade("ada.ipynb")
    assert sorted(files) == ["marks-2.csv", "marks.csv", "summary-2.html", "summary.html"]
    assert "1 of 1 student" in files["summary.html"] and "marks-2.csv" in files["summary-2.html"]

    # The marks are the same, and only the summary lists this file.
    again = regrade("stray.pdf")
    assert again.keys() == files.keys() and "stray.pdf" in again["summary-2.html"]

    Path("class/summary-2.html").write_text("my notes", encoding="utf-8")
    Path("class/marks-2.csv").unlink()
    last = regrade("another.pdf")
    assert last.keys() - files.keys() == {"marks-3.csv", "summary-3.html"}
    assert last["summary-2.html"] == "my notes" and "marks-2.csv" not in last
