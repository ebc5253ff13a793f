import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from classroom.students import hand_in

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.extras.grading.prepare import Register, handout
from lesson_kit.extras.grading.roster import Roster, Student
from lesson_kit.extras.grading.submissions import NO_OWNER, find_submissions

STUDENTS = {
    "ada": Student("ada", "Ada Lovelace", ("al12",)),
    "ada2": Student("ada2", "Ada Byron"),
    "1": Student("1", "Zoë Müller"),
    "20270004": Student("20270004", "مریم میرزاخانی"),
    "20270008": Student("20270008", "May Tanaka", ("may@uni.example",)),
    "2027": Student("2027", "Cy Dorn"),
    "li1": Student("li1", "Li Wei", ("4105",)),
    "li2": Student("li2", "Li Wei", ("4106",)),
}
REGISTER = Register(["pencil-rule"], ",")
REGISTER.enrol(Roster(list(STUDENTS.values()), "id", ["name"], ","))
FOLDER = Path("submissions")
STRANGER = Student("stranger", "Someone Else")


def notebook(made_for, answer="..."):
    made = handout(STUDENTS.get(made_for, STRANGER), REGISTER.exercises)
    made["cells"][3]["source"] = f"answer_1 = {answer}"
    return made


def put(path, made_for, answer="..."):
    hand_in(notebook(made_for, answer), FOLDER / path)


def put_bytes(path, content):
    (FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
    (FOLDER / path).write_bytes(content)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def fates(place=FOLDER):
    """For each file, the id that it is marked under or the reason that it is set aside."""
    found = find_submissions(place, REGISTER)
    return {one.path: one.set_aside or REGISTER.students[one.owner].id for one in found}


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("assignment-ada (1).IPYNB", "ada"),
        ("assignment-ada.ipynb.json", "ada"),
        ("week 1/assignment-ada2-Copy1.ipynb", "ada2"),
        ("lovelaceada_LATE_4711_90210_final-1.ipynb", "ada"),
        ("liwei_4106_90211_homework.ipynb", "li2"),
        ("Zoe\u0308 Mu\u0308ller_32_assignsubmission_file/work.ipynb", "1"),
        ("مريم ميرزاخاني_33_assignsubmission_file_/تکلیف.ipynb", "20270004"),
        ("Li Wei_34_assignsubmission_file/assignment-li2.ipynb", "li2"),
        ("Assignment 1_al12_attempt_2027-01-02-10-11-12_work.ipynb", "ada"),
        ("assignment-1/Assignment 1 assignment-ada.ipynb", "ada"),
        ("submitted/1/homework/work.ipynb", "1"),
        ("homework by Lovelace, Ada.ipynb", "ada"),
        ("al12.ipynb", "ada"),
        # An id outranks a name or a login, wherever each stands.
        ("assignment-20270004 (5 May).ipynb", "20270004"),
        ("Spring 2027/assignment-20270004.ipynb", "20270004"),
        ("assignment-2027.ipynb", "2027"),
        ("May/assignment-20270004.ipynb", "20270004"),
        ("with May Tanaka - 20270004.ipynb", "20270004"),
    ],
)
def test_a_path_alone_says_whose_a_notebook_is(path, id):
    put(path, "stranger")
    assert fates() == {path: id}


@pytest.mark.parametrize("path", ["final (1 May).ipynb", "Assignment 1.ipynb", "Li Wei.ipynb"])
def test_otherwise_the_notebook_says(path):
    put(path, "li2")
    assert fates() == {path: "li2"}


@pytest.mark.parametrize(
    "path",
    [
        "assignment-1.ipynb",
        "Zoë Müller_1_assignsubmission_file/assignment-20270004.ipynb",
        "mullerzoe_4712_90211_assignment-20270004.ipynb",
        "1/assignment-20270004.ipynb",
    ],
)
def test_a_friends_notebook_counts_as_the_copiers(path):
    put(path, "20270004")
    assert fates() == {path: "1"}


def test_a_strangers_file_never_silently_replaces_a_students_own():
    put("ada/work.ipynb", "ada", 1)
    put("Someone Else_2/assignment-ada.ipynb", "ada", 2)
    assert list(fates().values()) == ["one of 2 versions; keep only the one to mark"] * 2


