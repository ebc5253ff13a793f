"""Append each turn to a file as it finishes, so that a killed process loses none."""

import itertools
import sys
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lesson_kit.core import saved
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import (
    PathLike,
    existing_file,
    locked,
    names_beside,
    write_whole,
    writing,
)
from lesson_kit.core.session import Session
from lesson_kit.core.text import printable
from lesson_kit.core.turn import Turn, thread_name


class Journal:
    """One run's place in a file. Earlier runs, and those of other workers, keep theirs."""

    def __init__(self, path: PathLike, *, text: bool = False) -> None:
        self.asked = self._file = Path(path).expanduser().absolute()
        self._text, self._run, self._turns_saved = text, 0, 0
        self._heading: Session | None = None  # the file's, which its first run wrote
        self._stated: Json = {}  # what this run has put in that heading
        # Refuse a wrong path now, before anything is spent. Only the first turn makes the file.
        with writing(self._file):
            folder = next(folder for folder in self._file.resolve().parents if folder.exists())
            with tempfile.TemporaryDirectory(dir=folder) as trial:
                Path(trial, self._file.name).touch()  # Windows refuses a bad name only in use
            if not self._file.exists():
                return
        with locked(self._file):  # Windows cannot replace a file while another worker has it open
            existing_file(self._file).open("ab").close()
            is_usable = _is_empty(self._file) or saved.read_heading(self._file)
        if not is_usable:
            raise KitError(f"{path} holds something other than a recording; choose a new path.")

    def save(self, session: Session) -> None:
        """Bring the file up to date with the session's turns, and with how it ended."""
        if not session.turns:
            return
        with locked(self._file):
            heading = None if _is_empty(self._file) else saved.read_heading(self._file)
            if not (heading and self._heading and heading.started == self._heading.started):
                # This is the first turn, or someone has deleted or replaced the file since.
                heading = self._heading = self._begin(session)
            turns = [self._in_file(t, session, heading) for t in session.turns[self._turns_saved :]]
            self._append(saved.turn_lines(turns, text=self._text))
            self._turns_saved += len(turns)
            self._restate(self._to_state(session))

    def _begin(self, session: Session) -> Session:
        """Choose the file and the run's number. Returns the file's heading."""
        others = names_beside(self.asked.with_stem(f"{self.asked.stem}-{session.source}"))
        self._file = next(f for f in itertools.chain([self.asked], others) if _suits(f, session))
        if self._file != self.asked:
            print(f"Recording to {printable(str(self._file))} instead.", file=sys.stderr)
        self._turns_saved = 0
        if _is_empty(self._file):
            write_whole(self._file, saved.encode(replace(session, turns=[])))
            self._run, self._stated = 1, saved.heading(session)
            return replace(session, turns=[])
        earlier = saved.open_saved(self._file)
        self._run, self._stated = max((turn.run for turn in earlier.turns), default=1) + 1, {}
        return replace(earlier, turns=[])

    def _in_file(self, turn: Turn, session: Session, heading: Session) -> Turn:
        """The turn under this run's number, and timed from the file's start."""
        if self._run > 1 and heading.started and (sent := session.time_of(turn)):
            turn = replace(turn, seconds=round((sent - heading.started).total_seconds(), 3))
        return replace(turn, run=self._run, thread=thread_name(self._run, turn.thread))

    def _append(self, lines: bytes) -> None:
        with self._file.open("a+b") as file:
            file.seek(-1, 2)  # a worker that was killed may have left half a line
            is_whole = file.read() == b"\n"
            file.write(lines if is_whole else b"\n" + lines)

    def _to_state(self, session: Session) -> Json:
        """The heading describes the first run. A later one adds only what must not be missed."""
        if self._run == 1:
            return saved.heading(session)
        about: Json = {"stand_in": True} if session.stand_in else {}
        if session.stopped:
            about["notes"] = [f"Run {self._run} stopped early: {session.stopped}."]
            about["stopped_runs"] = [self._run]
        return about

    def _restate(self, now: Json) -> None:
        """Change this run's share of the heading, and leave the rest as it is."""
        if now == (before := self._stated):
            return
        line, _, turns = self._file.read_bytes().partition(b"\n")
        old = msgspec.json.decode(line)
        heading = {name: old[name] for name in old if name in now or name not in before}
        heading |= {name: now[name] for name in now if now[name] != before.get(name)}
        for name in ("notes", "stopped_runs"):  # these hold other runs' entries too
            if others := [one for one in old.get(name, ()) if one not in before.get(name, ())]:
                heading[name] = [*others, *now.get(name, ())]
        write_whole(self._file, msgspec.json.encode(heading) + b"\n" + turns)
        self._stated = now


def _suits(file: Path, session: Session) -> bool:
    """A file has one label, so a run joins only those that the same label describes."""
    return _is_empty(file) or _label(saved.read_heading(file)) == _label(session)


def _label(one: Session | None) -> object:
    return one and (one.source, one.stand_in, one.agent, one.limits, one.project)


def _is_empty(file: Path) -> bool:
    return not file.exists() or not existing_file(file).stat().st_size
