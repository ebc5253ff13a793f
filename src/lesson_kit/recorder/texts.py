"""What the recorder learns from a request's text without keeping it: digests and counts."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lesson_kit.core.attribution import apportion, arrival, content_part
from lesson_kit.core.cache import Lifetime, lifetime_asked
from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.core.errors import KitError
from lesson_kit.core.turn import Change, Part, Passage, Section, Spot, TextId
from lesson_kit.counting.text import count_text

SETTINGS = ("tool_choice", "thinking", "output_config", "output_format")
# The counter reads half a megabyte a second, so it sees only the start of a long text.
SAMPLE_CHARACTERS = 8000
LONG_TEXT = 2000  # bytes; too many to guess from a digest, and about the least that is cached
MOST_ORIGINALS = 32
_SENTENCE_END = re.compile(rb"\. |\\n|[][{}]")  # as JSON writes it

type Sentences = dict[int, int]  # the bytes that each takes up, by its hash


class Digests:
    """A request in brief, to compare the next one with. They last only as long as the process."""

    def __init__(self, body: Json) -> None:
        # The SDK's tool runner leaves the prefix and the history on the server.
        self.held_after = (body.get("thread") or {}).get("previous_message_id")
        self.top: dict[Change, int] = {
            "model": _digest(body.get("model")),
            "tools": _digest(_unmarked(body.get("tools"))),
            "system": _digest(_unmarked(body.get("system"))),
            "settings": _digest([body.get(name) for name in (*SETTINGS, "speed")]),
        }
        self.agent = self.top["tools"], self.top["system"]
        self.roles = [message["role"] for message in body["messages"]]
        self.messages = [_digest(_unmarked(message["content"])) for message in body["messages"]]
        self.reply_at = max((n for n, r in enumerate(self.roles) if r == "assistant"), default=0)

    def marks(self, reply: object, end: int | None = None) -> list[int]:
        """Four ways to recognise a reply to `messages[:end]` later, the surest first."""
        asked = [m for n, m in enumerate(self.messages[:end]) if self.roles[n] != "assistant"]
        ids = [block["id"] for block in blocks(reply) if block["type"] == "tool_use"]
        # A call's id is unique. Plain text ("Yes.") needs the message that it answered too.
        said = _digest(ids or [asked[-1:], text_of(reply).strip()])
        # A chat may add a page or the time to its newest message, and keep only the question.
        without_the_question = _digest([asked[:-1], ids or text_of(reply).strip(), "earlier"])
        return [_digest([asked, said]), _digest(asked), said, without_the_question]


class Passages:
    """Tells which of a run's passages are the same text, and which are nearly the same.

    A saved digest lets its reader test a guess. So a short text, or one that differs little from
    an earlier one (by a name, say), gets only a number.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[TextId, TextId | None, float]] = {}  # by digest
        self._originals: dict[TextId, Sentences] = {}  # the last one used stands last
        self._latest: dict[Spot, Sentences] = {}

    def of(self, body: Json, section: Section, tokens: int, *, first: bool) -> Iterator[Passage]:
        """The passages of one section of a request, which has `tokens` in all."""
        found = dict(_spots(body, section))
        parts = [content_part("user", content) for content in found.values()]
        weights = counted(parts, body.get("model")) if len(parts) > 1 else parts
        shares = apportion(tokens, [part.tokens + 1 for part in weights])
        for (spot, content), share in zip(found.items(), shares, strict=True):
            text = _encoded(_unmarked(content))
            sentences, before = _sentences(text), self._latest.get(spot, {})
            text_id, like, common = self._recognise(text, sentences)
            if not first:  # in the middle of a conversation, what counts is the step from the last
                common = max(common, _overlap(sentences, before) / sum(sentences.values()))
            self._latest[spot] = sentences
            yield Passage(spot, share, text_id, like, round(common * share), marked(content))

    def _recognise(self, text: bytes, sentences: Sentences) -> tuple[TextId, TextId | None, float]:
        """The text's id, the id of an earlier one that it is like, and the share in common."""
        digest, originals = hashlib.blake2b(text, digest_size=8).hexdigest(), self._originals
        if digest not in self._known:
            overlaps = {one: _overlap(sentences, theirs) for one, theirs in originals.items()}
            like = max(overlaps, key=overlaps.__getitem__, default=0)
            if overlaps and overlaps[like] >= min(LONG_TEXT, len(text) / 2):
                share = overlaps[like] / sum(sentences.values())
                self._known[digest] = len(self._known), like, share
                originals[like] = originals.pop(like)
            else:
                text_id = digest if len(text) >= LONG_TEXT else len(self._known)
                self._known[digest], originals[text_id] = (text_id, None, 0), sentences
                if len(originals) > MOST_ORIGINALS:
                    del originals[next(iter(originals))]
        return self._known[digest]


def _sentences(text: bytes) -> Sentences:
    found = Counter(_SENTENCE_END.split(text))
    return {hash(sentence): len(sentence) * times for sentence, times in found.items()}


def _overlap(ours: Sentences, theirs: Sentences) -> int:
    return sum(min(ours[one], theirs[one]) for one in ours.keys() & theirs.keys())


def _spots(body: Json, section: Section) -> Iterator[tuple[Spot, list[Json]]]:
    """Each block of a section. The tools are one passage, and so are the messages in the middle."""
    given = blocks(body.get(section))
    if section == "system":
        yield from (((section, n, None), [block]) for n, block in enumerate(given))
    elif section == "tools" and given:
        yield (section, -1, None), given
    elif given:
        contents, last = [blocks(message["content"]) for message in given], len(given) - 1
        yield from (((section, 0, n), [block]) for n, block in enumerate(contents[0]))
        if middle := [block for content in contents[1:-1] for block in content]:
            yield (section, last - 1, -1), middle
        if last:
            yield from (((section, last, n), [block]) for n, block in enumerate(contents[-1]))


def marked(holders: list[Json]) -> Lifetime | None:
    """The lifetime that the first `cache_control` among these asks for."""
    return lifetime_asked(next(filter(None, (one.get("cache_control") for one in holders)), None))


def counted(parts: list[Part], model: str | None) -> list[Part]:
    """The same parts with the offline counter's estimates, if it knows the model."""

    def count(part: Part) -> Part:
        text = part.text or ""
        sample = text[:SAMPLE_CHARACTERS]
        tokens = round(count_text(sample, model or "") * len(text) / len(sample)) if text else 0
        media = part.tokens - arrival(part.kind, text).tokens
        return replace(part, tokens=tokens + media)

    with suppress(KitError):
        return [count(part) for part in parts]
    return parts


def shape_of(reply: object) -> int:
    """Equal for a reply as it came and as it is sent back, unless the loop left some of it out."""
    kinds = [block["type"] for block in blocks(reply) if block["type"] != "text"]
    return _digest([kinds, text_of(reply).strip()])


def _unmarked(content: object) -> list[Json]:
    """Blocks without their cache markers, which move from turn to turn and add no tokens."""
    return [
        {
            name: _unmarked(value) if name == "content" and isinstance(value, str | list) else value
            for name, value in block.items()
            if name != "cache_control" and value is not None
        }
        for block in blocks(content)
    ]


def _encoded(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted", enc_hook=str)


def _digest(value: object) -> int:
    return hash(_encoded(value))
