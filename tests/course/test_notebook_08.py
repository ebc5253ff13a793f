"""What notebook 8 says in words about the figures in its cells."""

import pytest
from classroom import cheapest_agent
from course.learner import work_through
from refresh_notebooks import notebooks_named

import lesson_kit as kit
from lesson_kit.course import study
from lesson_kit.course.bank.final_project import BEST_COST, LEAN_AGENT


@pytest.mark.parametrize(
    ("student", "wasteful"), [(None, "tool"), ("s2041", "system"), ("omar", "user")]
)
def test_the_final_project_shows_the_waste_and_follows_the_saved_file(
    student, wasteful, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    study._desk.cache_clear()
    kit.student(student)
    eight = work_through("08", tmp_path)
    parts = {kind: eight.tokens[kind] for kind in ("system", "tool", "user", "framing")}
    assert sum(parts.values()) == eight.first.size
    assert [kind for kind, tokens in parts.items() if tokens > 1_000] == [wasteful]

    eight.file.write_text(LEAN_AGENT, encoding="utf-8")
    eight.board.run("repaired", eight.agent)
    start, *_, repaired = eight.board.sessions.values()
    assert repaired.sizes[0] < 1_000 and repaired.tokens_sent < 100_000 < start.tokens_sent


def test_an_agent_that_sent_nothing_stops_the_notebook_in_plain_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kit.starter_file("final-project").write_text("def agent(client:", encoding="utf-8")
    with pytest.raises(AssertionError, match="Your agent sent no request"):
        work_through("08", tmp_path)


def test_the_contests_figures():
    lean, board = {}, kit.Scoreboard()
    exec(LEAN_AGENT, lean)
    board.run("lean", lean["agent"])
    board.run("best", cheapest_agent.agent)
    usual, best = board.sessions.values()
    assert 0.45 < sum(usual.cost_of(turn).output for turn in usual.turns) / usual.cost < 0.5
    assert f"{usual.cost:.2f}" == "0.08"  # as the teaching guide says
    text = notebooks_named(["08"])[0].read_text(encoding="utf-8")
    assert f"{len(best.turns)} requests in place of {len(usual.turns)}" in text
    assert f"our best, which is `${BEST_COST}`" in text
