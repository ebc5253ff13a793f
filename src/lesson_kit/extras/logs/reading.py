"""What the readers share: the record that they fill, a log's lines, and a message's blocks."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lesson_kit.core import attribution
from lesson_kit.core.content import Json
from lesson_kit.core.prices import add_up
from lesson_kit.core.session import AgentName, Session, Source
from lesson_kit.core.text import skipped
from lesson_kit.core.turn import MAIN, Change, Gap, Kind, Part, Parts, Restart, Turn, grouped
from lesson_kit.core.usage import CacheCreation, Usage, names_a_count

UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
decode_object = msgspec.json.Decoder(dict).decode
NOTHING = msgspec.Raw(b"null")
_BRACE = ord("{")
_EPOCH = datetime.fromtimestamp(0, UTC)
TOKENS_PER_CALL = 60  # around a tool call's arguments
_CHANGES: dict[str, Change] = {
    "model_changed": "model",
    "tools_changed": "tools",
    "system_changed": "system",
    "messages_changed": "history",
}


class Record(msgspec.Struct, array_like=True, omit_defaults=True, eq=False, gc=False):
    """A request as one file states it. It becomes a `Turn` once copies are taken out."""

    id: str
    usage: Usage
    model: str | None = None
    time: float | None = None  # POSIX, or from the start if the log is not `dated`
    gaps: tuple[Gap, ...] = ()
    thread: str = MAIN
    subagent: bool = False
    totals_before: int = 0  # how many of its log's stated totals come before it
    covered: bool = False  # a stated total includes it
    stop_reason: str | None = None
    restart: Restart | None = None
    run: int = 1
    changed: Change | None = None
    # First guesses at what came in before the request, and at what its reply held.
    arrivals: Parts = ()
    reply: Parts = ()


class Total(msgspec.Struct, gc=False):
    """What Claude Code says that it has used so far."""

    session_id: str
    sums: tuple[Usage, ...]  # one for each model
    main: Usage | None  # the main thread's share of what was added since the last total


class Log(msgspec.Struct):
    file: str
    requests: list[Record] = []
    notes: list[str] = []
    source: Source = "reported"
    agent: AgentName | None = None
    folder: str = ""  # where the agent was started
    session_id: str = ""  # Claude Code's, which its subagents' files repeat
    extras: list[Record] = []  # billed, but not turns: summaries, titles, a total's surplus
    totals: list[Total] = []
    stated_cost: float = 0  # in dollars, to check the kit's own sum against
    saved: bool = False  # a saved session, so perhaps made from another file
    by_hand: bool = False  # a table or printed lines
    dated: bool = True
    copies: int = 0  # the requests that were taken out

    def session(self) -> Session:
        """The session, with only what its totals need."""
        times = filter(None, map(attrgetter("time"), self.requests + self.extras))
        start = min(times, default=0) if self.dated else 0
        started = datetime.fromtimestamp(start, UTC) if start else None
        turns = [
            Turn(one.usage, (), one.model, seconds=one.time and one.time - start, gaps=one.gaps)
            for one in self.requests
        ]
        session = Session("", self.source, turns, started, unattributed(self.extras))
        unsure = [one for one in self.requests if "output" in one.gaps]
        session.total_is_stated = bool(unsure) and all(request.covered for request in unsure)
        if session.total_is_stated:
            session.subagent_surplus = unattributed(one for one in self.extras if one.subagent)
        return session


def unattributed(extras: Iterable[Record]) -> tuple[Usage, ...]:
    """One sum for each model and rate."""
    alike = grouped(extras, lambda one: (one.model, one.usage.fast, one.usage.us_only))
    return tuple(add_up([one.usage for one in some], some[0].model) for some in alike.values())


def posix_time(moment: datetime | None) -> float | None:
    """UTC unless it says otherwise. Some programs write the year 1 for a time they do not know."""
    if moment is None or not 2000 < moment.year < 3000:
        return None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return since.days * 86_400 + since.seconds + since.microseconds / 1e6  # `timestamp` is slower


def first_size(usage: Usage) -> int:
    """A line written before the reply ended knows only the first of the server's passes."""
    return (usage.passes[0] if usage.passes else usage).size


def stated_change(diagnostics: object) -> Change | None:
    """Why the cache missed, if a response's `diagnostics` says."""
    match diagnostics:
        case {"cache_miss_reason": {"type": str(reason)}}:
            return _CHANGES.get(reason)
    return None


def entries[Entry](
    lines: Iterable[bytes],
    decode: Callable[[bytes], Entry],
    log: Log,
    types: tuple[str, ...] = (),
    passing_over: tuple[bytes, ...] = (),
) -> Iterator[Entry]:
    """Each line decoded, with a note in `log` on those that are damaged.

    If `types` are given, a line of another type may have any shape. A line whose first inner
    object starts like one of `passing_over` is not even parsed.
    """
    damaged = []
    for number, line in enumerate(lines, 1):
        try:
            if not line.startswith(passing_over, line.find(_BRACE, 1)):
                yield decode(line)
        except UNREADABLE:
            try:
                # JavaScript cuts text in the middle of an emoji, which only `json` accepts.
                value = json.loads(line)
                if not types or msgspec.convert(value, dict).get("type") in types:
                    yield decode(one_line(value))
            except UNREADABLE:
                if line.strip():
                    damaged.append(number)
    log.notes += skipped(damaged, log.file)


