import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from classroom.students import key_of

from lesson_kit.course import bank
from lesson_kit.extras.grading.prepare import ASSIGNMENT

CLASS, HANDOUTS = Path("class"), Path("class/handouts")


@pytest.fixture
def prepare(cli):
    def run(rows, *options):
        Path("roster.csv").write_text(f"id,name\n{rows}\n", encoding="utf-8")
        return cli("class", "prepare", "roster.csv", *options)

    return run


def text_of(path):
    return Path(path).read_text(encoding="utf-8")


def test_the_key_holds_the_answers_and_the_handouts_do_not(prepare):
    assert prepare("ada,Ada Lovelace").code == 0
    notebook = nbformat.read(HANDOUTS / "assignment-ada.ipynb", 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    handed_out = "".join(map(text_of, [*HANDOUTS.iterdir(), CLASS / "worksheets.html"]))
    on_paper = bank.find("sum-of-the-bars").question("ada", "worksheet").key.right
    for secret in (f"{key_of('is-it-growing', 'ada').right:,}", f"{on_paper:,}", "limit // 2"):
        assert secret in text_of(CLASS / "answer-key.html") and secret not in handed_out
    assert {bank.find(name).notebook for name in ASSIGNMENT} == {1, 2, 3, 4, 5}


def everything():
    return {path: path.read_bytes() for path in CLASS.rglob("*.*")}


def test_preparing_again_adds_students_and_loses_nothing(prepare):
    prepare("ada,Ada")
    files = everything()
    assert "No handout is new" in prepare("ada,Ada").out and everything().keys() == files.keys()

    for path in (HANDOUTS / "assignment-ada.ipynb", CLASS / "answer-key.html"):
        path.write_text("my work", encoding="utf-8")
    finished = prepare("ada,Ada\nbo,Bo")
    assert text_of(HANDOUTS / "assignment-ada.ipynb") == "my work"
    assert (HANDOUTS / "assignment-bo.ipynb").exists()
    news = ["Has joined: Bo (bo)", f"New:        {HANDOUTS / 'assignment-bo.ipynb'}"]
    assert finished.out.splitlines()[1:3] == news and "ada" not in finished.out
    assert text_of(CLASS / "earlier/answer-key.html") == "my work"
    assert "answer-key.html" in finished.err
    assert ["<bdi>Bo" in text_of(path) for path in CLASS.glob("*.html")] == [True, True]
    assert "other exercises" in prepare("ada,Ada", "--exercises", "pencil-rule").err


def test_someone_who_leaves_is_out_of_the_key_and_the_marks_until_they_return(prepare, cli):
    prepare("ada,Ada\nbo,Bo")
    assert "Has left:   Bo (bo)" in prepare("ada,Ada").out
    assert not any("<bdi>Bo" in text_of(path) for path in CLASS.glob("*.html"))
    Path("in").mkdir()
    shutil.copy(HANDOUTS / "assignment-bo.ipynb", "in")
    told = cli("class", "grade", "in").out
    assert "no longer on the roster" in told and "Marked 0 of 1 student." in told
    assert "Bo" not in text_of(CLASS / "marks.csv")
    assert "Has joined: Bo (BO)\nNo handout is new" in prepare("BO,Bo\nada,Ada").out
    assert "<bdi>Bo" in text_of(CLASS / "answer-key.html") and len(list(HANDOUTS.iterdir())) == 4


@pytest.mark.parametrize(
    ("roster", "options", "cause"),
    [
        ("id,name,email\n01,Ada,a@x\n,Late,l@x", [], "Line 3 of roster.csv has no id"),
        (
            "id,name,email\n01,Ada,a@x",
            ["--id-column", "email"],
            "Ada has the id 01 in this class, but a@x",
        ),
        ("name,email\nAda,a@x", [], "Cannot find the students' ids under 'id'"),
        ("id,name\n01,Aaron\n02,Ada", [], "The id 01 belongs to Ada"),
        ("id,name\n1,Ada", [], "Ada has the id 01 in this class, but 1 on the roster"),
        ("id,name\n7,Zed", [], "Nobody on this roster is in the class"),
    ],
)
def test_a_roster_that_would_mix_students_up_changes_nothing(prepare, cli, roster, options, cause):
    prepare("01,Ada", "--exercises", "pencil-rule")
    files = everything()
    Path("roster.csv").write_text(roster, encoding="utf-8")
    stopped = cli("class", "prepare", "roster.csv", *options)
    assert stopped.code == 1 and cause in stopped.err
    assert everything() == files


def test_the_columns_are_chosen_once(cli):
    Path("roster.csv").write_text("Nr;Vorname;Nachname;ID\n7;Zoë;Müller;x\n", encoding="utf-8")
    columns = ["--id-column", "nr", "--name-column", "Vorname", "--name-column", "Nachname"]
    for options in (columns, []):
        assert "the column 'Nr'" in cli("class", "prepare", "roster.csv", *options).out
    assert "Zoë Müller (7)" in text_of(HANDOUTS / "assignment-7.ipynb")


def test_odd_ids_and_names_stay_text_and_stay_in_the_folder(prepare):
    prepare("../../a.b,<script>alert(1)</script>\na-b,`![](x)` $1 $2", "--exercises", "pencil-rule")
    notebooks = sorted(path.name for path in Path().rglob("*.ipynb"))
    assert notebooks == ["assignment-a-b-no2.ipynb", "assignment-a-b.ipynb"]
    assert not any("<script>" in text_of(page) for page in CLASS.rglob("*.html"))
    head = json.loads(text_of(HANDOUTS / notebooks[0]))["cells"][0]["source"]
    assert "For `'![](x)' $1 $2 (a-b)`" in head


def test_a_class_outlives_new_wording_but_not_new_answers(prepare, cli, monkeypatch):
    prepare("ada,Ada", "--exercises", "pencil-rule")
    original = bank.Exercise.question

    def reworded(*arguments):
        return replace(original(*arguments), text="In other words: 20 turns?")

    monkeypatch.setattr(bank.Exercise, "question", reworded)
    assert prepare("ada,Ada").code == 0
    monkeypatch.setattr(bank.Exercise, "question", lambda one, *_: original(one, "someone else"))
    assert "the marks would be wrong" in cli("class", "grade", HANDOUTS).err


def test_each_worksheet_prints_on_one_page(prepare, chromium):
    from playwright.sync_api import sync_playwright

    prepare("ada,Ada\nmaryam,مریم میرزاخانی")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto((CLASS / "worksheets.html").resolve().as_uri())
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True, True]
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 2
