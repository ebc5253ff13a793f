"""The exercises, grouped by notebook. Every module in this folder is loaded.

An exercise is a function that makes a `Question` from a `Draw`, under `@exercise(notebook=...)`.
It takes its name from the function: `three_part_sum` is "three-part-sum".

A prepared class must keep its figures. So the wording of a released exercise may change, but not
its draws, its mistakes' values or its tolerance.
"""

import difflib
import hashlib
import itertools
import pkgutil
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple

from lesson_kit.core.errors import KitError
from lesson_kit.core.session import Session
from lesson_kit.core.text import plain_digits, printable
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage
from lesson_kit.course.question import Choice, Number, Question

MAX_DRAWS = 200
MAX_ID_CHARACTERS = 200
# Arabic and Persian keyboards type these two letters differently, and they look alike.
PERSIAN_LETTERS = str.maketrans("يك", "یک")

# The misconceptions that more than one notebook looks for.
INPUT_ALONE = "input_tokens is the whole request"
CACHE_OUTSIDE = "cached tokens are outside the window"
CACHE_FREE = "cached tokens are free"
WRITES_LEFT_OUT = "cache writes are not part of the request"
OUTPUT_IN_SIZE = "the reply is part of its own request"
OVER_FOUR = "characters ÷ 4 is a token count"
SENT_ONCE = "a token is sent only once"
LAST_BAR = "the last bar is the total"
FIRST_BAR = "every request is the size of the first"
WINDOW_FOR_BUDGET = "the window is the budget"
EMPTY_CONTEXT = "the whole budget is still free"

type Maker = Callable[[Draw], Question]
# Each has figures of its own, so that a solution seen in one gives nothing away in another.
type Purpose = Literal["study", "assignment", "worksheet"]


def normal_id(typed: object) -> str:
    """One spelling for a student's id, whatever its case, spaces, digits and Unicode form."""
    if isinstance(typed, str | int) and not isinstance(typed, bool):
        text = unicodedata.normalize("NFKC", printable(" ".join(str(typed).split())))
        folded = unicodedata.normalize("NFKC", plain_digits(text).casefold())
        student = "".join(folded.translate(PERSIAN_LETTERS).split())
        if 0 < len(student) <= MAX_ID_CHARACTERS:
            return student
    raise KitError(f"A student's id is text of 1 to {MAX_ID_CHARACTERS} characters, like 'ada'.")


class Draw:
    """Personal figures. They come from SHA-256, as `random` may change between Pythons."""

    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._count = itertools.count()

    def number(self, low: int, high: int, step: int = 1) -> int:
        """One of `low`, `low + step` and so on, up to and including `high`."""
        digest = hashlib.sha256(f"{self._seed}/{next(self._count)}".encode()).digest()
        return low + step * (int.from_bytes(digest) % ((high - low) // step + 1))

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]

    def shuffled[T](self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.number(0, 2**64))

    def session(self, turns: int, big_reads: Mapping[int, int]) -> Session:
        """A staircase. Each of `big_reads` is the request a result arrives in, and its tokens."""
        added = (Part("prefix", self.number(900, 1_200)), Part("user", self.number(40, 120)))
        size, made = 0, []
        for turn in range(1, turns + 1):
            size += sum(part.tokens for part in added)
            reply = self.number(60, 200)
            made.append(Turn(Usage(input_tokens=size, output_tokens=reply), added))
            result = big_reads.get(turn + 1) or self.number(100, 900)
            added = (Part("model", reply), Part("tool_result", result, "read_file"))
        return Session("exercise", "simulated", made)


class Exercise(NamedTuple):
    name: str
    notebook: int
    make: Maker

    def question(self, student: str = "", purpose: Purpose = "study") -> Question:
        """Figures are drawn again until no mistake could be taken for the right answer."""
        draw = Draw(f"{purpose}/{student}/{self.name}")
        for _ in range(MAX_DRAWS):
            question = self.make(draw)
            key = question.key
            if isinstance(key, Choice):
                options = draw.shuffled([key.right, *(mistake.answer for mistake in key.mistakes)])
                return replace(question, key=replace(key, options=options))
            if not isinstance(key, Number) or key.tells_answers_apart():
                return question
        raise RuntimeError(f"The answers of {self.name!r} are too close to tell apart.")


_registered: dict[str, Exercise] = {}


def exercise(*, notebook: int) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        name = make.__name__.replace("_", "-")
        _registered[name] = Exercise(name, notebook, make)
        return make

    return register


@cache
def exercises() -> dict[str, Exercise]:
    """Every exercise by name, in the order of the course."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return dict(sorted(_registered.items(), key=lambda item: item[1].notebook))


def find(name: str) -> Exercise:
    tidy = str(name).strip().lower().replace("_", "-")
    if tidy in exercises():
        return exercises()[tidy]
    close = difflib.get_close_matches(tidy, exercises(), n=1)
    advice = f"did you mean {close[0]!r}?" if close else "kit.progress() lists them all."
    raise KitError(f"There is no exercise called {name!r}; {advice}")
