from decimal import Decimal

import pytest
from logs.made_up import (
    OPUS,
    SONNET,
    assistant,
    call,
    closing,
    parts,
    result,
    streamed,
    subagent,
    text,
    usage,
    user,
    write,
)

import lesson_kit as kit

BOUNDARY = {"type": "system", "subtype": "compact_boundary", "sessionId": "s"}


def outputs(session):
    return [turn.usage.output_tokens for turn in session.turns]


def sizes_by_thread(session):
    return {name: [turn.size for turn in turns] for name, turns in session.threads.items()}


def test_the_size_is_all_three_parts(load):
    assert load(assistant("a", usage(3, 180_000, 500))).sizes == [180_503]


def test_null_cache_fields_count_as_zero(load):
    assert load(assistant("a", usage(12, None, None))).sizes == [12]


@pytest.mark.parametrize("counts", [(9, 9, 159), (9, 159, 9), (159, 9, 9)])
def test_one_id_is_one_request_with_its_largest_output(load, counts):
    lines = [assistant("a", usage(100, output=count)) for count in counts]
    session = load(lines[0], user(result("t", "between")), *lines[1:])
    assert (session.sizes, outputs(session)) == ([100], [159])


def test_lines_of_one_reply_fill_each_others_gaps(load):
    an_hour = {"ephemeral_1h_input_tokens": 70}
    counts = usage(0, output=0), usage(5, 900, 70, 2, cache_creation=an_hour), usage(5, 900, 70, 80)
    [turn] = load(*(assistant("a", one) for one in counts), assistant("a", usage(output=90))).turns
    assert (turn.size, turn.usage.cache_creation_1h_tokens) == (975, 70)
    assert (turn.id, turn.usage.output_tokens) == ("a", 90)


def test_a_reply_repeated_later_in_the_file_counts_once(load):
    early, late = assistant("a", usage(100, output=2)), assistant("a", usage(100, output=70))
    session = load(early, assistant("b", 200), late)
    assert (session.sizes, outputs(session)) == ([100, 200], [70, 50])


def test_a_gateway_that_reuses_one_id_loses_no_request(load):
    sizes = 700, 700, 900, 900, 900, 1500, 700
    session = load(*(assistant("gw", size, at=n) for n, size in enumerate(sizes)))
    assert session.sizes == [700, 900, 1500, 700]


def test_a_reply_whose_last_line_sums_the_servers_passes_is_one_request(load):
    passes = [usage(1000, type="message"), usage(1200, type="message")]
    session = load(assistant("a", 1000), assistant("a", usage(2200, output=100, iterations=passes)))
    assert (session.sizes, session.cost) == ([1200], Decimal("0.0108"))


@pytest.mark.parametrize(
    ("category", "output", "cost"), [("cyber", 0, "0"), ("bio", 0, "0.02"), ("cyber", 10, "0.0202")]
)
def test_a_refusal_before_any_output_is_mostly_free(load, category, output, cost):
    why = {"stop_reason": "refusal", "stop_details": {"category": category}}
    line = assistant("a", usage(5000, output=output))
    line["message"] |= why
    for session in (load(line), load(line["message"])):
        assert (session.tokens_sent, session.cost) == (5000, Decimal(cost))
        assert not session.cost_is_lower_bound


def test_a_finished_reply_is_trusted_unless_its_text_is_far_too_long(load):
    def finished(*content):
        line = assistant("a", usage(100, output=20), *content)
        line["message"]["stop_reason"] = "tool_use"
        return line

    thinking = {"type": "thinking", "thinking": "", "signature": "s" * 2000}
    assert not load(finished(thinking, call("t"))).cost_is_lower_bound
    assert load(finished(text("word " * 400))).cost_is_lower_bound


def test_a_count_far_below_the_content_makes_the_cost_a_lower_bound(load):
    session = load(assistant("a", usage(100_000, output=2), text("word " * 400)))
    assert session.cost_text == "at least $0.40"
    assert load(assistant("a", usage(100, output=25), call("t"))).cost_is_lower_bound


