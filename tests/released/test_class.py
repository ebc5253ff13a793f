"""Classes that releases prepared. Their figures and answers may never change."""

import csv
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from lesson_kit.course import bank
from lesson_kit.course.question import Choice, Function

RELEASE = Path(__file__).parent / "ba7cc13"
SECOND = Path(__file__).parent / "0f68e59"
# For each exercise, its function's name, or what `digest` gave in the release that first had it.
DIGESTS = json.loads((SECOND / "class-of-every-exercise/answer-digests.json").read_bytes())
DIGESTS |= json.loads((RELEASE / "answer-digests.json").read_bytes())


def digest(name):
    """The right answers and the charts of a hundred students."""
    rows = []
    for number in range(100):
        for purpose in ("assignment", "worksheet"):
            question = bank.find(name).question(f"s{number}", purpose)
            key = question.key
            right = key.options.index(key.right) if isinstance(key, Choice) else key.right
            rows.append([str(right), list(question.chart.sizes) if question.chart else None])
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", DIGESTS)
def test_every_student_keeps_their_answer(name):
    key = bank.find(name).question().key
    assert (key.name if isinstance(key, Function) else digest(name)) == DIGESTS[name]


def test_the_answers_in_its_key_are_still_right():
    answers = json.loads((RELEASE / "answers.json").read_bytes())
    refused = [
        (name, student, purpose, answer)
        for name, student, purpose, answer in answers
        if bank.find(name).question(student, purpose).key.mark(answer).result != "right"
    ]
    assert answers and not refused


def rows(file, delimiter=","):
    with file.open(encoding="utf-8-sig", newline="") as table:
        return list(csv.reader(table, delimiter=delimiter))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASE / "class", tmp_path / "class")


def test_a_class_is_prepared_again_and_gets_the_same_marks(cli, folder, tmp_path):
    before = {file: file.read_bytes() for file in folder.glob("handouts/*")}
    roster = tmp_path / "roster.csv"
    roster.write_bytes((RELEASE / "roster.csv").read_bytes() + b"20270004,Late Joiner\n")
    assert cli("class", "prepare", roster, "--folder", folder).code == 0
    assert {file: file.read_bytes() for file in before} == before
    assert (folder / "handouts/assignment-20270004.ipynb").exists()

    assert cli("class", "grade", RELEASE / "submissions", "--folder", folder).code == 0
    *same, late = rows(folder / "marks-2.csv")
    assert same == rows(RELEASE / "class/marks.csv")
    assert [row[2] for row in [*same[1:], late]] == ["12", "6", "4", ""]


def test_a_class_of_every_exercise_is_graded_as_it_stands(cli, tmp_path):
    folder = shutil.copytree(RELEASE / "class-of-every-exercise", tmp_path / "class")
    work = RELEASE / "submissions-of-every-exercise"
    graded = json.loads(cli("class", "grade", work, "--folder", folder, "--json").out)
    assert (graded["marks"][0]["mark"], graded["out_of"]) == (33, 33)


@pytest.mark.parametrize(("kind", "delimiter"), [("", ";"), ("-of-every-exercise", ",")])
def test_a_class_of_the_second_release_gets_the_same_marks(cli, tmp_path, kind, delimiter):
    then = SECOND / f"class{kind}/marks.csv"
    shutil.copy(then.with_name("class.json"), tmp_path)
    assert cli("class", "grade", SECOND / f"submissions{kind}", "--folder", tmp_path).code == 0
    now, before = rows(tmp_path / "marks.csv", delimiter), rows(then, delimiter)
    for row in (*now, *before):
        del row[-3]  # the misconceptions, which are not part of a mark
    assert now == before


def test_the_project_as_it_was_handed_out_still_counts_as_untouched():
    """Grading takes a project for no answer when it does exactly what today's starter does."""
    work = json.loads(
        (SECOND / "submissions-of-every-exercise/assignment-s-102.ipynb").read_bytes()
    )
    (source,) = (cell["source"] for cell in work["cells"] if cell["id"] == "answer-final-project")
    question = bank.find("final-project").question("s-102", "assignment")
    then, now = {}, {}
    exec(source, then)
    exec(question.starter, now)
    assert question.key.mark(then["agent"]) == question.key.mark(now["agent"])


def test_a_handout_of_the_second_release_is_not_replaced(cli, tmp_path):
    folder = shutil.copytree(SECOND / "class", tmp_path / "class")
    assert cli("class", "prepare", folder / "roster.csv", "--folder", folder).code == 0
    for name in ("handouts/assignment-s-103.ipynb", "marks.csv"):
        assert (folder / name).read_bytes() == (SECOND / "class" / name).read_bytes()


def test_its_old_keys_make_way_for_the_current_one(cli, folder):
    old = ["answer-key-2.html", "answer-key.html", "worksheets.html"]
    for name in old:
        (folder / name).write_text(f"<p>{name}", encoding="utf-8")
    cli("class", "prepare", RELEASE / "roster.csv", "--folder", folder)
    assert sorted(file.name for file in folder.glob("*.html")) == old[1:]
    assert "Grace Hopper" in (folder / "answer-key.html").read_text(encoding="utf-8")
    assert all((folder / "earlier" / name).read_bytes() == f"<p>{name}".encode() for name in old)


def test_its_id_column_cannot_change_though_it_was_not_recorded(cli, folder, tmp_path):
    roster = tmp_path / "roster.csv"
    roster.write_text("Name,Email,Nr\nAda Lovelace,ada@uni.example,20270001\n", encoding="utf-8")
    stopped = cli("class", "prepare", roster, "--folder", folder)
    assert "Ada Lovelace has the id 20270001 in this class" in stopped.err
    assert (folder / "class.json").read_bytes() == (RELEASE / "class/class.json").read_bytes()
    assert cli("class", "prepare", roster, "--folder", folder, "--id-column", "Nr").code == 0
