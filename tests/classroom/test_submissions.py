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
from lesson_kit.extras.grading.submissions import NO_OWNER, NO_SENDER, find_submissions

STUDENTS = {
    "ada": Student("ada", "Ada Lovelace", ("al12",)),
    "ada2": Student("ada2", "Ada Byron"),
    "1": Student("1", "Zoë Müller"),
    "20270004": Student("20270004", "مریم میرزاخانی"),
    "20270008": Student("20270008", "May Tanaka", ("may@uni.example",)),
    "2027": Student("2027", "Cy Dorn"),
    "20270010": Student("20270010", "Jo Smith", ("j_smith",)),
    "20270011": Student("20270011", "Al Smith", ("smith",)),
    "li1": Student("li1", "Li Wei", ("4105",)),
    "li2": Student("li2", "Li Wei", ("4106",)),
}
REGISTER = Register(["pencil-rule"], ",")
REGISTER.enrol(Roster(list(STUDENTS.values()), "id", ["name"], ","))
FOLDER = Path("submissions")
STRANGER = Student("stranger", "Someone Else")


def notebook(made_for, answer="..."):
    made = json.loads(handout(STUDENTS.get(made_for, STRANGER), REGISTER.exercises))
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
    return {one.path: one.set_aside or one.owner.id for one in found}


ATTEMPT = "_attempt_2027-01-02-10-11-12_work.ipynb"


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("lovelaceada_LATE_4711_90210_final-1.ipynb", "ada"),
        ("lovelaceada_4711_90210_my_smith_attempt_2.ipynb", "ada"),
        ("liwei_4106_90211_homework.ipynb", "li2"),
        ("Zoe\u0308 Mu\u0308ller_32_assignsubmission_file/work.ipynb", "1"),
        ("مريم ميرزاخاني_33_assignsubmission_file_/تکلیف.ipynb", "20270004"),
        ("1/Ada Byron_34_assignsubmission_file/ada/assignment-ada.ipynb", "ada2"),
        (f"Assignment 1_al12{ATTEMPT}", "ada"),
        (f"Homework_j_smith{ATTEMPT}", "20270010"),
        (f"Homework_smith{ATTEMPT}", "20270011"),
        (f"Homework_J_Smith{ATTEMPT}", "20270010"),
        (f"Homework_may{ATTEMPT}", "20270008"),
        ("submitted/1/homework/work.ipynb", "1"),
        ("ADA/assignment-ada2.ipynb", "ada"),
    ],
)
def test_the_sender_or_a_folder_outranks_the_notebook(path, id):
    put(path, "2027")
    (found,) = find_submissions(FOLDER, REGISTER)
    assert (found.owner.id, found.set_aside) == (id, "")
    assert found.clues["made for"].id == "2027"


@pytest.mark.parametrize(
    "path",
    [
        "thanks to Ada Lovelace.ipynb",
        "Ada Lovelace.ipynb",
        "with 20270004/like assignment-ada.ipynb",
        "final (1 May).ipynb",
        "Assignment 1.ipynb",
        "May/Spring 2027/work.ipynb",
        "2027-0004/work.ipynb",
        "assignment-li2 (1).IPYNB",
        "assignment-li2-Copy1.ipynb.json",
        "Li Wei_34_assignsubmission_file/work.ipynb",
    ],
)
def test_names_and_ids_among_other_words_give_a_notebook_to_nobody_else(path):
    put(path, "li2")
    (found,) = find_submissions(FOLDER, REGISTER)
    assert (found.owner.id, found.set_aside) == ("li2", "")
    assert set(found.clues.values()) == {STUDENTS["li2"]}


@pytest.mark.parametrize(
    "path",
    [
        "Someone Else_2_assignsubmission_file/assignment-ada.ipynb",
        "Someone Else_2_assignsubmission_file/ada/work.ipynb",
        "elsesomeone_2027_90211_assignment-ada.ipynb",
        f"Homework_jsmith{ATTEMPT}",
        f"Homework_k_smith{ATTEMPT}",
        f"week_2_al12{ATTEMPT}",  # is the login `al12` or `2_al12`?
        "Li Wei_34_assignsubmission_file/work.ipynb",  # which of the two?
    ],
)
def test_an_unknown_sender_earns_nobody_a_mark(path):
    put(path, "ada")
    assert fates() == {path: NO_SENDER}


@pytest.mark.parametrize(
    "pile",  # the start of a file's name, whom it was made for, and its fate
    [
        [
            ("hw_1_al12", "ada", "ada"),
            ("hw_1_j_smith", "20270010", "20270010"),
            ("hw_1_may", "ada", "20270008"),
            ("hw_1_k_smith", "20270011", NO_SENDER),
        ],
        [("part_j_al12", "ada", "ada"), ("part_j_smith", "20270011", "20270011")],
        [("hw_j_al12", "stranger", NO_SENDER), ("hw_j_may", "stranger", NO_SENDER)],
        [("hw_j_al12", "ada", NO_SENDER), ("hw_j_may", "ada", NO_SENDER)],
        [
            ("hw_j_smith", "20270010", "20270010"),
            ("hw_j_al12", "li1", NO_SENDER),
            ("hw_j_may", "li2", NO_SENDER),
        ],
        [
            ("hw_k_al12", "ada", NO_SENDER),
            ("hw_k_smith", "20270011", NO_SENDER),
            ("hw_may", "20270008", "20270008"),
        ],
        [
            ("hw_1_al12", "ada", NO_SENDER),
            ("hw_1_may", "20270008", NO_SENDER),
            ("late_k_smith", "20270011", NO_SENDER),
        ],
    ],
)
def test_only_students_own_handouts_can_show_that_blackboards_title_is_longer(pile):
    for head, made_for, _ in pile:
        put(head + ATTEMPT, made_for)
    assert fates() == {head + ATTEMPT: fate for head, _, fate in pile}


def test_one_senders_two_files_do_not_shorten_their_login():
    for ending in (ATTEMPT, ATTEMPT.replace("work", "again")):
        put(f"hw_k_smith{ending}", "20270011")
    assert list(fates().values()) == [NO_SENDER, NO_SENDER]


def test_a_student_without_a_name_owns_their_handout():
    student = Student("7", "")  # the first release took a roster that had only ids
    register = Register(["pencil-rule"], ",", {"assignment-7": student})
    put_bytes("work.ipynb", handout(student, register.exercises).encode())
    assert [one.owner for one in find_submissions(FOLDER, register)] == [student]


@pytest.mark.parametrize(
    ("path", "made_for"),
    [
        ("Untitled.ipynb", "stranger"),
        ("assignment-1.ipynb", "ada"),
        ("assignment-ada2 (2).ipynb", "ada"),
        ("20270004.ipynb", "ada"),
    ],
)
def test_a_doubtful_owner_is_never_guessed(path, made_for):
    put(path, made_for)
    assert fates() == {path: NO_OWNER}


def test_only_the_assignment_is_marked_and_every_other_file_has_a_reason():
    put("assignment-ada.ipynb", "ada")
    put_bytes("Ada Lovelace/lesson.ipynb", next(NOTEBOOKS.glob("01*")).read_bytes())
    put_bytes("ada/last week.ipynb", handout(STUDENTS["ada"], ["csv-tokens"]).encode())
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
    assert found.owner.id == "20270004" and reason in found.set_aside


def test_a_missing_place_is_named():
    with pytest.raises(KitError, match="no folder or whole zip file"):
        fates()
