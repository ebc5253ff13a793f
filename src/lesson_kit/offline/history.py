"""Digests of a request up to each block. The prompt cache and thinking signatures rest on them."""

import base64
import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from lesson_kit.cache import Block
from lesson_kit.counting.body import Body, Content, Text, Thinking, Tool, ToolResult, ToolUse
from lesson_kit.counting.framing import signature_length
from lesson_kit.counting.layout import Position
from lesson_kit.offline.abilities import is_newest

_OURS = "Simulated"
_SEAL_LENGTH = 24
# Only the real API can check its own signatures. They pass, as do ones that a recorder scrubbed,
# so that recorded requests can be replayed.
_RECORDED = re.compile(r"E[A-Za-z0-9+/]{99,}={0,2}|signature_REDACTED_\d+")


def digests(positions: list[Position]) -> list[bytes]:
    """For each block, a digest of everything before it; then one of the whole request."""
    so_far = hashlib.sha256()
    found = [so_far.digest()]
    for position in positions:
        so_far.update(msgspec.json.encode((position.section, _as_the_model_sees(position.block))))
        found.append(so_far.digest())
    return found


def _as_the_model_sees(block: Tool | Content) -> object:
    match block:
        case Text():
            return block.text
        case Tool():
            return replace(block, cache_control=None)
        case ToolUse():
            return block.id, block.name, block.input
        case ToolResult():
            return block.tool_use_id, [text.text for text in block.blocks], bool(block.is_error)
    return block


def cache_blocks(body: Body, positions: list[Position], seen: list[bytes]) -> Iterator[Block]:
    """The request as the prompt cache sees it."""
    format_ = msgspec.json.encode(body.format)
    settings = msgspec.json.encode(
        (body.format, body.output_config, body.tool_choice, body.thinking)
    )
    for position, digest in zip(positions, seen[1:], strict=True):
        marker = position.block.marker
        if position is positions[-1]:
            marker = marker or body.cache_control
        depends_on = {"tools": b"", "prompt": format_}.get(position.section, settings)
        yield Block(
            (body.model, depends_on, digest), position.tokens, marker.ttl if marker else None
        )


def sign(shown: str, tokens: int, history: bytes) -> Thinking:
    """A thinking block. As with a real one, the signature's length tells the hidden length."""
    return Thinking(shown, _signature(shown, signature_length(tokens), _encoded(history)))


def _signature(shown: str, length: int, history: str) -> str:
    head = _OURS + history[:_SEAL_LENGTH]
    check = hashlib.shake_256(f"{head}{length}{shown}".encode()).digest(length)
    return (head + _encoded(check))[:length]


def _encoded(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def faults_in_signatures(body: Body, positions: list[Position], seen: list[bytes]) -> Iterator[str]:
    for position, before in zip(positions, seen, strict=False):
        block = position.block
        if not isinstance(block, Thinking) or _RECORDED.fullmatch(block.signature):
            continue
        seal = block.signature.removeprefix(_OURS)[:_SEAL_LENGTH]
        invalid = f"{position.path}: Invalid `signature` in `thinking` block."
        length = max(len(block.signature), signature_length(0))
        if block.signature != _signature(block.thinking, length, seal):
            yield f"{invalid} Send thinking blocks back exactly as they came."
        if is_newest(body.model) and not _encoded(before).startswith(seal):
            yield (
                f"{invalid} The system prompt, the tools or an earlier message has changed since "
                "the block was written. Only append to the history, or drop every thinking block."
            )
