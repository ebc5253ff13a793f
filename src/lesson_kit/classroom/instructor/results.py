"""What marking is given, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple

from lesson_kit.classroom.instructor.assignment import Submission
from lesson_kit.classroom.instructor.roster import Student

# How often a notebook is run, each time without one more cell that hung or crashed.
MOST_RUNS = 4
STARTING_SECONDS = 60


class Job(NamedTuple):
    student: str
    submission: Submission
    exercises: Sequence[str]
    seconds: int  # for each cell


class Result(NamedTuple):
    score: int
    result: str = "blank"
    misconception: str = ""


class Outcome(NamedTuple):
    """With no results, the notebook was not marked and `notes` says why."""

    results: dict[str, Result]
    notes: list[str]


class Mark(NamedTuple):
    student: Student
    path: str
    results: dict[str, Result]
    note: str

    @property
    def total(self) -> int | None:
        """None, not zero, where nothing was marked."""
        return sum(result.score for result in self.results.values()) if self.results else None

    @property
    def misconceptions(self) -> list[str]:
        return sorted({result.misconception for result in self.results.values()} - {""})
