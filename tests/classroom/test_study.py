import shutil
import sys
from pathlib import Path

import pytest

import lesson_kit as kit
from lesson_kit.classroom import start_assignment
from lesson_kit.course import bank
from lesson_kit.course.question import Question
from lesson_kit.course.study import PROGRESS_FILE, to_html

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


def test_no_answer_passes_quietly_and_leaves_no_file(said, tmp_path):
    for name in bank.exercises():
        assert [said(kit.check, name, blank) for blank in (..., None, "", "...")] == [""] * 4
    for unwritten in (stub, lambda *_: ...):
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
    assert "**1 of" in said(kit.progress)
    assert "Not yet" in said(kit.check, SUM, key("ada").right)


def test_a_damaged_line_of_progress_loses_only_itself(said, tmp_path):
    kit.check(SUM, key().right)
    with (tmp_path / PROGRESS_FILE).open("ab") as file:
        file.write(b'\n{"student": "\xff')
    kit.check("pencil-rule", bank.find("pencil-rule").question().key.right)
    assert "**2 of" in said(kit.progress)


def test_checks_work_where_progress_cannot_be_saved(said, tmp_path):
    (tmp_path / PROGRESS_FILE).mkdir()
    assert "Right" in said(kit.check, SUM, key().right)
    assert "**1 of" in said(kit.progress) and "until a restart" in said(kit.progress)


def test_an_assignment_reveals_nothing(said):
    start_assignment("ada")
    mine = key("ada", "assignment")
    for answer in (mine.right, mine.right + 1, *(mistake.answer for mistake in mine.mistakes)):
        read = f"Your answer was read as **{answer:,} tokens**."
        assert said(kit.check, SUM, answer) == f"{read} It will be marked after you hand it in.\n"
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


def test_an_assignment_says_that_a_function_crashes_and_nothing_more(said):
    start_assignment("ada")
    told = said(kit.check, "write-request-size", lambda usage: usage.input_tokns)
    assert "crashed" in told and "input_tokns" in told and "Not yet" not in told
    with pytest.raises(kit.KitError):
        kit.borrow_if_blank("write-request-size", stub)


def test_right_or_wrong_a_check_says_how_the_answer_was_read(said):
    assert f"read as **{key().right:,} tokens**" in said(kit.check, SUM, f"+{key().right:,}")
    assert "read as **12,000 tokens**" in said(kit.check, SUM, "12k")


def test_a_point_between_thousands_gets_a_question_back(said):
    assert "Do you mean `73253`?" in said(kit.check, SUM, 73.253)


def test_the_example_id_is_not_taken_for_a_students():
    with pytest.raises(kit.KitError, match="your own id"):
        kit.student("your id")


def test_a_comma_is_explained_and_proves_no_misconception(said):
    name = "one-read-many-turns"
    assert bank.find(name).question().key.mistakes[0].answer == 33_000
    told = said(kit.check, name, (33, 000 * 17))
    assert "**33,000 tokens**" in told and "comma" in told and bank.SENT_ONCE not in told
    told = said(kit.check, SUM, divmod(key().right, 1000))
    assert "Right" in told and "comma" in told
    for exercise in (SUM, "price-of-counting", "write-a-cap"):
        assert "comma" in said(kit.check, exercise, (33, 500 * 17))


def test_commas_are_mentioned_only_when_one_is_typed_even_straight_into_the_check(said):
    assert "comma" not in said(kit.exercise, SUM) + said(kit.check, SUM, 5)
    told = said(kit.check, SUM, *divmod(key().right, 1000))
    assert "Right" in told and "comma" in told


def test_a_new_student_reaches_a_notebook_that_is_open(said, tmp_path):
    kit.exercise(SUM)
    with (tmp_path / PROGRESS_FILE).open("ab") as from_another_kernel:
        from_another_kernel.write(b'\n{"student":"ada"}')
    assert "Run the question's cell again" in said(kit.check, SUM, key().right)
    assert "Right" in said(kit.check, SUM, key("ada").right)
    assert "`ada`" in said(kit.exercise, SUM)
    assert "Not yet" in said(kit.check, SUM, key().right)


def test_released_progress_is_all_kept(said, tmp_path):
    released = Path(__file__).parents[1] / "released" / "ba7cc13" / "progress.jsonl"
    shutil.copy(released, tmp_path / PROGRESS_FILE)
    shown = said(kit.progress)
    assert f"✓\u00a0{SUM}" in shown and "✓\u00a0pencil-rule" in shown
    assert "✗\u00a0sum-of-the-bars" in shown
    assert "`20270001`" in said(kit.exercise, SUM)


def test_only_a_blank_function_is_replaced_and_the_borrowed_one_earns_nothing(said, capsys):
    assert kit.borrow_if_blank("write-request-size", len) is len
    assert "not right yet" in capsys.readouterr().out
    assert kit.borrow_if_blank("write-request-size", kit.request_size) is kit.request_size
    assert capsys.readouterr().out == ""
    borrowed = kit.borrow_if_blank("write-a-cap", stub)
    assert "borrow" in capsys.readouterr().out
    assert len(borrowed("x" * 5000, 1000)) < 1100
    assert said(kit.check, "write-a-cap", borrowed) == ""
    assert "**0 of" in said(kit.progress)


def test_each_student_gets_a_starter_file_which_is_never_overwritten(monkeypatch):
    def make(draw):
        return Question("?", key(), "", "", starter=f"size = {draw.number(0, 10**6)}\n")

    monkeypatch.setitem(bank.exercises(), "my-start", bank.Exercise("my-start", 9, make))
    usual = kit.starter_file("my-start")
    assert usual.name == "my_start.py" and usual.read_text(encoding="utf-8").startswith("size = ")
    usual.write_text("my work", encoding="utf-8")
    assert kit.starter_file("my-start").read_text(encoding="utf-8") == "my work"
    kit.student("Ada")
    assert kit.starter_file("my-start").name == "my_start_ada.py"
    kit.student("../ada")
    personal = kit.starter_file("my-start")
    assert personal != usual and personal.parent == usual.parent
