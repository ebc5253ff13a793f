"""The guides say only what is so."""

import re
from pathlib import Path

import nbformat

from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.course import bank
from lesson_kit.course.bank.final_project import BEST_COST
from lesson_kit.extras.grading.grade import TAUGHT_IN
from lesson_kit.extras.grading.prepare import ASSIGNMENT, WORKSHEET, function_of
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


def lines_of(number):
    (file,) = NOTEBOOKS.glob(f"{number:02}_*.ipynb")
    return "\n".join(cell.source for cell in nbformat.read(file, 4).cells).splitlines()


def minutes_for(number):
    return int(re.search(r"about (\d+) minutes", " ".join(lines_of(number)))[1])


def test_the_plan_fits_the_notebooks():
    table = GUIDE.partition("| Class | Minutes |")[2].partition("\n\n")[0].splitlines()[2:]
    studied, asked = [], []
    for _, place, time, what, _ in (row.split("|") for row in table):
        start, _, end = time.rpartition("–")
        listed = re.match(r" (Notebook|Worksheet question)s? ([\d, and]+)", what) or ["", "", ""]
        numbers = [int(number) for number in re.findall(r"\d+", listed[2])]
        if listed[1] == "Notebook":
            studied += numbers
            assert int(end) - int(start or 0) == sum(map(minutes_for, numbers)), what
            exercises = [one for one in bank.exercises().values() if one.notebook in numbers]
            to_write = {one.name for one in exercises if function_of(one.name)}
            assert not place.strip().isdigit() or to_write <= set(what.split("`"))
        else:
            asked += numbers
            assert all(bank.find(WORKSHEET[number - 1]).notebook in studied for number in numbers)
    assert (sorted(studied), sorted(asked)) == ([*range(1, 11)], [*range(1, len(WORKSHEET) + 1)])
    assert f"our best is `${BEST_COST}`" in GUIDE


def test_the_summary_knows_a_real_section_for_every_exercise():
    assert set(bank.exercises()) <= set(TAUGHT_IN)
    for number, heading in set(map(tuple, TAUGHT_IN.values())):
        assert f"## {heading}" in lines_of(number)
