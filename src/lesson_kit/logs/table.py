"""A table of counts with a row for each request, as a spreadsheet or the kit saves it."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import get_args

from lesson_kit.errors import KitError
from lesson_kit.logs.by_hand import read_count, split_into_runs
from lesson_kit.logs.headings import Columns, find_headings
from lesson_kit.logs.lines import skipped
from lesson_kit.logs.record import EPOCH, Log, Request
from lesson_kit.session import PROVENANCE
from lesson_kit.text import csv_cell, shorten
from lesson_kit.turn import MAIN, Gap, Restart
from lesson_kit.usage import Usage

ROWS_ABOVE_HEADINGS = 50

_COUNTS = ("size", "input", "read", "written", "output")
_BLANK = ("", "-", "–", "—", "none", "null", "nan", "na", "n/a", "<na>")
_FALSE = ("false", "0", "no", "falsch", "faux", "falso", "onwaar")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean)\b", re.IGNORECASE)
_SOURCES = {words.lower(): source for source, words in PROVENANCE.items()}
_RESTARTS: dict[str, Restart] = {restart: restart for restart in get_args(Restart)}

type Row = dict[str, str]


def read(text: str, file: Path) -> Log | None:
    """None if `text` has no row of headings."""
    for delimiter in sorted(",;\t|", key=lambda mark: -text.count(mark, 0, 5000)):
        top = [cells for _, cells in islice(_rows(text[:100_000], delimiter), ROWS_ABOVE_HEADINGS)]
        if found := find_headings(top, file):
            rows = islice(_rows(text, delimiter, strict=True), found[0] + 1, None)
            try:
                return _Table(file, found[1], delimiter).read(rows)
            except csv.Error:
                raise KitError(
                    f"{file} has a misplaced quote, or one that is never closed."
                ) from None
    return None


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


class _Table:
    def __init__(self, file: Path, columns: Columns, delimiter: str) -> None:
        self._file, self._columns, self._delimiter = file, columns, delimiter
        self._has_cache = "read" in columns or "written" in columns
        self._line = 0

    def read(self, rows: Iterator[tuple[int, list[str]]]) -> Log:
        log = Log([], dated=False)
        numbers: list[int] = []
        sums: list[int] = []
        cut_off: list[int] = []
        for self._line, cells in rows:
            row = self._row(cells)
            if not any(re.search(r"\d", row.get(column, "")) for column in _COUNTS):
                continue
            if any(cell.strip() for cell in cells[len(self._columns) :]):
                raise self._fault("more cells than headings; put numbers such as 12,345 in quotes")
            if any(column in _COUNTS for column in self._columns[len(cells) :]):
                cut_off.append(self._line)
            elif self._is_summary(row, cells):
                sums.append(self._line)
            else:
                numbers.append(self._count(row, "turn") or 0)
                log.requests.append(self._request(row))
                log.source = _SOURCES.get(row.get("source", "").lower(), log.source)
                log.stated_cost += _decimal(row.get("cost", ""), self._delimiter) or 0
        log.notes = skipped(cut_off, self._file)
        if sums:
            log.notes.append(f"Took line {', '.join(map(str, sums[:5]))} for a sum, not a request.")
        if not self._has_cache and "size" not in self._columns:
            log.notes.append("With no cache columns, the input count is taken as the whole size.")
        if "turn" in self._columns:
            _put_in_order(log, numbers)
        return log

    def _row(self, cells: list[str]) -> Row:
        row = zip(self._columns, map(str.strip, cells), strict=False)
        return {column: cell for column, cell in row if column and cell.lower() not in _BLANK}

    def _is_summary(self, row: Row, cells: list[str]) -> bool:
        if "turn" in self._columns:
            turn = row.get("turn", "")
            return not re.search(r"\d", turn) or bool(_SUMMARY.match(turn))
        return any(_SUMMARY.fullmatch(cell.strip(" :")) for cell in cells)

    def _request(self, row: Row) -> Request:
        usage, has_split = self._usage(row)
        lacks: dict[Gap, bool] = {
            "cache_split": not has_split,
            "output": "output" not in row or row.get("output_gap", "0").lower() not in _FALSE,
            "size": row.get("size_gap", "0").lower() not in _FALSE,
        }
        seconds = _decimal(row.get("seconds", ""), self._delimiter)
        return Request(
            "",
            usage,
            _plain_text(row["model"]) if "model" in row else None,
            None if seconds is None else EPOCH + timedelta(seconds=seconds),
            tuple(gap for gap, is_lacking in lacks.items() if is_lacking),
            _plain_text(row.get("thread", MAIN)),
            restart=_RESTARTS.get(row.get("restart", "").lower()),
        )

    def _usage(self, row: Row) -> tuple[Usage, bool]:
        """The row's usage, and whether it says how much was cached."""
        size, fresh, read, written, output = (self._count(row, column) for column in _COUNTS)
        if size is None and fresh is None:
            raise self._fault("neither a size nor an input count")
        # Blank cache cells mean zero beside an input count, unless a size says there was more.
        accounts_for_all = fresh is not None and (size == fresh or (self._has_cache and not size))
        if read is None and written is None and not accounts_for_all:
            return Usage(size or fresh or 0, output_tokens=output or 0), False
        read, written = read or 0, written or 0
        if fresh is None:
            fresh = max(0, (size or 0) - read - written)
        if size is not None and size != (parts := fresh + read + written):
            raise self._fault(f"a size of {size:,}, but input and cache counts of {parts:,}")
        for_an_hour = min(written, self._count(row, "1h") or 0)
        searches = self._count(row, "searches") or 0
        return Usage(fresh, read, written, output or 0, for_an_hour, web_searches=searches), True

    def _count(self, row: Row, column: str) -> int | None:
        if column not in row:
            return None
        count = read_count(re.sub(r"(?i)^(turn ?|')| ?tokens$", "", row[column]))
        if count is None:
            raise self._fault(f"{shorten(row[column], 40)!r} where a whole number should be")
        return count

    def _fault(self, what: str) -> KitError:
        return KitError(f"Line {self._line} of {self._file} has {what}.")


def _put_in_order(log: Log, numbers: list[int]) -> None:
    """A table sorted by another column goes back into turn order, unless turn numbers repeat."""
    places = [(r.thread, number) for r, number in zip(log.requests, numbers, strict=True)]
    if len(set(places)) == len(places):
        rank = {thread: index for index, thread in enumerate(dict(places))}
        order = sorted(range(len(places)), key=lambda i: (rank[places[i][0]], numbers[i]))
        log.requests, numbers = [log.requests[i] for i in order], [numbers[i] for i in order]
    split_into_runs(log, numbers)


def _decimal(cell: str, delimiter: str) -> float | None:
    """Seconds or dollars. Whoever saves with semicolons writes a comma for the point."""
    if re.search(r",\d+$" if delimiter == ";" else r",(?!\d{3}$)\d+$", cell):
        cell = cell.replace(".", "").replace(",", ".")
    try:
        number = float(re.sub(r"[$,\s]", "", cell))
    except ValueError:
        return None
    return number if 0 <= number < 10**9 else None


def _plain_text(cell: str) -> str:
    """Without the quote that kept a spreadsheet from running it."""
    return cell[1:] if csv_cell(cell[1:]) == cell else cell
