import json
import re
from pathlib import Path

import nbformat
import pytest
from classroom.students import key_of

from lesson_kit.classroom import bank
from lesson_kit.classroom.instructor.prepare import ASSIGNMENT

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


def test_preparing_again_adds_students_and_overwrites_nothing(prepare, cli):
    prepare("ada,Ada")
    files = {path: path.read_bytes() for path in CLASS.rglob("*.*")}
    assert cli("class", "roster.csv").code == 0
    assert {path: path.read_bytes() for path in CLASS.rglob("*.*")} == files

    changed = [HANDOUTS / "assignment-ada.ipynb", CLASS / "answer-key.html"]
    for path in changed:
        path.write_text("my work", encoding="utf-8")
    finished = prepare("ada,Ada\nbo,Bo")
    assert [text_of(path) for path in changed] == ["my work"] * 2
    assert "assignment-ada.ipynb" in finished.out and "answer-key-2.html" in finished.out
    assert (HANDOUTS / "assignment-bo.ipynb").exists()
    assert "other exercises" in prepare("ada,Ada", "--exercises", "pencil-rule").err


def test_odd_ids_and_names_stay_text_and_stay_in_the_folder(prepare):
    prepare("../../a.b,<script>alert(1)</script>\na-b,`![](x)` $1 $2", "--exercises", "pencil-rule")
    notebooks = sorted(path.name for path in Path().rglob("*.ipynb"))
    assert notebooks == ["assignment-a-b-no2.ipynb", "assignment-a-b.ipynb"]
    assert not any("<script>" in text_of(page) for page in CLASS.rglob("*.html"))
    head = json.loads(text_of(HANDOUTS / notebooks[0]))["cells"][0]["source"]
    assert "For `'![](x)' $1 $2 (a-b)`" in head


def test_a_class_from_another_version_of_the_exercises_is_not_graded(prepare, cli):
    prepare("ada,Ada")
    register = json.loads(text_of(CLASS / "class.json")) | {"fingerprint": "other"}
    (CLASS / "class.json").write_text(json.dumps(register), encoding="utf-8")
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
