import itertools
import re
from collections import Counter
from fractions import Fraction

import pytest

import lesson_kit as kit
from lesson_kit.core import prices
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, normal_id
from lesson_kit.course.question import DOLLARS, TOKENS, Function, Mistake, Number, Question

STUDENTS = ["", *(f"student{number}" for number in range(60))]
# An exercise with starting code runs a whole agent for each answer, and has tests of its own.
QUICK = {name: one for name, one in bank.exercises().items() if not one.question().starter}
every_exercise = pytest.mark.parametrize("exercise", QUICK.values(), ids=QUICK)


def question(name, student=""):
    return bank.find(name).question(student)


def students_for(exercise):
    """A function is tried in much the same way for everyone, and trying it takes time."""
    return STUDENTS[:3] if isinstance(exercise.question().key, Function) else STUDENTS


def figures(text):
    return [int(digits.replace(",", "")) for digits in re.findall(r"\d(?:[\d,]*\d)?", text)]


def test_each_main_notebook_has_at_least_four():
    per_notebook = Counter(exercise.notebook for exercise in bank.exercises().values())
    assert all(per_notebook[notebook] >= 4 for notebook in range(1, 6))


@every_exercise
def test_the_right_answer_passes_and_each_mistake_gets_its_own_feedback(exercise):
    for student in students_for(exercise):
        key = exercise.question(student).key
        assert key.mark(key.right).result == "right"
        assert len({mistake.feedback for mistake in key.mistakes}) == len(key.mistakes)
        for mistake in key.mistakes:
            verdict = key.mark(mistake.answer)
            assert (verdict.result, verdict.misconception) == ("wrong", mistake.misconception)
            assert mistake.feedback in verdict.feedback


@every_exercise
def test_the_answer_as_the_solution_prints_it_passes(exercise):
    for student in students_for(exercise):
        key = exercise.question(student).key
        typed = key.shown
        if isinstance(key, Function):
            scope = {}
            exec(typed.strip().removeprefix("```python").removesuffix("```"), scope)
            typed = scope[key.name]
        assert key.mark(typed).result == "right"


@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("three-part-sum", lambda fresh, read, written, reply: fresh + read + written),
        ("characters-over-four", lambda text, *parts: sum(parts) - text / 4),
        ("is-it-growing", lambda *n: sum(n[5:8]) - sum(n[1:4])),
        ("csv-tokens", lambda text, sample, tokens: text / sample * tokens),
        ("whole-request", lambda alone, system, tools: system + tools - alone),
        ("other-tokenizer", lambda count, a, b, c, d: count * (10 * a + b) / (10 * c + d)),
        (
            "whole-part-or-none",
            lambda top, used, kept, rows, all: (top - used - kept) * rows // all,
        ),
        ("prefix-every-turn", lambda guide, turns, used: guide * turns),
        ("one-read-many-turns", lambda tokens, first, last: tokens * len(range(first, last + 1))),
        ("dearest-read", lambda _, *n: max(n[::2], key=lambda t: n[n.index(t) + 1] * (21 - t))),
        ("cost-of-a-turn", lambda new, size, rate: size * rate / 1e6),
        ("cost-with-a-cache", lambda *n: (n[0] * 4 + n[3] * 0.2 + n[6] * 5) / 1e6),
        ("share-of-the-task", lambda task, first, read, rest: 100 * task / (read + rest)),
        ("room-for-the-reply", lambda window, *parts: window - sum(parts)),
        (
            "when-it-compacts",
            lambda budget, _, turn, size, step: next(
                later for later in itertools.count(turn) if size + (later - turn) * step > budget
            ),
        ),
        ("pencil-rule", lambda first, turns, last: turns * (first + last) / 2),
        ("twice-the-turns", lambda first, step, *_: sum(first + step * n for n in range(40))),
        ("price-the-session", lambda a, b, reply, i, o: (10 * (a + b) * i + 20 * reply * o) / 1e6),
    ],
)
def test_the_key_follows_from_the_figures_in_the_question(name, work):
    for student in STUDENTS:
        one = question(name, student)
        assert float(one.key.right) == pytest.approx(work(*figures(one.text)))


def test_the_key_follows_from_the_chart():
    for student in STUDENTS:
        total, step = question("sum-of-the-bars", student), question("tallest-step", student)
        assert total.key.right == sum(total.chart.sizes)
        rises = [after - before for before, after in itertools.pairwise(step.chart.sizes)]
        assert step.key.right == rises.index(max(rises)) + 2


