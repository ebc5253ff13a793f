"""An agent as a learner writes it: plain functions, and a loop on the SDK."""

import inspect
import re
import shlex
import subprocess
import sys

import lesson_kit as kit

_outputs = {}  # starting Python takes most of a job's time, and most jobs leave the same code


def plain_tools(root):
    def list_files():
        return "\n".join(sorted(p.relative_to(root).as_posix() for p in root.rglob("*.*")))

    def read_file(path, start_line=1, end_line=None):
        lines = (root / path).read_text(encoding="utf-8").splitlines()
        return "\n".join(lines[start_line - 1 : end_line])

    def search(pattern, path="."):
        files = [root / path] if (root / path).is_file() else sorted((root / path).rglob("*.*"))
        return "\n".join(
            f"{file.name}:{number}: {line}"
            for file in files
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
            if re.search(pattern, line)
        )

    def edit_file(path, old, new):
        text = (root / path).read_text(encoding="utf-8")
        (root / path).write_text(text.replace(old, new), encoding="utf-8")
        return "ok"

    def run_command(command):
        code = (file.read_bytes() for file in sorted(root.rglob("*.py")))
        if (state := (command, *map(hash, code))) not in _outputs:
            program = [sys.executable, "-B", *shlex.split(command)[1:]]
            done = subprocess.run(program, cwd=root, capture_output=True, text=True)
            _outputs[state] = done.stdout + done.stderr
        return _outputs[state]

    return {tool.__name__: tool for tool in (list_files, read_file, search, edit_file, run_command)}


def definition(name, function):
    parameters = inspect.signature(function).parameters
    kinds = {key: {"type": "integer" if "line" in key else "string"} for key in parameters}
    required = [key for key, one in parameters.items() if one.default is one.empty]
    schema = {"type": "object", "properties": kinds, "required": required}
    return {"name": name, "input_schema": schema}


def run_agent(task, tools, *, shape=str, budget=None, compact=None, **settings):
    """The session, and the calls that were made. `shape` makes a result from a tool's text."""
    client, session = kit.watch(kit.connect())
    definitions = [definition(name, function) for name, function in tools.items()]

    def ask(messages, **changes):
        request = {"model": kit.MODEL, "max_tokens": 2_000, "tools": definitions, **settings}
        return client.messages.create(**request | changes, messages=messages)

    messages, calls = [{"role": "user", "content": task}], []
    for _ in range(150):
        reply = ask(messages)
        if reply.stop_reason != "tool_use":
            session.answer = "".join(b.text for b in reply.content if b.type == "text")
            return session, calls
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            calls.append((call.name, call.input))
            content = shape(tools[call.name](**call.input))
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": content})
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]
        if budget and kit.request_size(reply.usage) > budget:
            messages = compact(ask, task, messages)
    raise AssertionError("the script never ended")
