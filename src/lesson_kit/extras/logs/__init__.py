"""Open another program's log, or a table of counts, as a `Session`."""

import heapq
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.attribution import History
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import PathLike, read_text
from lesson_kit.core.saved import FORMAT
from lesson_kit.core.session import Session, with_model
from lesson_kit.core.text import dollars
from lesson_kit.core.turn import MAIN, Parts, grouped
from lesson_kit.extras.logs import claude_code, pi, plain
from lesson_kit.extras.logs.count_once import count_once
from lesson_kit.extras.logs.reading import UNREADABLE, Log, decode_object, entries, one_line

FORMATS = (
    "a saved session, a Claude Code transcript, stream-json, a pi session, API responses as JSON "
    "or JSON Lines, printed lines such as 'turn 3: request 12,345 tokens, reply 87', or a CSV "
    "with a column named size or input_tokens"
)
# Logs as programs write them are streamed and have no limit. Anything else is read whole.
MOST_MEGABYTES = 500
LINES_TO_RECOGNISE = 10_000

_DETAILS = ("id", "run", "thread", "subagent", "stop_reason", "restart", "changed")
_BYTE_ORDER_MARK = rb"\xef\xbb|\xff\xfe|\xfe\xff"
_DOCUMENT = r"\s*(\[\s*\{|\{\s*\n)"  # an array or an indented object has no object on a line


class Unrecognised(KitError):
    """The file is in none of the formats."""


def open_log(file: Path, model: str | None) -> Session:
    found = read_file(file, parts=True)
    if isinstance(found, Session):  # one that an editor has saved in another encoding or layout
        return with_model(found, model)
    for subagent in claude_code.subagent_files(found):
        _add_subagent(found, subagent)
    if not found.requests:
        raise KitError(" ".join([f"{file} holds no requests with token counts.", *found.notes]))
    count_once([found])
    session = with_model(_with_parts(found), model)
    session.notes += tuple(_what_is_missing(session, found))
    return session


def _add_subagent(log: Log, file: Path) -> None:
    try:
        found = read_file(file, parts=True)
    except KitError:
        return log.notes.append(f"Skipped {file.name}, which is empty or not a transcript.")
    if isinstance(found, Log):
        claude_code.join(log, found)


def read_file(file: PathLike, *, parts: bool) -> Log | Session:
    """Tell the format from the content. Without `parts`, only what totals need is read."""
    log = Log(str(file))
    with _open_lines(file, log) as stream:
        reader = _reader_for(stream)
        stream.seek(0)
        if reader and (saved := reader(stream, log, parts=parts)):
            return replace(saved, notes=(*(saved.notes if parts else ()), *log.notes))
    if reader and not (reader is plain.read_responses and log.notes):
        return log
    from lesson_kit.extras.logs import table  # slow to load, and a folder of logs never needs it

    # A loop's printed output may hold a response or two among the lesson's lines.
    text, by_hand = read_text(file, max_megabytes=MOST_MEGABYTES), Log(str(file))
    plain.read_printed(text, by_hand)
    if len(by_hand.requests) > len(log.requests) or (not reader and table.read(text, by_hand)):
        return by_hand
    if reader:
        return log
    what = "damaged, or not in a format that the kit reads" if text.strip() else "empty; expected"
    raise Unrecognised(" ".join([*log.notes, f"{file} is {what}: {FORMATS}."]))