@pytest.mark.parametrize(
    ("wrong", "misconception"),
    [
        (lambda sizes: sizes[-1], bank.LAST_BAR),
        (lambda sizes: sizes[0] * 20, bank.FIRST_BAR),
        (lambda sizes: round(sizes[-1] * 20, -4), "every request is the size of the last"),
    ],
)
def test_the_classic_misreadings_of_the_chart(wrong, misconception):
    one = question("sum-of-the-bars")
    assert one.key.mark(wrong(one.chart.sizes)).misconception == misconception


def test_an_estimate_states_its_tolerance_and_keeps_to_it():
    one = question("sum-of-the-bars")
    assert "Within 15%" in one.asked
    marks = [one.key.mark(one.key.right * share // 100).result for share in (84, 86, 114, 116)]
    assert marks == ["wrong", "right", "right", "wrong"]


def test_figures_are_drawn_again_until_the_answers_are_apart():
    def often_too_close(draw):
        mistake = Mistake("a slip", draw.number(90, 130), "No.")
        return Question("?", Number(100, TOKENS, [mistake], within_percent=10), "", "")

    exercise = bank.Exercise("close", 1, often_too_close)
    assert min(exercise.question(one).key.mistakes[0].answer for one in STUDENTS) * 0.9 > 110


def test_a_neighbours_number_is_seldom_right():
    keys = [
        [exercise.question(student).key for student in STUDENTS]
        for exercise in bank.exercises().values()
        if exercise.notebook <= 5 and isinstance(exercise.question().key, Number)
    ]
    copied = [
        mine.mark(theirs.right).result for row in keys for mine, theirs in itertools.pairwise(row)
    ]
    assert Fraction(copied.count("right"), len(copied)) < 0.06


def test_a_seed_gives_the_same_figures_everywhere():
    draw = Draw("ada")
    assert [draw.number(0, 999) for _ in range(3)] == [450, 820, 540]
    assert question("sum-of-the-bars", "ada").key.right == 807_015


def test_each_purpose_has_its_own_figures():
    exercise = bank.find("three-part-sum")
    purposes = ("study", "assignment", "worksheet")
    assert len({exercise.question("ada", purpose).text for purpose in purposes}) == 3


@pytest.mark.parametrize(
    "spellings",
    [
        ["ada lovelace", " Ada  LOVELACE\t", "ＡＤＡ\u00a0Lovelace", "\ufeffadalovelace"],
        ["Zoë", "Zoe\u0308", "ZOË"],
        ["1402", 1402, "۱۴۰۲", "١٤٠٢"],
        ["علی\u200cاکبر", "علي اكبر"],
    ],
)
def test_ways_of_typing_an_id_agree(spellings):
    assert len({normal_id(one) for one in spellings}) == 1


def test_a_change_of_price_moves_nothing(monkeypatch):
    def everything():
        return [one.asked + one.worked for one in map(question, QUICK)]

    before = everything()
    monkeypatch.setattr(prices, "_own_rates", {})
    kit.set_price(COURSE_MODEL, input=99, output=99, cache_read=99, cache_write=99)
    assert everything() == before


def test_to_the_cent_means_the_nearest_cent():
    key = Number(Fraction("2.244"), DOLLARS, [])
    marks = [key.mark(answer).result for answer in (2.23, 2.24, 2.244, "$2.24", 2.25)]
    assert marks == ["wrong", "right", "right", "right", "wrong"]
    halfway = Number(Fraction("2.245"), DOLLARS, [])
    assert halfway.mark(2.24).result == halfway.mark(2.25).result == "right"
    assert (key.accepted, halfway.accepted) == ("$2.24", "$2.24 ($2.24\u00a0to\u00a0$2.25)")


def test_a_percentage_is_shown_with_the_one_decimal_that_is_asked_for():
    usual = question("share-of-the-task")
    assert usual.key.shown == "2.3%" and "is 2.3%." in usual.solution
    assert [usual.key.mark(answer).result for answer in (2.3, 2.35, 2.4)] == [
        *["right"] * 2,
        "wrong",
    ]


def test_one_row_more_than_fits_is_wrong():
    for student in STUDENTS:
        key = question("whole-part-or-none", student).key
        assert key.mark(key.right + 1).result == "wrong"


def test_no_two_function_exercises_share_a_name():
    keys = [exercise.question().key for exercise in QUICK.values()]
    names = [key.name for key in keys if isinstance(key, Function)]
    assert len(set(names)) == len(names) > 5
