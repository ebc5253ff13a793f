"""A question, and the three kinds of key that can mark its answer."""

import ast
import copy
import dis
import inspect
import itertools
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from types import FunctionType
from typing import Any, Literal, NamedTuple, cast

from lesson_kit.core.session import Session
from lesson_kit.core.text import dollars, plain_digits, printable, read_number, shorten

type Code = Callable[..., Any]

LETTERS = "abcdefgh"
LARGEST_ANSWER = 10**18
_ROUGHLY = ("about", "around", "roughly", "~", "≈")
_POINTED = re.compile(r"[1-9]\d{0,2}\.\d{3}")  # thousands, as many countries write them
_SCALES = {"thousand": "k", "million": "m", " cents": "e-2"}  # as `read_number` spells them
COMMA = "In Python a comma separates values. Write `9876543210`, and not `9,876,543,210`."


class Mistake(NamedTuple):
    """A likely wrong answer."""

    misconception: str  # a few words, by which the class summary counts it
    answer: Any  # a number, an option's text or a function, to suit the key
    feedback: str


class Verdict(NamedTuple):
    result: Literal["blank", "unclear", "wrong", "right"]
    feedback: str = ""
    misconception: str = ""
    read_as: str = ""
    warning: str = ""  # gives no answer away, so an assignment shows it too
    others: tuple[str, ...] = ()  # more misconceptions, where one answer shows several


class Unclear(Exception):
    """An answer that cannot be read. The message says how to write it."""


class Wrong(Exception):
    """Raised by the judge of a learner's function."""

    def __init__(
        self, feedback: str = "", misconception: str = "", *others: str, crash: str = ""
    ) -> None:
        self.verdict = Verdict("wrong", feedback, misconception, "a function", crash, others)


class Key(ABC):
    right: Any
    mistakes: Sequence[Mistake]

    def mark(self, answer: object) -> Verdict:
        if is_blank(answer):
            return Verdict("blank")
        try:
            verdict = self._mark(answer)
        except Unclear as problem:
            verdict = Verdict("unclear", str(problem))
        if isinstance(answer, tuple):
            # `12,000 * 3` arrives just as `12,000` does, so it proves no misconception.
            feedback = verdict.feedback if verdict.result == "unclear" else ""
            return Verdict(verdict.result, feedback, read_as=verdict.read_as, warning=COMMA)
        return verdict

    @abstractmethod
    def _mark(self, answer: object) -> Verdict: ...

    @property
    @abstractmethod
    def instructions(self) -> str:
        """How to answer, in Markdown."""

    @property
    @abstractmethod
    def shown(self) -> str:
        """The right answer, in Markdown."""

    @property
    def accepted(self) -> str:
        """What to accept when marking by hand."""
        return self.shown


def is_blank(answer: object) -> bool:
    """Whether this is `...`, or a function whose body is only `...`, `pass` or a docstring."""
    if isinstance(answer, FunctionType):
        return all(
            step.opname in ("RESUME", "NOP", "RETURN_VALUE")
            or (step.opname.endswith("_CONST") and step.argval in (None, ...))
            for step in dis.get_instructions(answer)
        )
    return answer is None or answer is ... or (isinstance(answer, str) and not answer.strip(" ."))


class Unit(NamedTuple):
    name: str
    signs: tuple[str, ...] = ()  # what else may stand for the name
    step: Fraction = Fraction(0)  # what answers are rounded to; 0 for whole numbers

    def show(self, value: Fraction | int) -> str:
        if self == DOLLARS:
            return dollars(Decimal(value.numerator) / value.denominator)
        digits = f"{float(value):,.2f}".rstrip("0").rstrip(".")
        if self == TURN:
            return f"turn {digits}"
        return f"{digits}%" if self == PERCENT else f"{digits} {self.name}"

    def read(self, answer: object) -> Fraction:
        """The number in an answer, which may be text with this unit before or after it."""
        if isinstance(answer, tuple) and all(type(n) is int and 0 <= n < 1000 for n in answer):
            # Typed without quotes, 12,345 is the pair (12, 345) and 12,000 is (12, 0).
            answer = ",".join(str(group or "000") for group in answer)
        if isinstance(answer, str):
            words = "|".join(map(re.escape, (self.name, *self.signs, *_ROUGHLY, " ")))
            digits = re.sub(rf"^({words})+|({words}|\.)+$", "", answer[:100].casefold())
            for word, scale in _SCALES.items():
                digits = digits.replace(word, scale)
            # The course prints thousands with commas, so `2,400` is never a decimal here.
            answer = read_number(digits, counts=not self.step) or read_number(digits, counts=True)
        elif isinstance(answer, float) and not self.step and _POINTED.fullmatch(str(answer)):
            whole = str(answer).replace(".", "")
            raise Unclear(f"In Python a point is a decimal point. Do you mean `{whole}`?")
        if isinstance(answer, Real | Decimal) and not isinstance(answer, bool):
            with suppress(OverflowError, ValueError):
                if abs(number := float(answer)) < LARGEST_ANSWER:
                    # Rounding takes away the error that arithmetic on floats leaves.
                    return round(Fraction(number), 9)
        raise Unclear(f"Give one number. The unit here is “{self.name}”.")


