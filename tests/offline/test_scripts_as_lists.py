"""A list of (tool, arguments) pairs as the model."""

import anthropic
import pytest

from lesson_kit import KitError
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.session import STAND_IN_HEADER
from lesson_kit.offline import Reply, SimulatedAPI, simulated_client

TOOLS = [{"name": "fetch", "input_schema": {"type": "object"}}]
CALLS = [("fetch", {"page": page}) for page in (1, 1, 2, 3, 4)]
TASK = {"role": "user", "content": "Read the site."}


def ask(client, messages, **more):
    request = {"model": COURSE_MODEL, "max_tokens": 500, "tools": TOOLS, **more}
    return client.messages.create(**request, messages=messages)


def pages_fetched(client, edit=lambda messages: messages):
    messages, pages = [TASK], []
    while (reply := ask(client, messages)).stop_reason == "tool_use" and len(pages) < 20:
        call = reply.content[-1]
        pages.append(call.input["page"])
        said = [block for block in reply.content if block.type != "thinking"]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": "A page."}
        turn = [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
        messages = edit(messages + turn)
    return pages


def test_each_conversation_makes_every_call_once():
    client = simulated_client(iter(CALLS))
    assert pages_fetched(client) == pages_fetched(client) == [1, 1, 2, 3, 4]


def test_it_keeps_its_place_when_old_turns_or_its_words_are_dropped():
    def only_calls(messages):
        messages[-2]["content"] = messages[-2]["content"][-1:]
        return messages

    client = simulated_client(CALLS)
    assert pages_fetched(client, lambda messages: [TASK, *messages[-2:]]) == [1, 1, 2, 3, 4]
    assert pages_fetched(client, only_calls) == [1, 1, 2, 3, 4]


@pytest.mark.parametrize("asked", [{}, {"tool_choice": {"type": "none"}}, {"tools": []}])
def test_it_carries_on_from_its_own_summary(asked):
    client = simulated_client(CALLS)

    def compact(messages):
        reply = ask(client, [*messages, {"role": "user", "content": "Sum up."}], **asked)
        summary = "".join(block.text for block in reply.content if block.type == "text")
        return [{"role": "user", "content": f"Read the site. So far: {summary}"}]

    assert pages_fetched(client, compact) == [1, 1, 2, 3, 4]


def test_an_empty_list_only_answers():
    assert pages_fetched(simulated_client([])) == []


@pytest.mark.parametrize("script", ["fetch", 3, [" "], ("fetch", {}), {"fetch": {}}, [("a", 1)]])
def test_a_script_of_the_wrong_shape_is_refused_at_once(script):
    with pytest.raises(KitError, match=r"list of \(tool, arguments\) pairs"):
        SimulatedAPI(script)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([("fecth", {})], "'fecth', but the request's tools are fetch"),
        (lambda request: "Hi", "Reply"),
    ],
)
def test_a_mistake_in_a_script_is_named(script, cause):
    with pytest.raises(anthropic.AnthropicError, match=cause):
        ask(simulated_client(script), [TASK])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("stand_in", "tools", "marked"), [(True, TOOLS, True), (True, [], False), (False, TOOLS, False)]
)
def test_a_stand_in_for_a_request_with_tools_is_marked(stream, stand_in, tools, marked):
    client = simulated_client(lambda request: Reply("Nothing.", stand_in=stand_in))
    response = ask(client.with_raw_response, [TASK], tools=tools, stream=stream)
    assert (STAND_IN_HEADER in response.headers) == marked
