"""What people record themselves: saved sessions, the API's responses, and printed lines."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lesson_kit.core import saved
from lesson_kit.core.attribution import response_turn
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.session import PROVENANCE, Session
from lesson_kit.core.text import read_count, several, skipped
from lesson_kit.core.turn import MAIN, thread_name
from lesson_kit.core.usage import Usage
from lesson_kit.extras.logs.reading import (
    UNREADABLE,
    Inbox,
    Log,
    Record,
    decode_blocks,
    decode_object,
    entries,
    one_line,
    stated_change,
)

SOURCES = {words.lower(): source for source, words in PROVENANCE.items()}
_HAS_COUNTS = re.compile(rb"""output_tokens\\*["']?\s*[:=]\s*\d""")


def read_saved(lines: Iterator[bytes], log: Log, *, parts: bool) -> Session:
    session, log.notes = saved.read(lines, log.file)
    return session


def responses_in(entry: Json) -> list[Json]:
    """The entry itself if it is a response, or those that it holds, as objects or as JSON text."""
    if _is_response(entry):
        return [entry]
    held = []
    for key, value in entry.items():
        with suppress(*UNREADABLE):
            value = msgspec.json.decode(value) if isinstance(value, str) else value
            if _is_response(value) and (key == "response" or value.get("type") == "message"):
                held.append(value)
    return [] if entry.get("type") == "message_start" else held  # its output is a placeholder


def _is_response(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("usage"), dict):
        return False
    # Stream events and other providers' responses have a usage too.
    is_message = entry.get("type", entry.get("object", "message")) == "message"
    return "input_tokens" in entry["usage"] and (is_message or "content" in entry)


def read_responses(lines: Iterable[bytes], log: Log, *, parts: bool) -> None:
    inbox, faults, outputs = Inbox(log), Counter[str](), dict[str, int]()
    for entry in entries(lines, decode_object, log):
        responses = responses_in(entry)
        if not responses and _HAS_COUNTS.search(one_line(entry)):
            faults["Log each response as response.model_dump_json()."] += 1
        for response in responses:
            try:
                turn = response_turn(response)
                model, stop = msgspec.convert((turn.model, turn.stop_reason), list[str | None])
            except (*UNREADABLE, LookupError, TypeError, AttributeError) as error:
                faults[str(error) if isinstance(error, KitError) else "It is malformed."] += 1
                continue
            # A response's count is final, so the same id with another count is another request.
            output = turn.usage.output_tokens
            name = turn.id if outputs.setdefault(turn.id, output) == output else ""
            request = Record(name, turn.usage, model, gaps=turn.gaps, stop_reason=stop)
            request.changed = stated_change(response.get("diagnostics"))
            log.requests.append(request)
            if parts:
                inbox.deliver(request)
                content = msgspec.Raw(one_line(response.get("content")))
                inbox.add_reply(request, decode_blocks(content))
    if any(name.startswith("msg_sim") for name in outputs):  # as the simulated API's ids do
        log.source = "simulated"
    elif not any(outputs):
        log.source = "unknown"
    for why, count in faults.items():
        log.notes.append(f"Skipped {several(count, 'usage')} in {Path(log.file).name}. {why}")


# These are slow to compile, so that is left until a file needs them.
_BEGUN = r"(?i)\bturn\W*\d+\W*request\b"
_UNSEEN = r"\x1b\[[\d;]*m|[\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
# 12345, or digits in groups: 12,345, 12.345, 12 345, 1,23,456.
_COUNT = r"(\d+(?:,\d\d(?=,))*(?:[,.'’٬ ]\d{3}(?!\d))*)"
_PRINTED = (
    rf"(?i)\bturn\s+(\d{{1,9}})\s*:\s*request\s+{_COUNT}\s+tokens?,?\s+reply\s+{_COUNT}(?![.,]\d|\w)"
    r"(?: \((?:run \d+: )?((?:thread|request) \d+)\))?"
)
_SOURCE_LABEL = r"[(,] ?(simulated|projected|reported by the API)\b[^()\n]{0,80}\)"


def read_printed(text: str, log: Log) -> None:
    """Read the lesson's lines from among any other output."""
    # A web page or a chat program may put in other kinds of space, and marks that do not show.
    text = unicodedata.normalize("NFKC", re.sub(_UNSEEN, "", text))
    numbers: list[int] = []
    last = None
    for number, size, reply, thread in re.findall(_PRINTED, text):
        # A space groups the reply's digits only if it groups the size's. Else a new number begins.
        sent, output = read_count(size), read_count(reply if " " in size else reply.split(" ")[0])
        if sent is None or output is None or (" " in reply and len(size) <= 3):
            raise KitError(f"In {log.file}, {size!r} or {reply!r} is not one whole number.")
        if last != (number, sent, output, thread):  # a loop may both print and log each line
            last = number, sent, output, thread
            numbers.append(int(number))
            usage = Usage(sent, output_tokens=output)
            log.requests.append(Record("", usage, gaps=("cache_split",), thread=thread or MAIN))
    if not numbers:
        return
    rest = re.sub(_PRINTED, lambda found: "\n" * found[0].count("\n"), text).split("\n")
    damaged = [number for number, line in enumerate(rest, 1) if re.search(_BEGUN, line)]
    log.notes += skipped(damaged, log.file)
    labels = {SOURCES[label.lower()] for label in re.findall(_SOURCE_LABEL, text)}
    log.source, log.by_hand = labels.pop() if len(labels) == 1 else "unknown", True
    split_into_runs(log, numbers)


def split_into_runs(log: Log, numbers: list[int]) -> None:
    """A new run begins where a thread's turn numbers go back to the first one."""
    seen: dict[str, list[int]] = {}
    runs, missing = Counter[str](), 0
    for request, number in zip(log.requests, numbers, strict=True):
        earlier = seen.setdefault(request.thread, [number])
        if number <= earlier[0]:
            runs[request.thread] += 1
        elif number <= earlier[-1]:
            raise KitError(
                f"In {log.file}, turn {number} follows turn {earlier[-1]}. Keep the turns of each "
                "run together and in order, or in a table name each run in a column headed run."
            )
        missing += max(0, number - earlier[-1] - 1) if number > earlier[0] else 0
        earlier.append(number)
        if (run := runs[request.thread]) > 1:
            request.run, request.thread = run, thread_name(run, request.thread)
    if missing:
        log.notes.append(f"The turn numbers skip {missing:,}, which the totals leave out.")
