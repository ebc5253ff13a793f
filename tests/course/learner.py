"""A learner who types each solution into a notebook, and runs the rest."""

import re
from types import SimpleNamespace

import nbformat
import pytest
from refresh_notebooks import notebooks_named

from lesson_kit.course import bank, study


def work_through(number, folder):
    """A notebook's variables after it has run, with each function's solution typed in."""
    scope = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("LESSON_KIT_LIVE", "1" if number in ("03", "04") else "0")
        patch.setenv("ANTHROPIC_API_KEY", "dummy")
        patch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")  # a live request would fail
        study._desk.cache_clear()
        for cell in nbformat.read(*notebooks_named([number]), as_version=4).cells:
            if cell.cell_type == "code":
                exec(with_solution(cell.source), scope)
        done = [entry.exercise for entry in study._desk().entries() if entry.status == "done"]
        study._desk.cache_clear()
    return SimpleNamespace(**scope, exercises_done=done)


def with_solution(source):
    checked = re.search(r'kit\.check\("(.*?)"', source)
    if not checked or not source.startswith("def "):
        return source
    key = bank.find(checked[1]).question().key
    assert f"def {key.signature}:" in source.replace('"', "'")
    solution = key.shown.strip().removeprefix("```python").removesuffix("```")
    return solution + source[checked.start() :]


def notebook(number):
    @pytest.fixture(scope="module")
    def variables(tmp_path_factory):
        return work_through(number, tmp_path_factory.mktemp(number))

    return variables
