import runpy
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.forecast import FITTED
from lesson_kit.offline import Reply

SIZES = [16_000, 18_000, 26_000, 31_000, 32_500]
CACHE = {"type": "ephemeral"}


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=30), st.integers(1, 200))
def test_the_range_surrounds_the_total_and_keeps_what_was_seen(sizes, turns):
    result = kit.forecast(sizes, turns)
    assert sum(sizes[:turns]) <= result.low <= result.total <= result.high
    assert len(result.sizes) == turns
    assert list(result.sizes[: len(sizes)]) == sizes[:turns]


def test_one_big_read_is_carried_but_not_expected_again():
    plain = kit.forecast([1000, 2000, 3000, 4000, 5000])
    read = kit.forecast([1000, 2000, 33_000, 34_000, 35_000])
    assert read.total > plain.total + 30_000 * 18
    assert read.step < 2 * plain.step


def test_nearly_even_steps_are_believed_and_uneven_ones_are_not():
    nearly_even, uneven = ([9000, 10_000, 11_000, 10_000], [1000, 25_000, 4000, 10_000])
    assert kit.forecast(np.cumsum([1000, *nearly_even])).step == pytest.approx(10_000, rel=0.01)
    assert kit.forecast(np.cumsum([1000, *uneven])).step < 1.1 * FITTED.typical_step


def test_one_size_falling_sizes_and_more_sizes_than_turns():
    assert kit.forecast([1000]).total == 20 * 1000 + 190 * FITTED.typical_step
    falling = kit.forecast([9000, 8000, 3000])
    assert falling.sizes[3] == 3000 + FITTED.typical_step
    assert "fell" in repr(falling)
    whole = kit.forecast(SIZES, turns=3)
    assert whole.low == whole.total == whole.high == 60_000


@pytest.mark.parametrize("kind", [tuple, iter, np.array, pd.Series, np.float64])
def test_sizes_come_in_any_sequence(kind):
    assert kit.forecast(kind(SIZES)) == kit.forecast(SIZES)


def test_a_session_gives_its_main_threads_sizes():
    session = kit.estimate(5)
    assert kit.forecast(session) == kit.forecast(session.frame()["size"])
    assert "projected from the first 5" in repr(kit.forecast(session))


@pytest.mark.parametrize(
    "sizes",
    [[], 5, "1200", None, {1: 5}, [100, -1], [0], [1.5], [10**12], [np.nan], pd.DataFrame([SIZES])],
)
def test_bad_sizes_are_named(sizes):
    with pytest.raises(kit.KitError, match="sizes"):
        kit.forecast(sizes)


@pytest.mark.parametrize("turns", [0, -3, 2.5, 10**9])
def test_bad_turns_are_named(turns):
    with pytest.raises(kit.KitError, match=r"^turns"):
        kit.forecast(SIZES, turns)


def test_the_shipped_fit_meets_its_targets_on_groups_left_out(real):
    bench = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "forecast.py")
    runs = bench["real_runs"](real)
    recent = [run for run in runs if run.kind == "recent"]
    assert bench["fitted"](runs) == FITTED
    groups = {run.group for run in recent}
    fits = {g: bench["fitted"]([run for run in runs if run.group != g]) for g in groups}
    for count, most in [(5, 0.09), (10, 0.03)]:
        score = bench["score"](recent, fits, count)
        assert score.error <= most < score.line_error
        assert 0.75 <= score.coverage <= 0.9


@pytest.mark.parametrize("step", [0, 7, 100, 30_000])
def test_even_steps_of_any_size_continue(step):
    sizes = [1000 + step * n for n in range(30)]
    assert list(kit.forecast(sizes[:5], 30).sizes) == sizes


def test_the_range_holds_a_small_agents_own_uneven_steps():
    assert kit.forecast([1000, 1100, 1500, 1650, 1950]).low < 7200 + 15 * 1950 + 120 * 238


def test_sizes_past_the_turns_are_said_to_be_left_out():
    assert "leaves out 2 later sizes: 63,500 more tokens" in repr(kit.forecast(SIZES, turns=3))


@given(st.lists(st.integers(1, 10**5), min_size=1, max_size=8), st.integers(1, 30))
def test_its_session_has_its_sizes_and_can_be_replayed(sizes, turns):
    ahead = kit.forecast(sizes, turns)
    assert tuple(ahead.session.sizes) == ahead.sizes
    assert kit.what_if(ahead.session, cache=None).sizes == ahead.session.sizes
    assert ahead.session.source == "projected"


@pytest.mark.parametrize("cache", [None, "5m", "1h"])
def test_a_session_goes_on_with_its_own_model_and_cache(cache):
    settings = {"prefix": 9000, "reply": 400, "cache": cache, "model": "claude-sonnet-4-6"}
    assert kit.forecast(kit.estimate(5, **settings)).session.cost == kit.estimate(**settings).cost


def test_plain_sizes_are_priced_on_stated_assumptions():
    session = kit.forecast(kit.estimate(5).sizes, model="claude-sonnet-4-6").session
    assert session.cost == kit.estimate(model="claude-sonnet-4-6").cost
    assert "no cache is assumed" in "".join(session.notes)


def test_another_model_for_a_session_is_refused_and_not_ignored():
    with pytest.raises(kit.KitError, match="what_if"):
        kit.forecast(kit.estimate(5), model="claude-haiku-4-5")