TOKENS = Unit("tokens", ("token", "توکن"))
TURN = Unit("turn", ("request", "#"))
DOLLARS = Unit("dollars", ("dollar", "usd", "us$", "$", "دلار"), Fraction(1, 100))
PERCENT = Unit("percent", ("%", "٪", "درصد"), Fraction(1, 10))
TIMES = Unit("times", ("x", "×"), Fraction(1, 10))


@dataclass(frozen=True)
class Number(Key):
    right: Fraction | int
    unit: Unit
    mistakes: Sequence[Mistake]
    within_percent: int = 0

    def _margin(self, value: Fraction | int) -> Fraction:
        """How near to a mistake an answer must be. A change here changes students' figures."""
        return max(self.unit.step, value * Fraction(self.within_percent, 100))

    @property
    def _tolerance(self) -> Fraction:
        return self._margin(self.right) if self.within_percent else self.unit.step / 2

    def tells_answers_apart(self) -> bool:
        """Whether no answer could be taken for two of the right one and the mistakes."""
        values = sorted([self.right, *(mistake.answer for mistake in self.mistakes)])
        return values[0] >= 0 and all(
            low + self._margin(low) < high - self._margin(high)
            for low, high in itertools.pairwise(values)
        )

    def _mark(self, answer: object) -> Verdict:
        value = self.unit.read(answer)
        read_as = self.unit.show(value)
        if abs(value - self.right) <= self._tolerance:
            return Verdict("right", read_as=read_as)
        for mistake in self.mistakes:
            if abs(value - mistake.answer) <= self._margin(mistake.answer):
                return Verdict("wrong", mistake.feedback, mistake.misconception, read_as)
        feedback = f"That is too {'high' if value > self.right else 'low'}."
        if not self.within_percent and abs(value - self.right) < Fraction(self.right, 20):
            feedback += " It is close, but this answer must be exact."
        return Verdict("wrong", feedback, read_as=read_as)

    @property
    def instructions(self) -> str:
        if self.within_percent:
            how = "with a number" if self.unit == TIMES else f"in {self.unit.name}"
            return f"*Answer {how}. Within {self.within_percent}% counts as right.*"
        if self.unit == DOLLARS:
            return "*Answer in dollars, to the nearest cent. Give only the number.*"
        if self.unit.step:
            return f"*Answer in {self.unit.name}, to one decimal place. Give only the number.*"
        return "*Answer with the exact whole number.*"

    @property
    def shown(self) -> str:
        step = self.unit.step or 1
        return self.unit.show(round(Fraction(self.right) / step) * step)

    @property
    def accepted(self) -> str:
        step = Fraction(1, 100) if self.unit.step else 1
        low = math.ceil((self.right - self._tolerance) / step) * step
        high = math.floor((self.right + self._tolerance) / step) * step
        if low == high:
            return self.shown
        return f"{self.shown} ({self.unit.show(low)}\u00a0to\u00a0{self.unit.show(high)})"


@dataclass(frozen=True)
class Choice(Key):
    """The bank letters the options in a personal order."""

    right: str
    mistakes: Sequence[Mistake]
    options: Sequence[str] = ()

    def _mark(self, answer: object) -> Verdict:
        typed = _bare(answer) if isinstance(answer, str) else None
        for letter, option in zip(LETTERS, self.options, strict=False):
            if typed in (letter, _bare(option), _bare(f"({letter}) {option}")):
                for misconception, wrong, feedback in self.mistakes:
                    if wrong == option:
                        return Verdict("wrong", feedback, misconception, f"({letter})")
                return Verdict("right", read_as=f"({letter})")
        raise Unclear(f'Give one letter in quotes, `"a"` to `"{LETTERS[len(self.options) - 1]}"`.')

    @property
    def instructions(self) -> str:
        lettered = zip(LETTERS, self.options, strict=False)
        lines = [f"- **({letter})** {option}" for letter, option in lettered]
        return "\n".join([*lines, "", '*Answer with a letter in quotes, like "a".*'])

    @property
    def shown(self) -> str:
        return f"({LETTERS[self.options.index(self.right)]}) {self.right}"


def _bare(text: str) -> str:
    return plain_digits(text).casefold().replace("`", "").strip(" \t\n().")


