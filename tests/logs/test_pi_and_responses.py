import json
from decimal import Decimal

import pytest
from logs.made_up import OPUS, PI_HEADING, SONNET, call, parts, pi, pi_reply, response, text, usage

import lesson_kit as kit


def test_pi_input_excludes_the_cache_and_writes_last_five_minutes(load):
    session = load(PI_HEADING, pi_reply(0, 2500, read=41_000, written=785, output=0))
    assert (session.sizes, session.cost) == ([44_285], Decimal("0.02274375"))


def test_pi_aborted_turns_are_requests_only_if_they_have_usage(load):
    empty, begun = pi_reply(0, 0, output=0, stop="aborted"), pi_reply(1, 900, stop="aborted")
    session = load(PI_HEADING, empty, begun)
    assert (session.sizes, session.cost_is_lower_bound) == ([900], True)


def test_pi_prices_each_request_by_its_own_model(load):
    session = load(PI_HEADING, pi_reply(0, 1000), pi_reply(5, 2000, model="gpt-5.1-codex"))
    assert list(session.frame()["cost"]) == [0.00375, 0.003]


def test_pi_names_results_and_marks_compactions(load):
    asks = {"type": "toolCall", "id": "t", "name": "read", "arguments": {"path": "a.py"}}
    session = load(
        PI_HEADING,
        pi_reply(0, 1000, asks),
        pi("toolResult", text("x" * 9000), toolCallId="t", toolName="read"),
        pi_reply(5, 4050),
        {"type": "compaction", "summary": "s" * 340, "tokensBefore": 4100},
        pi_reply(9, 1100),
    )
    assert parts(session.turns[1]) == [("model", 50), ("read a.py", 3000)]
    assert parts(session.turns[2]) == [("prefix", 1000), ("summary", 100)]
    assert [(turn.restart, turn.seconds) for turn in session.turns[1:]] == [
        (None, 5),
        ("compaction", 9),
    ]


def test_pi_usage_outside_replies_is_in_the_cost_and_not_in_the_rows(load):
    used = {"input": 100_000, "output": 1000}
    session = load(
        PI_HEADING,
        pi_reply(0, 1000, output=0),
        {"type": "usage", "kind": "cache_warm", "model": OPUS, "usage": {"cacheRead": 100_000}},
        {"type": "compaction", "summary": "s", "usage": used},
        {"type": "branch_summary", "summary": "s", "usage": used},
        pi("toolResult", text("done"), toolName="helper", usage=used),
        pi_reply(9, 1000, output=0),
    )
    assert [(u.model, u.size, u.output_tokens) for u in session.unattributed] == [
        (OPUS, 100_000, 0),
        (SONNET, 300_000, 3000),
    ]
    assert (session.sizes, session.cost) == ([1000, 1000], Decimal("0.971"))
    [note] = session.notes
    assert "priced at the session's" in note


def test_a_pi_summary_without_usage_is_said_to_be_missing(load):
    warmed = {"type": "usage", "usage": {"cacheRead": 900}}
    summary = {"type": "compaction", "summary": "s"}
    session = load(PI_HEADING, pi_reply(0, 1000), warmed, summary, pi_reply(9, 900))
    assert "wrote a summary is not in the log" in session.notes[0]


def test_pi_json_mode_counts_each_reply_once_and_each_session_as_a_run(load):
    def events(reply):
        begun = pi_reply(0, 0, output=0)["message"]
        return [
            {"type": "message_start", "message": begun},
            *({"type": kind, "message": reply["message"]} for kind in ("message_end", "turn_end")),
            {"type": "agent_end", "messages": [reply["message"]]},
        ]

    first, second = events(pi_reply(0, 800)) + events(pi_reply(1, 900)), events(pi_reply(9, 700))
    session = load(PI_HEADING, *first, PI_HEADING | {"id": "q"}, *second)
    assert [(turn.run, turn.size) for turn in session.turns] == [(1, 800), (1, 900), (2, 700)]
    assert (session.agent, session.cost) == ("pi", Decimal("0.00945"))


def test_pi_trusts_the_count_of_a_finished_reply(load):
    asks = {"type": "toolCall", "id": "t", "name": "ls", "arguments": {}}
    session = load(PI_HEADING, pi_reply(0, 900, asks, asks, output=22, stop="toolUse"))
    assert not session.cost_is_lower_bound


