"""Small logs of our own, a line at a time."""

import json
from datetime import UTC, datetime, timedelta

SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-5-5"
START = datetime(2026, 12, 1, tzinfo=UTC)


def write(path, *lines, tail=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    texts = [
        line
        if isinstance(line, str)
        else json.dumps(line, ensure_ascii=False, separators=(",", ":"))
        for line in lines
    ]
    path.write_bytes(("".join(f"{text}\n" for text in texts) + tail).encode())
    return path


def usage(fresh=0, read=0, written=0, output=50, **more):
    return {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": output,
        **more,
    }


def response(name, counts, *content, model=OPUS):
    counts = usage(counts) if isinstance(counts, int) else counts
    head = {"id": name, "type": "message", "role": "assistant", "model": model}
    return head | {"content": list(content), "usage": counts}


def text(words):
    return {"type": "text", "text": words}


def call(name, tool="Read", **arguments):
    return {"type": "tool_use", "id": name, "name": tool, "input": arguments}


def result(name, content):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


def assistant(name, counts, *content, model=OPUS, at=0, **envelope):
    message = response(name, counts, *content, model=model)
    time = (START + timedelta(seconds=at)).isoformat()
    return {"sessionId": "s", "type": "assistant", "message": message, "timestamp": time} | envelope


def user(*content, **envelope):
    content = content[0] if isinstance(content[0], str) else list(content)
    message = {"role": "user", "content": content}
    return {
        "cwd": "/home/ada/shop",
        "sessionId": "s",
        "type": "user",
        "message": message,
    } | envelope


def subagent(name):
    return {"isSidechain": True, "agentId": name}


def streamed(line, parent=None):
    rest = {name: value for name, value in line.items() if name != "sessionId"}
    return rest | {"session_id": "s", "parent_tool_use_id": parent}


def closing(fresh, output, model=OPUS, **more):
    totals = {model: {"inputTokens": fresh, "outputTokens": output}} | more
    return {"type": "result", "session_id": "s", "usage": usage(fresh), "modelUsage": totals}


PI_HEADING = {"type": "session", "id": "p", "cwd": "/home/ada/shop"}


def pi(role, *content, **fields):
    return {"type": "message", "message": {"role": role, "content": list(content), **fields}}


def pi_reply(at, fresh, *content, read=0, written=0, output=50, model=SONNET, stop="stop"):
    counts = {"input": fresh, "output": output, "cacheRead": read, "cacheWrite": written}
    time = (START.timestamp() + at) * 1000
    return pi("assistant", *content, model=model, usage=counts, stopReason=stop, timestamp=time)


def parts(turn):
    return [(part.label, part.tokens) for part in turn.added]
