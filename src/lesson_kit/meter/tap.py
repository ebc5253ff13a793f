"""Read a response as it passes to the caller, who gets the same bytes at the same moments."""

import json
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import msgspec

from lesson_kit.meter.responses import response_turn, stream_turn
from lesson_kit.stream import Accumulator, Json
from lesson_kit.turn import Turn

type Listener = Callable[[Turn, Json], None]


def is_message_request(request: Any) -> bool:
    return bool(request.method.lower() == "post" and request.path.endswith("/v1/messages"))


@contextmanager
def never_failing() -> Iterator[None]:
    """A fault in recording must not break the agent."""
    try:
        yield
    except Exception as error:
        # Other errors can quote the request, so only their kind is named.
        print(f"lesson-kit could not record a request ({type(error).__name__}).", file=sys.stderr)


def tap(response: httpx2.Response, listener: Listener, *, streamed: bool) -> None:
    """Call `listener` with the turn and the message, once, when the response ends or breaks."""
    reader = _EventReader(listener) if streamed else _JsonReader(listener)
    if response.is_stream_consumed:
        reader.feed(response.content)
        reader.end()
        return
    response.stream = _Copying(response, reader)


class _Reader:
    def __init__(self, listener: Listener) -> None:
        self._listener: Listener | None = listener
        self._unread = bytearray()

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk

    def end(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            with never_failing():
                self._tell(listener)

    def _tell(self, listener: Listener) -> None:
        raise NotImplementedError


class _JsonReader(_Reader):
    def _tell(self, listener: Listener) -> None:
        message = json.loads(self._unread)
        listener(response_turn(message), message)


class _EventReader(_Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._stream = Accumulator()

    def feed(self, chunk: bytes) -> None:
        super().feed(chunk)
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line)
        if self._stream.finished:
            self.end()

    def _read(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            try:  # noqa: SIM105 - suppress() would double the cost of an event
                self._stream.add(msgspec.json.decode(line[5:]))
            except Exception:
                pass  # a damaged event is the SDK's to report, and the usage may still come

    def _tell(self, listener: Listener) -> None:
        self._read(self._unread)
        if turn := stream_turn(self._stream):
            listener(turn, self._stream.message)


class _Copying(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """httpx2 closes a body however its reading ends, so closing is when the reader is told."""

    def __init__(self, response: httpx2.Response, reader: _Reader) -> None:
        self._body: Any = response.stream
        self._reader = reader
        self._compressed = None
        if encoding := response.headers.pop("content-encoding", None):
            # Decompressed here, once, for the reader and the caller alike.
            headers = {"content-encoding": encoding}
            self._compressed = httpx2.Response(200, headers=headers, stream=self._body)

    @property
    def elapsed(self) -> object:
        return getattr(self._body, "elapsed", None)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._compressed.iter_bytes() if self._compressed else self._body:
            yield from self._copy(chunk)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._compressed.aiter_bytes() if self._compressed else self._body:
            for piece in self._copy(chunk):
                yield piece

    def _copy(self, chunk: bytes) -> Iterator[bytes]:
        # The last event goes alone, so that the turn's line is printed after the reply's text.
        last = chunk.rfind(b"event: message_stop")
        for piece in (chunk[:last], chunk[last:]) if last > 0 else (chunk,):
            self._reader.feed(piece)
            yield piece

    def close(self) -> None:
        self._reader.end()
        self._body.close()

    async def aclose(self) -> None:
        self._reader.end()
        await self._body.aclose()