def test_pi_prices_a_cloud_platforms_model_id(load):
    reply = pi_reply(0, 1000, output=0, model="global.anthropic.claude-haiku-4-5-20251001-v1:0")
    assert load(PI_HEADING, reply).cost == Decimal("0.001")


def test_responses_with_one_id_and_different_counts_are_different_requests(load):
    counts = usage(100, output=5), usage(100, output=6), usage(100, output=7)
    assert len(load(*(response("gw", one) for one in counts)).turns) == 3


def test_another_librarys_usage_is_refused_by_name(load):
    with pytest.raises(kit.KitError, match="input_token_details"):
        load(response("a", {"input_tokens": 900, "input_token_details": {"cache_read": 800}}))


def test_a_bare_usage_is_of_unknown_source(load):
    assert load({"usage": usage(100)}).source == "unknown"
    assert load(response("msg_1", 100)).source == "reported"


RESPONSES = [response("msg_1", 1000, call("t", "grep")), response("msg_2", 9050, text("Done"))]


@pytest.mark.parametrize(
    "lines",
    [
        RESPONSES,
        [RESPONSES],
        [json.dumps(RESPONSES, indent=2)],
        [json.dumps(RESPONSES, indent=0)],
        [json.dumps(each, indent=2) for each in RESPONSES],
        [{"request": {"max_tokens": 9}, "response": each} for each in RESPONSES],
        [RESPONSES[0], {"body": RESPONSES[1]}],
        [{"level": "INFO", "message": json.dumps(each)} for each in RESPONSES],
        [RESPONSES[0], {"type": "error", "error": {}}, RESPONSES[0], RESPONSES[1]],
    ],
)
def test_responses_however_they_were_saved(load, lines):
    session = load(*lines)
    assert (session.sizes, session.notes) == ([1000, 9050], ())
    assert parts(session.turns[1]) == [("model", 50), ("grep", 8000)]


@pytest.mark.parametrize(
    "line",
    [
        {"result": {"message": RESPONSES[1]}},
        {"response": repr(RESPONSES[1])},
        {"type": "message_start", "message": RESPONSES[1]},
    ],
)
def test_counts_that_are_not_read_get_a_note(load, line):
    session = load(RESPONSES[0], line)
    assert session.sizes == [1000]
    assert "Skipped 1 usage" in session.notes[0]


def test_an_array_that_breaks_off_keeps_what_came_before(load):
    session = load(json.dumps(RESPONSES, indent=2)[:-60])
    assert session.sizes == [1000]
    assert "half-written JSON" in session.notes[0]


def test_iterations_give_the_size_and_the_bill(load):
    passes = [
        usage(180_000, output=3500, type="compaction"),
        usage(23_000, output=1000, type="message"),
    ]
    session = load(response("msg_1", usage(23_000, output=1000, iterations=passes)))
    assert (session.sizes, session.cost) == ([23_000], Decimal("0.902"))


def test_responses_of_the_simulated_api_stay_simulated(load):
    reply = kit.connect().messages.create(
        model=kit.MODEL, max_tokens=500, messages=[{"role": "user", "content": "Hi"}]
    )
    session = load(reply.model_dump_json())
    assert (session.source, session.sizes) == ("simulated", [kit.request_size(reply.usage)])


def test_every_real_response_body_loads(real):
    files = set((real / "wire").glob("json_*.json")) - {real / "wire" / "json_count_tokens.json"}
    assert len(files) > 10
    for file in files:
        body = json.loads(file.read_bytes())
        assert kit.load(file).sizes == [kit.request_size(body["usage"])]


@pytest.mark.parametrize("content", ["", "Dear diary", '{"a": 1}', "name,size\nbox,3", "[1, 2]"])
def test_anything_else_gets_the_list_of_formats(load, content):
    with pytest.raises(kit.KitError, match=r"Claude Code transcript, stream-json, a pi .* CSV"):
        load(tail=content)


def test_deep_nesting_and_binary_files_are_refused(load, tmp_path):
    with pytest.raises(kit.KitError, match="not in a format"):
        load('{"a":' * 100_000)
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\x00\xff")
    with pytest.raises(kit.KitError, match="binary"):
        kit.load(tmp_path / "book.xlsx")


def test_an_unknown_count_in_a_pi_session_is_named(load):
    reply = pi_reply(0, 100)
    reply["message"]["usage"] |= {"totalTokens": 150, "cost": {"total": 1}, "cacheWrite1d": 30}
    [note] = load(PI_HEADING, reply).notes
    assert "'cacheWrite1d'" in note
