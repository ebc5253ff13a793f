"""A learner who types an answer into each exercise of a notebook, and runs the rest."""

import ast
from types import SimpleNamespace

import nbformat
import pytest
from refresh_notebooks import notebooks_named

from lesson_kit.course import bank, study


def work_through(number, folder):
    """A notebook's variables after it has run, with each function's solution typed in."""
    cells = code_cells(*notebooks_named([number]))
    return run(map(with_solution, cells), folder, live=number in ("03", "04"))


def code_cells(path):
    cells = nbformat.read(path, as_version=4).cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


def run(cells, folder, scope=None, *, live=False):
    scope = {} if scope is None else scope
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("LESSON_KIT_LIVE", "1" if live else "0")
        patch.setenv("ANTHROPIC_API_KEY", "dummy")
        patch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")  # a live request would fail
        study._desk.cache_clear()
        for cell in cells:
            exec(cell, scope)
        done = [entry.exercise for entry in study._desk().entries() if entry.status == "done"]
        study._desk.cache_clear()
    return SimpleNamespace(**scope, exercises_done=done)


def exercise_in(cell):
    """The exercise that this cell checks, if the cell begins with the function to write."""
    match ast.parse(cell).body:
        case [ast.FunctionDef(), ast.Expr(ast.Call(ast.Attribute(attr="check"), [name, _])), *_]:
            return name.value
    return None


def with_answer(cell, answer):
    """The cell, with the code `answer` in place of its blank function."""
    return "\n".join([answer, *cell.splitlines()[ast.parse(cell).body[0].end_lineno :]])


def with_solution(cell):
    if not (name := exercise_in(cell)):
        return cell
    key = bank.find(name).question().key
    assert f"def {key.signature}:" in cell.replace('"', "'")
    return with_answer(cell, key.shown.strip().removeprefix("```python").removesuffix("```"))


def notebook(number):
    @pytest.fixture(scope="module")
    def variables(tmp_path_factory):
        return work_through(number, tmp_path_factory.mktemp(number))

    return variables
