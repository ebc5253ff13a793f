"""Whose each file is, which one is marked, and why every other is set aside."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, MissingFile
from lesson_kit.core.files import decode
from lesson_kit.extras.grading.prepare import Register, handout
from lesson_kit.extras.grading.roster import squeezed, words

MAX_MEGABYTES, MAX_CELLS = 20, 500  # of a notebook
MAX_ZIP_MEGABYTES, MAX_NESTED_ZIPS, MAX_FILES = 200, 3, 20_000
MAX_WORDS_IN_A_NAME = 12
NO_OWNER = "it is not clear whose it is; put it in a folder named by the student's id"

# How Moodle, Canvas and Blackboard put the sender in a name. The rest is the student's own choice.
_SENDER = re.compile(
    r"^(.+)_\d+_assignsubmission_|^([^_]+)_(?:LATE_)?(\d{3,})_\d{3,}_|_([^_]+)_attempt_\d"
)
_HIDDEN = re.compile(r"(.*?/)??(\.[^/.]|__MACOSX)[^/]*")

type Entry = tuple[str, Callable[[], IO[bytes]]]  # a file's path, and a function that opens it
type Spellings = dict[tuple[str, str], set[str]]


@dataclass
class Submission:
    path: str
    cells: list[str] = field(default_factory=list)  # the code
    made_for: str = ""  # the id in the notebook, which a student can edit
    set_aside: str = ""  # why it is not marked
    owner: str = ""  # a key of the register's students


def find_submissions(place: Path, register: Register) -> list[Submission]:
    """Every file in a folder or a zip file. At most one for each student is not set aside."""
    entries: Iterable[Entry]
    if place.is_dir():
        files = sorted(file for file in place.rglob("*") if file.is_file())
        entries = ((file.relative_to(place).as_posix(), partial(io.FileIO, file)) for file in files)
    elif zipfile.is_zipfile(place):
        entries = _unzip(place)
    else:
        raise MissingFile(f"There is no folder or whole zip file at {place}.")
    found = sorted(_read_all(entries, register), key=lambda one: one.path)
    fits = _spellings(register)
    for one in found:
        one.owner = _match_student(one, fits)
        if one.owner in register.left:
            one.set_aside = "its student is no longer on the roster"
        elif not (one.owner or one.set_aside):
            one.set_aside = NO_OWNER
    for owner, student in register.enrolled.items():
        if own := [one for one in found if one.owner == owner and not one.set_aside]:
            _keep_one(own, handout(student, register.exercises))
    return found


def _keep_one(own: list[Submission], blank: Json) -> None:
    """Set aside all but one of a student's notebooks, or all of them if their work differs."""
    unanswered = [cell["source"] for cell in blank["cells"] if cell["cell_type"] == "code"]
    first, *others = versions = [one for one in own if one.cells != unanswered] or own
    for one in own:
        if one not in versions:
            one.set_aside = "the handout, with nothing filled in"
        elif any(other.cells != first.cells for other in others):
            one.set_aside = f"one of {len(versions)} versions; keep only the one to mark"
        elif one is not first:
            one.set_aside = f"a copy of {first.path}"


def _unzip(file: Path | IO[bytes], prefix: str = "") -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                yield prefix + entry.filename.replace("\\", "/"), partial(archive.open, entry)


def _read_all(entries: Iterable[Entry], register: Register, depth: int = 0) -> list[Submission]:
    found: list[Submission] = []
    for path, opener in entries:
        try:
            if hidden := _HIDDEN.match(path):  # a folder such as .venv is listed once
                read = [Submission(hidden[0], set_aside="hidden, or an automatic copy")]
            elif path.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt")):
                read = [_read_notebook(path, _contents(opener, MAX_MEGABYTES), register)]
            elif not path.lower().endswith(".zip"):
                raise KitError("not a notebook")
            elif depth == MAX_NESTED_ZIPS:
                raise KitError("inside too many zip files")
            else:
                inside = _unzip(io.BytesIO(_contents(opener, MAX_ZIP_MEGABYTES)), f"{path}/")
                read = _read_all(inside, register, depth + 1)
                read = read or [Submission(path, set_aside="an empty zip file")]
        except KitError as fault:
            read = [Submission(path, set_aside=str(fault).rstrip("."))]
        except Exception:  # a zip file or a notebook can be broken in a dozen ways
            read = [Submission(path, set_aside="damaged, or locked")]
        found += [one for one in read if found[-1:] != [one]]
        if len(found) > MAX_FILES:
            raise KitError(f"There are more than the limit of {MAX_FILES:,} files.")
    return found


