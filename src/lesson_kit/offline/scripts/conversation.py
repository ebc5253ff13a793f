"""A script's view of one request: the task, the tools on offer and the results so far.

Like a model, a script remembers nothing. For each request it runs again from its first line.
`call` hands back each result that the history holds, and the first new call becomes the reply.
"""

import html
import re
import textwrap
from collections.abc import Iterable
from itertools import batched
from typing import Any, Literal, NamedTuple, NoReturn

from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.offline.reply import Reply, ToolCall

type State = Literal["working", "done", "stopped", "cannot follow"]

TOOLS = {
    "list_files": (),
    "read_file": ("path", "start_line", "end_line"),
    "search": ("pattern", "path"),
    "edit_file": ("path", "old", "new"),
    "run_command": ("command",),
}
SEARCH_FIRST = re.compile(r"\bsearch (first|before)\b", re.IGNORECASE)
_MY_TASK, _MY_CALLS = "My task:", "My calls, and what each showed:"
_SUMMARY_LINE = re.compile(rf"- ((?:{'|'.join(TOOLS)})\b.*?) \| (\d+) characters(, failed)? \|")
# For a tool that insists on an argument which the script would leave out.
_EVERYTHING = {"path": ".", "start_line": 1, "end_line": 100_000}


class Result(NamedTuple):
    call: str
    characters: int
    failed: bool
    text: str  # after a summary, only the facts that the summary kept


class Move(NamedTuple):
    """A script's reply, and how its job stands after it."""

    reply: Reply
    state: State = "working"
    remark: str = ""  # why the script stopped, or what it could not use
    task: str | None = None
    remembers: int = 0  # how many of its calls the request told it of
    aside: str = ""  # the user's latest words, if the script took them for a reminder


class Speak(Exception):
    """Ends this pass through the script, with the `Move` as its argument."""


def stop(reason: str, state: State = "stopped", *, stand_in: bool = False) -> NoReturn:
    """`stand_in` says that the script cannot even start, with these tools or on this project."""
    words = f"I stopped, because {reason}"
    raise Speak(Move(Reply(words, stand_in=stand_in), state, f"The model said: “{words}”"))


def may_call(request: Json) -> bool:
    return bool(request.get("tools")) and (request.get("tool_choice") or {}).get("type") != "none"


def asks_for_summary(words: str) -> bool:
    return "summar" in words.casefold()


def tagged_if_asked(summary: str, request: Json) -> str:
    """Many loops ask for the summary between these tags, and then look for them."""
    asked = _text(request.get("system")) + _text(request["messages"][-1]["content"])
    return f"<summary>{summary}</summary>" if "<summary>" in asked else summary


