"""Run the notebooks offline and store their outputs.

uv run scripts/refresh_notebooks.py          # all of them
uv run scripts/refresh_notebooks.py 03 04    # only these
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import lesson_kit as kit
from lesson_kit.core.files import NOTEBOOKS, write_whole
from lesson_kit.course.editions import METADATA

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"


def execute(path: Path, **variables: str) -> nbformat.NotebookNode:
    """Run a notebook in an empty folder, failing on an error in a cell or a widget."""
    notebook = nbformat.read(path, as_version=4)
    unwanted = ("ANTHROPIC_", "LESSON_KIT_", "MPLBACKEND")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(unwanted)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        client = NotebookClient(notebook, timeout=300, record_timing=False)
        client.execute(cwd=folder, env=environment | variables)
    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    for widget in widgets.values():
        for output in widget["state"].get("outputs", []):
            if output["output_type"] == "error":
                raise RuntimeError(f"A widget in {path.name} failed: {output['evalue']}")
    return notebook


def make_repeatable(notebook: nbformat.NotebookNode) -> None:
    """Remove what differs from run to run: ids, versions and widgets, which need a kernel."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for number, cell in enumerate(notebook.cells, 1):
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = list(lasting(cell.outputs))


def lasting(outputs: list[nbformat.NotebookNode]) -> Iterator[nbformat.NotebookNode]:
    """The outputs without progress displays, which come and go with the machine's speed."""
    shown = [output for output in outputs if output.get("data") != {"text/plain": ""}]
    for stream, run in groupby(shown, key=lambda output: output.get("name")):
        if stream:
            text = "".join(output.text for output in run)
            yield nbformat.v4.new_output("stream", name=stream, text=text)
            continue
        for output in run:
            output.get("data", {}).pop(WIDGET_VIEW, None)  # its still picture stays
            yield output


def notebooks_named(names: list[str]) -> list[Path]:
    """The notebooks whose file names start with one of `names`. With no names, all of them."""
    paths = set()
    for name in names or [""]:
        if not (found := set(NOTEBOOKS.glob(f"{Path(name).stem}*.ipynb"))):
            sys.exit(f"No notebook's name starts with {name!r}.")
        paths |= found
    return sorted(paths)


if __name__ == "__main__":
    for path in notebooks_named(sys.argv[1:]):
        started = time.perf_counter()
        notebook = execute(path)
        make_repeatable(notebook)
        write_whole(path, nbformat.writes(notebook) + "\n")
        print(f"{path.name}: {time.perf_counter() - started:.1f} s")
    if not sys.argv[1:]:
        picture = kit.plot.sizes(kit.load("real-compaction")).png
        write_whole(NOTEBOOKS.parent / "docs" / "real-session.png", picture)
