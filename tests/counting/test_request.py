import json
import statistics

import anthropic
import pytest
from anthropic.types import TextBlock, ToolUseBlock

from lesson_kit import KitError, count_request, tokens_in
from lesson_kit.offline import simulated_client

HELLO = [{"role": "user", "content": "Hello"}]
TOOL = {"name": "add", "input_schema": {"type": "object"}}


@pytest.fixture(scope="module")
def rows(real):
    lines = (real / "requests.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("families", [{"3.0"}, {"4.7", "4.8"}], ids=["old", "new"])
def test_real_requests_are_counted_closely(rows, families):
    plain = [row for row in rows if row["plain"] and row["family"] in families]
    errors = [abs(count_request(**row["request"]) / row["size"] - 1) for row in plain]
    assert len(errors) > 60
    assert statistics.median(errors) == 0
    assert statistics.quantiles(errors, n=20, method="inclusive")[-1] < 0.01


def test_only_scrubbed_thinking_or_a_missing_question_is_out_by_two_percent(rows):
    for row in rows:
        usual = row["plain"] and row["request"]["messages"][0]["role"] == "user"
        if usual and "_REDACTED_" not in json.dumps(row["request"]):
            assert count_request(**row["request"]) == pytest.approx(row["size"], rel=0.02, abs=1)


def test_every_other_real_request_points_to_count_tokens(rows):
    others = [row for row in rows if not row["plain"]]
    assert len(others) == 241
    for row in others:
        with pytest.raises(KitError, match=r"cannot be counted offline; use .*count_tokens"):
            count_request(**row["request"])


def test_an_image_inside_a_tool_result_is_not_counted_as_nothing():
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "image"}]}
    with pytest.raises(KitError, match="'image' cannot be counted offline"):
        count_request(messages=[{"role": "user", "content": [result]}])


def test_it_takes_whatever_the_sdk_takes():
    blocks = [
        TextBlock(type="text", text="Adding."),
        ToolUseBlock(type="tool_use", id="a", name="add", input={"x": [1, 2]}),
    ]
    as_dicts = [*HELLO, {"role": "assistant", "content": [block.to_dict() for block in blocks]}]
    assert count_request(messages=as_dicts, tools=[TOOL]) == count_request(
        messages=iter([*HELLO, {"role": "assistant", "content": blocks}]),
        tools=(TOOL,),
        system=anthropic.omit,
        max_tokens=10,
        timeout=5,
        cache_control={"type": "ephemeral"},
    )


def test_older_models_drop_thinking_once_the_user_speaks_again():
    def size(model, *thinking):
        said = {"role": "assistant", "content": [*thinking, {"type": "text", "text": "Hi"}]}
        return count_request(model=model, messages=[*HELLO, said, *HELLO])

    hidden = {"type": "thinking", "thinking": "", "signature": "E" * 3910}
    assert size("claude-haiku-4-5", hidden) == size("claude-haiku-4-5")
    assert size("claude-opus-5-5", hidden) == size("claude-opus-5-5") + 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "messages: Field required"),
        ({"messages": "Hello"}, "messages: Expected `array`"),
        ({"messages": [{"role": "user"}]}, "messages.0.content: Field required"),
        ({"messages": [{"role": "user", "content": b"x"}]}, "bytes cannot be sent"),
        ({"messages": HELLO, "sytem": "Be brief."}, "no argument named 'sytem'"),
        ({"messages": HELLO, "model": "gpt-4"}, "not a Claude model"),
        ({"messages": HELLO, "tools": [{"name": "add"}]}, "tools.0.input_schema: Field required"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, cause):
    with pytest.raises(KitError, match=cause):
        count_request(**arguments)


def test_tokens_in_agrees_with_and_without_a_client():
    assert tokens_in("What is 2+2?", model="claude-opus-5") == 13  # as the real API reported
    assert tokens_in("What is 2+2?", simulated_client(), model="claude-opus-4-7") == 18


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), (b"Hello", "must be a str")])
def test_tokens_in_refuses_what_is_not_a_message(text, cause):
    with pytest.raises(KitError, match=cause):
        tokens_in(text)
