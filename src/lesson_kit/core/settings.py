"""The settings of a run or a replay, read from the ways people spell them."""

from enum import Enum
from typing import Literal, NamedTuple

from lesson_kit.core import prices
from lesson_kit.core.cache import Lifetime
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.models import known_window
from lesson_kit.core.turn import Spot

# mini's defaults, which counts and charts also use. A learner can change them, so read them as
# `settings.OUTPUT_CAP` at the moment of use.
CONTEXT_BUDGET = 150_000
OUTPUT_CAP = 10_000

MAX_TOKENS = 10**9
MAX_TURNS = 100_000
LONGEST_REPLY = 128_000
SMALLEST_CAP = 100


class Unchanged(Enum):
    """Leave a setting as it was recorded. `None` would turn it off."""

    UNCHANGED = "unchanged"

    def __repr__(self) -> str:
        return "UNCHANGED"


UNCHANGED = Unchanged.UNCHANGED

type Breakpoints = tuple[tuple[Spot, Lifetime], ...]
type Limit = int | Literal[False, "none"] | None
type CacheSetting = Lifetime | bool | Literal["none"] | None

_OFF = ("none", "off", "no", "false")
_LIFETIMES: dict[str, Lifetime] = {
    **dict.fromkeys(("5m", "5min", "5minutes", "true", "on", "yes"), "5m"),
    **dict.fromkeys(("1h", "1hr", "1hour", "60m"), "1h"),
}


class Changes(NamedTuple):
    """What a replay does differently from the recording."""

    cap: int | Unchanged | None = UNCHANGED
    cache: Lifetime | Unchanged | None = UNCHANGED
    budget: int | Unchanged | None = UNCHANGED
    model: str | None = None
    summary: int | None = None  # tokens that a compaction writes
    reread: int | None = None  # tokens that are read again after it
    prefix: int | None = None
    without_tools: frozenset[str] = frozenset()
    # With `cache`, the breakpoints before the last. None puts one after what threads share.
    breakpoints: Breakpoints | None = None
    steady: bool = False  # text that changes stands behind text that does not; nothing is edited

    def __str__(self) -> str:
        words = []
        for name in ("cap", "cache", "budget"):
            if name == "cache" and self.breakpoints:
                words.append("the best breakpoints")
            elif (value := getattr(self, name)) is None:
                words.append(f"no {name}")
            elif value is not UNCHANGED:
                words.append(f"cache {value}" if name == "cache" else f"{name} {value:,}")
        sizes = {"summary": self.summary, "reread": self.reread, "prefix": self.prefix}
        words += [f"{name} {size:,}" for name, size in sizes.items() if size is not None]
        return ", ".join([*words, *filter(None, [self.model])]) or "nothing changed"


def read_changes(
    cap: object,
    cache: object,
    budget: object,
    model: object = None,
    summary: object = None,
    reread: object = None,
    prefix: object = None,
) -> Changes:
    return Changes(
        UNCHANGED if cap is UNCHANGED else read_limit("cap", cap, least=SMALLEST_CAP),
        UNCHANGED if cache is UNCHANGED else read_lifetime(cache),
        UNCHANGED if budget is UNCHANGED else read_limit("budget", budget),
        None if model is None else priced_model(model),
        None if summary is None else whole_number("summary", summary, most=LONGEST_REPLY),
        None if reread is None else whole_number("reread", reread, least=0, most=MAX_TOKENS),
        None if prefix is None else whole_number("prefix", prefix, least=0, most=MAX_TOKENS),
    )


def priced_model(model: object) -> str:
    if not isinstance(model, str):
        raise KitError(f"model must be a model's id, not {model!r}.")
    prices.rates(model)
    return model


def _spelling(value: object) -> str:
    return str(value).lower().replace(" ", "")


def read_limit(name: str, value: object, *, least: int = 1) -> int | None:
    if _spelling(value) in _OFF:
        return None
    return whole_number(name, value, least=least, most=MAX_TOKENS)


def budget_or_usual(budget: int | None) -> int:
    return CONTEXT_BUDGET if budget is None else whole_number("budget", budget, most=MAX_TOKENS)


def usable_budget(budget: int | None, model: str | None) -> int | None:
    """The size past which mini really compacts: it leaves room in the window for a summary."""
    window = known_window(model)
    return min(budget, window * 3 // 4) if budget and window else budget


def read_lifetime(value: object) -> Lifetime | None:
    if _spelling(value) in _OFF:
        return None
    if _spelling(value) not in _LIFETIMES:
        raise KitError(f"cache must be '5m', '1h' or 'none', not {value!r}.")
    return _LIFETIMES[_spelling(value)]
