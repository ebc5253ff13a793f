import json
from decimal import Decimal
from statistics import median

import numpy as np
import pytest

import lesson_kit as kit
from lesson_kit.analysis.estimate import pencil_rule
from lesson_kit.analysis.window import overflow


def test_each_turn_adds_a_reply_and_a_result():
    session = kit.estimate(turns=4, prefix=1000, reply=100, result=400)
    assert session.sizes == [1000, 1500, 2000, 2500]
    assert session.source == "projected"
    assert session.cost == Decimal(7000 * 4 + 400 * 20) / 1_000_000


def test_a_big_read_is_sent_on_its_own_turn_and_every_later_one():
    extra = kit.estimate(big_reads={4: 30_000}).tokens_sent - kit.estimate().tokens_sent
    assert extra == 30_000 * 17


def test_the_pencil_rule_is_exact_for_even_steps_and_misses_an_early_read():
    even, early = kit.estimate(), kit.estimate(big_reads={2: 30_000})
    assert pencil_rule(20, even.sizes[0], even.sizes[-1]) == even.tokens_sent
    assert "exactly the sum" in even.notes[-1]
    assert early.tokens_sent - pencil_rule(20, early.sizes[0], early.sizes[-1]) == 30_000 * (
        19 - 10
    )
    assert f"{early.tokens_sent:,}" in early.notes[-1]
    assert "190 steps" in even.notes[0]


def test_the_cache_reads_the_last_request_and_writes_the_rest():
    usages = [turn.usage for turn in kit.estimate(3, 1000, 100, 400, cache="1h").turns]
    assert [usage.cache_read_input_tokens for usage in usages] == [0, 1000, 1500]
    assert [usage.cache_creation_1h_tokens for usage in usages] == [1000, 500, 500]


@pytest.mark.parametrize(
    ("gap", "cache", "hits"), [(300, "5m", 19), (301, "5m", 0), (301, "1h", 19)]
)
def test_a_gap_can_outlast_the_cache(gap, cache, hits):
    turns = kit.estimate(cache=cache, gap=gap).turns
    assert sum(turn.usage.cache_read_input_tokens > 0 for turn in turns) == hits


def test_nothing_is_cached_below_the_models_smallest_prefix():
    turns = kit.estimate(5, cache="5m", model="claude-haiku-4-5").turns
    assert [turn.usage.input_tokens for turn in turns] == [1000, 2650, 0, 0, 0]
    assert turns[2].usage.cache_read_input_tokens == 0


def test_a_budget_adds_a_billed_summary_and_starts_again():
    session = kit.estimate(6, 1000, 100, 2900, budget=8000, summary=500)
    assert session.sizes == [1000, 4000, 7000, 10_000, 13_055, 1520, 4520]
    assert session.turns[4].usage.output_tokens == 500


@pytest.mark.parametrize("off", [None, False, "none", "None", "off"])
def test_ways_to_say_none(off):
    assert kit.estimate(cap=off, cache=off, budget=off).turns == kit.estimate().turns


@pytest.mark.parametrize("on", [True, "5m", "5M", "5 minutes"])
def test_ways_to_say_five_minutes(on):
    assert kit.estimate(cache=on).turns == kit.estimate(cache="5m").turns != kit.estimate().turns


@pytest.mark.parametrize("bad", [-1, 0, 2.5, 10**12, float("nan"), float("inf"), "many", True])
@pytest.mark.parametrize(
    "name", ["turns", "prefix", "reply", "result", "cap", "budget", "summary", "gap"]
)
def test_a_bad_number_is_named(name, bad):
    with pytest.raises(kit.KitError, match=f"^{name} must be a whole number"):
        kit.estimate(**{name: bad})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"big_reads": {21: 100}}, "turn in big_reads"),
        ({"big_reads": {2: -5}}, "size in big_reads"),
        ({"big_reads": [4, 30_000]}, "big_reads must map"),
        ({"cache": "2h"}, "cache must be"),
        ({"cache": 0}, "cache must be"),
        ({"model": "claude-opsu"}, "claude-opsu"),
        ({"budget": 1500}, "budget must be at least 2,020"),
        ({"prefix": 300_000, "model": "claude-haiku-4-5"}, "prefix"),
    ],
)
def test_other_bad_arguments(arguments, cause):
    with pytest.raises(kit.KitError, match=cause):
        kit.estimate(**arguments)


def test_numbers_from_numpy_and_whole_floats():
    assert kit.estimate(np.int64(20), 1e3).sizes == kit.estimate().sizes


def test_passing_the_window_is_flagged_and_a_budget_mends_it():
    session = kit.estimate(1000)
    assert session.sizes[605] <= 1_000_000 < session.sizes[606]
    assert "over the window from turn 607" in repr(session)
    assert session.notes[0].startswith("This cannot run")
    mended = kit.what_if(session, budget=150_000)
    assert overflow(mended) is None
    assert "window" not in mended.name + "".join(mended.notes)


def test_like_claude_code_is_near_the_median_of_real_sessions(real):
    lines = (real / "sizes_more.jsonl").read_text(encoding="utf-8").splitlines()
    totals = [sum(json.loads(line)["sizes"][:20]) for line in lines]
    assert kit.estimate(like="claude-code").tokens_sent == pytest.approx(median(totals), rel=0.02)


@pytest.mark.parametrize("name", ["first-job", "first-job-ranges", "real-claude-code"])
def test_like_a_session_gives_its_total(name):
    session = kit.load(name)
    estimate = kit.estimate(like=session)
    assert estimate.sizes[0] == session.sizes[0]
    assert estimate.tokens_sent == pytest.approx(sum(session.sizes[:20]), rel=0.001)


def test_like_fills_in_only_what_is_left_out():
    assert kit.estimate(2, result=70, like="claude-code").sizes == [32_400, 32_900]
    assert kit.estimate(like="mini").sizes == kit.estimate(like=kit.load("first-job")).sizes
    compacted = kit.estimate(like="claude-code", budget=60_000)
    assert next(turn.size for turn in compacted.turns if turn.restart) == 32_400 + 12_020


def test_only_the_defaults_are_called_a_small_agent():
    assert "small agent" in "".join(kit.estimate().notes)
    for own in ({"like": "claude-code"}, {"prefix": 30_000, "result": 2000}):
        assert "small agent" not in "".join(kit.estimate(**own).notes)


def test_a_cap_does_not_cut_dense_text_that_is_shorter_than_it():
    whole = kit.estimate(result=6000).tokens_sent
    assert kit.estimate(result=6000, cap=10_000).tokens_sent < 0.6 * whole
    assert kit.estimate(result=6000, cap=10_000, characters_per_token=1.5).tokens_sent == whole


@pytest.mark.parametrize(
    ("name", "bad"),
    [("like", bad) for bad in ("cursor", 5, ["mini"], kit.Session("empty", "reported"))]
    + [("characters_per_token", bad) for bad in (0, -1, float("nan"), "4", True, None, 10**9)],
)
def test_a_bad_like_or_density_is_named(name, bad):
    with pytest.raises(kit.KitError, match=f"^{name} must be"):
        kit.estimate(**{name: bad})


@pytest.mark.parametrize(("cache", "is_told"), [(None, True), ("5m", False)])
def test_only_an_estimate_with_no_cache_is_told_that_claude_code_has_one(cache, is_told):
    notes = kit.estimate(like="claude-code", cache=cache).notes
    assert any("uses the cache" in note for note in notes) == is_told
