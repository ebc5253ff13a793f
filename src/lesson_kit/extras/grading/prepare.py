"""From a roster to a class: its register, the handouts, the worksheets and the answer key."""

import itertools
import json
import sys
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
from markupsafe import Markup

from lesson_kit.core import files
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, MissingFile
from lesson_kit.core.terminal import progress_bar
from lesson_kit.core.text import printable
from lesson_kit.course import bank
from lesson_kit.course.bank import Purpose, normal_id
from lesson_kit.course.editions import METADATA
from lesson_kit.course.question import Choice, Function, Question, quoted
from lesson_kit.course.study import to_html
from lesson_kit.extras.grading.roster import Roster, Student, read_roster, words
from lesson_kit.views.pages import render

ASSIGNMENT = [
    *("is-it-growing", "tallest-step", "write-request-size"),
    *("csv-tokens", "whole-part-or-none"),
    *("one-read-many-turns", "write-a-cap"),
    *("cost-with-a-cache", "room-for-the-reply"),
    *("sum-of-the-bars", "price-the-session", "under-the-budget"),
]
# All five can be done with a pencil, and together they fill one page.
WORKSHEET = [
    *("sum-of-the-bars", "three-part-sum", "one-read-many-turns"),
    *("pencil-rule", "cost-of-a-turn"),
]
TEMPLATES = "extras/grading/templates"
_WORKSHEETS = f"{TEMPLATES}/worksheets.html"


class Register(msgspec.Struct):
    """What was handed out to whom, kept in `class.json`. It is all that grading trusts."""

    exercises: list[str]
    delimiter: str  # the roster's, which the instructor's spreadsheet therefore reads
    students: dict[str, Student] = {}  # by the name of their handout, less its ending
    left: list[str] = []  # those of `students` who are no longer on the roster
    id_column: str = ""
    name_columns: list[str] = []
    # Empty in classes of the first release, whose answers tests/released holds fixed.
    answers: str = ""

    @property
    def enrolled(self) -> dict[str, Student]:
        return {stem: one for stem, one in self.students.items() if stem not in self.left}

    @classmethod
    def load(cls, folder: Path) -> "Register":
        file = folder / "class.json"
        if not file.is_file():
            raise MissingFile(f"There is no class in {folder}; prepare one, or name its --folder.")
        try:
            register = msgspec.json.decode(files.read_text(file, max_megabytes=20), type=cls)
        except msgspec.DecodeError as error:
            raise KitError(f"{file} is damaged ({error}); prepare a new --folder.") from None
        if register.answers not in ("", register.answers_fingerprint()):
            raise KitError(
                f"The class in {folder} was prepared with exercises that have other answers; use "
                "the lesson-kit that prepared it, or the marks would be wrong."
            )
        return register

    def answers_fingerprint(self) -> str:
        """Changes with any student's right answer, and never with a question's wording."""
        personal = [name for name in self.exercises if not function_of(name)]
        keys = [question(name, one).key for one in self.students.values() for name in personal]
        right = [k.options.index(k.right) if isinstance(k, Choice) else k.right for k in keys]
        return files.fingerprint(" ".join(map(str, right)).encode())

    def enrol(self, roster: Roster) -> None:
        """Make the class match the roster. Stops where a student could get another's marks."""
        stems = {normal_id(one.id): stem for stem, one in self.students.items()}
        listed = {normal_id(one.id) for one in roster.students}
        gone = [one for one in self.enrolled.values() if normal_id(one.id) not in listed]
        for student in roster.students:
            stem = stems.get(normal_id(student.id))
            if not stem and (was := next((s for s in gone if s.is_called(student.name)), None)):
                raise KitError(
                    f"{was.name} has the id {was.id} in this class, but {student.id} on the "
                    "roster. Put the old ids back, or name their column with --id-column. If "
                    "these are two people, prepare once with neither of them."
                )
            if stem and (was := self.students[stem]).name and not was.is_called(student.name):
                raise KitError(
                    f"The id {was.id} belongs to {was.name}, but the roster gives it to "
                    f"{student.name}. Give a new student a new id. To correct a name, change it "
                    "in class.json too."
                )
            self.students[stem or self._new_stem(student)] = student
        if stems and not listed & stems.keys():
            raise KitError("Nobody on this roster is in the class; choose a new --folder.")
        self.left = [stem for id, stem in stems.items() if id not in listed]
        self.id_column, self.name_columns = roster.id_column, roster.name_columns

    def _new_stem(self, student: Student) -> str:
        plain = "-".join(["assignment", *words(student.id.partition("@")[0][:50])])
        numbered = (f"{plain}-no{number}" for number in itertools.count(2))
        return next(s for s in itertools.chain([plain], numbered) if s not in self.students)


def question(name: str, student: Student, purpose: Purpose = "assignment") -> Question:
    return bank.find(name).question(normal_id(student.id), purpose)


