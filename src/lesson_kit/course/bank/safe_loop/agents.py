"""The learner's first file, which is notebook 4's loop, and the same file after every fix."""

_TOP = '''\
"""An agent for a real model. It needs only the `anthropic` package."""

from anthropic import beta_tool

MODEL = "claude-opus-5-5"
SYSTEM = "Use your tools to do the task. If you cannot finish, say what is left."


def agent(client, task, tools, budget):
    """Do the task and return the final answer, or raise. `tools` maps names to functions."""
    definitions = [beta_tool(tool, name=name).to_dict() for name, tool in tools.items()]
    settings = {"model": MODEL, "system": SYSTEM, "tools": definitions}

    def ask(messages):
        return client.messages.create(**settings, max_tokens=16_000, messages=messages)

    messages = [{"role": "user", "content": task}]
    for _ in range(60):
        response = ask(messages)
        if response.stop_reason == "end_turn":
            return text_of(response)
        if response.stop_reason != "tool_use":
            raise RuntimeError(f"The reply ended early: {response.stop_reason}")

        results = [use_tool(tools, call) for call in response.content if call.type == "tool_use"]
        messages.append({"role": "assistant", "content": response.content})
        messages.append({"role": "user", "content": results})

        if budget and request_size(response.usage) > budget:
            messages = compact(ask, task, messages)
    raise RuntimeError("The job was not done after 60 turns.")


'''

_BOTTOM = """

def request_size(usage):
    read = usage.cache_read_input_tokens or 0
    written = usage.cache_creation_input_tokens or 0
    return usage.input_tokens + read + written


def text_of(response):
    return "".join(block.text for block in response.content if block.type == "text")
"""

_UNFINISHED = '''\
def use_tool(tools, call):
    """Run one call, and return its result for the model."""
    output = tools[call.name](**call.input)
    return {"type": "tool_result", "tool_use_id": call.id, "content": output}


def compact(ask, task, messages):
    """A new, short history: the task, and the model's summary of the work so far."""
    raise NotImplementedError("Put your compact from notebook 4 here.")
'''

_FINISHED = '''\
def use_tool(tools, call):
    """Run one call, and return its result for the model."""
    try:
        output, failed = tools[call.name](**call.input), False
    except Exception as error:
        output, failed = f"{type(error).__name__}: {error}", True
    text = cap(str(output), 10_000)
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def cap(text, limit):
    """The text, or its start and its end with a note between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\\n[... the middle was cut ...]\\n{text[len(text) - half :]}"


def compact(ask, task, messages):
    """A new, short history: the task, and the model's summary of the work so far."""
    question = "Summarise what you did, what you found and what is left. Do not call a tool."
    response = ask([*messages, {"role": "user", "content": question}])
    summary = text_of(response)
    if response.stop_reason != "end_turn" or not summary.strip():
        return messages  # no whole summary: keep the history, and try again next turn
    return [{"role": "user", "content": f"{task}\\n\\nYour summary of the work:\\n{summary}"}]
'''

STARTER = _TOP + _UNFINISHED + _BOTTOM
SOLUTION = _TOP + _FINISHED + _BOTTOM
