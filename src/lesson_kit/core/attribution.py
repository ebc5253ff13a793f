"""The turn-to-turn rule: a request is the last one, plus its reply, plus what arrived since.

Reported sizes therefore say how many tokens each turn added, with no tokenizer. Estimates are
used only to share that amount between things that arrived together.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.content import Json, blocks, ran_server_tools
from lesson_kit.core.turn import Kind, Part, Parts, Restart, Turn, tokens_of
from lesson_kit.core.usage import Usage, read_usage, with_refusals

# The tool and the target of each call, by the call's id.
type Calls = dict[str, tuple[str, str]]

BYTES_PER_TOKEN = 3.4
# The tokens around one message or result, and the most that they come to.
FRAMING, MOST_FRAMING = 10, 70
# Digits and base64 take nearly three times the tokens of ordinary text.
DENSEST = 3
# A fall of more than this share of the history is a restart. A smaller one, such as a reminder
# that the agent stopped sending, leaves the earlier parts standing.
DROP = 0.2
MEDIA, MEDIA_TOKENS = ("image", "document"), 1600  # about the most that an ordinary image takes

_PATH_ARGUMENTS = ("path", "file_path", "filepath", "filename", "file", "notebook_path")
_PLAIN_PATH = re.compile(r"[^\x00-\x1f*?<>|:;$\"`{}~]{1,200}")


class CutText(str):
    """A tool result that its agent's cap has shortened."""


class History:
    """Give it one thread's requests in order. Pass `prefix` if the first one holds old history."""

    def __init__(self, prefix: int | None = None) -> None:
        self.prefix = prefix
        self._counted_prefix: int | None = None
        self._last: Turn | None = None
        self._reply: Parts = ()
        self._thinking = 0

    def add(
        self,
        turn: Turn,
        arrivals: Parts,
        reply: Parts = (),
        *,
        counted_prefix: int | None = None,
        edited: bool = False,
        with_reply: bool = True,
    ) -> Turn:
        """`turn` with its parts. `arrivals` came in before it; `reply` is what its reply held.

        A source that sees the request itself can say more. `counted_prefix` is the tokens before
        the messages. `edited` says that older history changed too. `with_reply` is false if the
        last reply was not sent back as it came; what was sent of it is then among the arrivals.
        """
        last, restart = self._last, turn.restart
        if last is None or restart:
            added = self._afresh(turn, arrivals, counted_prefix)
        else:
            sent_back = _reply_parts(last, self._reply) if with_reply else ()
            if "output" in last.gaps:  # the reply's size is a guess, like those of the arrivals
                sent_back, arrivals = (), (*sent_back, *arrivals)
            grown = 0
            if counted_prefix is not None and self._counted_prefix is not None:
                grown = counted_prefix - self._counted_prefix
            added, restart = self._extend(last, turn, sent_back, arrivals, grown, edited=edited)

        held = 0 if restart else self._thinking
        self._thinking = held + _tokens_of_kind("thinking", added)
        prefix = 0 if restart or last is None else self.prefix or 0
        self.prefix = prefix + _tokens_of_kind("prefix", added)
        self._reply, self._counted_prefix = reply, counted_prefix
        self._last = replace(turn, added=added, restart=restart if last else None)
        return self._last

    def _extend(
        self, last: Turn, turn: Turn, reply: Parts, arrivals: Parts, grown: int, *, edited: bool
    ) -> tuple[Parts, Restart | None]:
        """The parts that `turn` added to `last`, whose prefix has since `grown` by some tokens."""
        size = turn.size - grown
        expected = last.size + tokens_of(reply) + tokens_of(arrivals)
        thinking = self._thinking + _tokens_of_kind("thinking", reply)
        model, has_spoken = models.known(turn.model), any(p.kind == "user" for p in arrivals)
        may_drop = has_spoken and model and not model.keeps_old_thinking
        dropped = thinking if may_drop and expected - size > thinking / 2 else 0

        if last.size - dropped - size > DROP * max(0, last.size - (self.prefix or 0)):
            return self._afresh(turn, (*reply, *arrivals)), "drop"
        growth = turn.size - last.size
        if "size" in last.gaps + turn.gaps:
            # One of the sizes sums several passes, so their difference is no measure of anything.
            return _adding_up_to(growth, *reply), None
        # After an edit, the growth does not measure the arrivals, so they keep their estimates.
        measured = expected + FRAMING * len(arrivals) if edited else size + dropped
        arrived = _fit(measured - last.size - tokens_of(reply), arrivals)
        others = Part("thinking", -dropped), Part("prefix", grown)
        return _adding_up_to(growth, *reply, *arrived, *others), None

    def _afresh(self, turn: Turn, arrivals: Parts, counted_prefix: int | None = None) -> Parts:
        """The parts of a whole request. History that the source does not show is unexplained."""
        size, prefix = turn.size, self.prefix
        if counted_prefix is not None:
            room = size - counted_prefix
            if "size" not in turn.gaps:
                # The count is not exact. If the messages cannot take up its error, the prefix does.
                fits = tokens_of(arrivals) / DENSEST <= room <= _most_tokens(arrivals)
                return _opening(size, arrivals, counted_prefix if fits else None)
            prefix = counted_prefix
        if prefix is None or tokens_of(arrivals) >= size - prefix:
            return _opening(size, arrivals)
        return _adding_up_to(size, *_opening(prefix + tokens_of(arrivals), arrivals, prefix))


