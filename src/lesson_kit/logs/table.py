"""A table of counts with a row for each request, as a spreadsheet or the kit saves it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import get_args

from lesson_kit.errors import KitError
from lesson_kit.logs.lines import skipped
from lesson_kit.logs.record import EPOCH, Log, Request
from lesson_kit.logs.typed_numbers import read_count
from lesson_kit.session import PROVENANCE
from lesson_kit.text import csv_cell, shorten
from lesson_kit.turn import MAIN, Gap, Restart
from lesson_kit.usage import Usage

# Headings without case, spaces, punctuation or the word "tokens".
_HEADINGS = {
    "turn": ["turn", "step", "turnnumber", "turnno"],
    "thread": ["thread"],
    "model": ["model", "modelid", "modelname"],
    "size": [
        "size",
        "request",
        "requestsize",
        "context",
        "contextsize",
        "totalinput",
        "prompt",
        "",
    ],
    "input": ["input", "in", "uncached", "uncachedinput"],
    "read": ["cacheread", "cachereadinput", "cachereads"],
    "written": ["cachecreation", "cachecreationinput", "cachewrite", "cachewrites"],
    "1h": ["cachecreation1h", "cachewrite1h"],
    "output": ["output", "out", "reply", "replysize", "completion"],
    "cost": ["cost"],
    "seconds": ["seconds"],
    "restart": ["restart"],
    "output_gap": ["outputislowerbound"],
    "size_gap": ["sizeisupperbound"],
    "source": ["source"],
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_INPUT = ("input", "read", "written")
_BLANK = ("", "-", "–", "—", "none", "null", "nan", "na", "n/a", "<na>")
_SUMMARY = re.compile(r"(grand |sub)?totals?\b|sum\b|average\b|mean\b", re.IGNORECASE)
_COUNTS = ("size", *_INPUT, "output")
_SOURCES = {words.lower(): source for source, words in PROVENANCE.items()}
_RESTARTS: dict[str, Restart] = {restart: restart for restart in get_args(Restart)}
ROWS_ABOVE_HEADINGS = 50

type Row = dict[str, str]


def read(text: str, file: Path) -> Log | None:
    """None if `text` has no row of headings that names a size or an input count."""
    for delimiter in sorted(",;\t|", key=lambda mark: -text.count(mark, 0, 5000)):
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, cells) for cells in reader)
        columns = None
        try:
            if columns := _find_headings(rows, file):
                return _Table(file, columns).read(rows)
        except csv.Error:
            if columns:
                raise KitError(
                    f"{file} has an unclosed quote before line {reader.line_num}."
                ) from None
    return None


def _find_headings(rows: Iterator[tuple[int, list[str]]], file: Path) -> list[str | None] | None:
    """What each column holds, from the first row that reads as headings."""
    for _, cells in islice(rows, ROWS_ABOVE_HEADINGS):
        names = (re.sub(r"[\W_]|tokens?", "", cell.lower()) for cell in cells)
        columns = [
            _COLUMN_OF.get(name) if name or "token" in cell.lower() else None
            for name, cell in zip(names, cells, strict=True)
        ]
        if "size" not in columns and "input" not in columns:
            continue
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) == 1 and not _is_lone_heading(filled[0]):
            continue
        return _without_rivals(columns, cells, file)
    return None


def _is_lone_heading(cell: str) -> bool:
    """A word alone in its row is more often a title, unless it is the kit's own name for a count."""
    return cell.strip().lower().replace(" ", "_") in ("size", "input_tokens", "request_size")


def _without_rivals(columns: list[str | None], cells: list[str], file: Path) -> list[str | None]:
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            rivals = [repr(cell) for cell, c in zip(cells, columns, strict=True) if c == column]
            raise KitError(
                f"{file} has columns {' and '.join(rivals)}, which mean the same; rename one."
            )
    return columns


