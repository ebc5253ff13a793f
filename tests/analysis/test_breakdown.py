from decimal import Decimal

import pytest
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.breakdown import ranked_calls, tokens_sent_by_kind
from lesson_kit.analysis.misses import find_misses
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage


def session_of(*additions):
    turns, size = [], 0
    for added in additions:
        size += sum(part.tokens for part in added)
        turns.append(Turn(Usage(size), tuple(added), "claude-opus-5-5"))
    return kit.Session("made up", "reported", turns)


def result(tool, tokens):
    return Part("tool_result", tokens, tool, characters=4 * tokens)


def cleared(kind="unexplained"):
    """Request 4 loses all of the first result and a quarter of the second."""
    return session_of(
        [Part("prefix", 1000)],
        [result("old", 10_000)],
        [result("new", 8000)],
        [Part("model", 100), Part(kind, -12_000)],
        [Part("model", 100)],
    )


@pytest.mark.parametrize("kind", ["unexplained", "tool_result"])
def test_cleared_history_comes_out_of_the_oldest_results(kind):
    session = cleared(kind)
    table = kit.breakdown(session, by="tool")
    assert table["old"].tolist() == [0, 10_000, 10_000, 0, 0]
    assert table["new"].tolist() == [0, 0, 8000, 6000, 6000]
    assert table.sum(axis=1).tolist() == session.sizes
    assert tokens_sent_by_kind(session) == {"prefix": 5000, "model": 300, "tool_result": 40_000}


def test_a_cleared_result_stops_costing():
    figures = {c.part.tool: (c.times_sent, c.tokens_sent, c.cost) for c in ranked_calls(cleared())}
    assert figures == {"old": (2, 20_000, Decimal("0.08")), "new": (3, 20_000, Decimal("0.08"))}


def test_clearing_a_capped_result_frees_only_what_was_kept():
    sizes = kit.what_if(cleared(), cap=8000).sizes
    assert sizes == pytest.approx([1000, 3000, 5000, 2600, 2700], abs=20)


def test_the_largest_call_is_the_first_of_the_calls():
    columns = list(kit.breakdown(kit.estimate(big_reads={9: 30_000}), by="call"))
    assert columns[:3] == ["prefix", "model", "big read (turn 9)"]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (None, "expired"),
        ("tools", "tools changed"),
        ("system", "system prompt changed"),
        ("history", "earlier messages changed"),
    ],
)
def test_a_stated_cause_outranks_a_long_pause(changed, cause):
    session = kit.estimate(2, cache="5m", gap=600)
    session.turns[1] = replace(session.turns[1], changed=changed)
    assert [miss.cause for miss in find_misses(session)] == [cause]
