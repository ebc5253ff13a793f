"""A learner who edited the notebooks of a release can still run them after an upgrade."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import lesson_kit as kit
from lesson_kit.course import study

HERE = Path(__file__).parent


@pytest.mark.parametrize("release", ["ba7cc13", "0f68e59"])
def test_the_released_notebooks_still_run(release, tmp_path):
    """They share a kernel, which saves starting one and importing the SDK for each."""
    course = nbformat.v4.new_notebook()
    for path in sorted((HERE / release / "lessons").glob("*.ipynb")):
        cells = nbformat.read(path, as_version=4).cells
        code = ["%reset -f", *(cell.source for cell in cells if cell.cell_type == "code")]
        course.cells += map(nbformat.v4.new_code_cell, code)
    NotebookClient(course, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert len(course.cells) > 50 and all(cell.execution_count for cell in course.cells)


def test_the_progress_of_the_second_release_opens_whole(tmp_path, monkeypatch, capsys, request):
    shutil.copy(HERE / "0f68e59" / "progress.jsonl", tmp_path / study.PROGRESS_FILE)
    monkeypatch.chdir(tmp_path)
    study._desk.cache_clear()
    request.addfinalizer(study._desk.cache_clear)
    kit.progress()
    shown = " ".join(capsys.readouterr().out.split())
    assert "✓ pencil-rule" in shown and "✗ write-a-cap" in shown
    assert study._desk().student == "ada"
