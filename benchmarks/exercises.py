"""The checks that run a whole agent: notebook 6's support bot and notebook 7's trials."""

import timeit
from collections.abc import Iterator
from typing import Any

from lesson_kit.course import bank
from lesson_kit.course.bank import caching
from lesson_kit.course.bank.safe_loop.agents import SOLUTION, STARTER

ANSWERS = [
    ("write-a-safe-loop", "the starter", STARTER),
    ("write-a-safe-loop", "the solution, 60 turns", SOLUTION),
    ("write-a-safe-loop", "a limit of 200 turns", SOLUTION.replace("range(60)", "range(200)")),
    ("write-a-safe-loop", "no limit", SOLUTION.replace("for _ in range(60)", "while True")),
    ("cache-the-support-bot", "the solution", caching.SOLUTION),
]


def _seconds(exercise: str, source: str) -> float:
    key: Any = bank.find(exercise).question().key
    names: dict[str, Any] = {}
    exec(source, names)
    return min(timeit.repeat(lambda: key.mark(names[key.name]), number=1, repeat=3))


def measure() -> Iterator[tuple[str, str, str]]:
    for exercise, what, source in ANSWERS:
        yield f"{exercise}: {what}", f"{_seconds(exercise, source):.2f} s", "2 s"
