"""Thinking signatures: made from the history before a block, and checked when it comes back."""

import base64
import hashlib
import re
from collections.abc import Iterator

from lesson_kit.counting.body import Body, Thinking
from lesson_kit.counting.framing import signature_length
from lesson_kit.counting.layout import Position
from lesson_kit.offline.abilities import is_newest

_OURS = "Simulated"
_SEAL_LENGTH = 24
# Only the real API can check its own signatures. They pass, as do ones that a recorder scrubbed,
# so that recorded requests can be replayed.
_RECORDED = re.compile(r"E[A-Za-z0-9+/]{99,}={0,2}|signature_REDACTED_\d+")


def sign(shown: str, tokens: int, history: bytes) -> Thinking:
    """A thinking block. As with a real one, the signature's length tells the hidden length."""
    return Thinking(shown, _signature(shown, signature_length(tokens), _encoded(history)))


def _signature(shown: str, length: int, history: str) -> str:
    head = _OURS + history[:_SEAL_LENGTH]
    check = hashlib.shake_256(f"{head}{length}{shown}".encode()).digest(length)
    return (head + _encoded(check))[:length]


def _encoded(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def faults(body: Body, positions: list[Position], digests: list[bytes]) -> Iterator[str]:
    for position, before in zip(positions, digests, strict=False):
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
