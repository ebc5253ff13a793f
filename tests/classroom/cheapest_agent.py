"""Our entry in the final project's contest. Its tools know nothing about the sample project.

Most of a lean run's cost is the model's own output, so this agent asks for less of it: it has no
`read_file` and no system prompt, and `search` takes only a pattern. It sends back only the calls.
"""

import re
import subprocess
from pathlib import Path

from anthropic import beta_tool


def search(pattern: str):
    """Find a regex."""
    files = [file for file in sorted(Path().rglob("*"), key=Path.as_posix) if file.is_file()]
    texts = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    found = [
        line.strip() for text in texts for line in text.split("\n") if re.search(pattern, line)
    ]
    return "\n".join(found[:2] + [f"+{len(found) - 2} more"] * (len(found) > 2))


def edit_file(path: str, old: str, new: str):
    """Replace text."""
    text = Path(path).read_bytes().decode()
    if text.count(old) != 1:
        return f"Error: `old` matches {text.count(old)} places, not one."
    Path(path).write_bytes(text.replace(old, new).encode())
    return "Done."


def run_command(command: str):
    """Run it."""
    return subprocess.getoutput(command)


def agent(client):
    functions = {f.__name__: f for f in (search, edit_file, run_command)}
    tools = [beta_tool(function).to_dict() for function in functions.values()]
    messages = [{"role": "user", "content": "Fix the failing test."}]
    for _ in range(60):
        reply = client.messages.create(
            model="claude-opus-5-5",
            max_tokens=16_000,
            tools=tools,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        if reply.stop_reason == "end_turn":
            return "".join(block.text for block in reply.content if block.type == "text")
        if reply.stop_reason != "tool_use":
            raise RuntimeError(f"The reply ended early: {reply.stop_reason}")
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": output}
            for call in calls
            for output in [functions[call.name](**call.input)]
        ]
        messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    raise RuntimeError("The job was not done after 60 turns.")
