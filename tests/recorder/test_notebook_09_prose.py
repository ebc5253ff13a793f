"""Notebook 9: what it says about its figures, and what a learner will change in it."""

import re

import nbformat
import pytest

import lesson_kit as kit
from lesson_kit.core.files import NOTEBOOKS

CELLS = nbformat.read(NOTEBOOKS / "09_your_own_agent.ipynb", as_version=4).cells
CODE = [cell.source for cell in CELLS if cell.cell_type == "code"]


def run(until, old="", new=""):
    """Run the cells until one sets the name `until`, with a learner's edit. Returns the names."""
    assert old in "".join(CODE)
    names = {}
    for code in CODE:
        if until not in names:
            exec(code.replace(old, new).replace("plot.sizes(first)", ""), names)
    return names


@pytest.fixture(scope="module")
def names():
    return run("chat")


@pytest.fixture(scope="module")
def advice(names):
    return {one.kind: one for one in kit.report(names["first"]).advice}


def test_three_tools_run_for_twenty_turns_and_the_cache_saves_most(names, advice):
    first = names["first"]
    assert len(first.sizes) == 20
    assert len({tool for turn in first.turns for tool in turn.called}) == 3
    assert list(advice) == ["cache", "result", "budget", "model"]
    assert advice["cache"].saved + advice["result"].saved > first.cost


@pytest.mark.parametrize("kind", ["cache", "model"])
def test_advice_that_is_pasted_saves_what_it_said(names, advice, kind):
    option = re.search(r'Pass (\w+=(?:\{.*?\}|".*?"))', advice[kind].text)[1]
    saved = names["first"].cost - eval(f"rehearse({option})", names).cost
    assert float(saved) == pytest.approx(float(advice[kind].saved), rel=0.01)
    assert option.partition("=")[2] in "".join(CODE)


def test_compacting_at_the_advised_size_saves_more_than_it_said(names, advice):
    budget = re.search(r"passes ([\d,]+) tokens", advice["budget"].text)[1]
    assert f"budget={budget.replace(',', '_')})" in "".join(CODE)
    assert names["first"].cost - names["tried"]["compacting"].cost > advice["budget"].saved


def test_only_the_advised_cap_meets_the_target(names, advice):
    assert all(session.peak > 0.9 * names["first"].peak for session in names["tried"].values())
    assert "10,000 characters in the tool" in advice["result"].text
    capped = run("first", "join(lines)", "join(lines)[-10_000:]")["first"]
    assert capped.peak < 9_000 < names["lean"].peak
    saved = names["first"].cost - capped.cost
    assert float(saved) == pytest.approx(float(advice["result"].saved), rel=0.02)


@pytest.mark.parametrize("value", ["17", "None", "{(1, 2): {3}}"])
def test_a_tool_may_return_any_value(value):
    assert run("first", "list(range(101, 118))", value)["first"].finished


def test_a_cut_call_or_a_short_loop_is_an_error_and_not_well_done(names):
    with pytest.raises(kit.KitError, match=r"find_orders.*max_tokens"):
        names["rehearse"](max_tokens=20)
    with pytest.raises(RuntimeError, match="not done"):
        run("first", "range(50)", "range(19)")


def test_the_last_request_of_the_chat_is_the_largest(names):
    chat = names["chat"]
    assert len(chat.sizes) == 5 and chat.sizes[-1] == chat.peak
    assert chat.answer == "You are welcome."


def test_the_real_log_gets_other_advice_than_the_rehearsal(advice):
    assert kit.report(kit.load("real-compaction")).advice[0].text[:15] != advice["cache"].text[:15]
