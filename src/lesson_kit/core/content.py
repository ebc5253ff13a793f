"""A message's content, which the API takes as a string or as a list of blocks."""

from typing import Any

type Json = dict[str, Any]


def blocks(content: object) -> list[Json]:
    """Content as a list of blocks, however it was written."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content if isinstance(content, list) else []


def text_of(content: object, between: str = "") -> str:
    """The text blocks of `content`, joined."""
    return between.join(block["text"] for block in blocks(content) if block.get("type") == "text")


def ran_server_tools(content: object) -> bool:
    return any(str(block["type"]).endswith("_tool_result") for block in blocks(content))
