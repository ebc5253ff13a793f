"""One pile of untidy but honest work, with the marks that a person would give it."""

import json
import re
from contextlib import chdir
from pathlib import Path

import pytest
from classroom import spare_python
from classroom.students import (
    add_cell,
    answer,
    cell,
    hand_in,
    key_of,
    rows_by_id,
    solution,
    solved,
    words_of,
)

from lesson_kit.course.bank.final_project import LEAN_AGENT, WASTES, source_with
from lesson_kit.extras.grading.grade import grade
from lesson_kit.extras.grading.prepare import prepare

NUMBER, LETTER, CAP, RANGE, PROJECT = EXERCISES = [
    *("three-part-sum", "price-of-counting", "write-a-cap", "write-a-range", "final-project")
]
ROSTER = """ID,Name,Username
1001,Ada Lovelace,ada
1002,Jo Smith,j_smith
1003,Al Smith,smith
1004,Noor Khan,khan
1005,Bo Chen,bo
"""
ATTEMPT = "_attempt_2027-01-02-10-11-12_work.ipynb"
NO_CACHE, WHOLE_FILES, UNUSED_TOOLS = WASTES[0][0], WASTES[1][2], WASTES[2][0]


def check(name, value):
    return f"kit.check({name!r}, {value!r})"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pile")
    with chdir(folder):
        Path("roster.csv").write_text(ROSTER, encoding="utf-8")
        prepare(Path("roster.csv"), Path("class"), EXERCISES)

        def work(id, *answered):
            return solved(Path(f"class/handouts/assignment-{id}.ipynb"), answered)

        # She leaves the project, whose `read_file` is no answer to the exercise of that name.
        ada = work("1001", NUMBER, LETTER)
        add_cell(ada, "answer_1 = 2 + 2  # scratch")
        add_cell(ada, check(LETTER, key_of(LETTER, "1001").mistakes[0].answer))
        add_cell(ada, solution(CAP))
        hand_in(ada, Path("in/thanks to Noor Khan.ipynb"))
        add_cell(ada, "")
        hand_in(ada, Path("in/with an empty cell.ipynb"))

        jo = work("1002", RANGE)
        for source in spare_python.cells_that_install():
            add_cell(jo, source)
        add_cell(jo, solution(CAP).replace("def cap", "def my_cap"), "setup")
        add_cell(jo, "kit.check('write-a-cap', my_cap)")
        add_cell(jo, check(NUMBER, 1))
        add_cell(jo, check(NUMBER, key_of(NUMBER, "1002").right))
        add_cell(jo, f"answer_2 = {key_of(LETTER, '1002').right!r}")
        cell(jo, f"answer-{PROJECT}")["source"] = source_with([WHOLE_FILES])
        add_cell(jo, "def search" + LEAN_AGENT.split("def search")[1].split("def ")[0])
        hand_in(jo, Path(f"in/Homework_j_smith{ATTEMPT}"))

        hand_in(work("1003", *EXERCISES), Path(f"in/Homework_stranger{ATTEMPT}"))

        noor = work("1004")
        # The checks are loaded before a student's time starts, or this cell would leave a note.
        add_cell(noor, "import sys; assert 'anthropic' in sys.modules", "setup")
        answer(noor, NUMBER, key_of(NUMBER, "1004").mistakes[0].answer)
        add_cell(noor, f"answer_1 = {key_of(NUMBER, '1004').right}")
        cell(noor, f"answer-{CAP}")["source"] = "def cap(text, limit):\n    return 5"
        cell(noor, f"answer-{PROJECT}")["source"] = source_with([NO_CACHE, UNUSED_TOOLS])
        hand_in(noor, Path("in/assignment-1004.ipynb"))

        copied = work("1001", CAP)
        answer(copied, NUMBER, key_of(NUMBER, "1001").right)
        cell(copied, f"answer-{PROJECT}")["source"] = source_with([NO_CACHE, WHOLE_FILES])
        hand_in(copied, Path("in/Bo Chen_7_assignsubmission_file/work.ipynb"))

        told = grade(Path("in"), Path("class"), seconds=200)
        Path("told.json").write_text(json.dumps(told), encoding="utf-8")
    return folder


COPIED = (
    "Bo Chen_7_assignsubmission_file/work.ipynb was sent by Bo Chen (1005) "
    "and made for Ada Lovelace (1001)"
)
STRANGERS = (
    f"Homework_stranger{ATTEMPT} was sent by stranger (unknown) and made for Al Smith (1003)"
)


@pytest.mark.parametrize(
    ("id", "scores", "note"),
    [
        ("1001", "10100", f"answer_2 is not what was last checked, which is what counts; {COPIED}"),
        ("1002", "11111", ""),
        ("1003", "", f"no notebook handed in; {STRANGERS}"),
        ("1004", "00000", "answer_1 is not what was last checked, which is what counts"),
        ("1005", "00100", COPIED),
    ],
)
def test_marks(folder, id, scores, note):
    row = rows_by_id(folder / "class/marks.csv")[id]
    assert ("".join(row[name] for name in EXERCISES), row["note"]) == (scores, note)