def test_a_null_stop_reason_or_a_short_reply_is_no_placeholder(load):
    assert not load(assistant("a", usage(100, output=4), text("Yes."))).cost_is_lower_bound
    early, late = usage(100, output=1), usage(100, output=500)
    lines = assistant("a", early, text("word " * 400)), assistant("a", late, call("t"))
    assert not load(*lines).cost_is_lower_bound


def test_synthetic_messages_and_unknown_lines_are_not_requests(load):
    session = load(
        {"type": "summary", "summary": "A title"},
        assistant("a", 100),
        assistant("e", usage(output=0), text("API Error"), model="<synthetic>"),
        {"type": "from-the-future", "message": "a string", "usage": 7, "timestamp": "soon"},
    )
    assert (session.sizes, session.notes) == ([100], ())


def test_subagents_are_found_beside_and_below_and_keep_their_own_curves(tmp_path):
    helper = assistant("h1", 500, **subagent("near"))
    main = write(
        tmp_path / "s.jsonl",
        assistant("a", 1000),
        {"type": "progress", "sessionId": "s", "data": {"message": helper}},
        user(result("t", "done"), toolUseResult={"usage": usage(500)}),
        assistant("b", 1100),
    )
    write(tmp_path / "agent-near.jsonl", helper, assistant("h2", 600, **subagent("near")))
    write(tmp_path / "agent-x.jsonl", assistant("x", 9, sessionId="other", **subagent("x")))
    copied = assistant("a", 1000, **subagent("deep"))
    deep = tmp_path / "s" / "subagents" / "workflows" / "w" / "agent-deep.jsonl"
    write(deep, copied, assistant("d", 1050, **subagent("deep")))
    expected = {"main": [1000, 1100], "near": [500, 600], "deep": [1050]}
    assert sizes_by_thread(kit.load(main)) == expected
    assert kit.load(main).cost == Decimal("0.022")
    assert sizes_by_thread(kit.load(main.rename(tmp_path / "renamed.txt"))) == expected


def test_subagents_without_ids_are_told_apart_by_their_parents(load):
    def side(uuid, parent):
        return {"isSidechain": True, "uuid": uuid, "parentUuid": parent}

    session = load(
        user("one", **side("1", None)),
        user("two", **side("2", None)),
        assistant("b", 200, **side("3", "2")),
        assistant("a", 100, **side("4", "1")),
        assistant("c", 300, **side("5", "3")),
    )
    assert sizes_by_thread(session) == {"subagent 2": [200, 300], "subagent 1": [100]}


def test_growth_goes_to_what_the_model_saw(load):
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 400_000}}
    calls = call("1", file_path="/home/ada/shop/a.py"), call("2", file_path="logo.png")
    session = load(
        user("Go"),
        assistant("a", usage(1000, output=100), *calls),
        user(result("1", "x" * 5440), toolUseResult={"content": "x" * 90_000}),
        user(result("2", [image])),
        assistant("b", 4100),
    )
    assert parts(session.turns[1]) == [("model", 100), ("Read a.py", 1500), ("Read logo.png", 1500)]
    assert [part.characters for part in session.turns[1].added[1:]] == [5440, 0]


@pytest.mark.parametrize(
    ("folder", "arguments", "target"),
    [
        ("C:\\shop", {"file_path": "C:\\shop\\src\\a.py"}, "src/a.py"),
        ("/home/ada/shop", {"file_path": "/home/ada/shop-secrets/key"}, ""),
        ("/home/ada/shop", {"file_path": "/home/ada/shop/../.ssh/id"}, ""),
        ("/home/ada/shop", {"command": "cat secret"}, ""),
        ("/", {"file_path": "/home/ada/a.py"}, ""),
        (None, {"file_path": "/home/ada/a.py"}, ""),
    ],
)
def test_a_target_is_only_ever_a_path_inside_the_project(load, folder, arguments, target):
    asked = user("Go", cwd=folder), assistant("a", 100, call("t", **arguments))
    session = load(*asked, user(result("t", "x")), assistant("b", 160))
    assert session.turns[1].added[-1].target == target


def test_a_compaction_restarts_from_the_prefix_and_the_summary(load):
    summary = user("s" * 3400, isCompactSummary=True)
    first, second, third = (assistant(str(n), n, model=SONNET) for n in (9000, 90_000, 10_500))
    session = load(first, second, BOUNDARY, summary, third)
    assert [turn.restart for turn in session.turns] == [None, None, "compaction"]
    assert parts(session.turns[2]) == [("prefix", 9000), ("summary", 1000), ("unexplained", 500)]
    assert "summary is not in the log" in session.notes[0]


