"""The course's model, and what the kit knows about each Claude model."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from lesson_kit.core.errors import UnknownModel

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Recordings and exercises always use this one, whatever the environment says.
COURSE_MODEL = "claude-opus-5-5"
MODEL = os.environ.get("LESSON_KIT_MODEL", "").strip() or COURSE_MODEL

# Tokens from 4.7 on for each token up to 4.6. The text of seven real logs gave 1.23 to 1.31.
NEWER_TOKENIZER, OLDER_MODEL = 1.28, "claude-sonnet-4-6"

type Family = Literal["3.0", "4.7", "4.8"]

_LINE = re.compile(r"opus|sonnet|haiku|fable|mythos")
_VERSION = re.compile(r"claude-(?:[a-z]+-)?v?(\d)(?:[-.](\d)(?!\d))?")

# Libraries write a provider before a model's id: `bedrock/...`, `google-vertex:...`.
_PREFIXED = re.compile(r"(?P<provider>[\w-]+)[/:](?P<name>.+)")
_BEDROCK = re.compile(r"(?:^|(?<=/))(?:[a-z-]+\.)?anthropic\..+")  # alone, or ending an ARN


class Claude(NamedTuple):
    """A model id taken apart: `claude-opus-5-5` is `Claude("opus", (5, 5))`."""

    line: str
    version: tuple[int, int]

    @property
    def family(self) -> Family:
        """Its tokenizer, by ctok's name for it."""
        if self.version < (4, 7):
            return "3.0"
        return "4.7" if self.version == (4, 7) else "4.8"

    @property
    def smallest_cacheable(self) -> int:
        """The shortest prefix, in tokens, that the prompt cache will hold."""
        if self.version >= (5, 5) or (self.version == (5, 0) and self.line != "sonnet"):
            return 512
        if self.line == "haiku":
            return 4096 if self.version >= (4, 5) else 2048
        if self.line == "opus":
            return {(4, 5): 4096, (4, 6): 4096, (4, 7): 2048}.get(self.version, 1024)
        return 1024

    @property
    def always_thinks(self) -> bool:
        """Whether thinking cannot be turned off. Many of its replies still have none."""
        return self.line in ("opus", "sonnet") and self.version >= (5, 5)

    @property
    def keeps_old_thinking(self) -> bool:
        """Whether thinking stays in the context after the user speaks again."""
        return self.version >= ((4, 5) if self.line == "opus" else (4, 6))


@cache
def claude(model: str) -> Claude:
    line, version = _LINE.search(model.lower()), _VERSION.search(model.lower())
    if version is None:
        raise UnknownModel(f"{model!r} is not a Claude model id such as {COURSE_MODEL!r}.")
    return Claude(line[0] if line else "", (int(version[1]), int(version[2] or 0)))


@cache
def known(model: str | None) -> Claude | None:
    """None for another maker's model, or where the source names none."""
    try:
        return claude(model or "")
    except UnknownModel:
        return None


@cache
def smallest_cacheable(model: str | None) -> int:
    """For a model that is not known, the usual figure."""
    facts = known(model)
    return facts.smallest_cacheable if facts else 1024


@cache
def tokenizer_scale(recorded: str | None, wanted: str | None) -> float:
    """Tokens on the `wanted` model for each recorded one; 1 where a tokenizer is unknown."""
    old, new = known(recorded), known(wanted)
    return NEWER_TOKENIZER ** ((old.family == "3.0") - (new.family == "3.0")) if old and new else 1


@cache
def listing(model: str) -> "ModelInfo | None":
    """The model's entry in genai-prices, which is slow to import and so loads on first use."""
    from genai_prices.data_snapshot import get_snapshot

    # Claude Code writes `claude-opus-5[1m]` for the same model with its longer window.
    name = model.removesuffix("[1m]")
    readings: list[tuple[str, str | None]] = [(name, None)]
    if bedrock := _BEDROCK.search(name):
        readings = [(bedrock[0], "aws")]
    elif prefixed := _PREFIXED.fullmatch(name):
        readings.insert(0, (prefixed["name"], prefixed["provider"]))
    for name, provider in readings:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, provider, None)[1]
    return None


own_windows: dict[str, int] = {}


def known_window(model: str | None) -> int | None:
    if model in own_windows:
        return own_windows[model]
    entry = listing(model) if model else None
    return entry.context_window if entry else None


def window(model: str) -> int:
    """The tokens that input and output together can fill.

    >>> kit.window("claude-haiku-4-5")
    200000
    """
    if tokens := known_window(model):
        return tokens
    raise UnknownModel(
        f"The model {model!r} is not in the price list; check its id (the course uses "
        f"{COURSE_MODEL!r}) or describe it with kit.set_price(..., window=...)."
    )
