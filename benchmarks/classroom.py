"""Preparing and grading a class, beside nbgrader on the same answers and the same checks.

nbgrader is in a group of its own: uv run --group benchmark benchmarks/run.py classroom
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nbformat

from lesson_kit.core.files import write_whole
from lesson_kit.course import bank
from lesson_kit.course.question import Choice, Function
from lesson_kit.extras.grading.prepare import ASSIGNMENT, Register, question, variables

STUDENTS = 30


def seconds(folder: Path, *arguments: str) -> float:
    # nbgrader's commands need alembic on PATH.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - started


def right_answer(key: object, variable: str) -> str:
    if isinstance(key, Function):
        return key.shown.strip().removeprefix("```python\n").removesuffix("```")
    return f"{variable} = {key.right if isinstance(key, Choice) else key.shown!r}"


def for_nbgrader(id: str, answers: dict[str, str]) -> str:
    """The answers, each followed by the kit's check as a test that is worth a point."""
    setup = f"from lesson_kit.course import bank\nstudent = {id!r}"
    cells = [nbformat.v4.new_code_cell(setup)]
    for name, variable in variables(ASSIGNMENT).items():
        key = f"bank.find({name!r}).question(student, 'assignment').key"
        test = nbformat.v4.new_code_cell(f"assert {key}.mark({variable}).result == 'right'")
        roles = {"grade": True, "solution": False, "locked": True, "task": False}
        test.metadata.nbgrader = {"schema_version": 3, "grade_id": name, "points": 1, **roles}
        cells += [nbformat.v4.new_code_cell(answers.get(name, "")), test]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


def hand_in(folder: Path) -> None:
    """Every student answers rightly, once for the kit and once for nbgrader."""
    write_whole(folder / "course/source/a/a.ipynb", for_nbgrader("", {}))
    for stem, student in Register.load(folder / "class").students.items():
        answers = {
            name: right_answer(question(name, student).key, variable)
            for name, variable in variables(ASSIGNMENT).items()
        }
        notebook = json.loads((folder / f"class/handouts/{stem}.ipynb").read_bytes())
        for cell in notebook["cells"]:
            cell["source"] = answers.get(cell["id"].removeprefix("answer-"), cell["source"])
        write_whole(folder / f"in/{stem}.ipynb", json.dumps(notebook))
        peers = folder / f"course/submitted/{student.id}/a/a.ipynb"
        write_whole(peers, for_nbgrader(student.id, answers))


def plain_nbgrader(course: Path) -> str:
    if importlib.util.find_spec("nbgrader") is None:
        return "nbgrader is not installed; add --group benchmark"
    seconds(course, "nbgrader", "generate_assignment", "a")
    return f"nbgrader autograde: {seconds(course, 'nbgrader', 'autograde', 'a'):.0f} s"


def slowest_check() -> float:
    """Of the usual twelve, after a first check has loaded what they need."""
    times = []
    for name in ASSIGNMENT * 2:
        started = time.perf_counter()
        key = bank.find(name).question("ada").key
        key.mark(key.right)
        times.append(time.perf_counter() - started)
    return max(times[len(ASSIGNMENT) :])


def measure() -> Iterator[tuple[str, str, str]]:
    yield "The slowest exercise to draw and check", f"{slowest_check() * 1000:.0f} ms", "100 ms"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = "".join(f"s{number},Student {number}\n" for number in range(STUDENTS))
        write_whole(folder / "roster.csv", f"id,name\n{rows}")
        prepared = seconds(folder, "lesson_kit", "class", "prepare", "roster.csv")
        yield f"Prepare {STUDENTS} students, a chart each", f"{prepared:.1f} s", "10 s"
        hand_in(folder)
        graded = seconds(folder, "lesson_kit", "class", "grade", "in")
        marks = (folder / "class/marks.csv").read_text(encoding="utf-8")
        assert marks.count(",12,12,") == STUDENTS, marks
        peer = plain_nbgrader(folder / "course")
        yield f"Grade {STUDENTS} notebooks on {os.cpu_count()} cores", f"{graded:.0f} s", peer
