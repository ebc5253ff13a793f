"""A list as the model: each step is a tool call or a reply in words, one step for each turn."""

import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.core.errors import KitError
from lesson_kit.core.text import shorten
from lesson_kit.core.turn import Progress
from lesson_kit.offline.reply import Reply, Script, ToolCall, Written
from lesson_kit.offline.scripts.conversation import may_call

type ScriptOrSteps = Script | Iterable[tuple[str, Mapping[str, Any]] | str]
type Step = ToolCall | str

_NOTE = re.compile(r"Script: (\d+) of \d+ steps done\.")


class ListScript:
    """Like a model, it keeps its place only by what the conversation says.

    So a new conversation starts again, and one that was trimmed or summarised carries on.
    """

    def __init__(self, steps: object) -> None:
        if not isinstance(steps, Iterable) or isinstance(steps, str | Mapping):
            raise _wrong_shape(steps)
        self._steps = [_as_step(step) for step in steps]
        self._has_calls = any(isinstance(step, ToolCall) for step in self._steps)

    def __call__(self, request: Json) -> Reply:
        messages, total = request["messages"], len(self._steps)
        # Some agents keep their summary in the system prompt.
        system = {"role": "system", "content": text_of(request.get("system"))}
        done = min(self._steps_done([system, *messages]), total)
        note = f"Script: {done} of {total} steps done."
        offered = [tool.get("name") for tool in request["tools"]] if may_call(request) else []
        takes_no_step = self._has_calls and not offered  # it asks for a summary or a title
        if takes_no_step and not any(message["role"] == "assistant" for message in messages):
            return Reply(note, progress="aside")
        if takes_no_step or done == total:
            return Reply(note, progress="finished" if done == total else "unfinished")
        step = self._steps[done]
        progress: Progress = "unfinished" if done else "begun"
        if isinstance(step, str):
            return Reply(step, progress="finished" if done + 1 == total else progress)
        if step.name not in offered:
            raise KitError(
                f"The script calls {step.name!r}, but the request's tools are "
                f"{', '.join(map(str, offered))}."
            )
        return Reply(note, calls=[step], progress=progress)

    def _steps_done(self, messages: list[Json]) -> int:
        done, has_begun, calls = 0, False, {}
        for message in messages:
            for block in blocks(message["content"]):
                kind, text = block["type"], block.get("text", "").strip()
                if notes := _NOTE.findall(text):
                    done, has_begun = int(notes[-1]), True
                elif text and message["role"] == "assistant" and text in self._steps[done:]:
                    # Many chats keep only the words, and drop the calls that led to them.
                    done, has_begun = self._steps.index(text, done) + 1, True
                elif kind == "tool_use":
                    call = ToolCall(block["name"], block["input"])
                    if has_begun or call in self._steps[:1]:  # and is not in an example or old chat
                        done, has_begun, calls[block["id"]] = done + 1, True, call
                elif block.get("is_error") and block.get("tool_use_id") in calls:
                    raise _failed(calls[block["tool_use_id"]], text_of(block.get("content")))
        return done


def _as_step(step: object) -> Step:
    match step:
        case (str(name), Mapping() as arguments):
            return ToolCall(name, dict(arguments))
        case str(words) if words.strip():
            return words.strip()
    raise _wrong_shape(step)


def _wrong_shape(found: object) -> KitError:
    return KitError(
        "script must be a function, or a list of (tool, arguments) pairs and replies in words, "
        f'such as [("search", {{"query": "refund"}}), "I found it."]; it holds {found!r}.'
    )


def _failed(call: ToolCall, error: str) -> KitError:
    """An error is a few tokens long, so a rehearsal that went on would pass any budget."""
    return KitError(
        f"The script's call {_shown(call)} failed: {shorten(error, 300)}\n"
        "Fix the tool or its arguments. To rehearse a failure, make the script a function."
    )


def check_fit(reply: Reply, written: Written) -> None:
    """Stop if a list's step was cut off, since its tool would never run."""
    limits = {"max_tokens": "max_tokens", "model_context_window_exceeded": "the window"}
    if reply.progress not in (None, "aside") and (limit := limits.get(written.stop_reason)):
        step = f"call {_shown(reply.calls[0])}" if reply.calls else f"reply {reply.text[:60]!r}"
        room = f"{written.output_tokens:,} tokens that {limit} leaves for it"
        raise KitError(f"The script's {step} does not fit in the {room}.")


def _shown(call: ToolCall) -> str:
    """`search(query='refund')`, with long arguments shortened."""
    arguments = ", ".join(f"{name}={reprlib.repr(value)}" for name, value in call.input.items())
    return f"{call.name}({arguments})"
