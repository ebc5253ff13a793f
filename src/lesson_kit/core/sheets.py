"""Tables as spreadsheets save them: a log of counts, a roster, a list of marks."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

from lesson_kit.core.errors import KitError
from lesson_kit.core.text import csv_cell, printable

if TYPE_CHECKING:
    from _csv import Reader

MAX_ROWS_ABOVE_HEADINGS = 50
_ORDERS = ("%m %d", "%d %m", "%b %d", "%d %b", "%B %d", "%d %B")
_DAYS = ("%Y %m %d", *(f"{order} {year}" for order in _ORDERS for year in ("%Y", "%y")))
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S %f", "%I:%M %p", "%I:%M:%S %p", "")


class Sheet(NamedTuple):
    headings: list[str]
    rows: dict[int, list[str]]  # by line number; none is blank, and each has a cell per heading
    delimiter: str


def read_sheet(text: str, name: object, is_known: Callable[[str], bool]) -> Sheet | None:
    """The table in `text`, or None if no row near the top has a heading that `is_known`.

    The headings are the first row with the most known cells, whichever delimiter gives that.
    """
    candidates = [
        (sum(is_known(cell.strip()) for cell in cells), -index, len(cells), delimiter)
        for delimiter in ",;\t|"
        for index, cells in enumerate(
            islice(_reader(text[:100_000], delimiter), MAX_ROWS_ABOVE_HEADINGS)
        )
    ]
    known, above, _, delimiter = max(candidates, key=lambda row: row[:3], default=(0, 0, 0, ""))
    if not known:
        return None
    reader = _reader(text, delimiter, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        raise KitError(f"{name} has a misplaced quote, or one that is never closed.") from None
    (_, headings), *below = lines[-above:]
    while not headings[-1]:
        headings.pop()
    width, rows = len(headings), {}
    for line, cells in below:
        if any(cells[width:]):
            raise KitError(
                f"Line {line} of {name} has more cells than there are headings; put quotes "
                f"around any cell that holds {delimiter!r}."
            )
        if any(cells):
            rows[line] = cells[:width] + [""] * (width - len(cells))
    return Sheet(headings, rows, delimiter)


def _reader(text: str, delimiter: str, *, strict: bool = False) -> "Reader":
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def read_times(cells: list[str]) -> list[list[datetime]]:
    """A column of times, read in each form that fits all of it. `1/2/2026` fits two.

    >>> [str(times[0]) for times in read_times(["12/1/2026 9:05", "13/1/2026 9:15"])]
    ['2026-01-12 09:05:00']
    """
    with suppress(ValueError):
        return [[datetime.fromisoformat(cell) for cell in cells]]
    plain, readings = [re.sub(r"[\s,./-]+", " ", cell) for cell in cells], []
    for day, clock in product(_DAYS, _CLOCKS):
        with suppress(ValueError):
            times = [datetime.strptime(cell, f"{day} {clock}".strip()) for cell in plain]
            readings += [] if times in readings else [times]
    return readings


def as_csv(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """CSV in which no text can run as a spreadsheet's formula."""
    table = io.StringIO()
    writer = csv.writer(table, delimiter=delimiter, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)
    return table.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return csv_cell(printable(value)) if isinstance(value, str) else value