@pytest.mark.skipif(not spare_python.PIP, reason="this Python comes without pip")
def test_no_cell_installs_or_removes_a_package(folder):
    assert spare_python.installed(folder) - {"mine1"} == {"mine0"}


def test_a_copy_and_a_strangers_file_are_set_aside(folder):
    told = json.loads((folder / "told.json").read_bytes())
    reasons = {one["file"]: one["reason"] for one in told["set_aside"]}
    assert "same marks as thanks to Noor Khan.ipynb" in reasons["with an empty cell.ipynb"]
    assert told["unmatched"] == [f"Homework_stranger{ATTEMPT}"]


def test_an_untouched_project_is_no_answer_to_anything(folder):
    summary = words_of(folder / "class/summary.html")
    assert "write-a-range 1 0 0 3 final-project 1 2 0 1" in summary
    assert rows_by_id(folder / "class/marks.csv")["1001"]["misconceptions"] == "counting is billed"


def test_the_summary_counts_every_waste_and_leads_with_three_things_to_teach(folder):
    lead, _, rest = words_of(folder / "class/summary.html").partition("have a mark")
    assert lead.startswith(
        "What to teach again The mistake: history not cached (2 of 4 students) "
        "Go back to notebook 6, “3. A long conversation”"
    )
    assert lead.count("Go back to notebook") == 3
    assert "unused tools 1 final-project notebook 3, “The prefix”" in rest
    assert "large results 1 final-project" in rest
    assert "other wrong answers to write-a-cap 1 write-a-cap notebook 3, “Step 1" in rest


def test_versions_with_different_marks_are_left_to_the_instructor(cli):
    Path("roster.csv").write_text("id,name\nada,Ada\n", encoding="utf-8")
    cli("class", "prepare", "roster.csv", "--exercises", NUMBER)
    for name, guess in (("a", key_of(NUMBER, "ada").right), ("b", 1), ("untouched", ...)):
        notebook = solved(Path("class/handouts/assignment-ada.ipynb"), [])
        answer(notebook, NUMBER, guess)
        hand_in(notebook, Path(f"in/{name}.ipynb"))
    (row,) = json.loads(cli("class", "grade", "in", "--json").out)["marks"]
    assert row["mark"] is None and row["note"].count("2 versions with different marks") == 2
    assert "untouched.ipynb (nothing is filled in)" in row["note"]


def test_the_summary_counts_no_mistake_that_a_student_did_not_make(cli):
    Path("roster.csv").write_text("id,name\nada,Ada\nbo,Bo\n", encoding="utf-8")
    cli("class", "prepare", "roster.csv", "--exercises", f"write-a-search,{PROJECT}")
    ada, bo = (solved(Path(f"class/handouts/assignment-{id}.ipynb"), []) for id in ("ada", "bo"))
    assert cell(ada, f"answer-{PROJECT}") != cell(bo, f"answer-{PROJECT}")
    hand_in(ada, Path("in/bo/a friend's, untouched.ipynb"))
    add_cell(ada, LEAN_AGENT)  # whose `search` is no attempt at the other exercise
    hand_in(ada, Path("in/ada.ipynb"))
    cli("class", "grade", "in", "--seconds", "200")
    summary = words_of(Path("class/summary.html"))
    assert "write-a-search 0 0 0 2 final-project 1 0 0 1" in summary


def test_the_exercises_that_start_from_a_program_can_be_set_together(cli):
    names = ["cache-the-support-bot", "write-a-safe-loop", PROJECT]  # the last two are `agent`
    Path("roster.csv").write_text("id,name\nada,Ada\nbo,Bo\n", encoding="utf-8")
    cli("class", "prepare", "roster.csv", "--exercises", ",".join(names))
    for id, answered in (("ada", names[:2]), ("bo", names[2:])):
        notebook = solved(Path(f"class/handouts/assignment-{id}.ipynb"), answered)
        if id == "ada":  # who runs each program as the handout says
            ways = re.findall(r"```python\n(.*?)```", cell(notebook, "head")["source"], re.S)
            for name, way in zip(names, ways, strict=True):
                add_cell(notebook, way, f"answer-{name}")
        hand_in(notebook, Path(f"in/{id}.ipynb"))
    told = cli("class", "grade", "in", "--seconds", "200").out
    assert told.startswith("Ada (ada): 2 of 3; ada.ipynb\nBo (bo): 1 of 3; bo.ipynb\n")
    summary = words_of(Path("class/summary.html"))
    assert " ".join(f"{name} 1 0 0 1" for name in names) in summary
