"""Assignments filled in as students might."""

import csv
import json
import re

from lesson_kit.course import bank
from lesson_kit.course.bank import normal_id
from lesson_kit.course.question import Choice, Function


def key_of(name, id):
    return bank.find(name).question(normal_id(id), "assignment").key


def cell(notebook, id):
    return next(one for one in notebook["cells"] if one["id"] == id)


def answer(notebook, name, value):
    found = cell(notebook, f"answer-{name}")
    found["source"] = found["source"].replace("...", repr(value))


def solution(name):
    return key_of(name, "anyone").shown.strip().removeprefix("```python\n").removesuffix("```")


def solved(handout, only=None, figures_of=None):
    """The handout with right answers, to all its exercises or only to those named."""
    notebook = json.loads(handout.read_text(encoding="utf-8"))
    id = figures_of or notebook["metadata"]["lesson_kit"]["student"]
    for one in notebook["cells"]:
        role, _, name = one["id"].partition("-")
        if role == "answer" and (only is None or name in only):
            key = key_of(name, id)
            if isinstance(key, Function):
                one["source"] = solution(name)
            else:
                answer(notebook, name, key.right if isinstance(key, Choice) else key.shown)
    return notebook


def add_cell(notebook, source, after=None):
    """Add a cell under the one with this id, or else at the end."""
    place = notebook["cells"].index(cell(notebook, after)) + 1 if after else len(notebook["cells"])
    new = {"cell_type": "code", "id": f"new-{len(notebook['cells'])}", "metadata": {}}
    notebook["cells"].insert(place, new | {"source": source, "outputs": []})


def hand_in(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook), encoding="utf-8")


def rows_by_id(marks_file, delimiter=","):
    with marks_file.open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file, delimiter=delimiter)}


def words_of(page):
    """A page's words, with one space between them."""
    body = page.read_text(encoding="utf-8").partition("</style>")[2]
    return " ".join(re.sub("<[^>]*>", " ", body).split())
