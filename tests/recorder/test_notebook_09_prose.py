"""What notebook 9 says in words about the figures in its cells."""

import nbformat
import pytest

import lesson_kit as kit
from lesson_kit.core.files import NOTEBOOKS


def run_rehearsals(edit=lambda code: code):
    """The names that the notebook's first part leaves, after a learner's `edit` to each cell."""
    names = {}
    for cell in nbformat.read(NOTEBOOKS / "09_your_own_agent.ipynb", as_version=4).cells:
        if cell.cell_type == "code" and "lean" not in names:
            exec(edit(cell.source).replace("kit.plot.sizes(first)", ""), names)
    return names


def test_three_tools_run_for_twenty_turns_and_the_cache_saves_what_was_advised():
    names = run_rehearsals()
    first, cached = names["first"], names["cached"]
    advice = kit.report(first).advice
    assert len(first.sizes) == 20
    assert len({tool for turn in first.turns for tool in turn.called}) == 3
    assert [one.kind for one in advice] == ["cache", "result", "budget", "model"]
    assert float(advice[0].saved) == pytest.approx(float(first.cost - cached.cost), rel=0.01)
    assert advice[0].saved + advice[1].saved > first.cost
    assert first.peak == cached.peak == names["lean"].peak > 8_000


def test_keeping_the_last_lines_of_the_log_meets_the_target():
    names = run_rehearsals(lambda code: code.replace("join(lines)", "join(lines[-20:])"))
    assert names["lean"].peak < 8_000


@pytest.fixture(scope="module")
def pi():
    return kit.load("real-pi")


def test_the_worst_of_several_hundred_results_is_an_early_read_carried_to_the_end(pi):
    calls = kit.calls(pi)
    worst = calls.iloc[0]
    assert 300 < len(calls) < 900
    assert (worst.call, worst.turn + worst.times_sent - 1) == ("read", len(pi.turns))
    assert worst.turn <= 10
    assert worst.cost / float(pi.cost) == pytest.approx(0.1, abs=0.02)


def test_a_write_is_over_twelve_times_a_read(pi):
    rates = kit.rates(pi.turns[0].model)
    assert 12 < rates.cache_write / rates.cache_read < 13


def test_misses_are_nearly_half_the_bill_and_seldom_follow_a_pause(pi):
    misses = kit.cache_misses(pi)
    assert 0.45 < misses.cost.sum() / float(pi.cost) < 0.5
    assert round(misses.cost.sum() / kit.calls(pi).cost.max()) == 4
    assert 0 < (misses.cause == "expired").sum() < len(misses) / 5


def test_misses_read_nothing_and_nearly_always_follow_the_user(pi):
    missed = [pi.turns[number - 1] for number in kit.cache_misses(pi).turn]
    assert {turn.usage.cache_read_input_tokens for turn in missed} == {0}
    assert sum("user" in [part.kind for part in turn.added] for turn in missed) > 0.9 * len(missed)


def test_pi_gets_other_advice_than_the_rehearsal(pi):
    assert kit.report(pi).advice[0].kind == "cache_miss"
