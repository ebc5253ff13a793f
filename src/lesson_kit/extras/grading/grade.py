"""From what a class handed in to its marks, and a summary that says what to reteach."""

import asyncio
import tomllib
from collections import defaultdict
from pathlib import Path

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import may_replace, names_beside, save_file
from lesson_kit.core.sheets import as_csv
from lesson_kit.core.text import shorten
from lesson_kit.extras.grading.prepare import TEMPLATES, Register
from lesson_kit.extras.grading.roster import Student
from lesson_kit.extras.grading.run import run_all
from lesson_kit.extras.grading.submissions import NOBODY, Submission, find_submissions
from lesson_kit.views.pages import render

TAUGHT_IN = tomllib.loads(Path(__file__).with_name("sections.toml").read_text(encoding="utf-8"))


def grade(submissions: Path, folder: Path, seconds: int) -> Json:
    """Mark what the class in `folder` handed in, allowing `seconds` for each cell."""
    register = Register.load(folder)
    found = find_submissions(submissions, register)
    if all(one.owner == NOBODY for one in found):
        reasons = "".join(f"\n{one.path}: {one.set_aside}" for one in found)
        raise KitError(f"Nothing in {submissions} belongs to a student of this class.{reasons}")
    running = run_all([one for one in found if not one.set_aside], register.exercises, seconds)
    asyncio.run(running, loop_factory=asyncio.SelectorEventLoop)  # which zmq needs on Windows
    marks = [_mark(student, found) for student in register.enrolled.values()]
    rows = [_row(mark, register.exercises) for mark in marks]
    graded = {
        "out_of": len(register.exercises),
        "marks": rows,
        "set_aside": [{"file": f.path, "reason": f.set_aside} for f in found if f.set_aside],
        "unmatched": [one.path for one in found if one.cells and one.owner == NOBODY],
    }
    cells = ((row | {"misconceptions": "; ".join(row["misconceptions"])}).values() for row in rows)
    # Without the byte-order mark, Excel garbles every name that is not plain ASCII.
    table = "\ufeff" + as_csv([rows[0].keys(), *cells], register.delimiter)
    values = {"work": marks, "topics": _topics(marks), "taught_in": TAUGHT_IN, **graded}
    # The two files always get the same number, so that neither stands beside a stale one.
    for csv in names_beside(folder / "marks.csv"):
        html = csv.with_name(f"{csv.stem.replace('marks', 'summary')}.html")
        page = render(f"{TEMPLATES}/summary.html", marks_file=csv.name, **values)
        if may_replace(csv, table.encode()) and may_replace(html, page.encode(), ["summary"]):
            break
    saved = save_file(csv, table), save_file(html, page, kind="summary")
    return graded | {"marks_file": str(saved[0]), "summary_file": str(saved[1])}


def _mark(student: Student, found: list[Submission]) -> Submission:
    """The notebook that gives this student's mark, or else an empty one that says why none does."""
    own = [one for one in found if one.owner == student]
    _keep_one([one for one in own if not one.set_aside])
    mark = next((one for one in own if not one.set_aside), Submission("", owner=student))
    if not mark.path:
        files = shorten(", ".join(f"{one.path} ({one.set_aside})" for one in own), 400)
        mark.notes.append(f"not marked: set aside {files}" if own else "no notebook handed in")
    for one in found:
        if student in one.clues.values() and len(set(one.clues.values())) > 1:
            clues = " and ".join(f"{how} {who.label}" for how, who in one.clues.items())
            mark.notes.append(f"{one.path} was {clues}")
    return mark


def _keep_one(own: list[Submission]) -> None:
    """Set aside all but one of a student's notebooks, or all of them if their marks differ."""
    versions = [one for one in own if set(one.scores("blank").values()) != {1}] or own
    for one in own:
        if one not in versions:
            one.set_aside = "nothing is filled in"
        elif any(other.scores() != one.scores() for other in versions):
            one.set_aside = f"one of {len(versions)} versions with different marks; keep only one"
        elif one is not versions[0]:
            one.set_aside = f"it has the same marks as {versions[0].path}"


def _row(mark: Submission, exercises: list[str]) -> Json:
    """A student's row of marks.csv, which the summary and the terminal show too."""
    scores = mark.scores()
    total = sum(scores.values()) if scores else None  # not marked is not zero
    held = {name for outcome in mark.outcomes.values() for name in outcome.misconceptions}
    row: Json = {"id": mark.owner.id, "name": mark.owner.name, "mark": total}
    row |= {"out_of": len(exercises)} | {name: scores.get(name) for name in exercises}
    return row | {"misconceptions": sorted(held), "note": "; ".join(mark.notes), "file": mark.path}


def _topics(marks: list[Submission]) -> list[tuple[str, dict[Student, list[str]]]]:
    """Who showed each misconception, and in which exercises, commonest first.

    An exercise is itself the topic where an answer was wrong for no known reason.
    """
    seen: dict[str, dict[Student, list[str]]] = defaultdict(dict)
    for mark in marks:
        for name, outcome in mark.outcomes.items():
            for topic in (outcome.misconceptions or [name]) if outcome.result == "wrong" else ():
                seen[topic].setdefault(mark.owner, []).append(name)
    return sorted(seen.items(), key=lambda topic: -len(topic[1]))
