"""What each turn would have added with another cap, prefix or model, or without its edits."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from msgspec.structs import replace

from lesson_kit.analysis.breakdown import movements
from lesson_kit.core.attribution import BYTES_PER_TOKEN, FRAMING
from lesson_kit.core.models import tokenizer_scale
from lesson_kit.core.settings import Changes
from lesson_kit.core.turn import Part, Parts, PrefixPart, Turn, prefix_in

# Under this many characters a token, text is digits or another script, which both split alike.
DENSE_TEXT, NEWER_TOKENIZER_ON_DENSE_TEXT = 1.85, 1.05


def resized(turns: Sequence[Turn], changes: Changes) -> list[Parts]:
    """What each turn would have added, were there no budget."""
    added = [turn.added for turn in turns]
    if isinstance(changes.cap, int):
        added = _capped(turns, changes.cap)
    if changes.steady:
        added = _without_edits(turns, added)
    spare = 0
    for index, turn in enumerate(turns):
        if changes.without_tools and turn.prefix:
            spare = _tokens_of_tools(turn.prefix, changes.without_tools)
        if spare and (index == 0 or turn.restart) and (prefix := prefix_in(added[index])):
            added[index] = (Part("prefix", max(0, prefix - spare)), *added[index][1:])
        if changes.model and (scale := tokenizer_scale(turn.model, changes.model)) != 1:
            added[index] = tuple(_recounted(part, scale) for part in added[index])
        if changes.prefix is not None and (index == 0 or turn.restart):
            rest = (part for part in added[index] if part.kind != "prefix")
            added[index] = (Part("prefix", changes.prefix), *rest)
    return added


def _tokens_of_tools(prefix: Sequence[PrefixPart], names: frozenset[str]) -> int:
    tools = [part for part in prefix if part.kind == "tool"]
    if tools and all(tool.name in names for tool in tools):  # the API's words on tools go too
        return sum(part.tokens for part in prefix if part.kind != "system")
    return sum(tool.tokens for tool in tools if tool.name in names)


def is_an_edit(turn: Turn) -> bool:
    changed = turn.changed not in (None, "model")
    return changed and turn.restart in (None, "drop") and turn.builds_on == 1


def _without_edits(turns: Sequence[Turn], added: list[Parts]) -> list[Parts]:
    """What each turn would have added, had it left the prefix and the history as they were."""
    sent = {passage.text_id for passage in turns[0].opening}
    for index, turn in enumerate(turns):
        if index and is_an_edit(turn):
            new = [part for part in added[index] if part.tokens > 0 and part.kind != "prefix"]
            if turn.restart:  # it lists the whole history; only the last reply and the rest are new
                after_reply = [*takewhile(lambda part: part.kind != "model", reversed(new))]
                new = [Part("model", turns[index - 1].usage.output_tokens), *reversed(after_reply)]
            # What was new in the system prompt goes into the newest message, and stays there.
            unseen = (one for one in turn.opening if one.text_id not in sent)
            moved = sum(one.tokens - one.common for one in unseen if one.spot[0] == "system")
            sent.update(passage.text_id for passage in turn.opening)
            added[index] = (*new, Part("user", moved)) if moved else tuple(new)
    return added


def _capped(turns: Sequence[Turn], cap: int) -> list[Parts]:
    @cache
    def cut(part: Part) -> Part:
        if part.kind != "tool_result" or part.tokens <= FRAMING or characters_of(part) <= cap:
            return part
        kept = FRAMING + (part.tokens - FRAMING) * cap // characters_of(part)
        return replace(part, tokens=kept, characters=cap, text=None, cut=True)

    added = [tuple(map(cut, turn.added)) for turn in turns]
    if any(part.tokens < 0 for parts in added for part in parts):
        for index, moved in enumerate(movements(turns)):
            # Clearing a result that the cap has shortened frees fewer tokens.
            cleared = [(held.part, -tokens) for held, tokens in moved if tokens < 0]
            if spared := sum(n - n * cut(part).tokens // part.tokens for part, n in cleared):
                fall, *others = sorted(added[index], key=lambda part: part.tokens >= 0)
                added[index] = (*others, replace(fall, tokens=fall.tokens + spared))
    return added


def _recounted(part: Part, scale: float) -> Part:
    if part.kind == "tool_result" and 0 < characters_of(part) < DENSE_TEXT * part.tokens:
        scale = NEWER_TOKENIZER_ON_DENSE_TEXT ** (1 if scale > 1 else -1)
    return replace(part, tokens=round(part.tokens * scale))


def characters_of(part: Part) -> int:
    return round(part.tokens * BYTES_PER_TOKEN) if part.characters is None else part.characters
