"""Remake data/sessions/real-*.jsonl from public logs: python scripts/ship_real_sessions.py FOLDER

FOLDER is searched for the three files by name. Only counts, model ids, tool names and time
offsets are kept.
"""

import sys
from pathlib import Path

from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.core import saved
from lesson_kit.core.files import write_whole
from lesson_kit.core.session import Session
from lesson_kit.core.turn import MAIN

LOGS = {
    "real-pi": (
        "large-session.jsonl",
        "Figures from a pi session in badlogic/pi-mono on GitHub, commit 83378aad7e. "
        "MIT licence, copyright 2025 Mario Zechner.",
    ),
    "real-claude-code": (
        "7acd37a8-2745-4b58-a8a9-46164b22ad9e.jsonl",
        "Figures from a Claude Code session in handgemacht-ai/claude-code-log on GitHub (a fork "
        "of daaain/claude-code-log), commit 13161950a8. MIT licence, copyright 2025 Daniel Demmel.",
    ),
    "real-compaction": (
        "258c7280-ae70-4798-800f-63464d01a85d.jsonl",
        "Figures from a Claude Code session in marot/spotter on GitHub, commit 8cc42b0bd3. "
        "MIT licence, copyright 2026 marot.",
    ),
}


def figures_only(name: str, folder: Path) -> Session:
    file_name, credit = LOGS[name]
    log = kit.load(next(folder.rglob(file_name)))
    threads = {thread: f"subagent {number}" for number, thread in enumerate(log.threads)}
    threads |= {thread: "summariser" for thread in threads if thread.startswith("acompact")}
    threads[MAIN] = MAIN
    turns = [
        replace(
            turn,
            thread=threads[turn.thread],
            stop_reason=None,
            id="",
            added=tuple(replace(part, target="") if part.tool else part for part in turn.added),
        )
        for turn in log.turns
    ]
    return Session(name, "reported", turns, notes=log.notes, credit=credit, agent=log.agent)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name in LOGS:
        content = saved.encode(figures_only(name, Path(sys.argv[1])))
        print(write_whole(saved.SHIPPED / f"{name}.jsonl", content))