class _Table:
    def __init__(self, file: Path, columns: list[str | None]) -> None:
        self._file, self._columns = file, columns
        self._line = 0

    def read(self, rows: Iterator[tuple[int, list[str]]]) -> Log:
        log = Log([], dated=False)
        numbered: list[tuple[int | None, Request]] = []
        stated: list[Decimal | None] = []
        sums: list[int] = []
        cut_off: list[int] = []
        width = max(index for index, column in enumerate(self._columns) if column in _COUNTS) + 1
        for self._line, cells in rows:
            row = self._row(cells)
            if not any(re.search(r"\d", row.get(column, "")) for column in _COUNTS):
                continue
            if len(cells) < width:
                cut_off.append(self._line)
            elif self._is_summary(row, cells):
                sums.append(self._line)
            else:
                numbered.append((self._count(row, "turn"), self._request(row)))
                stated.append(_decimal(row.get("cost", "")))
                log.source = _SOURCES.get(row.get("source", "").lower(), log.source)
        log.requests = _in_turn_order(numbered)
        log.notes = skipped(cut_off, self._file)
        if sums:
            log.notes.append(f"Took line {', '.join(map(str, sums[:5]))} for a sum, not a request.")
        if "input" in self._columns and not {"size", "read", "written"} & set(self._columns):
            log.notes.append("With no cache columns, the input count is taken as the whole size.")
        return log

    def _row(self, cells: list[str]) -> Row:
        if any(cell.strip() for cell in cells[len(self._columns) :]):
            raise self._fault("more cells than headings; put numbers such as 12,345 in quotes")
        row = zip(self._columns, map(str.strip, cells), strict=False)
        return {column: cell for column, cell in row if column and cell.lower() not in _BLANK}

    def _is_summary(self, row: Row, cells: list[str]) -> bool:
        if "turn" in self._columns:
            return not re.search(r"\d", row.get("turn", "")) or bool(_SUMMARY.match(row["turn"]))
        return any(_SUMMARY.fullmatch(cell.strip(" :")) for cell in cells)

    def _request(self, row: Row) -> Request:
        usage = self._usage(row)
        lacks: dict[Gap, bool] = {
            "cache_split": not _has_split(row, self._columns),
            "output": "output" not in row or _is_true(row.get("output_gap")),
            "size": _is_true(row.get("size_gap")),
        }
        seconds = _decimal(row.get("seconds", ""))
        return Request(
            "",
            usage,
            _plain_text(row["model"]) if "model" in row else None,
            None if seconds is None else EPOCH + timedelta(seconds=float(seconds)),
            tuple(gap for gap, is_lacking in lacks.items() if is_lacking),
            _plain_text(row.get("thread", MAIN)),
            restart=_RESTARTS.get(row.get("restart", "").lower()),
        )

    def _usage(self, row: Row) -> Usage:
        size, output = self._count(row, "size"), self._count(row, "output") or 0
        fresh, read, written = (self._count(row, column) for column in _INPUT)
        if size is None and fresh is None and "input" not in self._columns:
            raise self._fault("no size")
        if not _has_split(row, self._columns):
            if size is None and fresh is None:
                raise self._fault("no size or input count")
            return Usage(size or fresh or 0, output_tokens=output)
        read, written = read or 0, written or 0
        if fresh is None:
            fresh = max(0, (size or 0) - read - written)
        if size is not None and size != fresh + read + written:
            parts = f"{fresh + read + written:,}"
            raise self._fault(f"a size of {size:,}, but its input and cache counts sum to {parts}")
        return Usage(fresh, read, written, output, min(written, self._count(row, "1h") or 0))

    def _count(self, row: Row, column: str) -> int | None:
        if column not in row:
            return None
        count = read_count(re.sub(r"(?i)^(turn ?|')| ?tokens$", "", row[column]))
        if count is None:
            raise self._fault(f"{shorten(row[column], 40)!r} where a whole number should be")
        return count

    def _fault(self, what: str) -> KitError:
        return KitError(f"Line {self._line} of {self._file} has {what}.")


def _has_split(row: Row, columns: list[str | None]) -> bool:
    if "read" in row or "written" in row:
        return True
    # Blank cache cells mean zero beside an input count, unless a size says there was more.
    has_columns = "read" in columns or "written" in columns
    return has_columns and "input" in row and row.get("size", row["input"]) == row["input"]


def _in_turn_order(numbered: list[tuple[int | None, Request]]) -> list[Request]:
    """A sorted table is put back in order. Turn numbers that repeat are further runs."""
    repeats: Counter[tuple[str, int | None]] = Counter()
    runs: Counter[str] = Counter()
    last: dict[str, int] = {}
    if numbered and numbered[0][0] is None:
        return [request for _, request in numbered]
    repeats.update((request.thread, number) for number, request in numbered)
    repeating = {thread for (thread, _), count in repeats.items() if count > 1}
    threads: dict[str, list[tuple[int, Request]]] = {}
    for number, request in numbered:
        thread, number = request.thread, number or 0
        if thread in repeating:
            runs[thread] += number <= last.get(thread, number)
            last[thread] = number
        if runs[thread] > 1:
            request.thread = f"run {runs[thread]}" + ("" if thread == MAIN else f": {thread}")
        threads.setdefault(request.thread, []).append((number, request))
    return [r for rows in threads.values() for _, r in sorted(rows, key=lambda row: row[0])]


def _is_true(cell: str | None) -> bool:
    return (cell or "false").lower() not in ("false", "0", "no", "falsch", "faux", "falso")


def _decimal(cell: str) -> Decimal | None:
    try:
        number = Decimal(cell.strip("$ ").replace(",", "."))
    except InvalidOperation:
        return None
    return number if number.is_finite() and 0 <= number < 10**9 else None


def _plain_text(cell: str) -> str:
    """Without the quote that kept a spreadsheet from running it."""
    return cell[1:] if csv_cell(cell[1:]) == cell else cell
