"""What the commands share: numbers as people type them, and `--json`."""

import json
import sys
from typing import Any

import msgspec
from typer import Option

from lesson_kit.core.errors import KitError
from lesson_kit.core.text import printable, read_count


def number(text: object) -> Any:
    """Anything that is not a whole number is left for the kit to judge, by its argument's name."""
    count = read_count(str(text))
    return text if count is None else count


def option(help: str, metavar: str = "TOKENS") -> Any:
    return Option(help=help, metavar=metavar)


def flag(name: str, help: str) -> Any:
    return Option(name, help=help)


def is_printed(csv: str | None, *, as_json: bool) -> bool:
    """Whether `--csv` names no file."""
    if csv in ("", "-") and as_json:
        raise KitError("--csv and --json would both print; give --csv a file name.")
    return csv in ("", "-")


def wrote(file: object) -> None:
    print(f"Wrote {printable(str(file))}", file=sys.stderr)


def print_json(figures: object) -> None:
    """Dollars become plain numbers."""
    # The standard library indents in Python, which takes as long as reading 100 MB of logs.
    print(msgspec.json.format(json.dumps(figures, default=float)))
