"""Claude Code's transcripts and its stream-json: the same messages in two envelopes."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder
from msgspec.structs import asdict, replace

from lesson_kit.core.turn import MAIN, thread_name
from lesson_kit.core.usage import INPUT_PARTS, ApiUsage, CacheCreation, Tokens, Usage, with_refusals
from lesson_kit.extras.logs.reading import (
    NOTHING,
    UNREADABLE,
    Inbox,
    Log,
    Piece,
    Record,
    Total,
    decode_blocks,
    entries,
    first_size,
    known_counts,
    posix_time,
    stated_change,
)

# No real text has this many characters to a token, and no tool call has so little around it.
MOST_CHARACTERS_PER_TOKEN, SHORTEST_CALL = 8, 240
# Hidden thinking is inside its signature, which is never this long without any.
LONGEST_EMPTY_SIGNATURE = 540

_UNCOUNTED, _INPUT = Usage(), attrgetter(*INPUT_PARTS)
_USER_MESSAGES = (b'{"role":"user"', b'{"role": "user"')
_TOTALS = ("result", "cost-state")
_TYPES = ("assistant", "user", *_TOTALS)
# Attachments, and fields of them, that are kept for Claude Code itself and never sent.
_UNSENT = {"prompt_snapshot", "deferred_tools_record", "hook_system_message", "command_permissions"}
_UNSENT_FIELDS = {"stdout", "stderr", "command", "names", "addedNames", "addedTypes", "base64"}


class _KnownLifetimes(CacheCreation, forbid_unknown_fields=True, gc=False):
    pass


class _KnownUsage(ApiUsage, forbid_unknown_fields=True, gc=False):
    cache_creation: _KnownLifetimes | None = None


class _Message(msgspec.Struct, gc=False):
    model: str | None = None
    id: str | None = None
    content: Raw = NOTHING
    stop_reason: str | None = None
    stop_details: dict[str, Any] | None = None
    usage: _KnownUsage = msgspec.field(default_factory=_KnownUsage)
    diagnostics: Any = None


class _AnyMessage(_Message, gc=False):
    usage: Any = None


class _ModelTotal(msgspec.Struct, rename="camel", gc=False):
    input_tokens: Tokens = 0
    cache_read_input_tokens: Tokens = 0
    cache_creation_input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    web_searches: Tokens = msgspec.field(default=0, name="webSearchRequests")


class _Line(msgspec.Struct, kw_only=True, gc=False):
    """As much of a reply as totals need. Transcripts use camelCase, and stream-json snake_case."""

    # Fields decode fastest in the order in which they are written.
    isSidechain: bool | None = None
    sessionId: str | None = None
    agentId: str | None = None
    type: str
    message: _Message | None = None
    timestamp: datetime | None = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None


class _WholeLine(_Line, kw_only=True, gc=False):
    message: _AnyMessage | None = None
    data: Raw = NOTHING
    modelUsage: dict[str, _ModelTotal] | None = None
    totalCostUSD: Annotated[float, msgspec.Meta(ge=0, le=10**9)] | None = None
    usage: ApiUsage | None = None
    subtype: str | None = None
    cwd: str | None = None
    uuid: str | None = None
    parentUuid: str | None = None
    isCompactSummary: bool | None = None
    attachment: Raw = NOTHING
    rendered: Raw = NOTHING


class _Progress(msgspec.Struct, gc=False):
    """A line of a subagent's transcript, repeated in its parent's."""

    agentId: str
    message: _WholeLine


_decode_line, _decode_whole_line = Decoder(_Line).decode, Decoder(_WholeLine).decode


def read(lines: Iterable[bytes], log: Log, *, parts: bool) -> None:
    """Fill `log`. Without `parts`, the user's lines are not even parsed: they hold no usage."""
    reader = _Reader(log, Inbox(log) if parts else None)
    add, passing_over = (reader.add_line, ()) if parts else (reader.skim_line, _USER_MESSAGES)
    for _ in entries(lines, add, log, _TYPES, passing_over):
        pass
    for reply in reader.latest.values():
        reply.finish()
    log.agent = "claude-code"
    log.requests = [one for one in log.requests if one.usage.output_tokens or one.usage.size]
    if log.totals and not log.requests:
        log.notes.append(f"{Path(log.file).name} is only a sum: use --output-format stream-json.")


def _subagents_line(line: _WholeLine) -> _WholeLine:
    try:
        progress = msgspec.json.decode(line.data, type=_Progress)
    except UNREADABLE:  # most progress is not a subagent's
        return line
    time = progress.message.timestamp or line.timestamp
    return replace(progress.message, timestamp=time, isSidechain=True, agentId=progress.agentId)


