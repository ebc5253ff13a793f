import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs.made_up import OPUS, SONNET, assistant, call, parts, result, text, usage, user, write

import lesson_kit as kit
from lesson_kit.analysis.breakdown import contents
from lesson_kit.core import attribution
from lesson_kit.extras.logs.folder import folder_report

THINKING = {"type": "thinking", "thinking": "t" * 3060}


@pytest.mark.parametrize(("model", "task"), [(SONNET, 100), (OPUS, 128)])
def test_the_prefix_is_the_first_request_less_the_task(load, model, task):
    session = load(user("x" * 340), assistant("a", 20_000, model=model))
    assert parts(session.turns[0]) == [("prefix", 20_000 - task), ("user", task)]


def test_growth_that_nothing_accounts_for_is_unexplained(load):
    session = load(
        assistant("a", 1000, call("t")), user(result("t", "x" * 34)), assistant("b", 6050)
    )
    assert parts(session.turns[1]) == [("model", 50), ("Read", 13), ("unexplained", 4987)]


def test_a_reply_with_a_placeholder_count_is_not_charged_to_the_result(load):
    writes = assistant("a", usage(1000, output=1), call("t", "Write", content="x" * 17_000))
    added = dict(parts(load(writes, user(result("t", "ok")), assistant("b", 6100)).turns[1]))
    assert added["model"] > 5000
    assert added["Write"] < 20


@pytest.mark.parametrize(
    ("model", "size", "thinking"),
    [(SONNET, 1110, 0), (SONNET, 2010, 900), ("claude-opus-4-6", 2010, 900)],
)
def test_thinking_leaves_after_a_user_turn_where_the_sizes_show_it(load, model, size, thinking):
    thinks = assistant("a", usage(1000, output=1000), THINKING, text("x" * 340), model=model)
    session = load(thinks, user("And?"), assistant("b", size, model=model))
    held = list(contents(session.turns))[-1]
    assert held == {"prefix": 1000, "thinking": thinking, "model": 100, "user": 10}


def test_a_large_fall_with_no_marker_is_a_drop_and_a_small_one_is_not(load):
    sizes = 10_000, 60_000, 59_500, 25_000, 26_000
    session = load(*(assistant(str(size), usage(size, output=0)) for size in sizes))
    assert [turn.restart for turn in session.turns] == [None, None, None, "drop", None]
    assert parts(session.turns[2]) == [("unexplained", -500)]
    assert parts(session.turns[3]) == [("prefix", 10_000), ("unexplained", 15_000)]


@given(st.integers(0, 10**9), st.lists(st.integers(1, 10**6), min_size=1))
def test_shares_sum_exactly(total, weights):
    shares = attribution.apportion(total, weights)
    assert sum(shares) == total
    assert min(shares) >= 0


COUNT = st.integers(0, 300_000)
WORDS = st.text(max_size=30).map(lambda words: words * 40)
BLOCK = st.one_of(WORDS.map(text), st.just(THINKING), st.just(call("t", path="a.py")))
LINE = st.one_of(
    st.builds(
        assistant,
        st.sampled_from("abcdefgh"),
        st.builds(usage, COUNT, COUNT, COUNT, st.integers(1, 3000)),
        BLOCK,
        model=st.sampled_from([OPUS, SONNET]),
        at=COUNT,
        isSidechain=st.booleans(),
        agentId=st.just("helper"),
    ),
    WORDS.map(user),
    WORDS.map(lambda words: user(result("t", words))),
    st.just({"type": "system", "subtype": "compact_boundary"}),
)


@given(st.lists(LINE, max_size=25))
def test_any_transcript_adds_up_saves_and_agrees_with_its_folder(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("logs")
    session = kit.load(write(folder / "s.jsonl", assistant("first", 100), *lines))
    sizes = {kit.request_size(line["message"]["usage"]) for line in lines if "timestamp" in line}
    assert {turn.size for turn in session.turns} | {0} == sizes | {0, 100}
    for turns in session.threads.values():
        for turn, held in zip(turns, contents(turns), strict=True):
            assert sum(held.values()) == turn.size
            assert all(tokens >= 0 for kind, tokens in held.items() if kind != "unexplained")
    totals, summary = folder_report(folder), session.summary()
    assert all(totals[name] == summary[name] for name in ("tokens_sent", "cost"))
    assert kit.load(session.save(folder / "saved")) == session


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=3,
)


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@pytest.mark.parametrize("style", ["transcript", "responses"])
@given(data=st.data())
def test_one_wrong_value_anywhere_costs_at_most_its_line(tmp_path_factory, style, data):
    middle = [assistant("b", 200, THINKING, call("t", path="a")), user(result("t", [text("x")]))]
    lines = json.loads(json.dumps([assistant("a", 100), *middle, assistant("c", 300)]))
    lines = lines if style == "transcript" else [line["message"] for line in lines]
    holder, key = data.draw(st.sampled_from([*places(lines[1]), *places(lines[2])]))
    holder[key] = data.draw(JSON)
    session = kit.load(write(tmp_path_factory.mktemp("logs") / "log", *lines))
    assert (session.sizes[0], session.sizes[-1]) == (100, 300)
