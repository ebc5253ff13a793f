"""Every file that was handed in: whose it is, and its code or why it is set aside."""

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

from lesson_kit.core.errors import KitError, MissingFile
from lesson_kit.core.files import decode
from lesson_kit.extras.grading.kernel import Outcome
from lesson_kit.extras.grading.prepare import Register
from lesson_kit.extras.grading.roster import Student, squeezed

MAX_MEGABYTES, MAX_ZIP_MEGABYTES, MAX_NESTED_ZIPS, MAX_FILES = 20, 200, 3, 20_000
NOBODY = Student("", "")
NO_OWNER = "it is not clear whose it is; to mark it, move it to a folder named by the student's id"
NO_SENDER = "its sender is unclear or not on the roster; add their login, or rename it to their id"

# How Moodle, Blackboard (`head`) and Canvas put the sender in a name. The student chose the rest.
_STAMP = re.compile(
    r"(?:^|/)(?:(?P<moodle>[^/]+?)_\d+_assignsubmission_|(?P<head>[^/]+?)_attempt_\d{4}-"
    r"|(?P<canvas>[^/_]+)_(?:late_)?(?P<number>\d{3,})_\d{3,}_)|$"
)
_ENDING = re.compile(r"( ?\(\d+\)|-copy\d+)*(\.(ipynb|zip)\b.*)?$")  # what may follow an id
_HIDDEN = re.compile(r"(.*?/)??(\.[^/.]|__MACOSX)[^/]*")

type Entry = tuple[str, Callable[[], IO[bytes]]]  # a file's path, and a function that opens it
type Cell = tuple[str, str]  # its code, and the exercise that the handout has it for, if any


@dataclass
class Submission:
    path: str
    cells: list[Cell] = field(default_factory=list)
    made_for: str = ""  # the id in the notebook, which a student can edit
    set_aside: str = ""  # why it is not marked
    clues: dict[str, Student] = field(default_factory=dict)  # such as {"sent by": ada}
    owner: Student = NOBODY
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by exercise, once it has run
    notes: list[str] = field(default_factory=list)

    def scores(self, result: str = "right") -> dict[str, int]:
        return {name: int(outcome.result == result) for name, outcome in self.outcomes.items()}


def find_submissions(place: Path, register: Register) -> list[Submission]:
    """Every file in a folder or a zip file. Each that is not set aside has an owner."""
    entries: Iterable[Entry]
    if place.is_dir():
        files = sorted(file for file in place.rglob("*") if file.is_file())
        entries = ((file.relative_to(place).as_posix(), partial(io.FileIO, file)) for file in files)
    elif zipfile.is_zipfile(place):
        entries = _unzip(place)
    else:
        raise MissingFile(f"There is no folder or whole zip file at {place}.")
    found = sorted(_read_all(entries, register), key=lambda one: one.path)
    _find_owners(found, register)
    return found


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
    cells = []
    for cell in notebook["cells"]:
        role, _, name = cell.get("id", "").partition("-")
        if role == "answer" or cell["cell_type"] == "code":  # one key press makes it Markdown
            cells.append(("".join(cell["source"]), name if role in ("answer", "check") else ""))
    handout = notebook.get("metadata", {}).get("lesson_kit", {})
    # Some editors drop the metadata, but the first cell names the student too.
    started = "".join(code for code, _ in cells).partition("start_assignment(")[2].split(")")[0]
    if not (made_for := str(handout.get("student") or started.strip("'\""))):
        raise KitError("not the assignment")
    exercises, in_cells = register.exercises, {name for _, name in cells} - {""}
    if handout.get("exercises", exercises) != exercises or in_cells - set(exercises):
        return Submission(path, [], made_for, "another assignment, with other exercises")
    return Submission(path, cells, made_for)


def _find_owners(found: list[Submission], register: Register) -> None:
    """The sender, else the id that names a folder, else the student whom all the clues agree on."""
    ids, senders = dict[str, Student](), defaultdict[str, set[Student]](set)
    for stem, student in register.students.items():
        ids |= {stem: student, student.id.casefold(): student}
        logins = [id.partition("@")[0] for id in (student.id, *student.other_ids)]
        for spelling in (student.id, *logins, *map("".join, student.name_orders)):
            senders[spelling.casefold()].add(student)
    stamps = [next(_STAMP.finditer(one.path.casefold())).groupdict("") for one in found]
    handouts = [ids.get(one.made_for.casefold()) for one in found]
    cut = _title_length([stamp["head"] for stamp in stamps], handouts, senders)
    for one, stamp, made_for in zip(found, stamps, handouts, strict=True):
        name = squeezed(stamp["moodle"] or stamp["canvas"]) or stamp["head"].split("_", cut)[-1]
        fit = senders[name]  # of several with one name, Canvas's number or the handout picks one
        sender = _only(fit) or _only(fit & senders[stamp["number"]]) or _only(fit & {made_for})
        *folders, file = (ids.get(_ENDING.sub("", part)) for part in one.path.casefold().split("/"))
        clues = {
            "sent by": sender or (name and Student("unknown", name)),
            "filed under": next(filter(None, folders), None),
            "named after": file,
            "made for": made_for or (one.made_for and Student("unknown", one.made_for)),
        }
        one.clues = {how: who for how, who in clues.items() if isinstance(who, Student)}
        owner = sender if name else clues["filed under"] or _only(set(one.clues.values()))
        if not owner or owner.id.casefold() not in ids:
            one.set_aside = one.set_aside or (NO_SENDER if name else NO_OWNER)
        elif owner in map(register.students.get, register.left):
            one.owner, one.set_aside = owner, "its student is no longer on the roster"
        else:
            one.owner = owner


def _title_length(
    heads: list[str], handouts: list[Student | None], senders: dict[str, set[Student]]
) -> int:
    """How many parts of Blackboard's `title_login` are the title. Both can hold underscores.

    `hw_j_smith` is from `j_smith`, unless all the heads are `hw_j_`, and after it several have
    the login of the student whom the notebook was made for.
    """
    sent = [(head, who) for head, who in zip(heads, handouts, strict=True) if head]
    cuts = [n for n in range(1, 20) if len({tuple(head.split("_")[:n]) for head, _ in sent}) == 1]
    own = {n: {who for head, who in sent if who in senders[head.split("_", n)[-1]]} for n in cuts}
    return max((n for n in cuts if len(own[n]) > 1), key=lambda n: len(own[n]), default=1)


def _only(students: set[Student]) -> Student | None:
    return min(students) if len(students) == 1 else None