def _tokens_of_kind(kind: Kind, parts: Parts) -> int:
    return sum(part.tokens for part in parts if part.kind == kind)


def _reply_parts(turn: Turn, guesses: Parts) -> Parts:
    """A reply's thinking and the rest. `guesses` are used only where the usage does not say."""
    total, thinking = tokens_of(guesses), _tokens_of_kind("thinking", guesses)
    if "output" not in turn.gaps:
        output, stated = turn.usage.output_tokens, turn.usage.thinking_tokens
        thinking = output * thinking // max(1, total) if stated is None else min(output, stated)
        total = output
    return _not_empty(Part("thinking", thinking), Part("model", total - thinking))


def arrival(kind: Kind, text: str, *, tool: str = "", target: str = "") -> Part:
    """A part whose tokens are a first guess, for `History` to correct."""
    guess = round(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
    return Part(kind, guess, tool, target, characters=len(text))


def content_part(kind: Kind, content: object, *, tool: str = "", target: str = "") -> Part:
    """An arrival that holds a message's content, or one block of it. It keeps its text."""
    pieces = [content] if isinstance(content, dict) else blocks(content)
    text = "".join(_readable(block) for block in pieces if block.get("type") not in MEDIA)
    media = sum(block.get("type") in MEDIA for block in pieces)
    guess = arrival(kind, text, tool=tool, target=target)
    tokens = guess.tokens + media * MEDIA_TOKENS
    return replace(guess, tokens=tokens, text=text, cut=isinstance(content, CutText))


def _readable(block: Json) -> str:
    if block.get("type") == "text":
        return str(block["text"])
    return json.dumps(block.get("input", block), ensure_ascii=False)


def target_of(arguments: object, project: Path) -> str:
    """The file that a call names, relative to the project. Anything else is left unrecorded."""
    named = map(arguments.get, _PATH_ARGUMENTS) if isinstance(arguments, dict) else ()
    path = next((value for value in named if isinstance(value, str)), "")
    absolute = Path(os.path.normpath(project / path.replace("\\", "/")))
    if absolute == project or not absolute.is_relative_to(project):
        return ""
    relative = absolute.relative_to(project).as_posix()
    is_plain = _PLAIN_PATH.fullmatch(relative) and not PureWindowsPath(relative).drive
    return relative if is_plain else ""


def response_turn(message: Json, usage: Usage | None = None) -> Turn:
    """The turn for a response's body, with no parts yet. A stream gives its own `usage`."""
    usage = with_refusals(usage or read_usage(message.get("usage")), message)
    # With server tools such as web search, a body's usage is the sum of several passes.
    is_a_sum = ran_server_tools(message.get("content")) and not usage.passes
    return Turn(
        usage,
        added=(),
        model=message.get("model"),
        stop_reason=message.get("stop_reason"),
        gaps=("size",) if is_a_sum else (),
        id=str(message.get("id") or ""),
    )


def _opening(size: int, arrivals: Parts, prefix: int | None = None) -> Parts:
    """The parts of a request that builds on no other. Unless given, the prefix is the rest."""
    if prefix is None:
        prefix = max(0, size - tokens_of(arrivals))
    prefix = min(prefix, size)
    return _not_empty(Part("prefix", prefix), *_fit(size - prefix, arrivals))


def _adding_up_to(total: int, *parts: Part) -> Parts:
    return _not_empty(*parts, Part("unexplained", total - tokens_of(parts)))


def _was_seen(part: Part) -> bool:
    """False for a part that is known to have arrived, but with no text to guess from."""
    return bool(part.tokens) or part.characters is not None


def _most_tokens(arrivals: Parts) -> int:
    return DENSEST * tokens_of(arrivals) + MOST_FRAMING * len(arrivals)


def _fit(tokens: int, arrivals: Parts) -> list[Part]:
    """Share `tokens` between the arrivals if they can account for it; else say what is left."""
    too_many = tokens > _most_tokens(arrivals) and all(map(_was_seen, arrivals))
    if not arrivals or tokens < 0 or too_many:
        return [*arrivals, Part("unexplained", tokens - tokens_of(arrivals))]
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


def _not_empty(*parts: Part) -> Parts:
    return tuple(part for part in parts if part.tokens or part.tool)
