"""A list of calls and replies as the model."""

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


def test_calls_that_the_history_held_before_the_script_began_are_not_its_steps():
    call = {"type": "tool_use", "id": "old", "name": "fetch", "input": {"page": 9}}
    result = {"type": "tool_result", "tool_use_id": "old", "content": "Gone.", "is_error": True}
    old = [TASK, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    assert ask(simulated_client(CALLS), old).content[-1].input == {"page": 1}
    assert ask(simulated_client(CALLS[2:]), old).content[-1].input == {"page": 2}


CHAT = ["Hello!", CALLS[0], CALLS[2], "Done.", CALLS[3], "Done.", "Goodbye."]


@pytest.mark.parametrize("keeps_calls", [True, False])
def test_each_message_of_a_chat_gets_its_own_calls_and_then_its_words(keeps_calls):
    client, history, heard = simulated_client(CHAT), [], []
    for _ in range(4):
        history.append({"role": "user", "content": "Done."})  # a customer's words are no step
        messages = list(history)
        while (reply := ask(client, messages)).stop_reason == "tool_use":
            call = reply.content[-1]
            heard.append(call.input["page"])
            result = {"type": "tool_result", "tool_use_id": call.id, "content": "A page."}
            messages += [reply.to_param(), {"role": "user", "content": [result]}]
        heard.append(reply.content[-1].text)
        history = messages if keeps_calls else history
        history.append({"role": "assistant", "content": heard[-1]})
    assert heard == ["Hello!", 1, 2, "Done.", 3, "Done.", "Goodbye."]


def test_a_chat_with_no_calls_needs_no_tools():
    assert ask(simulated_client(["Hello!"]), [TASK], tools=[]).content[-1].text == "Hello!"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("step", "window", "cause"),
    [
        (
            ("fetch", {"page": "1," * 600}),
            None,
            r"call fetch\(page='1,1.*500 tokens that max_tokens",
        ),
        (("fetch", {"page": "1," * 100}), 400, r"call fetch\(.* that the window leaves"),
        ("1," * 600, None, r"reply '1,1.*500 tokens that max_tokens"),
    ],
    ids=["call", "window", "words"],
)
def test_a_step_that_does_not_fit_is_an_error_that_the_sdk_does_not_retry(
    step, window, cause, stream
):
    attempts = []
    client = simulated_client(SimulatedAPI([step], window=window)).with_middleware(
        lambda request, call_next: attempts.append(request) or call_next(request)
    )
    with pytest.raises(KitError, match=cause) as raised:
        ask(client, [TASK], stream=stream)
    assert not isinstance(raised.value, anthropic.APIError)  # which a loop would try again
    assert len(attempts) == 1 and len(str(raised.value)) < 200


def test_a_function_may_rehearse_a_cut_call():
    client = simulated_client(lambda request: Reply(calls=[("fetch", {"page": "1," * 600})]))
    assert ask(client, [TASK]).stop_reason == "max_tokens"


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
