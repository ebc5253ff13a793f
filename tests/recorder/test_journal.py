"""watch(path=...): a killed process loses no finished turn, and no file is ever destroyed."""

import subprocess
import sys

import anthropic
import pytest
from recorder.wire import ASK, message, replying

import lesson_kit as kit


def record(path, size):
    client, session = kit.watch(replying(message(size)), path=path)
    client.messages.create(**ASK)
    return session


def test_a_killed_process_keeps_its_finished_turns(tmp_path):
    code = (
        "import os, lesson_kit as kit\n"
        "client, _ = kit.watch(kit.connect(), path='new folder/run.jsonl')\n"
        f"client.messages.create(**{ASK!r})\n"
        "os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    path = tmp_path / "new folder" / "run.jsonl"
    session = kit.load(path)
    assert (session.sizes, session.source) == ([kit.tokens_in("Hello")], "simulated")
    assert b"Hello" not in path.read_bytes()


def test_the_file_holds_what_the_session_holds(tmp_path):
    session = record(tmp_path / "run.jsonl", 100)
    assert kit.load(tmp_path / "run.jsonl").turns == session.turns


def test_later_runs_follow_in_threads_of_their_own_even_after_half_a_line(tmp_path):
    path = tmp_path / "run.jsonl"
    record(path, 100)
    record(path, 200)
    path.write_bytes(path.read_bytes() + b'{"usage":{"inp')
    record(path, 300)
    turns = [(turn.run, turn.thread, turn.size) for turn in kit.load(path).turns]
    assert turns == [(1, "main", 100), (2, "run 2: main", 200), (3, "run 3: main", 300)]


def test_simulated_turns_never_join_reported_ones(tmp_path, capsys):
    record(tmp_path / "run.jsonl", 100)
    kit.watch(kit.connect(), path=tmp_path / "run.jsonl")[0].messages.create(**ASK)
    assert kit.load(tmp_path / "run.jsonl").tokens_sent == 100
    assert kit.load(tmp_path / "run-simulated.jsonl").source == "simulated"
    assert "run-simulated.jsonl" in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"My notes\n", b'{"a": 1}\n', b"\xff\xfe{\0"])
def test_any_other_file_is_refused_at_once_and_left_alone(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(kit.KitError, match="choose a new path"):
        kit.watch(kit.connect(), path=tmp_path / "notes")
    assert (tmp_path / "notes").read_bytes() == content


def test_a_file_that_can_no_longer_be_written_does_not_stop_the_agent(tmp_path, capsys):
    client, session = kit.watch(replying(message()), path=tmp_path / "run.jsonl")
    (tmp_path / "run.jsonl").mkdir()
    assert client.messages.create(**ASK).content[0].text == "Hi"
    assert session.sizes == [100]
    assert "could not record" in capsys.readouterr().err


def test_a_file_deleted_during_the_run_is_written_again_whole(tmp_path):
    path = tmp_path / "run.jsonl"
    client, _ = kit.watch(replying(message(100), message(200)), path=path)
    client.messages.create(**ASK)
    path.unlink()
    client.messages.create(**ASK)
    assert kit.load(path).tokens_sent == 300


def test_notes_that_appear_at_the_path_or_beside_it_are_kept_and_so_is_the_run(tmp_path):
    path, beside = tmp_path / "run.jsonl", tmp_path / "run-reported.jsonl"
    client, _ = kit.watch(replying(message(100), message(200)), path=path)
    client.messages.create(**ASK)
    for file in (path, beside):
        file.write_bytes(b"My notes")
    client.messages.create(**ASK)
    assert path.read_bytes() == beside.read_bytes() == b"My notes"
    assert kit.load(tmp_path / "run-reported-2.jsonl").tokens_sent == 300


def test_a_run_that_fails_before_its_first_turn_leaves_nothing(tmp_path):
    client, _ = kit.watch(kit.connect(), path=tmp_path / "new" / "run.jsonl")
    with pytest.raises(anthropic.NotFoundError):
        client.messages.create(**{**ASK, "model": "no-such-model"})
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_cannot_be_written_is_refused_before_any_request(tmp_path):
    (tmp_path / "file").touch()
    for path, cause in [(tmp_path, "is a folder"), (tmp_path / "file" / "a", "Could not write")]:
        with pytest.raises(kit.KitError, match=cause):
            kit.watch(kit.connect(), path=path)


def test_a_stand_in_is_marked_in_the_file_and_kept_apart_from_a_rehearsal(tmp_path):
    path, tools = tmp_path / "run.jsonl", [{"name": "look", "input_schema": {"type": "object"}}]
    client, _ = kit.watch(kit.connect(), path=path)
    client.messages.create(**ASK)
    with pytest.warns(UserWarning, match="no model chose anything"):
        client.messages.create(**ASK, tools=tools)
    kit.watch(kit.connect(script=[("look", {})]), path=path)[0].messages.create(**ASK, tools=tools)
    stand_in, rehearsal = kit.load(path), kit.load(tmp_path / "run-simulated.jsonl")
    assert (stand_in.stand_in, len(stand_in.turns)) == (True, 2)
    assert (rehearsal.stand_in, rehearsal.turns[0].called) == (False, ("look",))
