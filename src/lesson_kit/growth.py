"""The turn-to-turn rule: a request is the last one, plus its reply, plus what arrived since.

Reported sizes therefore say how many tokens each turn added, with no tokenizer. Estimates are
used only to share that amount between things that arrived together.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from lesson_kit.turn import Kind, Part, Turn

BYTES_PER_TOKEN = 3.4
# The tokens around one message or result, and the most that they come to.
FRAMING, MOST_FRAMING = 10, 70
# Digits and base64 take nearly three times the tokens of ordinary text.
DENSEST = 3


def arrival(kind: Kind, text: str, *, tool: str = "", target: str = "") -> Part:
    """A part whose tokens are a first guess, for `opening` or `step` to correct."""
    guess = round(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
    return Part(kind, guess, tool, target, characters=len(text))


def opening(size: int, arrivals: Sequence[Part], prefix: int | None = None) -> tuple[Part, ...]:
    """The parts of a request that builds on no other. Unless given, the prefix is the rest."""
    if prefix is None:
        prefix = max(0, size - sum(part.tokens for part in arrivals))
    prefix = min(prefix, size)
    return _not_empty(Part("prefix", prefix), *_fit(size - prefix, arrivals))


def step(last: Turn, size: int, arrivals: Sequence[Part]) -> tuple[Part, ...]:
    """The parts that a request of `size` tokens added to `last`.

    Where the last reply's count is only a lower bound, pass that reply among the arrivals.
    """
    reply = reply_parts(last)
    arrived = size - last.size - sum(part.tokens for part in reply)
    return _not_empty(*reply, *_fit(arrived, arrivals))


def reply_parts(turn: Turn) -> tuple[Part, ...]:
    """What a reply adds to the next request; nothing, if its count is only a lower bound."""
    reply = 0 if "output" in turn.gaps else turn.usage.output_tokens
    thinking = min(reply, turn.usage.thinking_tokens or 0)
    return _not_empty(Part("thinking", thinking), Part("model", reply - thinking))


def unexplained(tokens: int) -> tuple[Part, ...]:
    return _not_empty(Part("unexplained", tokens))


def _was_seen(part: Part) -> bool:
    """False for a part that is known to have arrived, but with no text to guess from."""
    return bool(part.tokens) or part.characters is not None


def _fit(tokens: int, arrivals: Sequence[Part]) -> list[Part]:
    """Share `tokens` between the arrivals if they can account for it; else say what is left."""
    guessed = sum(part.tokens for part in arrivals)
    most = DENSEST * guessed + MOST_FRAMING * len(arrivals)
    if not arrivals or tokens < 0 or (tokens > most and all(map(_was_seen, arrivals))):
        return [*arrivals, Part("unexplained", tokens - guessed)]
    shares = apportion(tokens, [part.tokens + FRAMING for part in arrivals])
    return [replace(part, tokens=share) for part, share in zip(arrivals, shares, strict=True)]


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers in proportion to `weights` that sum exactly to `total`."""
    shares, weight_left = [], sum(weights)
    for weight in weights:
        share = total * weight // weight_left if weight_left else 0
        shares.append(share)
        total, weight_left = total - share, weight_left - weight
    return shares


def _not_empty(*parts: Part) -> tuple[Part, ...]:
    return tuple(part for part in parts if part.tokens or part.tool)
