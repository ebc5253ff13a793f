"""Show a run as it happens, with a limit on everything that could grow. Notebook 10 tests each."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lesson_kit import stream
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.models import known
from lesson_kit.core.terminal import in_notebook
from lesson_kit.core.text import printable, shorten

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message, ToolUseBlock

type EventKind = Literal[
    "start", "text", "label", "output", "turn", "tool", "note", "end", "missed"
]

# From Opus 5.5 on, the model's notes between calls are thinking blocks, empty unless asked for.
SHOW_NOTES = {
    "thinking": {"type": "adaptive", "display": "updates"},
    "betas": ["thinking-display-updates-2026-08-18"],
}
LINE_WIDTH = 76


@dataclass(frozen=True)
class Bounds:
    """The limits of a `Feed`. None switches one off.

    >>> kit.mini.Feed(kit.mini.Bounds(label_characters=None)).bounds.label_every
    100
    """

    label_characters: int | None = 200  # of the label of a tool call that is being written
    label_every: int | None = 100  # chunks from one label to the next
    accumulator: Callable[[], stream.Accumulator] = stream.Accumulator  # joins in linear time
    output_characters: int | None = 8_000  # the tail of a running command's output
    output_every: float | None = 0.1  # seconds from one tail to the next
    event_bytes: int | None = 4_000_000
    queue_bytes: int | None = 1_000_000  # waiting for each viewer
    replay_bytes: int | None = 8_000_000  # kept for viewers that attach late
    checkpoints: int | None = 1  # besides those that earlier turns are restored from

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and name not in ("accumulator", "output_every"):
                least = 200 if name == "event_bytes" else 1
                vars(self)[name] = whole_number(name, value, least=least, most=10**12)


def stream_reply(client: "Anthropic", feed: "Feed", **request: Any) -> "Message":
    """Send a request, publish its reply as it arrives, and return the whole reply."""
    from anthropic.types import Message

    sdk: Any = client
    if (model := known(request["model"])) and model.line == "opus" and model.version >= (5, 5):
        sdk, request = client.beta, request | SHOW_NOTES
    accumulator, label = feed.bounds.accumulator(), Label(feed, "")
    with closing(stream.events(sdk, **request)) as events:
        for event in events:
            accumulator.add(event)
            match event:
                case {"delta": {"partial_json": chunk}}:
                    label.add(chunk)
                case {"delta": {"text": chunk} | {"thinking": chunk}}:
                    feed.publish("text", chunk)
                case {"content_block": {"type": "tool_use", "name": name}}:
                    label = Label(feed, name)
                    label.show()
                case {"content_block": {"type": "thinking"}}:
                    feed.publish("label", "thinking")
    # The SDK raises nothing when a stream just ends, and half a tool call can look whole.
    if not accumulator.finished:
        raise KitError("The reply broke off before its end, so none of its tools were run.")
    return Message.construct(**accumulator.message)


class Label:
    """Work done for each chunk is multiplied by the chunks, so it must not grow with them."""

    def __init__(self, feed: "Feed", tool: str) -> None:
        self._feed, self._tool = feed, tool
        self._most, self._every = feed.bounds.label_characters, feed.bounds.label_every or 1
        self._text, self._chunks, self._characters = "", 0, 0

    def add(self, chunk: str) -> None:
        self._text = last(self._text + chunk, self._most)
        self._chunks += 1
        self._characters += len(chunk)
        if self._chunks % self._every == 0:
            self.show()

    def show(self) -> None:
        heading = f"{self._tool}, {self._characters:,} characters: "
        room = self._most and max(1, self._most - len(heading))
        self._feed.publish("label", (heading + last(self._text, room))[: self._most])


class Tail:
    """The end of a command's output, published in batches."""

    def __init__(self, feed: "Feed") -> None:
        self._feed = feed
        self._most, self._every = feed.bounds.output_characters, feed.bounds.output_every or 0
        self._output, self._is_new, self._due = bytearray(), False, 0.0

    def add(self, chunk: bytes) -> None:
        """Call this with nothing while the command is quiet, so that the last batch is shown."""
        self._output += chunk
        self._is_new |= bool(chunk)
        if self._most is not None:
            del self._output[: -self._most * 4]  # a character is at most four bytes
        if time.monotonic() >= self._due:
            self.show()

    def show(self) -> None:
        if self._is_new:
            self._is_new, self._due = False, time.monotonic() + self._every
            self._feed.publish("output", last(self._output.decode(errors="replace"), self._most))


def last(text: str, characters: int | None) -> str:
    return text if characters is None else text[-characters:]


class Event(NamedTuple):
    number: int
    kind: EventKind
    line: bytes


