import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.course.editions import copy_notebooks, notebook_to_open

RELEASED = Path(__file__).parents[1] / "released"
COURSE = sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture(params=["ba7cc13", "0f68e59"])
def old(request, tmp_path):
    folder = shutil.copytree(RELEASED / request.param / "lessons", tmp_path / "my lessons")
    for path in folder.iterdir():  # in a new clone, `run` would otherwise date them in the future
        os.utime(path, (10**9, 10**9))
    return folder


def publish(folder, *sources):
    folder.mkdir(exist_ok=True)
    printed = nbformat.v4.new_output("stream", text="the answer")
    for number, source in enumerate(sources, 1):
        cell = nbformat.v4.new_code_cell(source, id="only", outputs=[printed], execution_count=1)
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), folder / f"0{number}.ipynb")
    return folder


def cells(path):
    return nbformat.read(path, as_version=4).cells


def run(path, *, typing=""):
    """Save a notebook as JupyterLab does after Shift+Enter on every cell, a minute from now."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.kernelspec = {"display_name": "Python 3 (ipykernel)", "name": "python3"}
    notebook.metadata.language_info = {"name": "python", "version": "3.13.1"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.execution_count, cell.metadata.scrolled = 1, True
            cell.outputs = [nbformat.v4.new_output("stream", text="printed")]
    notebook.cells.append(nbformat.v4.new_code_cell(typing))
    later = max(one.stat().st_mtime for one in path.parent.iterdir()) + 60
    nbformat.write(notebook, path)
    os.utime(path, (later, later))


def notebooks(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("*.ipynb"))}


def test_notebooks_that_were_only_run_give_way_to_the_new_edition(old, tmp_path):
    for path in old.glob("*.ipynb"):
        run(path)
    assert copy_notebooks(old) is None
    copy_notebooks(tmp_path / "fresh")
    assert notebooks(old) == notebooks(tmp_path / "fresh")
    assert notebook_to_open(old).name == COURSE[0]


def test_an_edit_keeps_its_whole_edition_and_each_new_notebook_leads_to_it(old, cli):
    run(old / "03_where_tokens_go.ipynb", typing="# my notes")
    run(old / "06_your_own_agent.ipynb", typing="# my tools")
    shutil.copy(old / "03_where_tokens_go.ipynb", old / "03_where_tokens_go-Copy 1.ipynb")
    mine = {"final_project.py": b"# mine", ".lesson-kit-progress.jsonl": b'{"student":"ada"}'}
    for name, content in mine.items():
        (old / name).write_bytes(content)
    before, earlier = notebooks(old), old / "earlier-1"

    assert str(earlier) in cli("lab", "--copy-only", "--folder", old).out
    assert (notebooks(earlier), list(notebooks(old))) == (before, COURSE)
    for folder in (old, earlier):
        assert {name: (folder / name).read_bytes() for name in mine} == mine
    for name in COURSE:
        links = re.findall(r"\]\(<(.*?)>\)", cells(old / name)[0].source)
        assert [cells(old / link)[-1].source for link in links] == [
            *["# my notes"] * 2,
            "# my tools",
        ]
    assert notebook_to_open(old) == old / COURSE[0]

    after = notebooks(old)
    assert "earlier" not in cli("lab", "--copy-only", "--folder", old).out
    assert notebooks(old) == after


def test_the_second_copies_of_the_last_upgrade_stay_with_their_edition(tmp_path):
    mine = shutil.copytree(RELEASED / "0f68e59/lessons", tmp_path / "mine")
    first = mine / "01_measure_usage.ipynb"
    first.rename(mine / "01_measure_usage-2.ipynb")
    run(Path(shutil.copy(RELEASED / "ba7cc13/lessons" / first.name, mine)), typing="# mine")
    before = notebooks(mine)
    assert notebooks(copy_notebooks(mine)) == before
    assert list(notebooks(mine)) == COURSE


def test_an_edited_notebook_stays_until_it_has_a_new_edition(tmp_path):
    mine, course = tmp_path / "mine", tmp_path / "course"
    copy_notebooks(mine, publish(course, "one", "two"))
    run(mine / "01.ipynb", typing="first notes")
    assert copy_notebooks(mine, publish(course, "one", "two, corrected")) is None
    assert [cells(path)[-1].source for path in sorted(mine.glob("*.ipynb"))] == [
        "first notes",
        "two, corrected",
    ]
    assert copy_notebooks(mine, publish(course, "one again", "two")) == mine / "earlier-1"
    run(mine / "01.ipynb")  # the notice on top of it is no edit
    assert copy_notebooks(mine, publish(course, "a third", "two")) is None
    run(mine / "01.ipynb", typing="later notes")
    assert copy_notebooks(mine, publish(course, "a fourth", "two")) == mine / "earlier-2"
    kept = [cells(path)[-1].source for path in sorted(mine.glob("earlier-*/01.ipynb"))]
    assert kept == ["first notes", "later notes"]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"cells": [3]}', b"\xff{", b'{"cells": []}'])
def test_a_file_that_was_there_first_is_kept(content, tmp_path):
    (tmp_path / "01.ipynb").write_bytes(content)
    (tmp_path / "01_my_own.ipynb").write_bytes(content)
    earlier = copy_notebooks(tmp_path, publish(tmp_path / "course", "new"))
    assert notebooks(earlier) == {"01.ipynb": content}
    assert (tmp_path / "01_my_own.ipynb").read_bytes() == content


def test_a_return_opens_the_notebook_that_was_saved_last(tmp_path):
    copy_notebooks(tmp_path)
    for name in (COURSE[3], COURSE[1]):
        run(tmp_path / name)
        copy_notebooks(tmp_path)
        assert notebook_to_open(tmp_path) == tmp_path / name


def test_a_renamed_notebook_is_handed_out_again_with_no_prediction_given_away(tmp_path):
    course = publish(tmp_path / "course", "one")
    copy_notebooks(tmp_path, course)
    run(tmp_path / "01.ipynb", typing="first try")
    (tmp_path / "01.ipynb").rename(tmp_path / "01-first try.ipynb")
    assert copy_notebooks(tmp_path, course) is None
    assert [(cell.source, cell.outputs) for cell in cells(tmp_path / "01.ipynb")] == [("one", [])]
    assert cells(tmp_path / "01-first try.ipynb")[-1].source == "first try"
