"""The refusals that a learner meets, and what the real API accepts."""

from itertools import product

import anthropic
import pytest

from lesson_kit.offline import Reply, ToolCall, simulated_client

HAIKU = "claude-haiku-4-5"
CACHED = {"type": "ephemeral"}
TOOL = {"name": "add", "input_schema": {"type": "object"}}
CALL = {"type": "tool_use", "id": "a", "name": "add", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "3"}
REAL = {"type": "thinking", "thinking": "", "signature": "CAQS" * 190}


def text(words="Hello", **more):
    return {"type": "text", "text": words, **more}


def talk(*contents):
    roles = ["user", "assistant"] * len(contents)
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]}


def managed(kind, **edit):
    return {"extra_body": {"context_management": {"edits": [{"type": kind, **edit}]}}}


def trigger(kind, value):
    return {"trigger": {"type": kind, "value": value}}


TWO_THOUGHTS = talk("Hello", [REAL, CALL], [RESULT], [REAL, text()], "Go on")
KEEP_NONE = {"type": "tool_uses", "value": 0}
PDF = {"type": "document", "source": {"type": "base64", "data": "JVBE"}}
FOUND = {"type": "search_result", "source": "a", "title": "A", "content": [text()]}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": TOOL}}
REMOVAL = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "add"}}
REFUSED = [
    ("at least one message", talk()),
    ("non-empty content", talk("")),
    ("must be non-empty", talk([text("")])),
    ("top-level 'system'", {"messages": [{"role": "system", "content": "Hello"}]}),
    ("messages.0.role", {"messages": [{"role": "tool", "content": "Hello"}]}),
    ("tools.0.input_schema: Field required", {"tools": [{"name": "a", "inputSchema": {}}]}),
    ("max_tokens: Expected `int` >= 0", {"max_tokens": -1}),
    ("max_tokens: 128001 > 128000", {"max_tokens": 128_001, "stream": True}),
    ("prefill", talk("Hello", "The answer is")),
    ("unexpected `tool_use_id`", talk([RESULT])),
    ("without `tool_result` blocks", talk("Hello", [CALL], "Go on")),
    ("without `tool_result` blocks", talk("Hello", [CALL], [text(), RESULT])),
    ("without `tool_result` blocks", talk("Hello", [CALL, {**CALL, "id": "b"}], [RESULT])),
    ("without `tool_result` blocks", {"model": HAIKU, **talk("Hello", [CALL])}),
    ("a string or a list", talk("Hello", [CALL], [{**RESULT, "content": 3}])),
    ("content.0.type: Field required", talk("Hello", [CALL], [{**RESULT, "content": ["a.py"]}])),
    ("not supported for this model", {"tools": [TOOL], "tool_choice": {"type": "any"}}),
    ("thinking.type.disabled", {"thinking": {"type": "disabled"}}),
    *(
        ("not supported for this model", {"model": f"claude-{model}", "tools": [TOOL], **setting})
        for model in ("sonnet-5-5", "sonnet-5-6", "opus-5-6")
        for setting in (
            {"tool_choice": {"type": "any"}},
            {"tool_choice": {"type": "tool", "name": "add"}},
            {"thinking": {"type": "disabled"}},
        )
    ),
    ("cache_control: Input should be", talk([text(cache_control=True)])),
    ("ttl: Input should be", {"cache_control": {**CACHED, "ttl": "1 hour"}}),
    ("ttl: Input should be", talk([text(cache_control={**CACHED, "ttl": 3600})])),
    ("0.trigger: Expected `object", managed("compact_20260112", trigger=50_000)),
    (
        "must not come after",
        {"cache_control": {**CACHED, "ttl": "1h"}, **talk([text(cache_control=CACHED), text()])},
    ),
    ("Found 5", talk([text(cache_control=CACHED)] * 5)),
    ("Found 5", {"cache_control": CACHED, **talk([*[text(cache_control=CACHED)] * 4, text()])}),
    (r"too long: 220\d\d\d tokens > 200000 maximum", {"model": HAIKU, **talk("1," * 110_000)}),
    ("PDF.* is not simulated", talk([PDF])),
    ("not simulated", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("not simulated", managed("clear_thinking_20251015") | TWO_THOUGHTS),
    (
        "not simulated",
        managed("clear_tool_uses_20250919", **trigger("tool_uses", 0), keep=KEEP_NONE)
        | TWO_THOUGHTS,
    ),
    ("not simulated", managed("compact_20260112", **trigger("input_tokens", 5))),
]
ACCEPTED = {
    "keep all thinking": managed("clear_thinking_20251015", keep="all") | TWO_THOUGHTS,
    "all, as an object": managed("clear_thinking_20251015", keep={"type": "all"}) | TWO_THOUGHTS,
    "below the trigger": managed("clear_tool_uses_20250919") | TWO_THOUGHTS,
    "nothing to clear": managed("clear_tool_uses_20250919", **trigger("tool_uses", 0))
    | TWO_THOUGHTS,
    "not yet compacting": managed("compact_20260112"),
    "unmodelled fields": {"extra_body": {"diagnostics": {}, "fallbacks": "default", "new": 1}},
    "a fallback": talk("Hello", [{"type": "fallback", "to": {"model": HAIKU}}, text()], "Go on"),
    "search results": talk("Hello", [CALL], [{**RESULT, "content": [FOUND]}]),
    "a document of blocks": talk(
        [{"type": "document", "source": {"type": "content", "content": [text()]}}]
    ),
    "computer use": {"tools": [{"type": "computer_20251124", "name": "computer"}]},
    "tools that come and go": {
        "messages": [
            *talk("Hello")["messages"],
            {"role": "system", "content": [ADDITION, REMOVAL]},
        ]
    },
    "unmodelled in a block": talk([text(citations=None, new=1)]),
    "effort in mid-conversation": {
        "messages": [
            *talk("Hello", "Hi")["messages"],
            {"role": "system", "content": [], "output_config": {"effort": "low"}},
            *talk("Go on")["messages"],
        ]
    },
    "forced on haiku": {
        "model": "claude-haiku-5-5",
        "tools": [TOOL],
        "tool_choice": {"type": "any"},
    },
    "forced, with no thinking, on Sonnet 5": {
        "model": "claude-sonnet-5",
        "tools": [TOOL],
        "tool_choice": {"type": "any"},
        "thinking": {"type": "disabled"},
    },
    "nothing for the model to see": {"model": HAIKU, "messages": talk("", "")["messages"][1:]},
    "four breakpoints": {"cache_control": CACHED, **talk([text(cache_control=CACHED)] * 4)},
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_the_real_api_accepts_passes(sender, case):
    assert sender()(**ACCEPTED[case]).type == "message"


@pytest.mark.parametrize(("message", "arguments"), REFUSED, ids=[row[0] for row in REFUSED])
def test_a_bad_request_gets_a_400(sender, message, arguments):
    with pytest.raises(anthropic.BadRequestError) as raised:
        sender()(**arguments)
    assert raised.match(message.replace("'", r"\\?'"))


@pytest.mark.parametrize("model", ["gpt-4o", "claude-opus-9", "claude-opus-5.5", ""])
def test_an_unknown_model_gets_a_404(sender, model):
    with pytest.raises(anthropic.NotFoundError, match=f"model: {model}"):
        sender()(model=model)


def test_a_body_over_32_megabytes_gets_a_413(sender):
    with pytest.raises(anthropic.APIStatusError, match="request_too_large") as raised:
        sender()(**talk("x" * 32_000_000))
    assert raised.value.status_code == 413


def test_count_tokens_refuses_too():
    count = simulated_client().messages.count_tokens
    with pytest.raises(anthropic.BadRequestError, match="unexpected `tool_use_id`"):
        count(model=HAIKU, **talk([RESULT]))


def test_other_endpoints_say_that_they_are_not_simulated():
    with pytest.raises(anthropic.NotFoundError, match="Only messages and count_tokens"):
        simulated_client().models.list()


class TestHistory:
    @pytest.fixture
    def send(self, sender):
        return sender(Reply("Adding.", "Use the tool.", [ToolCall("add", {})]))

    def rounds(self, send, number=2, **settings):
        request = {"system": "Be brief.", "tools": [dict(TOOL)], **talk("Hello"), **settings}
        for _ in range(number):
            said = [block.to_dict() for block in send(**request).content]
            result = {**RESULT, "tool_use_id": said[-1]["id"]}
            request["messages"] += talk("", said, [result])["messages"][1:]
        return request

    @pytest.mark.parametrize(
        "edit",
        [
            lambda request: request.update(system="Be long."),
            lambda request: request["tools"][0].update(description="Adds."),
            lambda request: request["messages"][0].update(content="A summary."),
            lambda request: request["messages"][2]["content"][0].update(content="[trimmed]"),
            lambda request: request["messages"].__delitem__(slice(1, 3)),
            lambda request: request["messages"][3]["content"][0].update(thinking="Other."),
            lambda request: (block := request["messages"][3]["content"][0]).update(
                signature=block["signature"][:-4]
            ),
        ],
        ids=["system", "tools", "task", "old result", "old round", "thinking", "signature"],
    )
    def test_an_edit_is_refused(self, send, edit):
        request = self.rounds(send)
        edit(request)
        with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
            send(**request)

    def test_the_safe_changes_pass(self, send, sender):
        request = self.rounds(send)
        messages = request["messages"]
        messages[0]["content"] = [text(cache_control=CACHED)]
        messages[-1]["content"][0]["content"] = "[shortened before it was first sent]"
        assert sender()(**request).stop_reason == "end_turn"  # and on another server
        messages[2]["content"][0]["content"] = "[trimmed]"
        del messages[1]["content"][0], messages[3]["content"][0]
        assert send(**request).stop_reason == "tool_use"

    @pytest.mark.parametrize("kept", [*map("".join, product("T-", repeat=4))])
    def test_thinking_may_be_left_out_unless_it_stood_between_others(self, send, kept):
        request = self.rounds(send, 4)
        for reply, mark in zip(request["messages"][1::2], kept, strict=True):
            if mark == "-":
                del reply["content"][0]
        if "-" in kept.strip("-"):
            with pytest.raises(anthropic.BadRequestError, match="thinking before it was left out"):
                send(**request)
        else:
            assert send(**request).stop_reason == "tool_use"

    def test_a_loop_may_keep_only_its_newest_thinking(self, send):
        request = self.rounds(send, 1)
        for _ in range(3):
            request = self.rounds(send, 1, **request)
            del request["messages"][-4]["content"][0]
        assert send(**request).stop_reason == "tool_use"

    def test_thinking_after_a_gap_is_dropped_when_asked_and_the_loop_goes_on(self, send):
        request = self.rounds(send, 3)
        del request["messages"][3]["content"][0]
        binding = {"prefix_mismatch_behavior": "drop_block"}
        request = self.rounds(
            send, thinking={"type": "adaptive", "block_binding": binding}, **request
        )
        dropped = send(**request)
        del request["messages"][5]["content"][0], request["thinking"]
        assert dropped.usage.input_tokens == send(**request).usage.input_tokens

    def test_stale_thinking_is_dropped_unbilled_when_asked(self, send):
        request = self.rounds(send)
        request["messages"][2]["content"][0]["content"] = "[trimmed]"
        binding = {"prefix_mismatch_behavior": "drop_block"}
        dropped = send(**request, thinking={"type": "adaptive", "block_binding": binding})
        del request["messages"][3]["content"][0]  # the first block came before the edit, and stays
        assert dropped.usage.input_tokens == send(**request).usage.input_tokens

    def test_the_order_of_keys_is_no_edit(self, send):
        schema = {"type": "object", "properties": {}}
        request = self.rounds(send, tools=[{**TOOL, "input_schema": schema}])
        request["tools"] = [{"input_schema": dict(reversed(schema.items())), "name": "add"}]
        assert send(**request).stop_reason == "tool_use"

    def test_an_older_model_lets_history_be_edited(self, send):
        request = self.rounds(send, 3, model="claude-opus-5")
        del request["messages"][3]["content"][0]
        request["messages"][2]["content"][0]["content"] = "[trimmed]"
        assert send(**request).stop_reason == "tool_use"
