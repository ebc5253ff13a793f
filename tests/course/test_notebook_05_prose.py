"""What notebook 5 says in words about the figures in its cells."""

import pytest
from course.learner import notebook

import lesson_kit as kit
from lesson_kit.analysis.breakdown import ranked_calls
from lesson_kit.analysis.remedies import ranked_remedies
from lesson_kit.course.bank.estimates import largest_cap

JOB = kit.load("first-job")

five = notebook("05")


def test_the_bill_by_hand_is_right_once_it_knows_of_the_cache(five):
    assert five.simple_bill != five.mine.cost == five.bill
    assert max(ranked_calls(five.mine), key=lambda call: call.part.tokens).part.tool == "read_file"


def test_twice_the_turns_send_about_four_times_as_much(five):
    assert round(five.even.tokens_sent / sum(five.even.sizes[:10]), 1) == 4
    assert five.pencil_rule(five.even.sizes) == five.even.tokens_sent


def test_five_turns_foresee_the_real_session_but_not_the_two_big_reads():
    real = kit.load("real-claude-code").sizes[:20]
    assert kit.forecast(real[:5]).total == pytest.approx(sum(real), rel=0.15)
    missed = kit.forecast(JOB.sizes[:5])
    assert round(JOB.tokens_sent / missed.total) == 3 and missed.high < JOB.tokens_sent
    assert missed.high - missed.total > 2 * (missed.total - missed.low)
    assert sum(turn.largest_part.tokens > 20_000 for turn in JOB.turns[5:]) == 2


def test_the_cache_saves_most_and_the_cap_nothing(five):
    saved = {remedy.name: remedy.saved for remedy in ranked_remedies(five.plain)}
    assert max(saved, key=saved.get) == "cache for 5 minutes"
    assert saved["cap results at 10,000 characters"] == 0
    compacting = [saving for name, saving in saved.items() if name.startswith("compact")]
    assert compacting and all(abs(saving) < five.plain.cost / 10 for saving in compacting)


def saved_by_sharing(plan):
    row = next(row for row in plan.rows if row["model"] == kit.MODEL)
    return 1 - row["month_shared_prefix"] / row["month_cache"]


def test_a_shared_prefix_saves_mini_little_and_a_support_bot_most_of_its_bill(five):
    assert round(100 * saved_by_sharing(five.plan)) == 2
    assert saved_by_sharing(kit.plan(kit.estimate(turns=2, prefix=20_000))) > 0.5


def test_the_page_is_made_from_the_learners_run(five):
    assert five.page.name == "plan.html"
    assert f"first request of a session is {five.mine.sizes[0]:,} tokens" in five.plan.html
    assert "from mini (simulated)" in five.plan.html


def test_the_solution_raises_when_no_cap_can_fit():
    with pytest.raises(ValueError, match="No cap"):
        largest_cap([500, 9000], other=3000, budget=2000)