def _open_lines(file: PathLike, log: Log) -> BinaryIO:
    """The file as UTF-8, with each JSON object on a line. U+2028 does not end a line."""
    stream = io.BufferedReader(io.FileIO(file), 1 << 20)
    if not re.match(_BYTE_ORDER_MARK + b"|" + _DOCUMENT.encode(), stream.read(1000)):
        stream.seek(0)
        return stream
    stream.close()
    text = read_text(file, max_megabytes=MOST_MEGABYTES)
    if not re.match(_DOCUMENT, text):
        return io.BytesIO(text.encode())
    lines, decoder, position = [], json.JSONDecoder(), 0
    try:
        # Taking an array's objects one by one saves those before a cut.
        while found := re.compile(r"[^\s,\[\]]").search(text, position):
            value, position = decoder.raw_decode(text, found.start())
            lines.append(one_line(value))
    except UNREADABLE:
        line = text.count("\n", 0, position) + 1
        name = Path(file).name
        log.notes.append(f"Skipped damaged or half-written JSON from line {line} of {name}.")
    return io.BytesIO(b"\n".join(lines))


def _reader_for(lines: Iterable[bytes]) -> Callable[..., Session | None] | None:
    objects = (line for line in islice(lines, LINES_TO_RECOGNISE) if line.lstrip()[:1] == b"{")
    for entry in entries(objects, decode_object, Log("")):
        kind, has_message = entry.get("type"), isinstance(entry.get("message"), dict)
        if entry.get("format") == FORMAT or entry.keys() >= {"usage", "added"}:
            return plain.read_saved
        in_session = "sessionId" in entry or "session_id" in entry
        if kind in (("assistant", "user", "system", "result") if in_session else ()):
            return claude_code.read
        if has_message and kind in ("assistant", *pi.MESSAGES):
            return claude_code.read if kind == "assistant" else pi.read
        if plain.responses_in(entry):
            return plain.read_responses
    return None


def _with_parts(log: Log) -> Session:
    """The session, its threads interleaved by the clock, with what each turn added."""
    if all(request.time for request in log.requests):
        order = {request: (request.time, index) for index, request in enumerate(log.requests)}
        threads = grouped(log.requests, lambda request: request.thread)
        log.requests = list(heapq.merge(*threads.values(), key=order.__getitem__))
    session, histories = log.session(), {MAIN: History()}
    session.name, session.project = Path(log.file).stem, PureWindowsPath(log.folder).name
    session.agent, session.notes = log.agent, tuple(dict.fromkeys(log.notes))
    for index, (turn, request) in enumerate(zip(session.turns, log.requests, strict=True)):
        details = {name: getattr(request, name) for name in _DETAILS}
        turn = replace(turn, seconds=turn.seconds and round(turn.seconds, 6), **details)
        inherited = histories[MAIN].prefix if claude_code.is_summariser(turn.thread) else None
        history = histories.setdefault(turn.thread, History(inherited))
        session.turns[index] = history.add(
            turn, _for_model(request.arrivals, turn.model), _for_model(request.reply, turn.model)
        )
    return session


def _for_model(guesses: Parts, model: str | None) -> Parts:
    factor = models.tokenizer_scale(models.OLDER_MODEL, model)
    return tuple(
        # A guess at thinking comes from its signature, and is in the model's tokens already.
        part if part.kind == "thinking" else replace(part, tokens=round(part.tokens * factor))
        for part in guesses
    )


def _what_is_missing(session: Session, log: Log) -> Iterator[str]:
    turns = session.turns
    if short := sum("output" in turn.gaps for turn in turns):
        rest = "the log's own total supplies the rest"
        yield (
            f"{short:,} of {len(turns):,} requests have no final output count; "
            f"{rest if session.total_is_stated else 'their output and cost are lower bounds'}."
        )
    if any("cache_split" in turn.gaps for turn in turns):
        yield "The file does not say how much was cached, so the cost is unknown."
    compactions = sum(turn.restart == "compaction" for turn in turns)
    summarisers = sum(map(claude_code.is_summariser, session.threads))
    if log.agent == "claude-code" and compactions > summarisers and not log.totals:
        yield "The request that wrote a summary is not in the log."
    if log.stated_cost and (cost := session.cost) and abs(log.stated_cost / float(cost) - 1) > 0.01:
        yield (
            f"The file states a cost of {dollars(Decimal(log.stated_cost))}; the kit prices its "
            "token counts at the listed rates."
        )