def test_odd_characters_stay_inside_their_line(load):
    cut_emoji = '{"type":"assistant","message":{"id":"b","content":"\\ud83d","usage":%s}}'
    session = load(assistant("a", 100, text("a\u2028b\x85c")), cut_emoji % '{"input_tokens":200}')
    assert (session.sizes, session.turns[0].gaps) == ([100, 200], ())
    assert not any("Skipped" in note for note in session.notes)


def test_damaged_and_half_written_lines_are_skipped_and_reported(load):
    lines = "\0\0{", assistant("a", 100), assistant("b", usage(-5)), '{"a":' * 100_000
    session = load(*lines, assistant("c", 300), tail='{"type":"assistant","mess')
    assert session.sizes == [100, 300]
    assert session.notes == ("Skipped 4 damaged or half-written lines of log (1, 3, 4, 6).",)


@pytest.mark.parametrize(
    ("model", "counts", "dollars"),
    [
        (SONNET, usage(2500, 41_000, 785, 0), "0.02274375"),
        (OPUS, usage(0, 1_000_000, 0, 0), "0.20"),
        (
            OPUS,
            usage(1000, 100_000, 30_000, 2000)
            | {"cache_creation": {"ephemeral_1h_input_tokens": 10_000}}
            | {"server_tool_use": {"web_search_requests": 2}},
            "0.264",
        ),
    ],
)
def test_prices(load, model, counts, dollars):
    assert load(assistant("a", counts, model=model)).cost == Decimal(dollars)


def test_an_unknown_model_has_tokens_and_no_cost(load):
    session = load(assistant("a", 100, model="home-made-1"))
    assert (session.tokens_sent, session.cost, session.cost_text) == (100, None, "unknown")


def test_a_result_line_is_a_sum_and_not_a_request(load):
    session = load(streamed(assistant("a", 10)), streamed(assistant("b", 20)), closing(30, 100))
    assert (session.tokens_sent, session.unattributed) == (30, ())
    assert not session.cost_is_lower_bound


def test_the_surplus_of_a_result_stays_in_one_piece(load):
    session = load(
        streamed(assistant("a", usage(1000, output=1))),
        streamed(assistant("h", usage(500, output=1)), "toolu_1"),
        streamed(assistant("b", usage(1500, output=2))),
        closing(3000, 1004, f"{OPUS}[1m]", **{"claude-haiku-4-5": {"inputTokens": 1000}}),
    )
    assert sizes_by_thread(session) == {"main": [1000, 1500], "toolu_1": [500]}
    assert outputs(session) == [1, 1, 2]
    left = [(u.model, u.input_tokens, u.output_tokens) for u in session.unattributed]
    assert left == [(OPUS, 0, 1000), ("claude-haiku-4-5", 1000, 0)]
    assert (session.cost, session.cost_is_lower_bound) == (Decimal("0.03308"), False)


def test_a_model_under_two_names_is_not_billed_twice(load):
    request = streamed(assistant("a", 100, model="claude-sonnet-4-5-20250929"))
    assert load(request, closing(100, 50, "us.anthropic.claude-sonnet-4-5-v1:0")).unattributed == ()


@pytest.mark.parametrize("second", [closing(300, 900), closing(200, 500)], ids=["same", "new"])
def test_results_of_one_process_are_running_totals_and_of_two_are_added(load, second):
    first = streamed(assistant("a", 100)), closing(100, 400)
    session = load(*first, streamed(assistant("b", 200)), second)
    assert [(u.input_tokens, u.output_tokens) for u in session.unattributed] == [(0, 800)]


def test_a_stream_without_its_result_is_a_lower_bound(load):
    assert load(streamed(assistant("a", 100))).cost_is_lower_bound


def test_requests_after_the_last_result_make_the_cost_a_lower_bound(load):
    session = load(streamed(assistant("a", 100)), closing(100, 400), streamed(assistant("b", 200)))
    assert session.unattributed
    assert session.cost_text.startswith("at least")


