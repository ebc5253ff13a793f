"""Find a table's row of headings, and what each column holds."""

import re
from collections import Counter
from pathlib import Path

from lesson_kit.errors import KitError

type Columns = list[str | None]

# Headings without case, spaces, punctuation or the word "tokens".
_HEADINGS = {
    "turn": ["turn", "step", "turnnumber", "turnno"],
    "thread": ["thread"],
    "model": ["model", "modelid", "modelname"],
    "size": ["size", "request", "requestsize", "context", "contextsize", "totalinput"],
    "input": ["input", "in", "uncached", "uncachedinput"],
    "read": ["cacheread", "cachereadinput", "cachereads", "inputcacheread"],
    "written": [
        *("cachecreation", "cachecreationinput", "cachecreate"),
        *("cachewrite", "cachewriteinput", "cachewrites", "inputcachewrite"),
    ],
    "1h": ["cachecreation1h", "cachewrite1h"],
    "output": ["output", "out", "reply", "replysize"],
    "searches": ["websearches"],
    "cost": ["cost"],
    "seconds": ["seconds"],
    "restart": ["restart"],
    "output_gap": ["outputislowerbound"],
    "size_gap": ["sizeisupperbound"],
    "source": ["source"],
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_ONLY_BESIDE_TOKENS = {"": "size", "prompt": "size", "completion": "output"}


def find_headings(rows: list[list[str]], file: Path) -> tuple[int, Columns] | None:
    """The index of the row that names the most columns, if it names a size or an input count."""
    named = [(index, list(map(_column, cells))) for index, cells in enumerate(rows)]
    named = [(index, columns) for index, columns in named if {"size", "input"} & set(columns)]
    if not named:
        return None
    index, columns = max(named, key=lambda row: len(set(row[1]) - {None}))
    cells = rows[index]
    # A list of files has a size too, so one plain word among other headings is not enough.
    if sum(map(bool, columns)) == 1 < len(cells) and "token" not in "".join(cells).lower():
        return None
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            rivals = [repr(cell) for cell, c in zip(cells, columns, strict=True) if c == column]
            raise KitError(
                f"{file} has columns {' and '.join(rivals)}, which mean the same; rename one."
            )
    for cell, known in zip(cells, columns, strict=True):
        if not known and "cache" in cell.lower() and not {"read", "written"} <= set(columns):
            raise KitError(
                f"{file} has a column {cell!r}; name it cache_read or cache_write to say which."
            )
    return index, columns


def _column(heading: str) -> str | None:
    name = re.sub(r"[\s_()*#./-]|tokens?", "", heading.lower())
    if name in _ONLY_BESIDE_TOKENS and "token" in heading.lower():
        return _ONLY_BESIDE_TOKENS[name]
    return _COLUMN_OF.get(name)
