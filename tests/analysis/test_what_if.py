import functools
import json
from itertools import pairwise

import pytest
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.what_if import SAME_AGENT
from lesson_kit.core.turn import Part
from lesson_kit.core.usage import Usage
from lesson_kit.recordings import record

SHIPPED = sorted(path.stem for path in (kit.DATA / "sessions").glob("*.jsonl"))
rerun = functools.cache(record)


@pytest.fixture(scope="module")
def logs(real):
    expected = json.loads((real / "logs" / "expected.json").read_text(encoding="utf-8"))
    return [kit.load(real / "logs" / log["file"]) for log in expected.values()]


@pytest.fixture
def pasted(tmp_path):
    lines = [f"turn {n}: request {3000 * n:,} tokens, reply 80" for n in range(1, 15)]
    (tmp_path / "lines.txt").write_text("\n".join(lines), encoding="utf-8")
    return kit.load(tmp_path / "lines.txt")


def hits(session):
    """For each request: did it read nearly all of the one before from the cache?"""
    return [
        turn.usage.cache_read_input_tokens > 0.99 * last.size
        for last, turn in pairwise(session.thread())
    ]


@pytest.mark.parametrize("name", SHIPPED)
def test_nothing_changed_gives_back_a_shipped_session(name):
    session = kit.load(name)
    same = kit.what_if(session)
    assert same.turns == session.turns
    assert same.turns[0] is not session.turns[0]
    assert (same.cost, same.source, same.notes[0]) == (session.cost, "projected", SAME_AGENT)


def test_settings_that_change_nothing_give_back_a_real_log(logs):
    for log in logs:
        for settings in ({}, {"cap": 10**9}, {"cap": None}):
            same = kit.what_if(log, **settings)
            assert (same.turns, same.unattributed) == (log.turns, log.unattributed)


@pytest.mark.parametrize(
    ("settings", "within"),
    [
        ({"cap": 10_000}, 0.02),
        ({"cap": 2000, "cache": "1h"}, 0.02),
        ({"cache": "5m"}, 0.02),
        ({"budget": 30_000}, 0.05),
        ({"budget": 10_000, "cap": 10_000, "cache": "1h"}, 0.05),
        ({"model": "claude-haiku-4-5", "cache": "5m"}, 0.05),
    ],
)
def test_a_prediction_matches_really_running_mini_again(settings, within):
    truth = rerun("first-job", **settings)
    summaries = [a.usage.output_tokens for a, b in pairwise(truth.turns) if b.restart]
    assert bool(summaries) == ("budget" in settings)
    summary = sum(summaries) // len(summaries) if summaries else None
    predicted = kit.what_if(kit.load("first-job"), **settings, summary=summary)
    assert len(predicted.turns) == len(truth.turns)
    assert predicted.tokens_sent == pytest.approx(truth.tokens_sent, rel=within)
    assert float(predicted.cost) == pytest.approx(float(truth.cost), rel=within)


def test_turning_the_cache_off_gives_the_uncached_recording():
    uncached = kit.what_if(kit.load("first-job-cached"), cache=None)
    assert uncached.cost == kit.load("first-job").cost


@pytest.mark.parametrize("settings", [{"budget": None}, {"cap": 10_000}])
def test_a_compaction_that_would_not_happen_is_undone(settings):
    predicted, truth = kit.what_if(kit.load("long-job"), **settings), rerun("long-job", **settings)
    assert not any(turn.restart for turn in predicted.turns)
    assert predicted.sizes == pytest.approx(truth.sizes, rel=0.02)


def test_the_recorded_budget_changes_nothing():
    session = kit.load("long-job")
    assert kit.what_if(session, budget=150_000).turns == session.turns


def test_a_real_compaction_is_undone_with_a_note():
    session = kit.load("real-compaction")
    unbounded = kit.what_if(session, budget=None)
    assert unbounded.sizes[-1] > max(session.sizes)
    assert any("1 recorded, 0 replayed" in note for note in unbounded.notes)


def test_a_cap_keeps_a_logs_own_misses():
    session = kit.load("real-pi")
    capped = kit.what_if(session, cap=2000)
    assert capped.tokens_sent < 0.9 * session.tokens_sent
    recorded, replayed = (
        [turn.usage.cache_read_input_tokens == 0 for turn in one.turns] for one in (session, capped)
    )
    assert sum(recorded) > 20
    assert replayed == recorded
    assert capped.cost > kit.what_if(kit.what_if(capped, cache=None), cache="5m").cost


def test_a_longer_lifetime_mends_only_the_misses_that_a_gap_caused():
    turns = kit.estimate(5, cache="5m").turns
    for index in (2, 4):
        turns[index] = replace(turns[index], usage=Usage(0, 0, turns[index].size))
    turns[4] = replace(turns[4], seconds=1000)
    session = kit.Session("two misses", "reported", turns)
    assert hits(session) == [True, False, True, False]
    longer = kit.what_if(session, cache="1h")
    assert hits(longer) == [True, False, True, True]
    assert hits(kit.what_if(longer, cache="5m")) == hits(session)


def test_a_cap_that_was_already_applied_cannot_be_lifted():
    capped = kit.load("first-job-capped")
    for cap in (None, 50_000):
        lifted = kit.what_if(capped, cap=cap)
        assert lifted.sizes == capped.sizes
        assert "at least" in lifted.name
        assert any("cannot be put back" in note for note in lifted.notes)
    assert "at least" not in kit.what_if(kit.load("first-job"), cap=None).name


def test_another_model_has_its_own_tokenizer_window_and_tiers():
    session = kit.estimate(3, prefix=256_000, reply=128, result=128)
    older = kit.what_if(session, model="claude-haiku-4-5")
    assert older.sizes == [200_000, 200_200, 200_400]
    assert "over the window from turn 2" in older.name
    tiered = kit.what_if(kit.estimate(2, 100_000), model="claude-haiku-5-5")
    first, second = (tiered.cost_of(turn).input / turn.size for turn in tiered.turns)
    assert second == 5 * first


