"""The size of a request, and where each of its blocks ends."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.core.models import claude
from lesson_kit.core.turn import PrefixPart
from lesson_kit.counting import framing
from lesson_kit.counting.framing import tool_prompt
from lesson_kit.counting.request import (
    THINKING,
    MergedMessage,
    Request,
    ToolChoice,
    Uncountable,
    read_tool,
)
from lesson_kit.counting.text import count_text

_SEAM_CHARACTERS = 20  # how much of one text can change the count of the next


class Position(NamedTuple):
    section: str  # "tools", "system prompt", or a message's role
    path: str
    block: Json
    end: int  # the tokens from the start of the request to the end of this block


class Layout:
    """A request, counted in the order that the model reads it: tools, system prompt, messages."""

    def __init__(self, request: Request) -> None:
        self.request, self.model = request, claude(request.model)
        self._frame = framing.for_version(self.model, framing.FRAMINGS)
        self.size = self._frame.request
        self.positions: list[Position] = []

        tools = self._add_tools()
        named = [*self._add_system(), *tools]
        self._add_settings()
        rest = self.size + self._frame.before_reply - sum(part.tokens for part in named)
        self.prefix = (*named, PrefixPart("framing", rest))  # what it would be with no messages

        self._add_messages()
        for edit in request.edits:
            if edit.would_change(request, self.size):
                raise Uncountable(f"Editing on the server ({edit.type})")

    def parts(self) -> list[tuple[str, int]]:
        """The whole request as named parts, which sum to its size."""
        *named, rest = self.prefix
        parts = [(part.name or "system prompt", part.tokens) for part in named]
        messages = self.size - sum(part.tokens for part in self.prefix)
        return [*parts, ("messages", messages), ("framing", rest.tokens)]

    @cached_property
    def breakpoints(self) -> dict[str, Json]:
        """Each `cache_control` by the path of its block. The request's own marks the last block."""
        found = {last.path: self.request.cache_control for last in self.positions[-1:]}
        for position in self.positions:
            for block in (*blocks(position.block.get("content")), position.block):
                if block.get("cache_control"):
                    found[position.path] = block["cache_control"]
        return {path: marker for path, marker in found.items() if marker}

    def reply(self, content: Iterable[Json]) -> int:
        """A reply's output_tokens, which is also what it adds when it is sent back."""
        return sum(self._reply_blocks(content)) + self._frame.end_of_reply

    def thinking(self, block: Json) -> int:
        signature = block["signature" if block["type"] == "thinking" else "data"]
        return framing.thinking_tokens(block.get("thinking", ""), signature, self.request.model)

    def _add(self, section: str, path: str, block: Json, tokens: int) -> None:
        self.size += tokens
        self.positions.append(Position(section, path, block, self.size))

    def _add_tools(self) -> list[PrefixPart]:
        tools, parts = self.request.tools, []
        if not tools:
            return []
        self.size += tool_prompt(self.model, ToolChoice()) - framing.AFTER_TOOLS
        for index, tool in enumerate(tools):
            tokens = self._tool(tool)  # refuses a server tool, even a deferred one
            if tool.get("defer_loading"):
                tokens = 0
            else:
                self._add("tools", f"tools.{index}", tool, tokens)
            parts.append(PrefixPart("tool", tokens, str(tool.get("name") or tool.get("type"))))
        if self.model.version >= (4, 7) and any(tool.get("defer_loading") for tool in tools):
            self.size += framing.DEFERRED_TOOLS
        self.size += framing.AFTER_TOOLS
        return parts

    def _add_system(self) -> list[PrefixPart]:
        if schema := self.request.output_schema:
            self.size += self._frame.output_format + self._text(json.dumps(schema, indent=2))
        # A token marks the system prompt, but on older models only when tools come before it.
        has_marker = self.model.version >= (4, 7) or self.model == ("sonnet", (4, 6))
        before, total = "", 0
        for index, block in enumerate(blocks(self.request.system)):
            text = block["text"]
            if not text or text.startswith("x-anthropic-billing-header"):
                continue
            if not before and (has_marker or self.request.tools):
                self.size += 1
            tokens = self._text(f"\n{text}" if before else text, before)
            self._add("system prompt", f"system.{index}", block, tokens)
            before, total = text, total + tokens
        return [PrefixPart("system", total)] if total else []

    def _add_settings(self) -> None:
        """These follow the system prompt, because changing one leaves that in the cache."""
        request, model, choice = self.request, self.model, self.request.tool_choice
        if choice.name:
            self.size += framing.NAMED_TOOL + self._text(choice.name)
        if request.tools:
            self.size += tool_prompt(model, choice) - tool_prompt(model, ToolChoice())
        match request.thinking.get("type"):
            case "enabled":
                self.size += framing.THINKING_BUDGET
                interleaved = "interleaved-thinking-2025-05-14" in request.betas
                if interleaved and request.tools and (4, 0) <= model.version <= (4, 5):
                    self.size += framing.INTERLEAVED_THINKING
            case "adaptive" if model == ("opus", (4, 6)) and not choice.forced:
                self.size += framing.ADAPTIVE_THINKING_ON_OPUS_4_6
        if budget := request.output_config.get("task_budget"):
            left = budget.get("remaining") or budget.get("total")
            self.size += framing.TASK_BUDGET + self._text(str(left))

    def _add_messages(self) -> None:
        merged, thinking_from = self.request.merged, self._thinking_kept_from()
        if any(_is_cited(block) for message in merged for block in message.blocks.values()):
            self.size += framing.for_version(self.model, framing.CITATIONS_PROMPT)
        tool_names: dict[str, str] = {}
        for index, message in enumerate(merged):
            if message.role != "assistant":
                self._add_user_message(message, tool_names)
                continue
            kept = {
                path: block
                for path, block in message.blocks.items()
                if index >= thinking_from or block["type"] not in THINKING
            }
            tool_names = {call["id"]: call["name"] for call in message.of_type("tool_use")}
            self.size += self._frame.before_reply
            for path, tokens in zip(kept, self._reply_blocks(kept.values()), strict=True):
                self._add(message.role, path, kept[path], tokens)
            if message is merged[-1]:
                return  # the model carries on from a prefilled reply
            self.size += self._frame.end_of_reply
        self.size += self._frame.before_reply

    def _thinking_kept_from(self) -> int:
        """Older models forget their thinking when the user speaks again, unless told to keep it."""
        told = any(edit.type.startswith("clear_thinking") for edit in self.request.edits)
        if told or self.model.keeps_old_thinking:
            return 0
        spoken = (
            index
            for index, message in enumerate(self.request.merged)
            if message.role == "user" and not message.of_type("tool_result")
        )
        return max(spoken, default=0)

    def _add_user_message(self, message: MergedMessage, tool_names: dict[str, str]) -> None:
        results = len(message.of_type("tool_result"))
        if results:
            self.size += self._frame.results
        before, after_result = "", False
        for path, block in message.blocks.items():
            kind, starts_message = block["type"], path.endswith(".0")
            if kind == "tool_result":
                tokens = self._content(block.get("content"))
                tokens += self._frame.error if block.get("is_error") else 0
                if results > 1:
                    name = tool_names.get(block["tool_use_id"], "")
                    tokens += framing.PARALLEL_RESULT + self._text(name)
            elif kind == "text" and starts_message and message.role == "system":
                tokens = framing.SYSTEM_MESSAGE + self._text(block["text"])
            elif kind == "text" and starts_message and before:
                tokens = self._text(f"\n{block['text']}", before)
            else:
                tokens = self._block(block, before) + after_result * self._frame.text_after_result
            before, after_result = block.get("text", ""), kind == "tool_result"
            self._add(message.role, path, block, tokens)

    def _reply_blocks(self, content: Iterable[Json]) -> Iterator[int]:
        before, called = "", False
        for block in content:
            if block["type"] in THINKING:
                yield self.thinking(block) + self._frame.after_thinking
            elif block["type"] == "tool_use":
                yield self._call(block) + (0 if called else self._frame.calls + bool(before))
                called = True
            else:
                yield self._block(block, before)
                before = block.get("text", "")

    def _call(self, call: Json) -> int:
        tokens = self._frame.call + self._text(call["name"])
        for key, value in call["input"].items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            tokens += self._frame.parameter + self._text(key) + self._text(text)
        return tokens

    def _tool(self, tool: Json) -> int:
        if (kind := tool.get("type")) not in (None, "custom"):
            if tokens := framing.BUILT_IN_TOOLS.get(re.sub(r"_\d{8}$", "", str(kind))):
                return tokens[self.model.version >= (4, 7)]
            raise Uncountable(f"A server or built-in tool ({kind})")
        shown = {"description": tool["description"]} if tool.get("description") else {}
        definition = json.dumps({**shown, "name": tool["name"], "parameters": tool["input_schema"]})
        examples = json.dumps(tool["input_examples"]) if tool.get("input_examples") else ""
        return self._frame.tool + self._text(definition + examples)

    def _block(self, block: Json, before: str = "") -> int:
        match block:
            case {"type": "text", "text": text}:
                citations = block.get("citations") or ()
                return self._text(text, before) + framing.CITATION * len(citations)
            case {"type": "image", "source": source}:
                return framing.image_tokens(source, self.model)
            case {"type": "document" | "search_result", "content": content}:
                return self._document(block, content)
            case {"type": "tool_reference", "tool_name": name}:
                return framing.TOOL_REFERENCE + self._deferred_tool(name)
            case {"type": "tool_addition", "tool": {"name": name}}:
                return framing.TOOL_ADDITION + self._deferred_tool(name)
            case {"type": "tool_addition", "tool": {"definition": dict(tool)}}:
                return framing.TOOL_ADDITION + self._tool(read_tool(tool, "definition"))
            case {"type": "tool_removal"}:
                return framing.TOOL_ADDITION
        raise Uncountable(f"A block of type {block['type']!r} in that place")

    def _document(self, document: Json, content: str | list[Json]) -> int:
        about = f"{document.get('title') or ''} {document.get('context') or ''}".strip()
        tokens = framing.TEXT_DOCUMENT + self._text(about) + self._content(content)
        if _is_cited(document):
            # Each piece that can be cited gets a label: a text's sentences, or the given blocks.
            pieces = re.split(r"[.!?]\s+(?=\S)", content) if isinstance(content, str) else content
            tokens += framing.CITED_PIECE * len(pieces)
        return tokens

    def _deferred_tool(self, name: str) -> int:
        return sum(self._tool(tool) for tool in self.request.tools if tool.get("name") == name)

    def _content(self, content: object) -> int:
        others = (block for block in blocks(content) if block["type"] != "text")
        return self._text(text_of(content, "\n")) + sum(map(self._block, others))

    def _text(self, text: str, after: str = "") -> int:
        model, seam = self.request.model, after[-_SEAM_CHARACTERS:]
        return count_text(seam + text, model) - (count_text(seam, model) if seam else 0)


def _is_cited(block: Json) -> bool:
    settings, inner = block.get("citations"), block.get("content")
    if isinstance(settings, dict) and settings.get("enabled"):
        return True
    return isinstance(inner, list) and any(map(_is_cited, inner))
