"""A class list, as a spreadsheet or a course system exports it."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import read_text
from lesson_kit.core.sheets import Sheet, read_sheet
from lesson_kit.core.text import plain_digits, read_count, shorten
from lesson_kit.course.bank import PERSIAN_LETTERS, normal_id

MAX_STUDENTS, MAX_MEGABYTES, MAX_CHARACTERS = 2_000, 5, 200

# The English headings of Canvas, Moodle and Blackboard, best first.
ID_COLUMNS = [
    *("Student ID", "Student number", "SIS User ID", "ID number", "ID"),
    *("Username", "SIS Login ID", "Email address", "Email"),
]
NAME_COLUMNS = [
    *(["First name", "Last name"], ["First name", "Surname"], ["Name", "Surname"]),
    *(["Name"], ["Full name"], ["Student name"], ["Student"]),
]


class Student(NamedTuple):
    id: str
    name: str
    other_ids: tuple[str, ...] = ()  # a course system may name a submission by any of these

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name not in ("", self.id) else self.id

    @property
    def name_orders(self) -> list[list[str]]:
        """The name's words, starting from each: course systems put the surname first or last."""
        name = words(self.name)
        return [name[start:] + name[:start] for start in range(len(name))]

    def is_called(self, name: str) -> bool:
        return words(name) in self.name_orders


class Roster(NamedTuple):
    students: list[Student]
    id_column: str
    name_columns: list[str]
    delimiter: str


def words(text: str) -> list[str]:
    """The runs of letters and digits in `text`, without case or accents."""
    letters = unicodedata.normalize("NFKD", plain_digits(text).casefold())
    plain = "".join(letter for letter in letters if unicodedata.category(letter) != "Mn")
    return re.findall(r"[^\W_]+", plain.translate(PERSIAN_LETTERS))


def squeezed(text: str) -> str:
    return "".join(words(text))


def read_roster(path: Path, id_column: str = "", name_columns: Sequence[str] = ()) -> Roster:
    """The students in a CSV file. Columns that are not named are found by their headings."""
    text = read_text(path, max_megabytes=MAX_MEGABYTES)
    id_choices = [[one] for one in ([id_column] if id_column else ID_COLUMNS)]
    name_choices = [list(name_columns)] if name_columns else NAME_COLUMNS
    known = {squeezed(one) for group in (ID_COLUMNS, *id_choices, *name_choices) for one in group}
    sheet = read_sheet(text, path, lambda heading: squeezed(heading) in known)
    sheet = sheet or read_sheet(text, path, bool)  # so that its headings can be listed
    if not sheet or not 0 < len(sheet.rows) <= MAX_STUDENTS:
        raise KitError(f"{path} must list from 1 to {MAX_STUDENTS:,} students under its headings.")
    (id_column,) = _columns(sheet, id_choices, "ids", path)
    names = _columns(sheet, name_choices, "names", path)
    return Roster(_students(sheet, id_column, names, path), id_column, names, sheet.delimiter)


def _columns(sheet: Sheet, choices: list[list[str]], holding: str, path: Path) -> list[str]:
    """The first choice whose columns are all there and not all empty, as the sheet spells it."""
    keys = [squeezed(heading) for heading in sheet.headings]
    for choice in choices:
        places = [place for one in choice for place, key in enumerate(keys) if key == squeezed(one)]
        if len(places) > len(choice):
            raise KitError(f"Two columns of {path} are headed {' or '.join(choice)}; rename one.")
        filled = any(row[place] for row in sheet.rows.values() for place in places)
        if filled and len(places) == len(choice):
            return [sheet.headings[place] for place in places]
    under = f" under {' and '.join(map(repr, choices[0]))}" if len(choices) == 1 else ""
    raise KitError(
        f"Cannot find the students' {holding}{under} in {path}. Its headings are "
        f"{shorten(', '.join(sheet.headings), 500)}. Choose with --id-column and --name-column."
    )


def _students(sheet: Sheet, id_column: str, name_columns: list[str], path: Path) -> list[Student]:
    known = set(map(squeezed, ID_COLUMNS)) - {squeezed(id_column)}
    other_columns = [heading for heading in sheet.headings if squeezed(heading) in known]
    students: dict[str, Student] = {}
    for line, row in sheet.rows.items():
        cells = dict(zip(sheet.headings, row, strict=True))
        name = re.sub(r"[^\S\n]+", " ", " ".join(cells[one] for one in name_columns)).strip()
        others = tuple(cells[column] for column in other_columns if cells[column])
        student = Student(_id(cells[id_column]), name, others)
        if row == sheet.headings or _is_nobody(student, sheet):
            continue
        if fault := _fault(student, id_column):
            raise KitError(f"Line {line} of {path} {fault}.")
        first = students.setdefault(normal_id(student.id), student)
        # One student can be listed twice, once for each section; two can share a name.
        if first is not student and (id_column in name_columns or not first.is_called(name)):
            raise KitError(f"Line {line} of {path} repeats the id of {first.label}.")
    if not students:
        raise KitError(f"{path} lists no students.")
    return list(students.values())


def _id(cell: str) -> str:
    """Undo what spreadsheets do to an id: `="007"`, `'007`, `20,270,001` and `20270001.0`."""
    id = cell.removeprefix("=").strip("\"'#")
    return str(read_count(id) or id) if re.fullmatch(r"[1-9][\d.,'’\s]+", id) else id


def _is_nobody(student: Student, sheet: Sheet) -> bool:
    """Whether this is a row that Canvas or Blackboard adds to the students."""
    ids = [id for id in (student.id, *student.other_ids) if id]
    is_canvas = {"ID", "Section"} <= set(sheet.headings) or "SIS User ID" in sheet.headings
    if is_canvas and any(map(student.is_called, ["Test Student", "Points Possible"])):
        return True
    return any(id.endswith("_previewuser") for id in ids) or not (ids or student.name)


def _fault(student: Student, id_column: str) -> str:
    id, name = student.id, student.name
    if not words(id):
        return f"has no id under {id_column!r}; fill it in, or delete the line"
    if not name or (name.isdigit() and name != id):
        return "has no name; fill it in, or delete the line if it is not a student"
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", id):
        return f"has an id that a spreadsheet rounded to {id}; export the roster again"
    if max(len(id), len(name)) > MAX_CHARACTERS or "\n" in id + name:
        return f"has an id or a name that is not one line of at most {MAX_CHARACTERS} characters"
    return ""
