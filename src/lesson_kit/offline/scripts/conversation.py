"""What a script can learn from a request: the task, and the tool calls made for it so far."""

import re
from typing import Any, NamedTuple

SUMMARY = "Steps finished, and what each gave:"
_STEP = re.compile(r"^- (\w+): (.*)$", re.MULTILINE)
_PARAMETERS = {"list_files": {"path"}, "read_file": {"path"}, "search": {"globs", "code_only"}}


class Done(NamedTuple):
    """A finished call. Scripts read no more of it than a summary keeps."""

    tool: str
    gist: str

    @property
    def failed(self) -> bool:
        return self.gist.startswith("Error:")


def has_minis_tools(request: dict[str, Any]) -> bool:
    offered = {
        tool.get("name"): set(tool.get("input_schema", {}).get("properties") or ())
        for tool in request.get("tools") or ()
    }
    return all(needed <= offered.get(name, set()) for name, needed in _PARAMETERS.items())


class Conversation:
    def __init__(self, request: dict[str, Any]) -> None:
        self.tools = {tool.get("name") for tool in request["tools"]}
        self.may_call_tools = (request.get("tool_choice") or {}).get("type") != "none"
        self.task, self.wants_summary = "", False
        self.done: list[Done] = []
        calls: dict[str, dict[str, Any]] = {}
        for message in request["messages"]:
            blocks = _blocks(message["content"])
            calls |= {block["id"]: block for block in blocks if block["type"] == "tool_use"}
            if message["role"] == "user":
                self._hear(blocks, calls)

    def summary(self) -> str:
        steps = (f"- {done.tool}: {done.gist}" for done in self.done)
        return "\n".join([SUMMARY, *steps])

    def _hear(self, blocks: list[dict[str, Any]], calls: dict[str, dict[str, Any]]) -> None:
        results = [block for block in blocks if block["type"] == "tool_result"]
        self.done += (_done(calls[result["tool_use_id"]], result) for result in results)
        text = _text(blocks)
        self.wants_summary = bool(
            self.done and re.search(r"(?i)summari[sz]e (the|your) work", text)
        )
        if text and not results and not self.wants_summary:
            # The user's newest words set the task; a summary under them says how far it has got.
            task, found, steps = text.partition(SUMMARY)
            self.task = task.rstrip().rpartition("\n")[0] or task if found else task
            self.done = [Done(tool, gist) for tool, gist in _STEP.findall(steps)]


def _done(call: dict[str, Any], result: dict[str, Any]) -> Done:
    lines = _text(_blocks(result.get("content") or "")).strip().split("\n")
    # A command gives its verdict last; the other tools put theirs first.
    gist = f"{lines[0]}: {lines[-1]}" if call["name"] == "run_command" else lines[0]
    if result.get("is_error") and not gist.startswith("Error:"):
        gist = f"Error: {gist}"
    return Done(call["name"], gist)


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(blocks: list[dict[str, Any]]) -> str:
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")
