"""Figures as people read them, and other people's text made harmless to show."""

import re
from decimal import ROUND_HALF_UP, Decimal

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


def csv_cell(text: str) -> str:
    """`text` in a form that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def dollars(amount: Decimal | None) -> str:
    """Cents, or four places below ten cents. An unknown amount says so."""
    if amount is None:
        return "unknown"
    places = Decimal("0.0001" if 0 < abs(amount) < Decimal("0.1") else "0.01")
    rounded = abs(amount).quantize(places, ROUND_HALF_UP)
    if amount and not rounded:
        return "under $0.0001"
    return f"{'-' if amount < 0 else ''}${rounded:,}"
