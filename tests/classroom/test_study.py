import sys

import pytest

import lesson_kit as kit
from lesson_kit.classroom import bank, record, start_assignment
from lesson_kit.classroom.render import to_html

SUM = "three-part-sum"


@pytest.fixture
def said(capsys):
    def call(function, *arguments):
        capsys.readouterr()
        assert function(*arguments) is None
        return capsys.readouterr().out

    return call


def key(student="", purpose="study"):
    return bank.find(SUM).question(student, purpose).key


def stub(usage):
    """Not written yet."""
    ...


def not_implemented(usage):
    raise NotImplementedError


def test_no_answer_passes_quietly_and_leaves_no_file(said, tmp_path):
    for name in bank.exercises():
        assert [said(kit.check, name, blank) for blank in (..., None, "", "...")] == [""] * 4
    for unwritten in (stub, not_implemented, lambda *_: ...):
        assert said(kit.check, "write-request-size", unwritten) == ""
    assert not list(tmp_path.iterdir())


def test_wrong_tries_bring_the_hint_and_then_offer_the_solution(said):
    hint, first = bank.find(SUM).question().hint, key().mistakes[0]
    once = said(kit.check, SUM, first.answer)
    assert first.misconception in once and hint not in once
    assert said(kit.check, SUM, first.answer) == once
    twice = said(kit.check, SUM, 1)
    assert hint in twice and "kit.solution" not in twice
    assert f'kit.solution("{SUM}")' in said(kit.check, SUM, 2)
    assert key().shown in said(kit.solution, SUM)


@pytest.mark.parametrize(
    ("function", "told"),
    [
        (lambda usage: 1 / 0, "ZeroDivisionError"),
        (lambda usage: sys.exit(), "SystemExit"),
        (lambda: 5, "TypeError"),
        (lambda usage: print(usage.input_tokens), "`return`"),
        (lambda usage: 10**5000, "Not yet"),
        (12_345, "the function itself"),
    ],
)
def test_a_broken_function_is_told_what_happened(said, function, told):
    assert told in said(kit.check, "write-request-size", function)


def test_no_answer_makes_a_check_raise(said):
    for name in bank.exercises():
        for answer in (object(), {}, [1], b"1", 1j, "<b>", "\ud800", -1, 10**5000, print, str):
            assert "Right" not in said(kit.check, name, answer)


def test_a_mistyped_name_suggests_the_right_one():
    with pytest.raises(kit.KitError, match=SUM):
        kit.check("three-parts-sum", 1)


def test_progress_and_the_student_outlast_the_kernel(said, new_kernel):
    kit.student(" ADA ")
    kit.check(SUM, key("ada").right)
    kit.check(SUM, 1)
    kit.check("pencil-rule", 1)
    new_kernel()
    shown = said(kit.progress)
    assert f"✓\u00a0{SUM}" in shown and "✗\u00a0pencil-rule" in shown and "**1 of" in shown
    assert "Right" in said(kit.check, SUM, key("ada").right)
    kit.student(None)
    assert "**0 of" in said(kit.progress)
    assert "Not yet" in said(kit.check, SUM, key("ada").right)


def test_a_damaged_line_of_progress_loses_only_itself(said, tmp_path):
    kit.check(SUM, key().right)
    with (tmp_path / record.FILE_NAME).open("ab") as file:
        file.write(b'\n{"student": "\xff')
    kit.check("pencil-rule", bank.find("pencil-rule").question().key.right)
    assert "**2 of" in said(kit.progress)


def test_checks_work_where_progress_cannot_be_saved(said, tmp_path):
    (tmp_path / record.FILE_NAME).mkdir()
    assert "Right" in said(kit.check, SUM, key().right)
    assert "**1 of" in said(kit.progress) and "until a restart" in said(kit.progress)


def test_an_assignment_reveals_nothing(said):
    start_assignment("ada")
    mine = key("ada", "assignment")
    for answer in (mine.right, mine.right + 1, *(mistake.answer for mistake in mine.mistakes)):
        expected = f"Read as **{answer:,} tokens**. It will be marked after you hand it in.\n"
        assert said(kit.check, SUM, answer) == expected
    assert said(kit.check, "write-request-size", lambda usage: 1) == said(
        kit.check, "write-request-size", kit.request_size
    )
    assert f"{mine.right:,}" not in said(kit.solution, SUM) + said(kit.hint, SUM)
    assert "**0 of" in said(kit.progress)
    with pytest.raises(kit.KitError, match="cannot be changed"):
        kit.student("bo")


def test_feedback_holds_no_markup_and_no_mathematics():
    shown = to_html("<img src=x> ![](http://x) costs $4 or $5")
    assert "<img" not in shown and shown.count("<span>$</span>") == 2
