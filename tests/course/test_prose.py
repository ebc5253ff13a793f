"""What notebooks 1 to 4 say in words about the figures in their cells."""

import pytest
from course.learner import code_cells, notebook
from refresh_notebooks import notebooks_named

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.analysis.breakdown import ranked_calls, tokens_sent_by_kind
from lesson_kit.offline import Reply

JOB = kit.load("first-job")


one, two, three, four = map(notebook, ("01", "02", "03", "04"))


def fixed(board):
    return {name: score.outcome == "done" for name, score in board._scores.items()}


def test_the_first_request_is_over_fifty_times_the_guess(one):
    assert one.sizes[0] > 50 * one.guesses[0]
    assert one.exercises_done == ["write-request-size"]


def test_the_list_of_files_is_message_three_and_was_sent_three_times(one):
    assert one.messages[1]["content"][-1].name == "list_files"
    assert len(one.sizes) - 1 == 3


def test_the_first_job_is_twenty_turns_and_720_000_tokens():
    assert (len(JOB.sizes), round(JOB.tokens_sent, -4)) == (20, 720_000)
    assert kit.load("first-job-cached").sizes == JOB.sizes


def test_the_report_is_over_twice_its_guess_and_over_the_budget(two):
    guess = len(two.report) // 4
    assert guess < mini.CONTEXT_BUDGET == 150_000 < two.report_tokens
    assert 2 * guess < two.report_tokens


def test_english_words_are_whole_tokens_and_other_scripts_are_cut_small(two):
    english, persian, tamil, digits = map(kit.split_tokens, two.samples)
    assert {"The", "water", "is", "very"} <= set(english)
    assert len(english) < len(persian) < len(tamil)
    assert max(map(len, digits)) == 3 and {",", "."} <= set(digits)


def test_the_newer_tokenizer_makes_a_third_more_of_english(two):
    models = ("claude-sonnet-4-6", "claude-opus-5-5")
    older, newer = (kit.tokens_in(two.texts["English"], model=model) for model in models)
    assert newer / older == pytest.approx(4 / 3, abs=0.05)


def test_dividing_by_four_is_fourteen_percent_low_for_the_english_passage(two):
    english = two.texts["English"]
    assert round(100 - 100 * len(english) / 4 / len(kit.split_tokens(english))) == 14


def test_the_tools_add_more_than_the_system_prompt(two):
    def count(*parts):
        return kit.count_request(**{part: two.additions[part] for part in ("messages", *parts)})

    assert count("system", "tools") - count("system") > count("system") - count()


def test_tool_results_fill_the_first_run(three):
    assert three.sizes[0] < 1_000 and sum(three.replies) / len(three.replies) < 100
    assert sum(three.results) > 0.9 * three.sizes[-1]
    worst = ranked_calls(three.first_run)[0]
    assert (worst.part.target, len(three.districts.splitlines())) == (
        "parcelpost/districts.py",
        3_000,
    )
    assert worst.part.tokens == max(three.results) == pytest.approx(30_000, rel=0.02)
    assert worst.tokens_sent > three.first_run.tokens_sent / 2


def test_the_cap_lets_through_over_twice_the_tokens_of_a_table(three):
    table, english = (three.cap(text, 10_000) for text in (three.districts, three.english))
    assert kit.tokens_in(table) > 2 * kit.tokens_in(english)


def test_the_cap_fails_the_range_recovers_and_the_search_reaches_the_target(three):
    whole, cap, ranges, search, fifty, deferred = three.board.sessions.values()
    assert list(fixed(three.board).values()) == [True, False, True, True, True, True]
    assert whole.tokens_sent == pytest.approx(720_000, rel=0.03)
    assert "NR7" not in three.cap(three.districts, 10_000)
    assert cap.tokens_sent < search.tokens_sent < 130_000 < ranges.tokens_sent / 3
    assert sum("districts" in (call.part.target or "") for call in ranked_calls(ranges)) > 3
    assert fifty.cost > 2 * search.cost
    assert search.tokens_sent < deferred.tokens_sent < 130_000
    assert len(three.exercises_done) == 4


