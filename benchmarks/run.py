"""Print every measured figure beside its peer: uv run benchmarks/run.py [AREA...]"""

import os
import sys
from importlib import import_module
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

HERE = Path(__file__).parent


def areas() -> list[str]:
    files = sorted(set(HERE.glob("*.py")) - {Path(__file__)})
    return [file.stem for file in files if "def measure(" in file.read_text(encoding="utf-8")]


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "LESSON_KIT_"))]:
        del os.environ[name]
    if unknown := set(sys.argv[1:]) - set(areas()):
        sys.exit(f"There is no benchmark {', '.join(unknown)}; choose from {', '.join(areas())}.")
    console = Console(width=None if sys.stdout.isatty() else 160)
    for area in sys.argv[1:] or areas():
        table = Table("What", "lesson-kit", "Peer or target", title=area, title_justify="left")
        print(f"Measuring {area}...", file=sys.stderr)
        for row in import_module(area).measure():
            table.add_row(*map(Text, row))
        console.print(table)