class Conversation:
    def __init__(self, request: Json) -> None:
        self.tools = {tool.get("name"): tool for tool in request.get("tools") or ()}
        self.system, self.task = _text(request.get("system")), ""
        self.aside = ""  # what the user has said since the model's last call
        self._summarised: list[Result] = []
        self._recent: list[Result] = []
        self._replayed = 0
        self._read_summary(self.system)
        calls: dict[str, Json] = {}  # those of the model's latest reply
        for message in request["messages"]:
            content, text = blocks(message["content"]), _text(message["content"])
            if message["role"] == "assistant":
                calls = {block["id"]: block for block in content if block["type"] == "tool_use"}
                self.aside = ""
            results = (block for block in content if block["type"] == "tool_result")
            self._recent += (_result(calls.get(one["tool_use_id"], {}), one) for one in results)
            if not self._read_summary(text) and message["role"] == "user":
                self._hear(text, at_work=bool(calls))
        # A loop may keep its last few turns beside the summary that also tells of them.
        old, new = (
            [(unwrapped(one.call), one.characters) for one in part]
            for part in (self._summarised, self._recent)
        )
        repeated = max(n for n in range(len(new) + 1) if new[:n] == old[len(old) - n :])
        self.results = self._summarised + self._recent[repeated:]

    def offers(self, tool: str, *arguments: str) -> bool:
        return tool in self.tools and set(arguments) <= set(self._schema(tool, "properties"))

    @property
    def strange_tools(self) -> str:
        """Those on offer in place of a tool or an argument that the script knows, like `grep`."""
        missing = TOOLS.keys() - self.tools - {"list_files"}  # which no job needs
        strange = [name for name in self.tools if name not in TOOLS and missing]
        for name in sorted(TOOLS.keys() & self.tools):
            known, taken = set(TOOLS[name]), set(self._schema(name, "properties"))
            if known - taken and taken - known:
                strange.append(name)
        return textwrap.shorten(", ".join(f"`{name}`" for name in strange), 100, placeholder=" …")

    def give_up(self, reason: str, *, stand_in: bool = False) -> NoReturn:
        """Stop for want of a tool. If it may be there under another name, the fault is ours."""
        if strange := self.strange_tools:
            stop(f"I am a script, and cannot use {strange}.", "cannot follow", stand_in=True)
        stop(reason, stand_in=stand_in)

    def call(self, tool: str, says: str = "", thinking: str = "", **arguments: Any) -> Result:
        """The result of the script's next call, made with those arguments that the tool takes."""
        for name in [one for one in self._schema(tool, "required") if one not in arguments]:
            if name not in _EVERYTHING:
                unknown = f"I do not know the argument `{name}` of `{tool}`."
                stop(unknown, "cannot follow", stand_in=True)
            arguments[name] = _EVERYTHING[name]
        call = ToolCall(tool, {k: v for k, v in arguments.items() if self.offers(tool, k)})
        if self._replayed == len(self.results):
            raise Speak(Move(Reply(says, thinking, [call])))
        result = self.results[self._replayed]
        if unwrapped(result.call) != unwrapped(_describe(*call)):
            changed = "some of my earlier calls, results or tools have been changed or removed."
            stop(changed, "cannot follow")
        self._replayed += 1
        return result

    def summary(self, facts: Iterable[str]) -> str:
        """Every call so far, with the parts of its result that match one of `facts`."""
        lines = [f"{_MY_TASK} {self.task}", _MY_CALLS]
        patterns = [re.compile(fact) for fact in facts]
        for call, characters, failed, text in self.results:
            kept = (f" {found[0]} |" for pattern in patterns if (found := pattern.search(text)))
            outcome = f"{characters} characters{', failed' if failed else ''}"
            lines.append(f"- {call} | {outcome} |{''.join(kept)}")
        return "\n".join(lines)

    def _schema(self, tool: str, key: str) -> Iterable[str]:
        return self.tools[tool].get("input_schema", {}).get(key) or ()

    def _hear(self, text: str, *, at_work: bool) -> None:
        """The user's words ask for a summary, or set a task, or are a reminder to carry on."""
        if self._recent and (at_work or asks_for_summary(text)):
            self.aside += text
        elif not at_work and (self._recent or not self._summarised):
            # What follows the first paragraph is attached material, such as a pasted file.
            task, _, attached = text.strip().partition("\n\n")
            self.task = " ".join(task.split())
            if SEARCH_FIRST.search(attached):
                self.task += " Search first."
            self._summarised, self._recent = [], []

    def _read_summary(self, text: str) -> bool:
        """Start again from the last summary in `text`, if there is one."""
        before, found, calls = unwrapped(text).rpartition(_MY_CALLS)
        if found:
            self.task, self._recent = before.rpartition(_MY_TASK)[2].strip(), []
            lines = batched(_SUMMARY_LINE.split(calls)[1:], 4)
            self._summarised = [Result(c, int(n), bool(f), kept) for c, n, f, kept in lines]
        return bool(found)


def unwrapped(text: str) -> str:
    r"""The same line for a text, whether it was indented, folded, or put inside JSON or XML.

    >>> unwrapped('  say &quot;hi&quot;\n  twice'), unwrapped(r'say \"hi\"\ntwice')
    ('say "hi" twice', 'say "hi" twice')
    """
    return " ".join(_unescape(re.sub(r"\\([nrt]|u[0-9a-f]{4})", " ", text)).split())


def _result(call: Json, block: Json) -> Result:
    text = _text(block.get("content"))
    failed = bool(block.get("is_error") or re.match(r"\s*error\b", text, re.IGNORECASE))
    described = _describe(call.get("name", ""), call.get("input", {}))
    return Result(described, len(text), failed, _unescape(text))


def _describe(tool: str, arguments: Json) -> str:
    named = ("pattern", "path", "start_line", "end_line", "command")
    values = (str(arguments[name])[:40].strip() for name in named if name in arguments)
    return " ".join([tool, *values])


def _unescape(text: str) -> str:
    """A tool may have put its text inside JSON, XML or a Python list, even more than once."""
    return html.unescape(text.replace("\\n", "\n").replace("\\", ""))


def _text(content: object) -> str:
    return text_of(content, "\n\n")
