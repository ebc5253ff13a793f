import pytest

import lesson_kit as kit
from lesson_kit.analysis.remedies import ranked_models, ranked_remedies
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage


def by_name(rows):
    return {row.name: row for row in rows}


def test_remedies_are_ranked_by_what_each_what_if_saves():
    job = kit.load("first-job")
    ranked = ranked_remedies(job)
    assert [row.saved for row in ranked] == sorted((row.saved for row in ranked), reverse=True)
    rows = by_name(ranked)
    capped = kit.what_if(job, cap=10_000)
    assert rows["cap results at 10,000 characters"].saved == job.cost - capped.cost
    assert rows["cache for 5 minutes"].cost == kit.what_if(job, cache="5m").cost
    assert "cache 5m" in rows["cap + cache + budget"].note


def test_a_cache_that_always_expires_costs_more_than_it_saves():
    ranked = ranked_remedies(kit.estimate(gap=600))
    assert (ranked[-1].name, ranked[-1].note) == ("cache for 5 minutes", "costs more than it saves")
    assert ranked[-1].saved < 0 < by_name(ranked)["cache for 1 hour"].saved


def test_compacting_a_short_cached_session_costs_more_than_it_saves():
    ranked = ranked_remedies(kit.estimate(20, cache="5m"))
    compact = next(row for row in ranked if row.name.startswith("compact"))
    assert compact.saved < 0 < compact.tokens_saved


def test_what_cannot_be_sent_comes_last_and_says_so():
    ranked = ranked_remedies(kit.estimate(1000))
    assert [row.fits for row in ranked] == [True, True, False, False, False, False]
    assert all(row.note == "over the window from turn 607" for row in ranked[2:])


def test_one_turn_leaves_nothing_to_compact():
    assert by_name(ranked_remedies(kit.estimate(1)))["compact"].saved == 0


def test_what_the_source_lacks_is_unknown_or_assumed_in_the_open():
    step = (Part("unexplained", 5000),)
    turns = [Turn(Usage(5000 * n), step, gaps=("cache_split",)) for n in range(1, 9)]
    table = kit.remedies(kit.Session("sizes alone", "reported", turns))
    assert table["saved"].isna().tolist() == [name.startswith("cap") for name in table["remedy"]]
    for words in ("projected", "acts the same", kit.MODEL, "no cache"):
        assert words in table.head(1)._repr_html_()


def test_an_unpriced_session_is_ranked_by_tokens():
    turns = [Turn(t.usage, t.added, "house") for t in kit.estimate(big_reads={2: 90_000}).turns]
    ranked = ranked_remedies(kit.Session("unpriced", "reported", turns))
    assert all(row.saved is None for row in ranked)
    assert ranked[0].tokens_saved == max(row.tokens_saved for row in ranked) > 0


def test_models_are_compared_with_their_own_tokenizers():
    session = kit.estimate(200)
    table = kit.compare_models(session).set_index("model")
    sent = table["tokens_sent"]
    assert sent["claude-sonnet-4-6"] < sent["claude-sonnet-5-6"] == session.tokens_sent
    assert table["cost"]["claude-sonnet-5-6"] == pytest.approx(float(session.cost) / 2)
    assert table["note"].iloc[-1].startswith("over the window")
    assert len(ranked_models(session, "claude-haiku-5-5")) == 1


@pytest.mark.parametrize("models", [[], ["claude-nothing"], [5]])
def test_bad_models_are_refused(models):
    with pytest.raises(kit.KitError, match=r"model|claude-nothing"):
        kit.compare_models(kit.estimate(), models)
