"""Tell a table's totals, averages and maxima from its requests."""

import re
from collections import Counter
from typing import NamedTuple

_TOTAL = r"(grand |sub)?totals?|summe|gesamt|sum|average|avg|mean"
_REST = r"( (of |all |per )*(token|call|request|turn|usage|cost)s?)?[ :]*(\(.*\)|\d+ \w+)?[ :]*"
_ANYWHERE = re.compile(rf"({_TOTAL}){_REST}", re.IGNORECASE)
# Further along a row, "max" is likelier to be a setting.
_AS_LABEL = re.compile(rf"({_TOTAL}|median|max(imum)?|min(imum)?){_REST}", re.IGNORECASE)
_NUMBER_OR_TIME = re.compile(r"(turn|call|request|step)?\W*\d[\W\dTZ]*", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    label: str  # its turn, or else the first cell before the figures
    words: list[str]  # the cells of columns that hold no figure
    counts: dict[str, int]

    @property
    def is_numbered(self) -> bool:
        return bool(_NUMBER_OR_TIME.fullmatch(self.label))


def find_summaries(lines: list[Line]) -> tuple[list[int], list[str]]:
    """The numbers of the lines that are not requests, and notes that say so."""
    found: list[int] = []
    notes: list[str] = []
    whole: Counter[str] = Counter()
    group: Counter[str] = Counter()
    last_numbered = max((line.number for line in lines if line.is_numbered), default=0)
    is_numbered = bool(lines) and lines[0].is_numbered
    for index, line in enumerate(lines):
        lacks_number = is_numbered and not line.is_numbered
        is_summary = _says_so(line) or (lacks_number and line.label and line.number > last_numbered)
        if not is_summary and not line.is_numbered and _equals(line.counts, whole, group):
            above, is_last = index - len(found), line is lines[-1]
            # 100, 200, 300 is as likely to be three requests, and so is one row repeated.
            is_summary = (is_last and (lacks_number or above > 2)) or (
                len(line.counts) > 1 and line.counts != lines[index - 1].counts
            )
            if is_last and above == 2 and not is_summary:
                notes.append(
                    f"Line {line.number} equals the sum of those above it, and was taken for a "
                    "request; label it Total if it is not one."
                )
        if is_summary:
            found.append(line.number)
            group.clear()
        else:
            whole.update(line.counts)
            group.update(line.counts)
    if found:
        notes.append(f"Took line {', '.join(map(str, found[:5]))} for a summary, not a request.")
    return found, notes


def _says_so(line: Line) -> bool:
    if _AS_LABEL.fullmatch(line.label):
        return True
    return not line.label.isdecimal() and any(map(_ANYWHERE.fullmatch, line.words))


def _equals(counts: dict[str, int], *sums: Counter[str]) -> bool:
    return bool(counts) and any(counts.items() <= one.items() for one in sums)
