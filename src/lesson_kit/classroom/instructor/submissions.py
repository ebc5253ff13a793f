"""Finding the notebooks that were handed in, and whose each one is."""

import io
import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import msgspec

from lesson_kit.classroom.draw import squeezed, words
from lesson_kit.classroom.instructor.assignment import METADATA_KEY, Submission
from lesson_kit.classroom.instructor.register import Register
from lesson_kit.errors import KitError, MissingFile
from lesson_kit.files import decode

MOST_MEGABYTES, MOST_CELLS, MOST_FILES = 20, 500, 20_000
MOST_WORDS_IN_A_NAME = 12
# A shorter number in a file's name is as likely to be a week or an attempt as an id.
FEWEST_DIGITS = 4

type Opener = Callable[[], IO[bytes]]


class Found(NamedTuple):
    """What one student handed in. With no submission, `note` says why."""

    path: str = ""
    submission: Submission | None = None
    note: str = ""


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]
    metadata: object = None

    @property
    def grade_id(self) -> str:
        return _text_at(self.metadata, "nbgrader", "grade_id")


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: object = None


def _text_at(metadata: object, *keys: str) -> str:
    for key in keys:
        metadata = metadata.get(key) if isinstance(metadata, dict) else None
    return metadata if isinstance(metadata, str) else ""


def find_submissions(place: Path, register: Register) -> tuple[dict[str, Found], list[str]]:
    """Each student's submission by the name of their handout, and the files that are nobody's."""
    names = _Names(register)
    claims: dict[str, list[tuple[bool, Found]]] = defaultdict(list)
    strays = []
    for path, opener in _notebook_files(place):
        found = _open(path, opener)
        made_for = names.by_id.get(found.submission.made_for) if found.submission else None
        owner, by_course_system = names.owner(path, made_for)
        if owner is None:
            strays.append(path)
            continue
        if made_for and made_for != owner:
            whose = register.students[made_for].label
            found = found._replace(note=f"this is the notebook made for {whose}")
        claims[owner].append((by_course_system, found))
    chosen = {}
    for owner, candidates in claims.items():
        chosen[owner], passed_over = _choose(candidates)
        strays += passed_over
    return chosen, sorted(strays)


def _choose(candidates: list[tuple[bool, Found]]) -> tuple[Found, list[str]]:
    """One of a student's files, and the assignments that only claim to be theirs."""

    def rank(by_course_system: bool, found: Found) -> tuple[bool, bool]:
        return by_course_system, found.submission is None or found.submission.is_assignment

    best = max(rank(*candidate) for candidate in candidates)
    equals = [found for system, found in candidates if rank(system, found) == best]
    others = [found.path for system, found in candidates if system != best[0]]
    if len({found.submission for found in equals}) > 1:
        paths = " and ".join(found.path for found in equals)
        return Found(note=f"not marked: keep only one of {paths}"), others
    return equals[0], others


def _notebook_files(place: Path) -> Iterator[tuple[str, Opener]]:
    """Each notebook's path within a folder or a zip file, and a function that opens it."""
    if place.is_dir():
        files = (file for file in place.rglob("*") if file.is_file() and not file.is_symlink())
        for path in _notebooks(file.relative_to(place).as_posix() for file in files):
            yield path, partial(io.FileIO, place / path)
        return
    if not place.exists():
        raise MissingFile(f"There is no folder or zip file at {place}.")
    try:
        archive = zipfile.ZipFile(place)
    except zipfile.BadZipFile:
        raise KitError(f"{place} is neither a folder nor a whole zip file.") from None
    with archive:
        for path in _notebooks(archive.namelist()):
            yield path, partial(archive.open, path)


def _notebooks(paths: Iterable[str]) -> list[str]:
    listed = list(itertools.islice(paths, MOST_FILES + 1))
    if len(listed) > MOST_FILES:
        raise KitError(f"The submissions hold more than the limit of {MOST_FILES:,} files.")
    return sorted(
        path
        for path in listed
        if ".ipynb" in PurePosixPath(path).name.lower()
        and not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(path).parts)
    )