def test_a_doubtful_owner_is_never_guessed():
    put("Untitled.ipynb", "stranger")
    put("Li Wei.ipynb", "stranger")
    assert list(fates().values()) == [NO_OWNER] * 2


def test_two_versions_are_left_to_the_instructor_but_a_copy_is_not():
    put("assignment-ada.ipynb", "ada", 1)
    put("assignment-ada (1).ipynb", "ada", 2)
    put("li1/a.ipynb", "li1", 1)
    put("li1/b.ipynb", "li1", 1)
    versions = ["one of 2 versions; keep only the one to mark"] * 2
    assert list(fates().values()) == [*versions, "li1", "a copy of li1/a.ipynb"]


def test_an_untouched_handout_gives_way_to_the_finished_one():
    put("ada/assignment-ada.ipynb", "ada")
    put("ada/finished.ipynb", "ada", 1)
    assert list(fates().values()) == ["the handout, with nothing filled in", "ada"]


def test_only_the_assignment_is_marked_and_every_other_file_has_a_reason():
    put("assignment-ada.ipynb", "ada")
    put_bytes("Ada Lovelace/lesson.ipynb", next(NOTEBOOKS.glob("01*")).read_bytes())
    hand_in(handout(STUDENTS["ada"], ["csv-tokens"]), FOLDER / "ada/last week.ipynb")
    put("ada/.ipynb_checkpoints/a.ipynb", "ada", 2)
    put("ada/.ipynb_checkpoints/b.ipynb", "ada", 3)
    put("__MACOSX/assignment-ada.ipynb", "ada", 4)
    put_bytes("assignment-ada.ipynb - Colab.pdf", b"%PDF")
    assert fates() == {
        "Ada Lovelace/lesson.ipynb": "not the assignment",
        "__MACOSX": "hidden, or an automatic copy",
        "ada/.ipynb_checkpoints": "hidden, or an automatic copy",
        "ada/last week.ipynb": "another assignment, with other exercises",
        "assignment-ada.ipynb": "ada",
        "assignment-ada.ipynb - Colab.pdf": "not a notebook",
    }


def test_an_assignment_is_known_without_its_metadata():
    bare = notebook("li2")
    cells = [{"cell_type": one["cell_type"], "source": one["source"]} for one in bare["cells"]]
    hand_in({"cells": cells}, FOLDER / "Untitled.ipynb")
    assert fates() == {"Untitled.ipynb": "li2"}


def test_a_students_own_zip_is_opened_in_a_folder_or_in_another_zip():
    work = {"hw\\final.ipynb": json.dumps(notebook("stranger")), "notes.txt": "hello"}
    put_bytes("mullerzoe_4712_90211_work.zip", zipped(work))
    put_bytes("empty.zip", zipped({}))
    assert fates() == {
        "empty.zip": "an empty zip file",
        "mullerzoe_4712_90211_work.zip/hw/final.ipynb": "1",
        "mullerzoe_4712_90211_work.zip/notes.txt": "not a notebook",
    }
    assert fates(Path(shutil.make_archive("all", "zip", FOLDER))) == fates()


@pytest.mark.parametrize(
    ("ending", "content", "reason"),
    [
        ("ipynb", b"", "damaged"),
        ("ipynb", b'{"cells": [{"cell_type": "code"', "damaged"),
        ("ipynb", b'{"cells": [], "other": ' + b"[" * 100_000, "damaged"),
        ("ipynb", b'{"cells": [{"cell_type": "code", "source": [5]}]}', "damaged"),
        ("ipynb", b"[]", "damaged"),
        ("ipynb", b"\xff\x00", "binary"),
        ("ipynb", b" " * 20_000_001, "limit of 20 MB"),
        ("zip", zipped({"a": "b"})[:-9], "damaged"),
        ("zip", zipped({"a.ipynb": b" " * 20_000_001}), "limit of 20 MB"),
        ("zip", zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": ""})})}), "too many zip files"),
    ],
    ids=lambda value: ascii(value[:5]) if isinstance(value, str) else "",
)
def test_an_unreadable_file_still_has_an_owner(ending, content, reason):
    put_bytes(f"20270004.{ending}", content)
    (found,) = find_submissions(FOLDER, REGISTER)
    assert found.owner == "assignment-20270004" and reason in found.set_aside


def test_a_missing_place_is_named():
    with pytest.raises(KitError, match="no folder or whole zip file"):
        fates()
