"""Figures as people read and type them, and other people's text made harmless to show."""

import os
import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

# Terminal escapes, line breaks, lone surrogates and the marks that reorder what follows them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep: str = "") -> str:
    """`text` with its control characters spelled out, apart from those in `keep`."""
    return _CONTROLS.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text
    )


def shorten(text: str, most: int) -> str:
    """At most `most` characters, cut in the middle so that a path keeps its file name."""
    if len(text) <= most:
        return text
    head = most // 3
    return f"{text[:head]}…{text[len(text) - (most - head - 1) :]}"


def several(number: int, noun: str) -> str:
    """`1 turn`, `1,200 turns`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[object], most: int) -> str:
    """`a, b, c and 5 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def skipped(numbers: list[int], file: str | os.PathLike[str]) -> list[str]:
    """A note on the lines left out, if there were any."""
    lines = several(len(numbers), "damaged or half-written line")
    return [f"Skipped {lines} of {Path(file).name} ({first_few(numbers, 5)})."] if numbers else []


def csv_cell(text: str) -> str:
    """`text` in a form that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def dollars(amount: Decimal | None, *, at_least: bool = False) -> str:
    """Cents, or four places below ten cents. An unknown amount says so."""
    if amount is None:
        return "unknown"
    places = Decimal("0.0001" if 0 < abs(amount) < Decimal("0.1") else "0.01")
    rounded = abs(amount).quantize(places, ROUND_HALF_UP)
    if amount and not rounded:
        return "under $0.0001"
    return f"{'at least ' if at_least and amount else ''}{'-' if amount < 0 else ''}${rounded:,}"


def plain_digits(text: str) -> str:
    """`text` with the digits of every script as 0 to 9, and no invisible marks."""
    visible = (c for c in text if unicodedata.category(c) != "Cf")
    return "".join(str(unicodedata.decimal(c, c)) for c in visible)


_MARKS = str.maketrans({"،": ",", "٫": ".", "−": "-"} | dict.fromkeys("٬_'’", " "))
_NUMBER = re.compile(
    r"(?P<sign>[+-]?)"
    # Groups of three, or the lakh's groups of two before a last one of three.
    r"(?P<units>[1-9]\d{0,2}(?P<mark>[., ])(?:(?:\d{3}(?P=mark))*|(?:\d\d(?P=mark))*)\d{3}|\d*)"
    r"(?:(?!(?P=mark))[.,](?P<decimals>\d+))?"
    r"(?:e(?P<power>[+-]?\d\d?))? ?(?P<scale>[km]?)"
)
_SCALES = {"": 0, "k": 3, "m": 6}


def read_number(typed: str, *, counts: bool = False) -> Decimal | None:
    """A number as people type it, or None if it is not one or can be read in two ways.

    Only `1,500` and `1.500` are in doubt. In `counts`, which have no decimals, both are 1500.
    Otherwise a point is a decimal point, and `1,500` is refused.

    >>> [str(read_number(typed)) for typed in ("12 345", "1,234.5", "2,40", "۱۲۳", "1,500")]
    ['12345', '1234.5', '2.40', '123', 'None']
    """
    text = " ".join(plain_digits(typed[:100]).casefold().translate(_MARKS).split())
    found = _NUMBER.fullmatch(text)
    if not found or not (found["units"] or found["decimals"]) or len(text) > 40:
        return None
    units, decimals = found["units"], found["decimals"] or ""
    if re.fullmatch(r"\d+[.,]\d{3}", units) and not decimals:
        if found["mark"] == "." and (not counts or found["scale"] or found["power"]):
            units, decimals = units.split(".")
        elif not counts:
            return None
    digits = f"{found['sign']}{re.sub(r'\D', '', units) or 0}.{decimals}"
    return Decimal(digits).scaleb(_SCALES[found["scale"]] + int(found["power"] or 0))


def read_count(typed: str) -> int | None:
    """A whole number as people type it, or None.

    >>> [read_count(typed) for typed in ("150,000", "150.000", "1.5k", "+12.0", "12.5")]
    [150000, 150000, 1500, 12, None]
    """
    if typed.isdecimal() and len(typed) <= 40:
        return int(typed)
    number = read_number(typed, counts=True)
    return int(number) if number is not None and number == int(number) else None
