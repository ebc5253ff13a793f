"""Find a request's body, or a server's list of tools, in a file."""

import json
import re
from pathlib import Path

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import read_pieces, read_text
from lesson_kit.counting.layout import Layout
from lesson_kit.counting.request import MAX_BODY_BYTES, read_request

_LISTS_TOOLS = re.compile('.*"inputSchema"')
_AMONG_TEXT = "Its tools were counted as plain text. To price each tool, save only their JSON."
_AS_TEXT = "To count the file as plain text, add --as-text (in Python, as_text=True)."


def ranked_parts(body: Json, file: Path) -> tuple[tuple[str, int], ...]:
    try:
        parts = Layout(read_request(body)).parts()
    except KitError as error:
        cause = str(error).rstrip(".")
        raise KitError(f"The request in {file} was not counted: {cause}. {_AS_TEXT}") from None
    shown = (part for part in parts if part != ("messages", 0))
    return tuple(sorted(shown, key=lambda part: -part[1]))


def unread_tools(file: Path) -> str:
    """A note for a file that seems to list tools, but in no form that can be taken apart."""
    return _AMONG_TEXT if '"inputSchema"' in _start(file) else ""


def _start(file: Path) -> str:
    return next(filter(str.strip, read_pieces(file, 20_000)), "").lstrip()


def saved_request(file: Path) -> tuple[Json, int]:
    """The request or list of tools in the file, as a body, and its characters; else nothing."""
    start = _start(file)
    is_json = start.startswith(("{", "["))
    if not (is_json or '"jsonrpc"' in start) or file.stat().st_size > MAX_BODY_BYTES:
        return {}, 0
    text = read_text(file, max_megabytes=MAX_BODY_BYTES // 10**6)
    if not re.search('"(messages|role|input_schema|inputSchema)"', text):
        return {}, 0
    if tools := _tools_as_served(text, file, is_json=is_json):
        return {"tools": tools, "messages": []}, len(text)
    if not is_json:
        return {}, 0
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        if file.suffix.lower() == ".json":
            raise KitError(f"{file} is not valid JSON ({error}). {_AS_TEXT}") from None
        return {}, 0
    # An MCP server answers {"result": {"tools": [...]}}, and people save any level of that.
    body = {"tools": saved} if isinstance(saved, list) else saved.get("result", saved)
    match body:
        case {"messages": [{"role": _}, *_]} | {"messages": [], "model": _}:
            return dict(body), len(text)
        case {"tools": list(tools)} if any(map(_has_a_schema, tools)):
            return {**body, "messages": []}, len(text)
    return {}, 0


def _tools_as_served(text: str, file: Path, *, is_json: bool) -> list[Json]:
    """The tools in an MCP server's output: messages in a row, after `data:` over HTTP."""
    tools: dict[str, Json] = {}  # a long list comes in pages, and may be asked for twice
    # Among other output, a message must be on one line, as a server prints it.
    starts = r"^(?=[{\[])" if is_json else r'^(?:data:\s*)?(?=\{.*"jsonrpc")'
    for start in re.finditer(starts, text, re.MULTILINE) if '"jsonrpc"' in text else ():
        try:
            sent = json.JSONDecoder().raw_decode(text, start.end())[0]
        except (ValueError, RecursionError) as error:
            if _LISTS_TOOLS.match(text, start.end()):
                raise KitError(
                    f"{file} has a damaged list of tools ({error}). {_AS_TEXT}"
                ) from None
            continue
        for message in sent if isinstance(sent, list) else [sent]:
            match message:
                case {"jsonrpc": _, "result": {"tools": list(page)}}:
                    tools |= {str(one.get("name")): one for one in page if isinstance(one, dict)}
    return list(tools.values())


def _has_a_schema(tool: object) -> bool:
    return isinstance(tool, dict) and ("input_schema" in tool or "inputSchema" in tool)
