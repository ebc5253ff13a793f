"""Where Claude Code puts the files of a session's subagents."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from lesson_kit.logs.lines import entries, open_lines

type SessionKey = tuple[Path, str | None]


class _Line(msgspec.Struct):
    sessionId: str | None = None


def keys_of(file: Path, session_id: str | None) -> list[SessionKey]:
    """What a subagent's file would give as its `owner`, if this one is its main file."""
    if _is_subagent(file):
        return []
    return [(file.parent, name) for name in dict.fromkeys([file.stem, session_id]) if name]


def owner(file: Path) -> SessionKey | None:
    """The folder and id of the session that a subagent's file belongs to."""
    if not _is_subagent(file):
        return None
    if "subagents" in file.parts[1:-1]:
        session = [folder for folder in file.parents if folder.name == "subagents"][-1].parent
        return session.parent, session.name
    with open_lines(file) as lines:
        named = entries(islice(lines, 100), msgspec.json.Decoder(_Line), (), [])
        return file.parent, next((line.sessionId for line in named if line.sessionId), None)


def files_of(file: Path, session_id: str | None) -> Iterator[Path]:
    keys = keys_of(file, session_id)
    for folder, name in keys:
        if name and Path(name).name == name != "..":
            yield from sorted((folder / name / "subagents").rglob("agent-*.jsonl"))
    if keys:
        yield from (f for f in sorted(file.parent.glob("agent-*.jsonl")) if owner(f) in keys)


def _is_subagent(file: Path) -> bool:
    return file.name.startswith("agent-") and file.name.endswith(".jsonl")