def _contents(opener: Callable[[], IO[bytes]], megabytes: int) -> bytes:
    with opener() as file:
        data = file.read(megabytes * 1_000_000 + 1)
    if len(data) > megabytes * 1_000_000:
        raise KitError(f"over the limit of {megabytes} MB")
    return data


def _read_notebook(path: str, data: bytes, register: Register) -> Submission:
    notebook = msgspec.json.decode(decode(data, "it"))
    if len(notebook["cells"]) > MAX_CELLS:
        raise KitError(f"over the limit of {MAX_CELLS} cells")
    cells, answered = [], set()
    for cell in notebook["cells"]:
        role, _, name = cell.get("id", "").partition("-")
        if role == "answer":
            answered.add(name)
        if role == "answer" or cell["cell_type"] == "code":  # one key press makes it Markdown
            cells.append("".join(cell["source"]))
    handout = notebook.get("metadata", {}).get("lesson_kit", {})
    # Some editors drop the metadata, and some let a student change the first cell.
    started = re.search(r"^start_assignment\(['\"](.+)['\"]\)", "\n".join(cells), re.MULTILINE)
    submission = Submission(path, cells, str(handout.get("student", started[1] if started else "")))
    exercises = register.exercises
    if not submission.made_for:
        submission.set_aside = "not the assignment"
    elif handout.get("exercises", exercises) != exercises or answered - set(exercises):
        submission.set_aside = "another assignment, with other exercises"
    return submission


def _spellings(register: Register) -> Spellings:
    """For each kind of spelling that can name a student, the students whom it fits."""
    fits: Spellings = defaultdict(set)
    for stem, student in register.students.items():
        id, *logins = (one.partition("@")[0] for one in (student.id, *student.other_ids))
        names = student.name_orders
        spellings = [("made for", student.id), ("folder", squeezed(id)), ("id", stem)]
        spellings += [("whole", squeezed(one)) for one in (student.id, id, *logins)]
        spellings += [("whole", "".join(name)) for name in names]
        spellings += [("name", "-".join(name)) for name in names if len(name) > 1]
        # Among other words, `may`, `5` or `2027` is as likely to be a date as an id.
        if len(id) >= 4 and re.search(r"\d", id) and not re.fullmatch(r"20\d\d", id):
            spellings.append(("id", "-".join(words(id))))
        for spelling in spellings:
            fits[spelling].add(stem)
    return dict(fits)


def _match_student(submission: Submission, fits: Spellings) -> str:
    """The sender, else an id in the path, else a name, else whom it was made for, else nobody."""
    path = re.sub(r"(?i)\.(ipynb|zip)\b", "", submission.path)
    parts = path.split("/")
    stamps = [text for part in parts for found in _SENDER.findall(part) for text in found if text]
    # A file called `assignment-1` is a handout; `Assignment 1`, or such a folder, is a title.
    phrases = list(_phrases(re.sub(r"(?i)assignment(?!-[^/]*$)", "", path)))
    clues = [
        *(("whole", squeezed(text)) for text in stamps),
        *(("folder", squeezed(folder)) for folder in parts[:-1]),
        *((kind, phrase) for kind in ("id", "name") for phrase in phrases),
        *(("whole", squeezed(part)) for part in parts),
        ("made for", submission.made_for),
    ]
    # The first that fits decides. The others only tell apart students who share a name.
    possible: set[str] = set()
    for students in filter(None, map(fits.get, clues)):
        possible = possible & students or possible or students
    return min(possible) if len(possible) == 1 else ""


def _phrases(path: str) -> Iterator[str]:
    """Each run of words in a folder's or a file's name, leftmost first and then longest first."""
    for part in map(words, path.split("/")):
        for start in range(len(part)):
            for end in range(min(len(part), start + MAX_WORDS_IN_A_NAME), start, -1):
                yield "-".join(part[start:end])