@cache
def function_of(name: str) -> Function | None:
    """The key of an exercise whose answer is a function."""
    key = bank.find(name).question().key
    return key if isinstance(key, Function) else None


def variables(exercises: Sequence[str]) -> dict[str, str]:
    """For each exercise, the name that holds its answer in a handout."""
    return {
        name: key.name if (key := function_of(name)) else f"answer_{number}"
        for number, name in enumerate(exercises, 1)
    }


def prepare(
    roster_file: Path,
    folder: Path,
    exercises: Sequence[str] = (),
    id_column: str = "",
    name_columns: Sequence[str] = (),
) -> tuple[Register, list[Student], list[Path]]:
    """Make a class in `folder`, or update it. Also returns who joined, and the new handouts."""
    names = list(dict.fromkeys(bank.find(typed).name for typed in exercises))
    is_new = not (folder / "class.json").exists()
    register = Register(names or ASSIGNMENT, ",") if is_new else Register.load(folder)
    if names and names != register.exercises:
        raise KitError(f"{folder} holds a class with other exercises; choose a new --folder.")
    columns = id_column or register.id_column, name_columns or register.name_columns
    roster = read_roster(roster_file, *columns)
    before = set(register.enrolled)
    register.enrol(roster)
    register.delimiter = ";" if roster.delimiter == ";" else ","
    register.answers = register.answers_fingerprint()

    sheets, new = [], []
    with progress_bar("Preparing", len(register.enrolled)) as advance:
        for stem, student in register.enrolled.items():
            sheets.append((student, [_printed(name, student) for name in WORKSHEET]))
            notebook = folder / "handouts" / f"{stem}.ipynb"
            sheet = notebook.with_name(f"worksheet{stem.removeprefix('assignment')}.html")
            # A handout is written once: by now it may hold a student's work.
            if not notebook.exists():
                new.append(files.save_file(notebook, handout(student, register.exercises)))
            if not sheet.exists():
                files.save_file(sheet, render(_WORKSHEETS, sheets=sheets[-1:]))
            advance(1)
    _save_as_current(folder / "worksheets.html", render(_WORKSHEETS, sheets=sheets))
    _save_as_current(folder / "answer-key.html", _answer_key(register))
    files.write_whole(folder / "class.json", msgspec.json.format(msgspec.json.encode(register)))
    return register, [one for stem, one in register.enrolled.items() if stem not in before], new


def _save_as_current(file: Path, page: str) -> None:
    """The current page always has the plain name. Any that differ from it move to `earlier/`."""
    for old in [*file.parent.glob(file.name), *file.parent.glob(f"{file.stem}-[0-9]*.html")]:
        if not files.may_replace(old, page.encode()):
            kept = files.save_file(file.parent / "earlier" / old.name, old.read_bytes())
            print(printable(f"Moved the earlier {old.name} to {kept}."), file=sys.stderr)
        old.unlink()
    files.save_file(file, page)


def handout(student: Student, exercises: Sequence[str]) -> str:
    """The student's assignment, as the text of a notebook."""
    head = render(f"{TEMPLATES}/handout.md", whose=Markup(quoted(student.label)), names=exercises)
    imports = "import lesson_kit as kit\nfrom lesson_kit.classroom import start_assignment"
    code = {"setup": f"{imports}\n\nstart_assignment({student.id!r})"}
    for name, variable in variables(exercises).items():
        blank = f"{variable} = ..."
        if key := function_of(name):
            blank = f"def {key.signature}:\n    ...  # your code here"
        code[f"question-{name}"] = f'kit.exercise("{name}")'
        code[f"answer-{name}"] = question(name, student).starter or blank
        code[f"check-{name}"] = f'kit.check("{name}", {variable})'
    cells: list[Json] = [{"cell_type": "markdown", "id": "head", "metadata": {}, "source": head}]
    for id, source in code.items():
        locks = {"deletable": False, "editable": id.startswith("answer-")}
        cell = {"cell_type": "code", "id": id, "metadata": locks, "source": source}
        cells.append(cell | {"execution_count": None, "outputs": []})
    metadata = METADATA | {"lesson_kit": {"student": student.id, "exercises": exercises}}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _printed(name: str, student: Student) -> tuple[Markup, str, str]:
    """A worksheet's question, and its chart's alt text and SVG if it has one."""
    from lesson_kit.views import plot  # grading has no use for matplotlib, which is slow to load

    asked = question(name, student, "worksheet")
    chart = asked.chart and plot.sizes(asked.chart, quiz=True)
    return Markup(to_html(asked.asked)), *((chart.alt, chart.svg) if chart else ("", ""))


def _answer_key(register: Register) -> str:
    keys = {name: key for name in register.exercises if (key := function_of(name))}
    solutions = {name: Markup(to_html(key.shown)) for name, key in keys.items()}
    values = {"today": date.today(), "worksheet": WORKSHEET, "question": question}
    return render(f"{TEMPLATES}/answer-key.html", register=register, functions=solutions, **values)
