"""What a learner waits for: importing the kit, each command on a small input, and the notebooks."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import median

import nbformat
from nbclient import NotebookClient

from lesson_kit.core.files import DATA, NOTEBOOKS

ROUNDS = 5
KIT = ["-m", "lesson_kit"]
COMMANDS = {
    "import lesson_kit": (["-c", "import lesson_kit"], "instant"),
    "import anthropic, for comparison": (["-c", "import anthropic"], ""),
    "lesson-kit --help": ([*KIT, "--help"], "instant"),
    "lesson-kit count, 360 KB": ([*KIT, "count", str(DATA / "big_report.csv")], "2 s"),
    "lesson-kit report, 439 requests": ([*KIT, "report", "real-pi"], "2 s"),
    "lesson-kit run, 4 turns": ([*KIT, "run"], "2 s, or progress"),
}


def seconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def slowest_cell(path: Path) -> tuple[float, int]:
    """Its seconds and its number. The first code cell, which has the imports, is left out."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        NotebookClient(notebook).execute(cwd=folder)
    cells = []
    for number, cell in enumerate(notebook.cells, 1):
        if times := cell.metadata.get("execution"):
            start, end = (
                datetime.fromisoformat(times[f"iopub.status.{s}"]) for s in ("busy", "idle")
            )
            cells.append(((end - start).total_seconds(), number))
    return max(cells[1:])


def measure() -> Iterator[tuple[str, str, str]]:
    for name, (arguments, target) in COMMANDS.items():
        yield name, f"{median(seconds(arguments) for _ in range(ROUNDS)):.2f} s", target

    sys.path.append(str(Path(__file__).parents[1] / "scripts"))
    from refresh_notebooks import execute

    def from_a_cold_kernel(path: Path) -> float:
        return min(timeit.repeat(lambda: execute(path), number=1, repeat=3))

    with tempfile.TemporaryDirectory() as folder:
        cell = nbformat.v4.new_code_cell("import anthropic, ipywidgets, matplotlib.pyplot, pandas")
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), bare := Path(folder, "bare.ipynb"))
        imports = from_a_cold_kernel(bare)
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        taken = from_a_cold_kernel(path)
        yield path.name, f"{taken:.1f} s", f"{taken / imports:.1f} × its imports ({imports:.1f} s)"
        taken, number = min(slowest_cell(path) for _ in range(2))
        yield f"    its slowest cell, number {number}", f"{taken:.2f} s", "1 s, up to notebook 9"
