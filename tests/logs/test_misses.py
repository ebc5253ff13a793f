from decimal import Decimal

import pytest
from logs.made_up import SONNET, assistant, usage

import lesson_kit as kit
from lesson_kit.analysis.misses import Miss, find_misses

FIRST = assistant("a", usage(3, 0, 100_000))
AN_HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 10**6}}


def test_a_miss_costs_the_write_less_the_read_that_it_replaced(load):
    session = load(FIRST, assistant("b", usage(3, 20_000, 85_000), at=400))
    assert find_misses(session) == [Miss("main", 2, 80_000, 400, "expired", Decimal("0.384"))]
    assert list(kit.cache_misses(session)["cost"]) == [0.384]


def test_an_hours_cache_has_not_expired_after_ten_minutes_and_costs_more(load):
    first = assistant("a", usage(3, 0, 100_000, **AN_HOUR))
    [miss] = find_misses(load(first, assistant("b", usage(3, 0, 101_000, **AN_HOUR), at=600)))
    assert (miss.cause, miss.cost) == (
        "earlier content changed, or the API dropped it",
        Decimal("0.78"),
    )


def test_a_change_of_model_is_named(load):
    [miss] = find_misses(load(FIRST, assistant("b", usage(3, 0, 101_000), model=SONNET)))
    assert miss.cause == "model changed"


@pytest.mark.parametrize(
    "lines",
    [
        [FIRST, assistant("b", usage(3, 100_000, 40_000))],
        [assistant("a", 100_000), assistant("b", 110_000)],
        [FIRST, {"type": "system", "subtype": "compact_boundary"}, assistant("b", 9000)],
        [FIRST, assistant("b", usage(3, 0, 9000), isSidechain=True, agentId="x")],
        ["turn 1: request 9,000 tokens, reply 5", "turn 2: request 9,900 tokens, reply 5"],
    ],
    ids=["a large result", "no cache", "a compaction", "a subagent", "no split"],
)
def test_what_is_not_a_miss(load, lines):
    assert kit.cache_misses(load(*lines)).empty