@dataclass(frozen=True)
class Function(Key):
    """A function must give the same results as `right` on `cases`, or else satisfy `judge`."""

    right: Code  # its source is the worked solution
    cases: Callable[[], list[tuple[Any, ...]]] = list  # made late: the SDK is slow to load
    mistakes: Sequence[Mistake] = ()
    judge: Callable[[Code], str | None] | None = None  # raises `Wrong`, or may return praise
    is_tool: bool = False  # its signature keeps its types, which the model is told

    def _mark(self, answer: object) -> Verdict:
        if not callable(answer):
            raise Unclear("Give the function itself: its name, with no brackets after it.")
        try:
            praise = (self.judge or self._compare)(answer)
        except Wrong as wrong:
            return wrong.verdict
        return Verdict("right", praise or "", read_as="a function")

    def _compare(self, function: Code) -> None:
        """Raise `Wrong` at the first wrong result. Name a mistake that acts the same so far."""
        cases = self.cases()
        for tried, case in enumerate(cases, 1):
            result, expected = _outcome(function, case), self.right(*case)
            if _equal(result, expected):
                continue
            so_far = [self.right(*one) for one in cases[: tried - 1]] + [result]
            belief = why = ""
            for mistake in self.mistakes:
                if _equal([_outcome(mistake.answer, one) for one in cases[:tried]], so_far):
                    belief, _, why = mistake
                    break
            if isinstance(result, _Crash):
                raise Wrong(why, belief, crash=result.message)
            gave = f"gave {quoted(_brief(result))}, not {quoted(_brief(expected))}."
            raise Wrong(f"{call(function, *case)} {gave} {why}".strip(), belief)

    @property
    def name(self) -> str:
        return self.right.__name__

    @property
    def signature(self) -> str:
        parameters = inspect.signature(self.right).parameters.values()
        typed = (one if self.is_tool else one.replace(annotation=one.empty) for one in parameters)
        return f"{self.name}({', '.join(map(str, typed))})"

    @property
    def instructions(self) -> str:
        return "*The check tries your function on a few examples.*"

    @property
    def shown(self) -> str:
        source = textwrap.dedent(inspect.getsource(self.right))
        definition = cast(ast.FunctionDef, ast.parse(source).body[0])
        body = "".join(source.splitlines(keepends=True)[definition.body[0].lineno - 1 :])
        return f"\n```python\ndef {self.signature}:\n{body}```"


def attempt(function: Code, *arguments: Any, **named: Any) -> Any:
    """What a learner's function returns. A crash, or no result, raises `Wrong`."""
    try:
        result = function(*arguments, **named)
    except (Exception, SystemExit) as error:
        reason = quoted(f"{type(error).__name__}: {error}")
        raise Wrong(crash=f"{call(function, *arguments, **named)} crashed with {reason}.") from None
    if result is None:
        missing = "returned nothing. Is a `return` missing?"
        raise Wrong(crash=f"{call(function, *arguments, **named)} {missing}")
    return result


@dataclass(frozen=True)
class _Crash:
    message: str = field(compare=False)  # any two crashes count as the same behaviour


def _outcome(function: Code, case: tuple[Any, ...]) -> object:
    try:
        result = attempt(function, *copy.deepcopy(case))
    except Wrong as wrong:
        return _Crash(wrong.verdict.warning)
    # A tuple or an array with the right values is as good as a list.
    if hasattr(result, "tolist"):
        return result.tolist()
    return list(result) if isinstance(result, tuple) else result


def _equal(one: object, other: object) -> bool:
    with suppress(ValueError):  # a table has no single truth value
        return bool(one == other)
    return False


def call(function: Code, *arguments: Any, **named: Any) -> str:
    """A call as the learner would type it, in Markdown."""
    parts = [*map(_brief, arguments), *(f"{name}={_brief(one)}" for name, one in named.items())]
    return quoted(f"{getattr(function, '__name__', 'function')}({', '.join(parts)})")


def _brief(value: Any) -> str:
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    if hasattr(value, "messages"):  # the SDK's client
        return "client"
    if hasattr(value, "model_fields_set"):  # the SDK's own repr lists every unset field too
        counts = (f"{name}={n}" for name, n in value.to_dict().items() if name.endswith("_tokens"))
        return f"{type(value).__name__}({', '.join(counts)}, ...)"
    if isinstance(value, int) and abs(value) >= LARGEST_ANSWER:
        return "a huge number"
    return shorten(repr(value), 50 if isinstance(value, str) else 100)


def quoted(text: object) -> str:
    """Anyone's text as Markdown code, in which nothing is markup."""
    return "`" + printable(shorten(str(text), 300)).replace("`", "'") + "`"


@dataclass(frozen=True)
class Question:
    """Text is Markdown. A chart shows the session's sizes and none of its figures."""

    text: str
    key: Key
    hint: str
    solution: str
    chart: Session | None = None
    starter: str = ""  # the code that a handout starts from, if not an empty function

    @property
    def asked(self) -> str:
        return f"{self.text}\n\n{self.key.instructions}"

    @property
    def worked(self) -> str:
        return f"{self.solution}\n\n**Answer:** {self.key.shown}"