def known_counts[Counts: msgspec.Struct](usage: object, shape: type[Counts], log: Log) -> Counts:
    """A usage as `shape`. Each count that it does not know gets a note in `log`."""
    fields = msgspec.convert(usage or {}, dict)
    _remove_unknown(fields, shape, log)
    if isinstance(lifetimes := fields.get("cache_creation"), dict):
        _remove_unknown(lifetimes, CacheCreation, log)
    return msgspec.convert(fields, shape)


def _remove_unknown(fields: Json, shape: type[msgspec.Struct], log: Log) -> None:
    for name in sorted(fields.keys() - shape.__struct_fields__):
        if fields.pop(name) and names_a_count(name) and unknown_count(name) not in log.notes:
            log.notes.append(unknown_count(name))


def unknown_count(name: str) -> str:
    return f"The kit does not know the count {name[:80]!r}, and left it out of the totals."


def one_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


class Piece(msgspec.Struct, gc=False):
    """One block of a message's content, as a log writes it."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    id: str | None = None
    name: str | None = None
    input: msgspec.Raw = NOTHING
    arguments: msgspec.Raw = NOTHING  # pi's word for `input`
    tool_use_id: str | None = None
    content: msgspec.Raw = NOTHING


_CONTENT = msgspec.json.Decoder(list[Piece] | str | None)


def decode_blocks(content: msgspec.Raw) -> list[Piece]:
    """Content of an unknown shape holds nothing, and what it added will show as unexplained."""
    try:
        decoded = _CONTENT.decode(content)
    except UNREADABLE:
        return []
    return [Piece("text", decoded)] if isinstance(decoded, str) else decoded or []


class Inbox:
    """What has arrived in each thread of a log since that thread's last request."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._calls: attribution.Calls = {}
        self._arrived: defaultdict[str, list[Part]] = defaultdict(list)
        self._awaited: defaultdict[str, list[str]] = defaultdict(list)
        self._compacted: set[str] = set()

    def add(self, thread: str, kind: Kind, content: list[Piece], *, target: str = "") -> None:
        self._arrived[thread].append(_part(kind, content, "", target))

    def add_result(self, thread: str, call: str | None, content: list[Piece], tool: str) -> None:
        tool, target = self._calls.pop(call or "", (tool, ""))
        part = _part("tool_result", content, tool, target)
        # A tool search's result only names tools, but the model is sent their whole definitions.
        is_whole = all(block.type != "tool_reference" for block in content)
        self._arrived[thread].append(part if is_whole else Part("tool_result", 0, tool))
        self._awaited.pop(thread, None)

    def compact(self, thread: str) -> None:
        self._arrived[thread], self._awaited[thread] = [], []
        self._compacted.add(thread)

    def awaits_summary(self, thread: str) -> bool:
        return thread in self._compacted and not self._arrived[thread]

    def deliver(self, request: Record) -> None:
        """Give `request` what has arrived. Results that the log leaves out are one part."""
        thread = request.thread
        if tools := dict.fromkeys(self._awaited.pop(thread, ())):
            self._arrived[thread].append(Part("tool_result", 0, " + ".join(tools)))
        request.arrivals = tuple(self._arrived.pop(thread, ()))
        request.restart = "compaction" if thread in self._compacted else None
        self._compacted.discard(thread)

    def add_reply(self, request: Record, content: list[Piece]) -> None:
        request.reply += tuple(self._reply_part(block, request) for block in content)

    def _reply_part(self, block: Piece, request: Record) -> Part:
        if block.type == "thinking":
            from lesson_kit.counting.framing import tokens_behind  # a folder's totals never need it

            shown = attribution.arrival("thinking", block.thinking or "").tokens
            return Part("thinking", max(shown, tokens_behind(block.signature or "", request.model)))
        if not block.name:
            return Part("model", attribution.arrival("model", block.text or "").tokens)
        arguments = block.arguments if block.input is NOTHING else block.input
        self._calls[block.id or ""] = (block.name, self._target(arguments))
        if block.type in ("tool_use", "toolCall"):
            self._awaited[request.thread].append(block.name)
        return Part("model", round(len(arguments) / attribution.BYTES_PER_TOKEN) + TOKENS_PER_CALL)

    def _target(self, raw: msgspec.Raw) -> str:
        try:
            arguments = decode_object(raw)
        except UNREADABLE:
            return ""
        # The log may come from another system, so its folder is cut off as text.
        folder = self._log.folder.rstrip("/\\")
        relative = {
            name: value.removeprefix(f"{folder}/").removeprefix(f"{folder}\\") if folder else value
            for name, value in arguments.items()
            if isinstance(value, str)
        }
        return attribution.target_of(relative, Path("/<project>"))


def _part(kind: Kind, content: list[Piece], tool: str, target: str) -> Part:
    plain = [{"type": block.type, "text": block.text or ""} for block in content]
    return replace(attribution.content_part(kind, plain, tool=tool, target=target), text=None)