def test_the_tools_without_the_instruction_send_about_280_000(three):
    board = kit.Scoreboard()
    board.run("plain", three.agent, three.TASK, three.all_tools, limit=10_000)
    assert round(board.sessions["plain"].tokens_sent, -4) == 280_000 and fixed(board)["plain"]


def test_an_edit_that_matches_nothing_or_twice_says_so_and_changes_nothing(three, tmp_path):
    (file := tmp_path / "a.txt").write_bytes(b"one\r\ntwo\ntwo\n")
    for old, places in [("three", 0), ("two", 2)]:
        assert f"matches {places} places" in three.edit_file(file, old, "x")
    assert three.edit_file(file, "one", "1") == "Edited."
    assert file.read_bytes() == b"1\r\ntwo\ntwo\n"


def test_every_argument_of_a_tool_has_a_type(three):
    for tool in three.definitions_of(three.basic_tools) + three.definitions_of(three.all_tools):
        assert all(
            {"type", "anyOf"} & one.keys() for one in tool["input_schema"]["properties"].values()
        )


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Reply("Half an ans", stop_reason="max_tokens"), "max_tokens"),
        (Reply("No.", stop_reason="refusal"), "refusal"),
        (Reply(calls=[("list_files", {})]), "not done after"),
    ],
)
def test_no_loop_passes_off_an_unfinished_job_as_an_answer(
    one, three, four, reply, told, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    client = kit.connect(script=lambda request: reply)
    (first_loop,) = (cell for cell in code_cells(*notebooks_named(["01"])) if "for turn in" in cell)
    for loop in (
        lambda: exec(first_loop, vars(one) | {"client": client}),
        lambda: three.agent(client, "Work.", {"list_files": lambda: "a.txt"}),
        lambda: four.agent(client, "Work."),
    ):
        with pytest.raises(RuntimeError, match=told):
            loop()


def test_real_models_write_more_and_claude_codes_prefix_counts(three):
    def share(session, kind):
        return tokens_sent_by_kind(session)[kind] / session.tokens_sent

    real = (three.pi, three.claude_code)
    assert min(share(one, "model") for one in real) > 5 * share(three.first_run, "model")
    assert share(three.claude_code, "prefix") > 1 / 4


def test_the_model_has_a_million_tokens_at_four_dollars(four):
    assert (kit.window(four.model), kit.rates(four.model).input) == (1_000_000, 4)
    assert str(four.one_turn) == "2.40"
    assert kit.count_request(messages=four.too_much) > 1_000_000


def test_the_published_score_falls_from_88_to_30():
    assert "from 87.6 to 29.8 at 32K" in kit.plot.quality().alt


def test_the_summary_is_the_most_expensive_request_and_still_saves_money(four):
    free, compacted = four.board.sessions.values()
    assert all(fixed(four.board).values()) and len(four.exercises_done) == 2
    assert min(free.peak, compacted.peak) > 150_000 and compacted.cost < free.cost
    costs = [compacted.cost_of(turn).total for turn in compacted.turns]
    asks = costs.index(max(costs))
    assert compacted.turns[asks + 1].restart == "summary"
    assert asks - 1 >= len(costs) - 9, "the cell must print the request that passed the budget"
    assert max(compacted.sizes[asks + 1 :]) < 5_000


def test_with_a_cache_the_summary_is_cheap_and_compacting_saves_much_less(four):
    free, compacted = four.board.sessions.values()
    assert four.cached.turns[four.summary.turn].restart == "summary"
    assert four.summary.cost < four.cached.frame()["cost"].max() / 2
    assert (
        0 < 1 - four.cached.cost / four.cached_no_budget.cost < (1 - compacted.cost / free.cost) / 2
    )


def test_a_smaller_budget_brings_the_long_job_under_three_dollars(four):
    board = kit.Scoreboard()
    board.run("small", four.agent, four.TASK, budget=20_000)
    assert board.sessions["small"].cost < 3 and fixed(board)["small"]


def test_mini_has_the_places_that_the_learner_is_sent_to():
    names = {"loop", "send", "request_size", "use_tool", "cut", "attempt", "compact"}
    assert names <= {*vars(mini.agent), *vars(mini.agent.Agent)}
