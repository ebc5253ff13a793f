"""Where Claude Code puts a session's subagents: beside its file, or under `<id>/subagents/`."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from lesson_kit.logs.lines import entries, open_lines

_ID = re.compile(r"[\w-]{1,100}")


class _Line(msgspec.Struct):
    sessionId: str | None = None


def is_subagent(file: Path) -> bool:
    return file.name.startswith("agent-") and file.name.endswith(".jsonl")


def homes(file: Path, session_id: str | None) -> list[tuple[str, ...]]:
    """`<project>/<id>`, in parts, for each session the file may belong to, likeliest first."""
    *folders, name = file.parts
    named = [(*folders, session_id)] if session_id and _ID.fullmatch(session_id) else []
    if not is_subagent(file):
        return list(dict.fromkeys([(*folders, name.rpartition(".")[0] or name), *named]))
    return [*(file.parts[:i] for i, part in enumerate(folders) if part == "subagents"), *named]


def files_of(file: Path, session_id: str | None) -> Iterator[Path]:
    if is_subagent(file):
        return
    own = homes(file, session_id)
    for home in own:
        yield from sorted(Path(*home, "subagents").rglob("agent-*.jsonl"))
    for beside in sorted(file.parent.glob("agent-*.jsonl")):
        if beside.is_file() and set(own) & set(homes(beside, _session_id(beside))):
            yield beside


def _session_id(file: Path) -> str | None:
    with open_lines(file) as lines:
        named = entries(islice(lines, 100), msgspec.json.Decoder(_Line), (), [])
        return next((line.sessionId for line in named if line.sessionId), None)
