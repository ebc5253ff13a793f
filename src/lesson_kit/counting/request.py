"""The tokens in a whole request, block by block."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from lesson_kit.counting.body import (
    Body,
    Content,
    RedactedThinking,
    Text,
    Thinking,
    Tool,
    ToolResult,
    ToolUse,
    read_body,
)
from lesson_kit.counting.framing import FRAMINGS, tool_prompt
from lesson_kit.counting.tokens import count_text
from lesson_kit.models import MODEL, claude

if TYPE_CHECKING:
    import anthropic


class Position(NamedTuple):
    role: str
    path: str
    block: Tool | Content
    tokens: int


class Count(NamedTuple):
    size: int
    positions: list[Position]


def signature_length(tokens: int) -> int:
    return 270 + math.ceil(4.5 * tokens)


def hidden_tokens(signature: str) -> int:
    return max(0, int((len(signature) - 270) / 4.5))


class Counter:
    def __init__(self, model: str) -> None:
        self.id = model
        self.model = claude(model)
        self.framing = FRAMINGS[self.model.family]

    def text(self, text: str) -> int:
        return count_text(text, self.id)

    def request(self, body: Body) -> Count:
        tokens = self.framing.request - self.framing.before_reply
        positions = []
        for role, block, added in self._parts(body):
            tokens += added
            if block is not None:
                positions.append(Position(role, "messages", block, tokens))
        return Count(tokens + self.framing.before_reply, positions)

    def _parts(self, body: Body) -> Iterator[tuple[str, Tool | Content | None, int]]:
        framing = self.framing
        if body.tools:
            forced = body.tool_choice is not None and body.tool_choice.forced
            yield "tools", None, tool_prompt(self.model, forced=forced)
        for tool in body.tools or ():
            shown = {"description": tool.description} if tool.description else {}
            yield (
                "tools",
                tool,
                framing.tool
                + self.text(
                    json.dumps({**shown, "name": tool.name, "parameters": tool.input_schema})
                ),
            )
        if body.format:
            yield (
                "prefix",
                None,
                framing.output_format + self.text(json.dumps(body.format.schema, indent=2)),
            )
        if body.system_blocks and (
            body.tools or self.model.family != "3.0" or self.model == ("sonnet", (4, 6))
        ):
            yield "prefix", None, 1
        for index, text in enumerate(body.system_blocks):
            yield "prefix", text, self.text(text.text) + bool(index)
        if body.thinking and body.thinking.type == "enabled":
            yield "prefix", None, framing.thinking_budget
        turns = [
            (role, [b for m in ms for b in m.blocks])
            for role, ms in groupby(body.messages, lambda m: m.role)
        ]
        spoke = max(
            (
                i
                for i, (role, blocks) in enumerate(turns)
                if role == "user" and not any(isinstance(b, ToolResult) for b in blocks)
            ),
            default=0,
        )
        for index, (role, blocks) in enumerate(turns):
            calls = sum(isinstance(block, ToolUse) for block in blocks)
            if role == "assistant":
                yield (
                    role,
                    None,
                    framing.exchange + framing.round * bool(calls) + framing.parallel * (calls > 1),
                )
            for block in blocks:
                if (
                    isinstance(block, Thinking | RedactedThinking)
                    and index < spoke
                    and not self.model.keeps_old_thinking
                ):
                    continue
                yield (
                    role,
                    block,
                    self.block(block)
                    + (self.text(block.name) if calls > 1 and isinstance(block, ToolUse) else 0),
                )

    def block(self, block: Content) -> int:
        framing = self.framing
        match block:
            case Text():
                return self.text(block.text)
            case Thinking():
                return framing.thinking_block + max(
                    self.text(block.thinking), hidden_tokens(block.signature)
                )
            case RedactedThinking():
                return framing.thinking_block + hidden_tokens(block.data)
            case ToolUse():
                return (
                    framing.call
                    + self.text(block.name)
                    + sum(
                        framing.parameter
                        + self.text(k)
                        + self.text(v if isinstance(v, str) else json.dumps(v))
                        for k, v in block.input.items()
                    )
                )
            case ToolResult():
                return sum(self.text(b.text) for b in block.blocks) + framing.error * bool(
                    block.is_error
                )

    def reply(self, blocks: Sequence[Content]) -> int:
        framing = self.framing
        tokens = sum(map(self.block, blocks)) + framing.exchange
        if any(isinstance(block, ToolUse) for block in blocks):
            return tokens + framing.round - framing.result
        return tokens - framing.before_reply


def count_request(**arguments: Any) -> int:
    raw = msgspec.to_builtins({"model": MODEL, **arguments}, enc_hook=lambda o: o.to_dict())
    body = read_body(json.loads(json.dumps(raw)))
    return Counter(body.model).request(body).size


def tokens_in(text: str, client: "anthropic.Anthropic | None" = None, *, model: str = MODEL) -> int:
    if client is None:
        return count_request(model=model, messages=[{"role": "user", "content": text}])
    return client.messages.count_tokens(
        model=model, messages=[{"role": "user", "content": text}]
    ).input_tokens