class _Unfinished(msgspec.Struct, gc=False):
    """A request whose reply may go on in later lines, each with one block of its content."""

    request: Record
    usage: _KnownUsage  # the fullest so far
    last: _Message
    contents: list[Raw]

    def take(self, message: _Message) -> bool:
        """Add the next line, unless it belongs to another request.

        A gateway can give every reply the same id, but one reply's lines agree on its input.
        """
        usage, later = self.usage, message.usage
        if _INPUT(later) != _INPUT(usage):
            sizes = first_size(usage.tidy()), first_size(later.tidy())
            if all(sizes) and sizes[0] != sizes[1]:
                return False
            if not sizes[1]:  # this line knows only the output
                later = replace(usage, output_tokens=later.output_tokens)
        if (later.output_tokens or 0) >= (usage.output_tokens or 0):
            later.cache_creation, self.usage = later.cache_creation or usage.cache_creation, later
        if self.last.diagnostics and not message.diagnostics:
            message.diagnostics = self.last.diagnostics
        self.last = message
        self.contents.append(message.content)
        return True

    def finish(self) -> None:
        request, last, usage = self.request, self.last, self.usage.tidy()
        if last.stop_reason == "refusal" or usage.passes:
            with suppress(*UNREADABLE, LookupError, TypeError):
                content = [block for raw in self.contents for block in json.loads(bytes(raw)) or ()]
                usage = with_refusals(usage, asdict(last) | {"content": content})
        request.usage, request.model, request.stop_reason = usage, last.model, last.stop_reason
        if last.diagnostics:
            request.changed = stated_change(last.diagnostics)
        # Mostly the count would cover even the reply's JSON, which then need not be decoded.
        room = usage.output_tokens * MOST_CHARACTERS_PER_TOKEN
        if sum(map(len, self.contents)) + SHORTEST_CALL > room and usage.refusal is None:
            blocks = [block for raw in self.contents for block in decode_blocks(raw)]
            excess = _least_length(blocks, finished=bool(last.stop_reason)) - room
            request.gaps = ("output",) if excess >= MOST_CHARACTERS_PER_TOKEN else request.gaps


class _Reader:
    def __init__(self, log: Log, inbox: Inbox | None) -> None:
        self.log, self.inbox = log, inbox
        self.latest: dict[str, _Unfinished] = {}  # in each thread
        self.runs: dict[str, int] = {}  # for each of stream-json's session ids
        self.chains: dict[str | None, str] = {}  # the thread of each unnamed subagent's line
        self.unnamed_subagents = 0

    def skim_line(self, raw: bytes) -> None:
        """`add_line` for totals alone. It is quick for a reply whose counts are all known."""
        try:
            line = _decode_line(raw)
        except msgspec.ValidationError:
            return self.add_line(raw)
        if line.type == "assistant" and line.message:
            self.add_reply(line, line.message)
        elif line.type in _TOTALS or (line.type == "progress" and b'"usage"' in raw):
            self.add_line(raw)

    def add_line(self, raw: bytes) -> None:
        line = _decode_whole_line(raw)
        if line.type == "progress":
            line = _subagents_line(line)
        if self.inbox:
            self.add_arrival(line, self.inbox)
        if line.type == "assistant" and line.message:
            line.message.usage = known_counts(line.message.usage, _KnownUsage, self.log)
            self.add_reply(line, line.message)
        elif line.type in _TOTALS:
            self.add_total(line)

    def add_reply(self, line: _Line, message: _Message) -> None:
        if message.model == "<synthetic>":  # a local error message
            return
        thread = self._thread_of(line) if line.isSidechain or line.session_id else MAIN
        reply = self.latest.get(thread)
        if not (reply and reply.last.id == message.id and reply.take(message)):
            if reply:
                reply.finish()
            time = posix_time(line.timestamp)
            request = Record(message.id or "", _UNCOUNTED, message.model, time, (), thread)
            request.totals_before = len(self.log.totals)
            if line.isSidechain or line.parent_tool_use_id:
                request.subagent = not is_summariser(thread)
            if line.session_id and not line.sessionId:
                # stream-json never has a request's final count.
                request.run, request.gaps = self.runs[line.session_id], ("output",)
            self.log.session_id = line.sessionId or line.session_id or self.log.session_id
            self.log.requests.append(request)
            reply = _Unfinished(request, message.usage, message, [message.content])
            self.latest[thread] = reply
            if self.inbox:
                self.inbox.deliver(request)
        if self.inbox:
            self.inbox.add_reply(reply.request, decode_blocks(message.content))

    def add_total(self, line: _WholeLine) -> None:
        main = replace(line.usage, iterations=None).tidy() if line.usage else None
        sums = tuple(Usage(model=m, **asdict(one)) for m, one in (line.modelUsage or {}).items())
        if main and not sums:
            model = next((reply.last.model for reply in self.latest.values()), None)
            sums = (replace(main, model=model),)
        if any(one.size for one in sums):
            self.log.totals.append(Total(line.sessionId or line.session_id or "", sums, main))
        self.log.stated_cost = line.totalCostUSD or 0

    def add_arrival(self, line: _WholeLine, inbox: Inbox) -> None:
        self.log.folder = self.log.folder or line.cwd or ""
        if line.isSidechain and not line.agentId:
            line.agentId = self._name_subagent(line)
        thread = self._thread_of(line)
        if line.subtype == "compact_boundary":
            inbox.compact(thread)
        # What is attached to the first request, such as the list of skills, is part of the prefix.
        elif line.type == "attachment" and thread in self.latest:
            with suppress(*UNREADABLE):
                attachment = msgspec.convert(json.loads(bytes(line.attachment)), dict)
                if (kind := str(attachment.get("type"))) not in _UNSENT:
                    text = "".join(_texts(json.loads(bytes(line.rendered)) or attachment))
                    inbox.add(thread, "user", [Piece("text", text)], target=kind)
        elif line.type == "user" and line.message:
            content = decode_blocks(line.message.content)
            # stream-json does not mark the summary, but sends it first.
            if line.isCompactSummary or (not line.sessionId and inbox.awaits_summary(thread)):
                return inbox.add(thread, "model", content, target="summary")
            for block in content:
                if block.type == "tool_result":
                    inbox.add_result(thread, block.tool_use_id, decode_blocks(block.content), "")
                else:
                    inbox.add(thread, "user", [block])

    def _thread_of(self, line: _Line) -> str:
        if line.session_id and not line.sessionId:
            run = self.runs.setdefault(line.session_id, len(self.runs) + 1)
            return thread_name(run, line.parent_tool_use_id or MAIN)
        return (line.isSidechain and line.agentId) or MAIN

    def _name_subagent(self, line: _WholeLine) -> str:
        """Early versions wrote subagents into the main file, known only by their parent lines."""
        if not (thread := self.chains.get(line.parentUuid)):
            self.unnamed_subagents += 1
            thread = f"subagent {self.unnamed_subagents}"
        self.chains[line.uuid] = thread
        return thread


