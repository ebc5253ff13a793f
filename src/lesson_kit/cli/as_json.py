"""What `--json` prints."""

import json

import msgspec


def print_json(figures: object) -> None:
    """Dollars become plain numbers."""
    # The standard library indents in Python, which takes as long as reading 100 MB of logs.
    print(msgspec.json.format(json.dumps(figures, default=float)))
