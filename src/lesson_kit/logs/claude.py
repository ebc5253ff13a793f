"""Claude Code's transcripts and its stream-json: the same messages in two envelopes."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from lesson_kit.logs.content import Content, Contents, fewest_tokens
from lesson_kit.logs.lines import entries, skipped
from lesson_kit.logs.record import Log, Request, with_zone
from lesson_kit.logs.stated_totals import ModelTotal, StatedTotals
from lesson_kit.turn import MAIN
from lesson_kit.usage import ApiUsage, Usage


class _Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Content = None
    stop_reason: str | None = None
    usage: ApiUsage | None = None


class _Line(msgspec.Struct, gc=False):
    type: str
    subtype: str | None = None
    message: _Message | None = None
    timestamp: datetime | None = None
    cwd: str | None = None
    uuid: str | None = None
    # Transcripts
    sessionId: str | None = None
    parentUuid: str | None = None
    isSidechain: bool | None = None
    agentId: str | None = None
    isCompactSummary: bool | None = None
    # stream-json
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    usage: ApiUsage | None = None
    modelUsage: dict[str, ModelTotal] | None = None


class _Response(msgspec.Struct, gc=False):
    """A request whose reply may go on in later lines."""

    request: Request
    usage: ApiUsage
    fewest_tokens: int = 0


_DECODER = msgspec.json.Decoder(_Line)
_TYPES = ("assistant", "user", "result")
_UNCOUNTED = Usage()


def read(lines: Iterable[bytes], file: Path, *, parts: bool) -> Log:
    responses: dict[str | int, _Response] = {}
    contents, unnamed, totals = Contents(), _UnnamedSubagents(), StatedTotals()
    compacted: set[str] = set()
    damaged: list[int] = []
    session_id, streamed = None, False

    passing_over = () if parts else (b'{"role":"user"', b'{"role": "user"')
    for line in entries(lines, _DECODER, _TYPES, damaged, passing_over=passing_over):
        message, thread = line.message, MAIN
        if parts:
            contents.folder = contents.folder or line.cwd
            if line.isSidechain:
                thread = line.agentId or unnamed.thread_of(line)
            thread = line.parent_tool_use_id or thread

        if line.type == "assistant" and message and (usage := message.usage):
            if message.model == "<synthetic>":
                continue
            key = message.id or len(responses)
            response = responses.get(key)
            if response is None:
                time = with_zone(line.timestamp)
                request = Request(message.id or "", _UNCOUNTED, message.model, time)
                response = responses[key] = _Response(request, usage)
                session_id = line.sessionId
                streamed = not session_id and bool(line.session_id)
                if parts:
                    request.thread, request.arrivals = thread, contents.take(thread)
                    request.restart = "compaction" if thread in compacted else None
                    compacted.discard(thread)
            else:
                response.usage = _largest(response.usage, usage)
            response.fewest_tokens += fewest_tokens(message.content)
            if parts:
                response.request.reply += contents.reply(message.content)
                response.request.stop_reason = message.stop_reason or response.request.stop_reason
        elif line.type == "result":
            totals.add(line.modelUsage, line.usage, len(responses))
        elif line.subtype == "compact_boundary":
            contents.take(thread)
            compacted.add(thread)
        elif line.type == "user" and message and parts:
            is_summary = line.isCompactSummary or (
                streamed and thread in compacted and not contents.waiting(thread)
            )
            (contents.add_summary if is_summary else contents.add_message)(thread, message.content)

    requests = [_finished(response) for response in responses.values()]
    log = Log(requests, skipped(damaged, file), session_id=session_id)
    if streamed:
        totals.settle(log)
    log.requests = [r for r in requests if r.usage.size or r.usage.output_tokens]
    return log


def _finished(response: _Response) -> Request:
    request = response.request
    request.usage = response.usage.tidy()
    if request.usage.output_tokens < response.fewest_tokens:
        request.gaps = ("output",)
    return request


def _largest(earlier: Any, later: Any) -> Any:
    """Two lines' usage as one: each count at its largest, and anything else as last given."""
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if isinstance(later, ApiUsage):
        # Nearly always, only the output count has moved.
        most = max(earlier.output_tokens or 0, later.output_tokens or 0)
        earlier.output_tokens = later.output_tokens = most
    if earlier == later:
        return later
    if isinstance(later, msgspec.Struct):
        return type(later)(*map(_largest, *map(msgspec.structs.astuple, (earlier, later))))
    return max(earlier, later) if isinstance(later, int) else later or earlier


class _UnnamedSubagents:
    """Early versions wrote subagents into the main file, known only by their chain of parents."""

    def __init__(self) -> None:
        self._count = 0
        self._threads: dict[str | None, str] = {}

    def thread_of(self, line: _Line) -> str:
        thread = self._threads.get(line.parentUuid)
        if thread is None:
            # A line with no id of its own belongs to the subagent at work.
            self._count += bool(line.uuid) or not self._count
            thread = f"subagent {self._count}"
        if line.uuid:
            self._threads[line.uuid] = thread
        return thread
