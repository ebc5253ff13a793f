"""Notebook 6: its experiments as they stand, each repair, and the figures in its prose."""

import nbformat
import pytest
from anthropic import BadRequestError
from refresh_notebooks import notebooks_named

import lesson_kit as kit
from lesson_kit.course import study
from lesson_kit.course.bank.caching import STARTER

CELLS = nbformat.read(*notebooks_named(["06"]), as_version=4).cells
PROSE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "markdown")
CODE = [cell.source for cell in CELLS if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    scope = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("06"))
        study._desk.cache_clear()
        for source in CODE:
            exec(source, scope)
        study._desk.cache_clear()
    return scope


@pytest.fixture
def rerun(names):
    """The session of an experiment, after a learner has edited its cell and run it again."""

    def run(session, *edits):
        [source] = [one for one in CODE if f"client, {session} =" in one]
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        exec(source, scope := dict(names))
        return scope[session]

    return run


def reads(session):
    return [turn.usage.cache_read_input_tokens for turn in session.turns]


def test_one_keyword_raises_the_bill_and_one_breakpoint_cuts_it(names):
    costs = [names[one].cost_text for one in ("no_cache", "one_keyword", "repaired")]
    assert costs == ["$1.91", "$2.39", "$0.16"]
    assert all(f"`{cost}`" in PROSE for cost in costs)
    assert float(names["one_keyword"].cost / names["no_cache"].cost) == pytest.approx(
        1.25, abs=0.01
    )
    assert [bool(read) for read in reads(names["repaired"])] == [False] + [True] * 39


def test_three_causes_give_the_same_picture(names):
    titles = {
        kit.plot.strips(names[one]).title for one in ("one_keyword", "with_a_clock", "at_night")
    }
    assert titles == {"40 requests cost $2.39, and the cache was written but never read"}


def test_running_an_experiment_again_gives_the_same_result(names, rerun):
    assert reads(rerun("repaired")) == reads(names["repaired"])


def test_the_time_must_come_after_the_breakpoint(rerun):
    repair = "system=[marked(POLICY), plain(now)]"
    assert repair in PROSE
    assert rerun("with_a_clock", ("system=[marked(now + POLICY)]", repair)).cost_text == "$0.16"
    assert not any(reads(rerun("with_a_clock", ("now + POLICY", "POLICY + now"))))


def test_breakpoints_that_stay_leave_a_tail_and_a_fifth_is_refused(names, rerun):
    stuck = names["long_chat"]
    assert len(set(reads(stuck)[3:])) == 1
    assert sum(stuck.cost_of(turn).input for turn in stuck.turns) > stuck.cost / 2
    keyword = ("messages=messages", 'messages=messages, cache_control={"type": "ephemeral"}')
    with pytest.raises(BadRequestError, match="maximum of 4"):
        rerun("long_chat", keyword)
    repaired = rerun("long_chat", keyword, ("marked(text) if day <= 3 else ", ""))
    assert "under `$0.50`" in PROSE
    assert repaired.cost < 0.5 < stuck.cost


def test_a_short_policy_is_not_cached_and_a_longer_one_costs_less(names, rerun):
    short, longer = names["short"], rerun("short", ("1_000", "2_000"))
    assert short.peak < 512 < reads(longer)[1]
    assert all(turn.usage.input_tokens == turn.size for turn in short.turns)
    assert longer.cost < short.cost


def test_pauses_choose_the_lifetime(names, rerun):
    an_hour = ('ttl="5m"', 'ttl="1h"')
    costs = [rerun("at_night", an_hour), rerun("at_night", an_hour, ("apart = 10", "apart = 90"))]
    assert [one.cost_text for one in costs] == ["$0.20", "$3.81"]
    assert all(f"`{one.cost_text}`" in PROSE for one in costs)
    assert float(costs[1].cost / names["no_cache"].cost) == pytest.approx(2, abs=0.01)


def test_each_order_of_the_tools_has_an_entry_of_its_own(names):
    assert [bool(read) for read in reads(names["two_orders"])] == [False] * 2 + [True] * 38


def test_the_bot_in_the_notebook_is_the_exercises_starter():
    assert STARTER.strip() in CODE


def test_in_the_real_session_a_write_is_over_twelve_times_a_read(names):
    rates = kit.rates(names["pi"].turns[0].model)
    assert 12 < rates.cache_write / rates.cache_read < 13


def test_its_misses_are_nearly_half_the_bill_and_seldom_follow_a_pause(names):
    misses = names["misses"]
    assert 0.45 < misses.cost.sum() / float(names["pi"].cost) < 0.5
    assert 0 < (misses.cause == "expired").sum() < len(misses) / 5


def test_its_misses_read_nothing_and_nearly_always_follow_the_user(names):
    assert names["read_nothing"] == len(names["misses"])
    assert names["after_user"] > 0.9 * len(names["misses"])
