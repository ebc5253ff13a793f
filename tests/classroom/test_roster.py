import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesson_kit.core.errors import KitError
from lesson_kit.extras.grading.roster import Student, read_roster

CLEAN = "id,name\n1001,Ada Lovelace\n1002,مریم میرزاخانی\n"
STUDENTS = [("1001", "Ada Lovelace"), ("1002", "مریم میرزاخانی")]
CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77)
,,,,,Manual Posting
    Points Possible,,,,,10.00
Ada Lovelace,7,1001,al,A,
مریم میرزاخانی,8,1002,mm,A,
"Student, Test",9,,a1b2c3,A,
"""
CANVAS_SPLIT = """LastName,FirstName,ID,Section
    Points Possible,,,
Lovelace,Ada,1001,A
میرزاخانی,مریم,1002,A
Student,Test,9,A
"""
MOODLE = """"First name","Last name","ID number",Institution,Department,"Email address"
Ada,Lovelace,1001,,,a@x.example
مریم,میرزاخانی,1002,,,m@x.example
"""
BLACKBOARD = """"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Availability"
"Lovelace"\t"Ada"\t"1001"\t""\t"Yes"
"Teach_PreviewUser"\t"Tom"\t"tt_previewuser"\t""\t"Yes"
"میرزاخانی"\t"مریم"\t"1002"\t""\t"Yes"
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("rosters") / "roster.csv"

    def students(content, *options):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(student.id, student.name) for student in read_roster(file, *options).students]

    return students


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN, CANVAS, CANVAS_SPLIT, MOODLE, BLACKBOARD.encode("utf-16")),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", " , ")),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "Class list, spring\nName,Agents 101\n\n" + CLEAN,
        CLEAN.replace("id,name", "STUDENT_ID,Full Name"),
        CLEAN.replace("1001", '"1,001"').replace("1002", "1002.0"),
        CLEAN.replace("1001", '="1001"').replace("1002", "'1002"),
        CLEAN + CLEAN,
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_rosters_as_they_are_saved(read, content):
    assert read(content) == STUDENTS


def test_other_headings_are_listed_and_can_be_chosen(read):
    french = "Groupe 2\nPrénom;Nom;Numéro\nAda;Lovelace;1001\nمریم;میرزاخانی;1002\n"
    with pytest.raises(KitError, match=r"ids in .* Prénom, Nom, Numéro\. .*--id-column and --name"):
        read(french)
    with pytest.raises(KitError, match="the students' names"):
        read(french, "numero")
    with pytest.raises(KitError, match="names under 'Prenom' and 'Famille'"):
        read(french, "numero", ["Prenom", "Famille"])
    assert read(french, "numero", ["Prénom", "Nom"]) == STUDENTS


def test_one_column_can_be_both_the_id_and_the_name(read):
    assert read("id\n007\nNA\n", "", ["id"]) == [("007", "007"), ("NA", "NA")]
    assert read('Name\n"Lovelace, Ada"\n', "Name") == [("Lovelace, Ada", "Lovelace, Ada")]
    with pytest.raises(KitError, match=r"Line 3 .* repeats"):
        read("Name\nWei Li\nWei Li\n", "Name")


def test_only_canvas_has_a_test_student(read):
    assert read("id,name\n1,Test Student") == [("1", "Test Student")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "from 1 to 2,000 students"),
        ("1001,Ada\n1002,Bo\n", "headings are 1001, Ada"),
        ("id,name\n", "from 1 to 2,000 students"),
        ("id,Nom\n1,Ada\n", "--name-column"),
        ("id,name\n1,\n2,\n", "--name-column"),
        ("id,name\nada,Ada\n ADA,Bo\n", r"Line 3 .* repeats the id of Ada \(ada\)"),
        ("Spring\nid,name,email\n1,Ada,a@x\n,Bo,b@x\n", "Line 4 .* no id under 'id'"),
        ("id,name\n1,Ada\nGroup B,\n2,Bo\n", "Line 3 .* no name"),
        ("id,name\n1,Ada\nTotal,1\n", "Line 3 .* no name"),
        ("id,name\n2.02E+11,Ada\n", "Line 2 .* rounded"),
        ("id,name\n1,Lovelace, Ada\n", "Line 2 .* more cells"),
        ('id,name\n1,"Ada\n2,Bo\n', "quote"),
        ('id,name\n1,"Ada\n2,Bo"\n', "not one line"),
        ("id,ID,name\n1,2,Ada\n", "Two columns"),
        ("id,name\n1,Zoë\n".encode("cp1252"), "save it as UTF-8"),
        (b"PK\x03\x04\x00\x00", "is a workbook, .*CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "is a workbook, .*CSV"),
        ("id,name\n" + "".join(f"{number},A\n" for number in range(2_001)), "to 2,000"),
        ("id\n" + "x" * 6_000_000, "limit of 5 MB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_doubtful_roster_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(KitError, match=cause):
        read(content)


def test_a_name_is_the_same_with_its_halves_swapped_but_not_its_letters():
    assert Student("1", "Zoë Müller").is_called("MULLER, Zoe")
    assert not Student("1", "Li Lin").is_called("Lin Yi")
    assert not Student("1", "Noel").is_called("Elno")


names = st.text("abÄم ,;\"'=<", min_size=1, max_size=12).map(
    lambda name: f"X{' '.join(name.split())}"
)


@given(st.lists(names, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_reads_back(read, names, delimiter):
    students = [(f"s{number}", name) for number, name in enumerate(names)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("ID", "Name"), *students])
    assert read(text.getvalue()) == students