def _open(path: str, opener: Opener) -> Found:
    try:
        with opener() as file:
            data = file.read(MOST_MEGABYTES * 1_000_000 + 1)
        if len(data) > MOST_MEGABYTES * 1_000_000:
            return Found(path, note=f"not marked: over the limit of {MOST_MEGABYTES} MB")
        notebook = msgspec.json.decode(decode(data, path), type=_Notebook)
    # An encrypted zip file, and JSON that is nested too deeply, both raise a RuntimeError.
    except (ValueError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return Found(path, note="not marked: the file is damaged, or is not a notebook")
    if len(notebook.cells) > MOST_CELLS:
        return Found(path, note=f"not marked: over the limit of {MOST_CELLS} cells")
    cells = tuple(
        (cell.grade_id, "".join(cell.source))
        for cell in notebook.cells
        # One key press turns an answer into Markdown by accident.
        if cell.cell_type == "code" or cell.grade_id.startswith("answer-")
    )
    return Found(path, Submission(cells, _text_at(notebook.metadata, METADATA_KEY, "student")))


class _Names:
    """All the ways in which a path can name a student."""

    def __init__(self, register: Register) -> None:
        self.by_id = {student.id: stem for stem, student in register.students.items()}
        self._handouts = set(register.students)
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for stem, student in register.students.items():
            name = words(student.name)
            # "Lovelace, Ada" and "Ada Lovelace" are rotations of each other.
            rotations = ("".join(name[turn:] + name[:turn]) for turn in range(len(name)))
            ids = (student.id, student.id.partition("@")[0], *student.other_ids)
            for spelling in (*rotations, *map(squeezed, ids)):
                self._spellings[spelling].add(stem)

    def owner(self, path: str, made_for: str | None) -> tuple[str | None, bool]:
        """Whose file this is, and whether more than the handout itself says so.

        Course systems put the sender first, and leave the end of the name to the student.
        """
        own_account = {made_for} if made_for else set()
        *folders, file = PurePosixPath(path).parts
        handouts, rest = self._without_handout(words(file.lower().partition(".ipynb")[0]))
        named = [fits for folder in folders for fits in self._named_in(words(folder), alone=True)]
        named += self._named_in(rest, alone=not handouts)
        if not named:
            claimed = handouts | own_account
            return (claimed.pop() if len(claimed) == 1 else None), False
        # Where two students share a name, the rest of the evidence may tell them apart.
        possible = named[0]
        for evidence in (*named[1:], handouts, own_account):
            possible = possible & evidence or possible
        return (next(iter(possible)) if len(possible) == 1 else None), True

    def _without_handout(self, parts: list[str]) -> tuple[set[str], list[str]]:
        for start, end in sorted(_runs(len(parts)), reverse=True):
            stem = "-".join(parts[start:end])
            if stem in self._handouts:
                return {stem}, parts[:start] + parts[end:]
        return set(), parts

    def _named_in(self, parts: list[str], *, alone: bool) -> list[set[str]]:
        """For each name or id among `parts`, from the left, the students that it fits."""
        named, used = [], 0
        for start, end in _runs(len(parts)):
            spelling = "".join(parts[start:end])
            doubtful = spelling.isdigit() and len(spelling) < FEWEST_DIGITS
            whole = alone and end - start == len(parts)
            if start >= used and spelling in self._spellings and (whole or not doubtful):
                named.append(self._spellings[spelling])
                used = end
        return named


def _runs(length: int) -> Iterator[tuple[int, int]]:
    """The start and end of each run of words, leftmost first and then longest first."""
    for start in range(length):
        for end in range(min(length, start + MOST_WORDS_IN_A_NAME), start, -1):
            yield start, end
