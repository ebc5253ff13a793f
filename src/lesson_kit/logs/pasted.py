"""The lesson's printed lines, pasted into a text file among any other output."""

import re
from collections import Counter
from pathlib import Path

from lesson_kit.logs.lines import skipped
from lesson_kit.logs.record import Log, Request
from lesson_kit.logs.typed_numbers import WHOLE, read_count
from lesson_kit.session import Source
from lesson_kit.turn import MAIN
from lesson_kit.usage import Usage

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_START = r"\bturn\s+(\d{1,9})\s*:\s*request"
_LINE = re.compile(
    rf"{_START}\s+({WHOLE})\s+tokens?,?\s+reply\s+({WHOLE})(?![.,]\d|\w)"
    r"(?: \(((?:run \d+: )?(?:thread|request) \d+)\))?",
    re.IGNORECASE,
)
_BEGUN = re.compile(rf"{_START} +\d", re.IGNORECASE)
# The kit says so above its own lines when they are not the API's.
_LABEL = re.compile(r"[(,] ?(simulated|projected)\b[^()\n]{0,80}\)")


def read(text: str, file: Path) -> Log | None:
    """None if `text` holds no such line."""
    text = _COLOURS.sub("", text)
    log = Log([])
    last: dict[str, tuple[int, Usage]] = {}
    runs: Counter[str] = Counter()
    missing = end = 0
    for found in _LINE.finditer(text):
        number, thread = int(found[1]), found[4] or MAIN
        usage = Usage(read_count(found[2]) or 0, output_tokens=read_count(found[3]) or 0)
        before = last.get(thread)
        if before == (number, usage):
            continue
        if before is None or number <= before[0]:
            runs[thread] += 1
        else:
            missing += number - before[0] - 1
        last[thread], end = (number, usage), found.end()
        if runs[thread] > 1:
            thread = f"run {runs[thread]}" + ("" if thread == MAIN else f": {thread}")
        log.requests.append(Request("", usage, gaps=("cache_split",), thread=thread))
    if not log.requests:
        return None

    log.source = _source(text[:end])
    log.notes = skipped(_unfinished_lines(text), file)
    if runs[MAIN] > 1:
        log.notes.append(f"The turn numbers start again, so these are {runs[MAIN]:,} runs.")
    if missing:
        log.notes.append(f"The turn numbers skip {missing:,}, which the totals leave out.")
    return log


def _source(text: str) -> Source:
    labels = set(_LABEL.findall(text))
    return "projected" if "projected" in labels else "simulated" if labels else "reported"


def _unfinished_lines(text: str) -> list[int]:
    rest = _LINE.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    return [number for number, line in enumerate(rest, 1) if _BEGUN.search(line)]
