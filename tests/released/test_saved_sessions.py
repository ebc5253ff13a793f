"""Files that each release wrote. They are never remade."""

import json
from pathlib import Path

import pytest

import lesson_kit as kit

SAVED = sorted(Path(__file__).parent.glob("*/sessions/*.jsonl"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_saved_session_opens_whole(path):
    session = kit.load(path)
    then = json.loads((path.parents[1] / "sessions.json").read_bytes())[path.name]
    sizes = {thread: [turn.size for turn in turns] for thread, turns in session.threads.items()}
    assert sizes == then["threads"]
    assert (session.source, session.answer) == (then["source"], then["answer"])
    assert str(session.cost) == then["cost"]
    assert list(session.notes) == then["notes"]
    assert kit.report(session).text
