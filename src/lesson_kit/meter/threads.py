"""Which thread a request continues. Each is found by a look-up, however many there are."""

from collections import deque
from dataclasses import dataclass

from lesson_kit.meter.arrivals import Calls, text_of
from lesson_kit.meter.conversation import Conversation, reply_digest
from lesson_kit.stream import Json
from lesson_kit.turn import MAIN, Part, Turn

# A summary is looked for among this many recent replies. A shorter one could match by chance.
RECENT_REPLIES, SHORTEST_SUMMARY = 32, 16


@dataclass
class Tip:
    """The last request of a thread, and what the next one will need of it."""

    turn: Turn
    number: int
    prefix: bytes
    prefix_tokens: dict[bytes, int]  # of the prefix it opened with, by digest
    asked: bytes
    reply: bytes
    anchor: bytes
    reply_id: str
    reply_text: str | None  # kept only on request
    thinking_blocks: int
    calls: Calls
    server_results: list[Part]

    @property
    def keys(self) -> list[object]:
        return [self.reply_id, (self.asked, self.reply), self.asked, self.anchor]


class Threads:
    def __init__(self) -> None:
        self._count = 0
        self._tips: dict[object, dict[str, Tip]] = {}
        self._recent_replies: deque[tuple[str, Tip]] = deque(maxlen=RECENT_REPLIES)

    def new_name(self) -> str:
        self._count += 1
        return MAIN if self._count == 1 else f"thread {self._count}"

    def continued_by(self, request: Conversation) -> Tip | None:
        """The thread whose last request, or last reply, this one carries."""
        if request.held_after:
            return self._newest(request.held_after)
        if request.reply is None:
            return None
        reply = reply_digest(request.reply["content"])
        keys = [(request.history, reply), request.history, request.anchor]
        return next(filter(None, map(self._newest, keys)), None)

    def repeated_by(self, request: Conversation) -> Tip | None:
        """The thread whose last request this one sends again.

        A repeated opening is another conversation, unless the first try broke off.
        """
        tip = self._newest(request.asked)
        if tip and tip.prefix == request.prefix and (request.reply or "output" in tip.turn.gaps):
            return tip
        return None

    def summarised_by(self, request: Conversation, size: int) -> tuple[Tip, str] | None:
        """The thread whose last reply stands in this request in place of its history."""
        opening = text_of(request.body["messages"][0]["content"])
        for text, tip in reversed(self._recent_replies):
            same_agent = request.prefix == tip.prefix or request.prefix in tip.prefix_tokens
            shorter = size < tip.turn.size + tip.turn.usage.output_tokens
            if same_agent and shorter and self._is_last(tip) and text in opening:
                return tip, text
        return None

    def advance(self, old: Tip | None, new: Tip, message: Json) -> None:
        for key in old.keys if old else ():
            del self._tips[key][new.turn.thread]
            if not self._tips[key]:
                del self._tips[key]
        for key in new.keys:
            self._tips.setdefault(key, {})[new.turn.thread] = new
        text = text_of(message.get("content")).strip()
        if len(text) >= SHORTEST_SUMMARY and not new.calls:
            self._recent_replies.append((text, new))

    def _newest(self, key: object) -> Tip | None:
        return next(reversed(self._tips.get(key, {}).values()), None)

    def _is_last(self, tip: Tip) -> bool:
        return self._tips.get(tip.asked, {}).get(tip.turn.thread) is tip
