"""Numbers as people type them after an option: `150000`, `150,000` or `150k`."""

import re
from typing import Any

from typer import Option

_WHOLE = re.compile(r"-?(\d{1,15}|\d{1,3}([,_]\d{3}){1,4})")
_THOUSANDS = re.compile(r"\d{1,9}(\.\d{1,3})?k")


def number(text: object) -> Any:
    """Anything that is not such a number is left for the kit to judge, by its argument's name."""
    typed = str(text).strip().lower()
    if _WHOLE.fullmatch(typed):
        return int(typed.replace(",", ""))
    return round(float(typed[:-1]) * 1000) if _THOUSANDS.fullmatch(typed) else text


def option(help: str, metavar: str = "TOKENS") -> Any:
    return Option(help=help, metavar=metavar)