def test_a_request_that_the_api_took_is_not_called_too_long():
    too_long = kit.estimate(200, model="claude-haiku-4-5")
    assert "over the window" in kit.what_if(too_long, cache="5m").name
    taken = replace(too_long, source="reported")
    assert "over the window" not in kit.what_if(taken, cache="5m").name


def test_a_model_that_the_user_priced(monkeypatch):
    monkeypatch.setattr("lesson_kit.core.prices._own_rates", {})
    kit.set_price("house-model", input=1, output=0)
    moved = kit.what_if(kit.estimate(), model="house-model")
    assert moved.cost * 1_000_000 == kit.estimate().tokens_sent
    assert "tokenizers may differ" in moved.notes[1]
    assert "window of house-model is unknown" in moved.notes[2]


def test_passes_and_unattributed_tokens_follow_the_change():
    session = kit.estimate(2, result=10_000, cache="5m")
    last = session.turns[1]
    session.turns[1] = replace(last, usage=replace(last.usage, passes=(last.usage, last.usage)))
    session.unattributed = (Usage(0, 5000, 0, 1000, model=kit.MODEL),)
    assert kit.what_if(session).cost == session.cost
    changed = kit.what_if(session, cap=1000, cache=None, model="claude-sonnet-5-5")
    assert changed.cost * 1_000_000 == (
        (1000 + 2 * changed.sizes[1] + 5000) * 2 + (3 * 150 + 1000) * 10
    )


def test_pasted_lines_get_what_ifs_with_their_assumptions(pasted):
    assert kit.what_if(pasted).cost is None
    cached = kit.what_if(pasted, cache="5m")
    assert f"{kit.MODEL} is assumed" in cached.notes[1] and "no cache is" in cached.notes[2]
    assert cached.cost < kit.what_if(pasted, cache=None).cost
    assert kit.what_if(pasted, model="claude-sonnet-4-6").sizes == pasted.sizes
    capped = kit.what_if(pasted, cap=100)
    assert capped.sizes == pasted.sizes
    assert any("which tokens were tool results" in note for note in capped.notes)


def test_a_drop_may_have_removed_what_the_cap_cut():
    session = kit.estimate(3, big_reads={2: 20_000})
    left = (Part("prefix", 1000), Part("unexplained", 18_000))
    session.turns[2] = replace(session.turns[2], usage=Usage(19_000), added=left, restart="drop")
    capped = kit.what_if(session, cap=10_000)
    assert capped.sizes[2] == capped.sizes[1] < 6000


@pytest.mark.parametrize("session", ["first-job", None, kit.Session("empty", "reported")])
def test_what_is_not_a_session_is_refused(session):
    with pytest.raises(kit.KitError, match="session"):
        kit.what_if(session, cap=1000)


def test_a_smaller_prefix_is_carried_through_the_cache_and_a_compaction():
    settings = {"turns": 40, "cache": "5m", "budget": 50_000}
    smaller = kit.what_if(kit.estimate(prefix=20_000, **settings), prefix=5000)
    assert smaller.turns == kit.estimate(prefix=5000, **settings).turns
    assert smaller.what_if


def test_a_prefix_leaves_alone_a_thread_that_has_another():
    main, helper = kit.estimate(2, 9000), kit.estimate(2, 3000)
    main.turns += [replace(turn, thread="helper") for turn in helper.turns]
    sizes = [turn.size for turn in kit.what_if(main, prefix=1000).turns]
    assert sizes == [1000, 2650, 3000, 4650]


@pytest.mark.parametrize("bad", [-1, 2.5, "small", True])
@pytest.mark.parametrize("name", ["prefix", "reread"])
def test_a_bad_size_is_named(name, bad):
    with pytest.raises(kit.KitError, match=f"^{name} must be a whole number"):
        kit.what_if(kit.estimate(), **{name: bad})


def test_a_result_near_a_round_length_is_not_taken_for_a_cut_one():
    session = kit.estimate(3, result=999, characters_per_token=5)
    assert session.turns[1].added[1].characters == 4995
    for source in (session, replace(session, limits=None)):
        assert "at least" not in kit.what_if(source, cap=None).name


def test_without_recorded_limits_a_compaction_stays_and_a_note_says_so():
    capped = kit.what_if(replace(kit.load("long-job"), limits=None), cap=10_000)
    assert sum(turn.restart == "summary" for turn in capped.turns) == 1
    assert any("stay where they were recorded" in note for note in capped.notes)


def test_ones_own_loop_is_taken_to_compact_at_the_size_where_it_did():
    own = replace(kit.estimate(40, budget=20_000), limits=None)
    capped = kit.what_if(own, cap=2000)
    truth = kit.estimate(40, budget=20_000, cap=2000)
    assert len(capped.turns) == len(truth.turns) < len(own.turns)
    assert capped.tokens_sent == pytest.approx(truth.tokens_sent, rel=0.05)
    assert any("budget is taken to be" in note for note in capped.notes)


def test_a_warning_about_the_window_is_not_carried_into_a_what_if_that_fits(tmp_path):
    too_long = kit.load(kit.estimate(700).save(tmp_path / "long.jsonl"))
    assert "over the window" in too_long.name
    assert kit.what_if(too_long, budget=100_000).name == "estimate, budget 100,000"


def test_a_claude_code_log_restarts_as_real_ones_do():
    log = kit.load("real-claude-code")
    restart = next(turn for turn in kit.what_if(log, budget=50_000).thread() if turn.restart)
    assert restart.size - log.sizes[0] == 12_020
