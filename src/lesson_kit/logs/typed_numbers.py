"""Token counts as people and spreadsheets write them."""

import re

_MARKS = ",.'’_ \u00a0\u2009\u202f\u066c"
# 12345, 12,345, 12.345, 12 345 or 1,23,456. Tokens are whole, so three digits are never decimals.
WHOLE = rf"(?:(?!0)\d{{1,3}}(?:(?:[{_MARKS}]\d{{2,3}}){{0,3}}[{_MARKS}]\d{{3}})|\d{{1,15}})(?!\d)"
_COUNT = re.compile(rf"({WHOLE})(?:[.,]00?)?")


def read_count(text: str) -> int | None:
    """None unless `text` is a whole number; `12345.0` is one, and `12.5` and `12k` are not."""
    found = _COUNT.fullmatch(text)
    return int(re.sub(r"\D", "", found[1])) if found else None