@pytest.mark.parametrize(("cache", "gap"), [("5m", 60), ("5m", 600), ("1h", 600), (None, 600)])
def test_a_forecast_keeps_the_pauses_and_the_misses_of_its_start(cache, gap):
    ahead = kit.forecast(kit.estimate(4, cache=cache, gap=gap), 20).session
    assert ahead.cost == kit.estimate(20, cache=cache, gap=gap).cost
    assert kit.what_if(ahead, cache="1h").cost == kit.estimate(20, cache="1h", gap=gap).cost


@pytest.mark.parametrize("cache", ["5m", "1h", None])
@pytest.mark.parametrize("seen", [3, 6, 7, 9])
def test_a_cache_is_kept_though_the_first_requests_were_too_small_for_it(cache, seen):
    def run(turns):
        return kit.estimate(turns, result=450, model="claude-haiku-4-5", cache=cache)

    assert kit.forecast(run(seen), 20).session.cost == run(20).cost


def test_a_small_run_remembers_the_cache_that_it_asked_for(tmp_path):
    def run(model, cache):
        return kit.mini.run(kit.connect(), "Count the tests.", model=model, cache=cache, quiet=True)

    asked = kit.load(run("claude-haiku-4-5", "5m").save(tmp_path / "run.jsonl"))
    assert all(turn.usage.input_tokens == turn.size for turn in asked.turns)
    ahead, plain = kit.forecast(asked).session, kit.forecast(run("claude-haiku-4-5", None)).session
    assert ahead.cost == kit.what_if(plain, cache="5m").cost < plain.cost / 3
    assert kit.report(ahead).advice == [] and kit.what_if(ahead, cache=None).cost == plain.cost
    assert kit.what_if(asked).turns == asked.turns
    on_opus = kit.what_if(asked, model="claude-opus-5-5")
    assert on_opus.cost == pytest.approx(run("claude-opus-5-5", "5m").cost, rel=Decimal("0.2"))


@given(
    seen=st.integers(3, 14),
    result=st.sampled_from([300, 1500, 4000]),
    cache=st.sampled_from([None, "5m", "1h"]),
    gap=st.sampled_from([20, 600, 5000]),
    budget=st.sampled_from([None, 12_000, 30_000]),
    model=st.sampled_from(["claude-opus-5-5", "claude-haiku-4-5"]),
)
@settings(max_examples=200)
def test_a_forecast_of_an_estimate_is_the_longer_estimate(seen, **numbers):
    ahead, whole = kit.forecast(kit.estimate(seen, **numbers), 25), kit.estimate(25, **numbers)
    assert (list(ahead.sizes), ahead.session.cost) == (whole.sizes, whole.cost)
    assert ahead.low <= ahead.total == whole.tokens_sent <= ahead.high
    assert len(ahead.low_sizes) == len(ahead.high_sizes) == len(ahead.sizes)


def test_a_forecast_says_that_it_keeps_the_budget():
    ahead = kit.forecast(kit.estimate(5, result=4000, budget=30_000))
    assert ahead.total == 359_070 and ahead.high < 808_500
    assert "budget of 30,000" in repr(ahead) and "20 turns, and 2 requests" in repr(ahead)
    assert kit.what_if(ahead.session, budget=None).tokens_sent == 808_500


def test_pauses_count_though_the_first_requests_were_too_small_to_miss():
    numbers = {"model": "claude-haiku-4-5", "cache": "5m", "gap": 600}
    ahead = kit.forecast(kit.estimate(3, **numbers)).session
    assert not any(turn.usage.cache_read_input_tokens for turn in ahead.turns)
    assert ahead.cost > kit.estimate(model="claude-haiku-4-5").cost


@pytest.mark.parametrize("caches_history", [False, True])
def test_an_agent_that_finds_only_its_system_prompt_goes_on_so(caches_history):
    def run(turns):
        system = [{"type": "text", "text": "Be kind. " * 400, "cache_control": CACHE}]
        client, session = kit.watch(kit.connect(script=lambda request: Reply("Fine.")))
        history = []
        for number in range(turns):
            clock = f"It is {100 + number}. " if caches_history else ""
            history += [{"role": "user", "content": "More words. " * 300}]
            client.messages.create(
                model=kit.MODEL,
                max_tokens=1000,
                system=[*system, {"type": "text", "text": f"{clock}Be brief."}],
                messages=history,
                **({"cache_control": CACHE} if caches_history else {}),
            )
            history += [{"role": "assistant", "content": "Fine."}]
        return session

    ahead, whole = kit.forecast(run(4), 8).session, run(8)
    assert ahead.sizes == whole.sizes
    assert ahead.cost == pytest.approx(whole.cost, rel=Decimal("0.01"))


def test_one_request_with_an_uncached_tail_does_not_turn_the_cache_off():
    start = kit.estimate(6, cache="5m")
    *earlier, last = start.turns
    odd = replace(last, usage=replace(last.usage, input_tokens=1650, cache_creation_input_tokens=0))
    ahead = kit.forecast(replace(start, turns=[*earlier, odd])).session
    assert ahead.cost == pytest.approx(kit.estimate(cache="5m").cost, rel=Decimal("0.03"))


def test_a_loop_that_was_seen_to_compact_goes_on_compacting():
    watched = replace(kit.estimate(12, result=4000, budget=30_000), limits=None)
    assert kit.forecast(watched, 20).total == 359_070