def test_a_result_alone_says_how_to_get_the_requests(load):
    with pytest.raises(kit.KitError, match="--output-format stream-json"):
        load(closing(100, 50))


def test_a_time_in_the_year_1_is_no_time(load):
    session = load(assistant("a", 100, timestamp="0001-01-01T00:00:00+05:00"), assistant("b", 200))
    assert [turn.seconds for turn in session.turns] == [None, 0]
    assert session.cost == Decimal("0.0032")


def progress(line, agent="helper"):
    inner = {name: line[name] for name in ("type", "message")}
    data = {"type": "agent_progress", "agentId": agent, "message": inner}
    return {"type": "progress", "sessionId": "s", "timestamp": line.get("timestamp"), "data": data}


def test_a_subagent_seen_only_in_progress_lines_counts(load):
    session = load(
        assistant("a", 1000),
        {"type": "progress", "sessionId": "s", "data": {"type": "hook", "message": "running"}},
        progress(assistant("h1", 4000, call("t", "Grep"), at=1)),
        progress(assistant("h1", 4000, at=1)),
        progress(assistant("h2", 6050, at=2)),
        assistant("b", 1100, at=3),
    )
    assert sizes_by_thread(session) == {"main": [1000, 1100], "helper": [4000, 6050]}
    assert [turn.subagent for turn in session.turns] == [False, True, True, False]
    assert parts(session.turns[2]) == [("model", 50), ("Grep", 2000)]


def test_a_log_names_its_agent_and_project_and_a_summariser_is_no_subagent(load):
    session = load(user("Go"), assistant("a", 900), assistant("b", 990, **subagent("acompact-1")))
    assert (session.agent, session.project) == ("claude-code", "shop")
    assert not session.subagents.turns


def cost_state(fresh, output, **more):
    totals = {OPUS: {"inputTokens": fresh, "outputTokens": output}}
    return {"type": "cost-state", "sessionId": "s", "modelUsage": totals, **more}


def test_a_cost_state_adds_the_requests_that_log_no_usage(tmp_path):
    write(tmp_path / "s/subagents/agent-1.jsonl", assistant("h", 500, at=2, **subagent("1")))
    lines = [assistant("a", 1000), cost_state(1100, 60), assistant("b", 2000, at=1)]
    session = kit.load(write(tmp_path / "s.jsonl", *lines, cost_state(3900, 200)))
    assert [(u.input_tokens, u.output_tokens) for u in session.unattributed] == [(400, 50)]
    assert (session.tokens_sent, session.cost_text) == (3500, "$0.0196")


def test_a_cost_state_supplies_the_output_that_placeholders_hide(load):
    session = load(assistant("a", usage(1000, output=1), call("t")), cost_state(1000, 300))
    assert (session.output_tokens, session.cost_is_lower_bound) == (300, False)


def test_a_cost_state_that_leaves_out_older_history_takes_nothing_away(load):
    old = assistant("a", usage(9000, output=1), call("t"))
    session = load(old, assistant("b", 9500, at=9), cost_state(9500, 50, totalCostUSD=0.039))
    assert (session.unattributed, session.cost_text) == ((), "at least $0.0750")
    assert "states a cost of $0.0390" in session.notes[-1]


def test_a_streams_totals_give_its_subagents_cost(load):
    lines = [
        streamed(assistant("a", usage(1000, output=1))),
        streamed(assistant("h", usage(5000, output=1)), "toolu_1"),
    ]
    main = {"usage": usage(1000, output=300)}
    session = load(*lines, closing(6000, 2300) | main)
    assert (session.cost, session.subagents.cost_text) == (Decimal("0.07"), "$0.0600")
    with_hidden_requests = load(*lines, closing(6500, 2300) | main)
    assert with_hidden_requests.subagents.cost_text == "at least $0.0200"


def test_streams_of_two_sessions_in_one_file_are_two_runs(load):
    other = {"session_id": "later"}
    second = streamed(assistant("b", 200)) | other, closing(300, 900) | other
    session = load(streamed(assistant("a", 100)), closing(100, 400), *second)
    assert [(turn.run, turn.thread) for turn in session.turns] == [(1, "main"), (2, "run 2: main")]
    assert session.output_tokens == 1300


