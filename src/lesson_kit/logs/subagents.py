"""Where Claude Code puts a session's subagents: beside its file, or under `<id>/subagents/`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from lesson_kit.logs.lines import entries, open_lines


class _Line(msgspec.Struct):
    sessionId: str | None = None


def is_subagent(file: Path) -> bool:
    return file.name.startswith("agent-") and file.name.endswith(".jsonl")


def homes(file: Path, session_id: str | None) -> list[Path]:
    """`<project>/<id>` for each session that this file may be part of, the likeliest first."""
    named = (
        [file.parent / session_id] if session_id and session_id.replace("-", "").isalnum() else []
    )
    if not is_subagent(file):
        return list(dict.fromkeys([file.with_suffix(""), *named]))
    return [*(folder.parent for folder in file.parents if folder.name == "subagents"), *named]


def files_of(file: Path, session_id: str | None) -> Iterator[Path]:
    if is_subagent(file):
        return
    own = homes(file, session_id)
    for home in own:
        yield from sorted((home / "subagents").rglob("agent-*.jsonl"))
    for beside in sorted(file.parent.glob("agent-*.jsonl")):
        if beside.is_file() and set(own) & set(homes(beside, _session_id(beside))):
            yield beside


def _session_id(file: Path) -> str | None:
    with open_lines(file) as lines:
        named = entries(islice(lines, 100), msgspec.json.Decoder(_Line), (), [])
        return next((line.sessionId for line in named if line.sessionId), None)