def encode(number: int, kind: EventKind, text: str, most_bytes: int | None = None) -> Event:
    """One line of JSON, its text cut in the middle until the line fits."""
    line = json.dumps({"number": number, "kind": kind, "text": text}).encode() + b"\n"
    if most_bytes is None or len(line) <= most_bytes:
        return Event(number, kind, line)
    return encode(number, kind, shorten(text, len(text) * most_bytes // len(line)), most_bytes)


class Buffer:
    """A queue that drops its oldest events to stay within a size, but never its newest."""

    def __init__(self, most_bytes: int | None) -> None:
        self.events: deque[Event] = deque()
        self.bytes, self._most = 0, most_bytes

    def put(self, event: Event) -> None:
        self.events.append(event)
        self.bytes += len(event.line)
        while self._most is not None and self.bytes > self._most and len(self.events) > 1:
            self.take()

    def take(self) -> Event:
        event = self.events.popleft()
        self.bytes -= len(event.line)
        return event


class Feed:
    """A run's events, on their way to whoever is watching. It never waits for a viewer.

    Each is a line of JSON with a `number`, a `text` and a `kind`: start, text, label, output, turn,
    tool, note or end. A viewer that is late or slow gets a `missed` event for what it lost.

    >>> feed = kit.mini.Feed()
    >>> session = kit.mini.run(kit.connect(), "Count the tests.", feed=feed, quiet=True)
    >>> list(feed.attach())[-1]
    b'{"number": ..., "kind": "end", "text": "I found 69 tests ...'
    """

    def __init__(self, bounds: Bounds | None = None) -> None:
        self.bounds = bounds or Bounds()
        self.published = 0
        self.changed = threading.Condition()
        self.queues: list[Buffer] = []
        self.replay = Buffer(self.bounds.replay_bytes)
        self.listener: Callable[[EventKind, str], None] | None = None  # the run's own viewer

    def publish(self, kind: EventKind, text: str) -> None:
        with self.changed:
            event = encode(self.published + 1, kind, text, self.bounds.event_bytes)
            self.published = event.number
            for buffer in (self.replay, *self.queues):
                buffer.put(event)
            self.changed.notify_all()
        if self.listener:
            self.listener(kind, text)

    def attach(self, after: int = 0) -> Iterator[bytes]:
        """A viewer: each event after number `after`, until the run ends.

        Iterate over it on another thread, or after the run.
        """
        with self.changed:
            backlog = deque(event for event in self.replay.events if event.number > after)
            self.queues.append(queue := Buffer(self.bounds.queue_bytes))
        return self._deliver(backlog, queue, after)

    def _deliver(self, backlog: deque[Event], queue: Buffer, seen: int) -> Iterator[bytes]:
        while queue in self.queues:
            with self.changed:
                self.changed.wait_for(lambda: backlog or queue.events)
                event = backlog.popleft() if backlog else queue.take()
                if event.kind == "end" and not (backlog or queue.events):
                    self.queues.remove(queue)
            if event.number > seen + 1:
                lost = f"Missed events {seen + 1:,} to {event.number - 1:,}."
                yield encode(event.number - 1, "missed", lost).line
            seen = event.number
            yield event.line


class Printer:
    """Prints a run's lines. Under them, one line shows what is arriving, and is then wiped."""

    def __init__(self) -> None:
        self._words, self._shown, self._due = "", False, 0.0

    def show(self, kind: EventKind, text: str) -> None:
        if kind in ("text", "label", "output"):
            self._words = last(self._words + text, LINE_WIDTH) if kind == "text" else ""
            self._show_status(self._words or last(text, LINE_WIDTH))
            return
        if self._shown:
            _print(f"\r{'':{LINE_WIDTH}}\r")
        self._words, self._shown, self._due = "", False, 0.0
        if text:
            before = {"tool": "    ", "end": "\n"}.get(kind, "")
            _print(before + printable(text, keep="\n\t") + "\n")

    def _show_status(self, text: str) -> None:
        from rich.cells import set_cell_size

        now = time.monotonic()
        # A notebook keeps what it is sent, so it gets no status that would soon be gone.
        self._due = self._due or now + 0.3 * in_notebook()
        if now >= self._due and (in_notebook() or sys.stdout.isatty()):
            self._shown, self._due = True, now + 0.05
            _print("\r" + set_cell_size(printable(" ".join(text.split())), LINE_WIDTH))


def _print(text: str) -> None:
    # A character that the terminal lacks must not end a run that has been paid for.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def describe_call(call: "ToolUseBlock") -> str:
    subject = call.input.get("pattern") or call.input.get("path") or call.input.get("command", "")
    return shorten(printable(f"{call.name} {subject}".strip()), LINE_WIDTH)


def notes_of(reply: "Message") -> list[str]:
    """What the model wrote beside its tool calls, as text or as thinking, a line for each block."""
    blocks = reply.content if reply.stop_reason == "tool_use" else []
    notes = (getattr(block, "text", getattr(block, "thinking", "")).split() for block in blocks)
    return [f"    # {' '.join(words)}" for words in notes if words]
