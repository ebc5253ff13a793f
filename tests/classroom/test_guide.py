"""The guides say only what is so."""

import re
from pathlib import Path

from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.course import bank
from lesson_kit.extras.grading.prepare import ASSIGNMENT
from lesson_kit.extras.grading.roster import read_roster

GUIDE = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text(encoding="utf-8")


def test_the_example_roster_is_read():
    Path("roster.csv").write_text(re.search("```csv\n(.*?)```", GUIDE, re.S)[1], encoding="utf-8")
    assert [one.id for one in read_roster(Path("roster.csv")).students] == ["20270001", "20270002"]


def test_the_exercises_and_misconceptions_it_names_exist():
    named = set(re.findall(r"`([a-z]+(?:-[a-z]+){2,})`", GUIDE))
    assert named and named <= set(bank.exercises())
    table = GUIDE.partition("| They believe that |")[2].partition("\n\n")[0].splitlines()[2:]
    keys = [bank.find(name).question().key for name in ASSIGNMENT]
    known = {mistake.misconception for key in keys for mistake in key.mistakes}
    assert table and {row.split("|")[1].strip() for row in table} <= known


def test_every_exercise_is_in_its_notebook():
    for exercise in bank.exercises().values():
        (notebook,) = NOTEBOOKS.glob(f"{exercise.notebook:02}_*.ipynb")
        assert f'kit.exercise(\\"{exercise.name}\\")' in notebook.read_text(encoding="utf-8")