def _least_length(reply: list[Piece], *, finished: bool) -> int:
    """A floor under the characters that were written. A count too low for it is a placeholder."""
    length = sum(len(block.input) if block.name else len(block.text or "") for block in reply)
    for block in () if finished else reply:  # a finished reply is doubted only for its plain text
        hidden = max(0, len(block.signature or "") - LONGEST_EMPTY_SIGNATURE)
        length += SHORTEST_CALL if block.name else len(block.thinking or "") or hidden
    return length


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name not in _UNSENT_FIELDS]
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner)


def is_summariser(thread: str) -> bool:
    """Claude Code asks for a summary in a thread of its own, which is sent the main history."""
    return thread.startswith("acompact")


def is_subagent_file(file: str) -> bool:
    return file.rpartition(os.sep)[2].startswith("agent-") and file.endswith(".jsonl")


def homes(log: Log) -> list[str]:
    """`<project>/<id>` for each session that the log may belong to, likeliest first."""
    folder, separator, _ = log.file.rpartition(os.sep)
    has_id = re.fullmatch(r"[\w-]{1,100}", log.session_id)
    named = [f"{folder}{separator}{log.session_id}"] if has_id else []
    if is_subagent_file(log.file):
        return [log.file.rpartition(f"{os.sep}subagents{os.sep}")[0], *named]
    return list(dict.fromkeys([log.file.removesuffix(".jsonl"), *named]))


def subagent_files(log: Log) -> Iterator[Path]:
    """They are under `<id>/subagents/`, or beside the session's file with its id inside."""
    file, session_id = Path(log.file), log.session_id
    if not session_id or is_subagent_file(log.file):
        return
    for home in homes(log):
        yield from sorted(Path(home, "subagents").rglob("agent-*.jsonl"))
    for beside in filter(Path.is_file, sorted(file.parent.glob("agent-*.jsonl"))):
        with beside.open("rb") as lines:
            first = entries(islice(lines, 10), _decode_whole_line, Log(""))
            ids = {line.sessionId for line in first}
        if ids & {session_id, file.stem}:
            yield beside


def join(log: Log, subagent: Log) -> None:
    """Add a subagent's own file, in place of progress lines or a copy that hold no more of it."""
    threads = {request.thread for request in subagent.requests} - {MAIN}
    others = [request for request in log.requests if request.thread not in threads]
    if len(others) + len(subagent.requests) < len(log.requests):
        return
    log.requests = others
    if log.totals:
        # It ran within the same stretch between totals as the parent's last request before it.
        starts = {r.totals_before: r.time for r in reversed(log.requests) if r.time}
        for one in subagent.requests:
            begun = (stretch for stretch, time in starts.items() if one.time and time <= one.time)
            one.totals_before = max(begun, default=0)
    log.requests += subagent.requests
    log.notes += subagent.notes