def attachment(kind, rendered=None, **fields):
    about = {"type": kind, **fields}
    return {"type": "attachment", "sessionId": "s", "attachment": about, "rendered": rendered}


def test_attachments_take_their_share_of_the_growth(load):
    session = load(
        attachment("skill_listing", content="x" * 3400),
        assistant("a", 5000, call("t"), model=SONNET),
        user(result("t", "x" * 3400)),
        attachment("edited_text_file", snippet="x" * 3400),
        attachment("hook_success", stdout="x" * 90_000),
        attachment("prompt_snapshot", content="x" * 90_000),
        attachment("plan_mode", rendered=[{"content": "x" * 3400}]),
        assistant("b", 8100, model=SONNET),
    )
    assert parts(session.turns[0]) == [("prefix", 5000)]
    added = dict(parts(session.turns[1]))
    assert added.keys() == {"model", "Read", "edited_text_file", "hook_success", "plan_mode"}
    assert all(1000 < added[name] < 1030 for name in ("Read", "edited_text_file", "plan_mode"))


def test_a_tool_search_is_charged_for_the_definitions_that_it_loads(load):
    found = result("t", [{"type": "tool_reference", "tool_name": "WebFetch"}])
    session = load(assistant("a", 1000, call("t", "ToolSearch")), user(found), assistant("b", 4050))
    assert parts(session.turns[1]) == [("model", 50), ("ToolSearch", 3000)]


@pytest.mark.parametrize(
    ("reason", "changed"),
    [("tools_changed", "tools"), ("messages_changed", "history"), ("unavailable", None)],
)
def test_the_stated_cause_of_a_miss_is_kept(load, reason, changed):
    line = assistant("a", 100)
    line["message"]["diagnostics"] = {"cache_miss_reason": {"type": reason}}
    assert load(line).turns[0].changed == load(line["message"]).turns[0].changed == changed


def test_a_running_total_that_lacks_an_interrupted_request_still_runs_on(load):
    first_run = assistant("a", 40_000), cost_state(40_000, 50)
    interrupted, last = assistant("b", usage(9000, output=0)), assistant("c", 9500)
    assert load(*first_run, interrupted, last, cost_state(49_500, 100)).unattributed == ()


@pytest.mark.parametrize("envelope", [dict, streamed, progress])
def test_an_unknown_count_is_named_once(load, figures, tmp_path, envelope):
    more = {"audio_input_tokens": 700, "spare_tokens": 0, "region": "north"}
    lines = (envelope(assistant(name, usage(200, **more))) for name in "bc")
    session = load(assistant("a", 100), *lines)
    [note] = [note for note in session.notes if "does not know" in note]
    assert "'audio_input_tokens'" in note and session.tokens_sent == 500
    assert note in figures((tmp_path / "log").rename(tmp_path / "log.jsonl").parent)["notes"]


def test_an_unknown_cache_lifetime_is_named(load):
    lifetimes = {"ephemeral_5m_input_tokens": 0, "ephemeral_24h_input_tokens": 500}
    counts = usage(200) | {"cache_creation_input_tokens": 500, "cache_creation": lifetimes}
    session = load(assistant("a", counts))
    assert session.turns[0].usage.cache_creation_input_tokens == 500
    assert any("'ephemeral_24h_input_tokens'" in note for note in session.notes)


def test_a_new_total_with_a_large_surplus_does_not_swallow_the_one_before(load):
    first, second = assistant("a", 1000), assistant("b", 9000)
    second["message"]["stop_reason"] = "end_turn"
    session = load(first, cost_state(1000, 50), second, cost_state(9700, 90))
    assert [(u.input_tokens, u.output_tokens) for u in session.unattributed] == [(700, 40)]


def test_a_streams_running_total_runs_on_past_a_large_interrupted_request(load):
    first_run = streamed(assistant("a", 1000)), closing(1000, 50)
    cut, last = streamed(assistant("b", usage(9000, output=0))), streamed(assistant("c", 9500))
    session = load(*first_run, cut, last, closing(10_500, 100) | {"usage": usage(9500)})
    assert (session.unattributed, session.output_tokens) == ((), 100)
