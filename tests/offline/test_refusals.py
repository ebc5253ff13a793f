"""Code that the real API would refuse must not pass here."""

import anthropic
import pytest

from lesson_kit.offline import Reply, ToolCall, simulated_client

HAIKU = "claude-haiku-4-5"
CACHED = {"type": "ephemeral"}
TOOL = {"name": "add", "input_schema": {"type": "object"}}
CALL = {"type": "tool_use", "id": "a", "name": "add", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "3"}
FORGED = {"type": "thinking", "thinking": "", "signature": "forged"}


def text(words="Hello", **more):
    return {"type": "text", "text": words, **more}


def talk(*contents):
    roles = ["user", "assistant"] * len(contents)
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]}


def schema(**fields):
    return {"tools": [{"name": "add", "input_schema": {"type": "object", **fields}}]}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


REFUSED = [
    ("at least one message", talk()),
    ("non-empty content", talk("")),
    ("must be non-empty", talk([text("")])),
    ("non-whitespace", talk(" \n")),
    ("system: text content blocks", {"system": [text("")]}),
    ("system: Input should not be null", {"system": None}),
    ('Unexpected role "system"', {"messages": [{"role": "system", "content": "Hello"}]}),
    ("messages.0.role", {"messages": [{"role": "tool", "content": "Hello"}]}),
    ("messages.0.content.0.colour: Extra inputs", talk([text(colour="red")])),
    ("system.0.type: Field required", {"system": [{"text": "Hello"}]}),
    ("seed: Extra inputs", {"extra_body": {"seed": 1}}),
    ("`temperature` is deprecated", {"extra_body": {"temperature": 0}}),
    ("not simulated", {"extra_body": {"context_management": {"edits": []}}}),
    ("max_tokens: Expected `int` >= 0", {"max_tokens": -1}),
    ("max_tokens: 128001 > 128000", {"max_tokens": 128_001, "stream": True}),
    ("prefill", talk("Hello", "The answer is")),
    ("trailing whitespace", {"model": HAIKU, **talk("Hello", "The answer is ")}),
    ("unexpected `tool_use_id`", talk([RESULT])),
    ("without `tool_result` blocks", talk("Hello", [CALL], "Go on")),
    ("without `tool_result` blocks", talk("Hello", [CALL], [text(), RESULT])),
    ("without `tool_result` blocks", talk("Hello", [CALL, {**CALL, "id": "b"}], [RESULT])),
    ("without `tool_result` blocks", {"model": HAIKU, **talk("Hello", [CALL])}),
    ("a single `tool_result`", talk("Hello", [CALL], [RESULT, RESULT])),
    ("ids must be unique", talk("Hello", [CALL], [RESULT], [CALL], [RESULT])),
    ("id: String should match", talk("Hello", [{**CALL, "id": "a b"}], [RESULT])),
    ("only be in `assistant` messages", talk([CALL])),
    ("if `is_error` is true", talk("Hello", [CALL], [{**RESULT, "content": "", "is_error": True}])),
    ("content: Expected `str", talk("Hello", [CALL], [{**RESULT, "content": 3}])),
    ("Invalid `signature`", talk("Hello", [FORGED, text()], "Go on")),
    ("cannot be `thinking`", talk("Hello", [FORGED], "Go on")),
    ("name: String should match", {"tools": [{**TOOL, "name": "add numbers"}]}),
    ("names must be unique", {"tools": [TOOL, TOOL]}),
    ("Input should be 'object'", schema(type="string")),
    ("JSON schema is invalid", schema(properties={"a": {"type": "int"}})),
    ("JSON schema is invalid", schema(required="a")),
    ("Property keys", schema(properties={"a b": {}})),
    ("at the top level", schema(anyOf=[{}])),
    ("'additionalProperties'", {"tools": [{**TOOL, "strict": True}]}),
    ("not supported for this model", {"tools": [TOOL], "tool_choice": {"type": "any"}}),
    ("not found", {"model": HAIKU, "tools": [TOOL], "tool_choice": {"type": "tool", "name": "x"}}),
    ("thinking.type.disabled", {"thinking": {"type": "disabled"}}),
    ("thinking.type.enabled", budget(1024)),
    ("thinking.type.adaptive", {"model": HAIKU, "thinking": {"type": "adaptive"}}),
    ("equal to 1024", {"model": HAIKU, **budget(1023)}),
    ("must be greater than `thinking", {"model": HAIKU, **budget(2000)}),
    ("fast mode", {"model": HAIKU, "speed": "fast"}),
    ("stop sequence", {"stop_sequences": ["\n"]}),
    ("Found 5", talk([text(cache_control=CACHED)] * 5)),
    ("Found 5", {"cache_control": CACHED, **talk([*[text(cache_control=CACHED)] * 4, text()])}),
    ("ttl='1h'", talk([text(cache_control=CACHED), text(cache_control={**CACHED, "ttl": "1h"})])),
    ("count_tokens", talk([{"type": "image", "source": {}}])),
    ("count_tokens", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    (r"too long: 220\d\d\d tokens > 200000 maximum", {"model": HAIKU, **talk("1," * 110_000)}),
]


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
    with pytest.raises(anthropic.BadRequestError, match="max_tokens: Extra inputs"):
        count(model=HAIKU, **talk("Hello"), extra_body={"max_tokens": 1})


def test_other_endpoints_say_that_they_are_not_simulated():
    with pytest.raises(anthropic.NotFoundError, match="Only messages and count_tokens"):
        simulated_client().models.list()


class TestHistory:
    @pytest.fixture
    def send(self, sender):
        return sender(Reply("Adding.", "Use the tool.", [ToolCall("add", {})]))

    def two_rounds(self, send, **settings):
        request = {"system": "Be brief.", "tools": [dict(TOOL)], **talk("Hello"), **settings}
        for _ in range(2):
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
        request = self.two_rounds(send)
        edit(request)
        with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
            send(**request)

    def test_the_safe_changes_pass(self, send, sender):
        request = self.two_rounds(send)
        messages = request["messages"]
        messages[0]["content"] = [text(cache_control=CACHED)]
        messages[-1]["content"][0]["content"] = "[shortened before it was first sent]"
        assert sender()(**request).stop_reason == "end_turn"  # and on another server
        messages[2]["content"][0]["content"] = "[trimmed]"
        del messages[1]["content"][0], messages[3]["content"][0]
        assert send(**request).stop_reason == "tool_use"

    def test_an_older_model_lets_history_be_edited(self, send):
        request = self.two_rounds(send, model="claude-opus-5")
        request["messages"][2]["content"][0]["content"] = "[trimmed]"
        assert send(**request).stop_reason == "tool_use"
