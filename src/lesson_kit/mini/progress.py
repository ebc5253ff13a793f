"""The label of a tool call being written, and the tail of a command that is running."""

import time

from lesson_kit.mini.feed import Feed

MOST_BYTES_PER_CHARACTER = 4


class Label:
    """Work done for each chunk is multiplied by the chunks, so it must not grow with them."""

    def __init__(self, feed: Feed, tool: str) -> None:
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

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._most, self._every = feed.bounds.output_characters, feed.bounds.output_every or 0
        self._output, self._is_new, self._due = bytearray(), False, 0.0

    def add(self, chunk: bytes) -> None:
        """Call this with nothing while the command is quiet, so that the last batch is shown."""
        self._output += chunk
        self._is_new |= bool(chunk)
        if self._most is not None:
            del self._output[: -self._most * MOST_BYTES_PER_CHARACTER]
        if time.monotonic() >= self._due:
            self.show()

    def show(self) -> None:
        if self._is_new:
            self._is_new, self._due = False, time.monotonic() + self._every
            self._feed.publish("output", last(self._output.decode(errors="replace"), self._most))


def last(text: str, characters: int | None) -> str:
    return text if characters is None else text[-characters:]
