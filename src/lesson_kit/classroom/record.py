"""What a learner has done, kept beside the notebooks because each has a kernel of its own."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

FILE_NAME = ".lesson-kit-progress.jsonl"

type Status = Literal["tried", "done"]


class _Line(msgspec.Struct, omit_defaults=True):
    """With no exercise, a line says who is studying from here on."""

    student: str
    exercise: str = ""
    status: Status = "tried"


class Record:
    """Lines are only ever appended, so that two open notebooks cannot undo each other's."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE_NAME
        self._unsaved: list[_Line] = []

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    @property
    def student(self) -> str:
        return next((line.student for line in reversed(self._lines()) if not line.exercise), "")

    def switch_to(self, student: str) -> None:
        if student != self.student:
            self._append(_Line(student))

    def statuses(self, student: str) -> dict[str, Status]:
        lines = (line for line in self._lines() if line.exercise and line.student == student)
        return {line.exercise: line.status for line in lines}

    def note(self, student: str, exercise: str, status: Status) -> None:
        if self.statuses(student).get(exercise) not in (status, "done"):
            self._append(_Line(student, exercise, status))

    def _lines(self) -> list[_Line]:
        lines = []
        with suppress(OSError):
            for text in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # a damaged line loses only itself
                    lines.append(msgspec.json.decode(text, type=_Line))
        return lines + self._unsaved

    def _append(self, line: _Line) -> None:
        try:
            with self._file.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(line))
        except OSError:
            self._unsaved.append(line)
