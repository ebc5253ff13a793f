"""watch(path=...): a killed process loses no finished turn, and no file is ever destroyed."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import anthropic
import pytest
from recorder.wire import ASK, message, replying

import lesson_kit as kit
from lesson_kit.core.session import Limits
from lesson_kit.core.turn import Turn
from lesson_kit.core.usage import Usage
from lesson_kit.recorder.journal import Journal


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


WORKER = """
import sys
from datetime import UTC, datetime
from lesson_kit.core.session import Session
from lesson_kit.core.turn import Turn
from lesson_kit.core.usage import Usage
from lesson_kit.recorder.journal import Journal
import filelock

print(flush=True)
while path := sys.stdin.readline().strip():
    session, journal = Session("w", "reported", started=datetime.now(UTC)), Journal(path)
    for step in range(3):
        session.turns.append(Turn(Usage(int(sys.argv[1]) + step), ()))
        session.stopped = "it is resting" if step == 1 else None  # this rewrites the heading
        journal.save(session)
    print(flush=True)
"""
EACH_WORKERS_SIZES = [[first, first + 1, first + 2] for first in (100, 200, 300, 400)]


def sizes_by_thread(path):
    session = kit.load(path)
    assert (session.notes, session.stopped) == ((), None)
    return sorted([turn.size for turn in turns] for turns in session.threads.values())


def test_processes_that_start_together_keep_every_turn(tmp_path):
    paths = [tmp_path / f"{trial}.jsonl" for trial in range(10)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as running:
        commands = ([sys.executable, "-c", WORKER, str(one[0])] for one in EACH_WORKERS_SIZES)
        workers = [running.enter_context(subprocess.Popen(one, **pipes)) for one in commands]
        for path in [*paths, ""]:
            assert all(worker.stdout.readline() for worker in workers)
            for worker in workers:
                print(path, file=worker.stdin)
    assert [sizes_by_thread(path) for path in paths] == [EACH_WORKERS_SIZES] * len(paths)
    assert sorted(tmp_path.iterdir()) == paths


def test_threads_that_start_together_keep_every_turn(tmp_path):
    together = threading.Barrier(4, timeout=60)

    def work(sizes):
        for trial in range(5):
            client, _ = kit.watch(replying(*map(message, sizes)), path=tmp_path / f"{trial}.jsonl")
            together.wait()
            for _ in sizes:
                client.messages.create(**ASK)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, EACH_WORKERS_SIZES))
    for trial in range(5):
        runs = {}
        for turn in kit.load(tmp_path / f"{trial}.jsonl").turns:
            runs.setdefault(turn.run, []).append(turn.size)
        assert sorted(runs.values()) == EACH_WORKERS_SIZES


def run_of(size, **about):
    return kit.Session("mini", "reported", [Turn(Usage(size), ())], agent="mini", **about)


def test_runs_share_a_file_only_if_its_limits_and_project_are_theirs(tmp_path):
    for size, cap, project in [(1, 500, "a"), (2, None, "a"), (3, 500, "b"), (4, None, "a")]:
        Journal(tmp_path / "run").save(run_of(size, limits=Limits(cap, None), project=project))
    files = {file.name: kit.load(file) for file in tmp_path.iterdir()}
    assert {name: (s.tokens_sent, s.limits.cap, s.project) for name, s in files.items()} == {
        "run": (1, 500, "a"),
        "run-reported": (6, None, "a"),
        "run-reported-2": (3, 500, "b"),
    }


def test_each_run_states_only_its_own_ending_and_keeps_the_owners_edits(tmp_path):
    path = tmp_path / "run.jsonl"
    first, second = run_of(1, stopped="no turns left"), run_of(2, stopped="it was refused")
    journals = Journal(path), Journal(path)
    journals[0].save(first)
    path.write_bytes(path.read_bytes().replace(b'"name":"mini"', b'"name":"Monday","mine":7'))
    journals[1].save(second)
    both = kit.load(path)
    assert (both.stopped, both.notes) == (
        "no turns left",
        ("Run 2 stopped early: it was refused.",),
    )
    assert both.stopped_runs == (2,)
    for journal, run in zip(journals, (first, second), strict=True):
        run.stopped = None
        journal.save(run)
    resumed = kit.load(path)
    assert (resumed.stopped, resumed.stopped_runs, resumed.notes) == (None, (), ())
    assert resumed.tokens_sent == 3
    assert b'"name":"Monday","mine":7' in path.read_bytes()


def test_a_script_that_cannot_go_on_is_stopped_in_the_file_too(tmp_path):
    client, session = kit.watch(kit.connect(script=["Hi", ("look", {})]), path=tmp_path / "run")
    tools = [{"name": "look", "input_schema": {"type": "object"}}]
    said = {"role": "assistant", "content": client.messages.create(**ASK, tools=tools).content}
    with pytest.raises(kit.KitError):
        messages = [*ASK["messages"], said, *ASK["messages"]]
        client.messages.create(**{**ASK, "messages": messages, "max_tokens": 1}, tools=tools)
    assert kit.load(tmp_path / "run").stopped == session.stopped is not None


def test_saving_a_run_replaces_its_own_journal_but_not_one_that_it_shares(tmp_path):
    session = record(path := tmp_path / "run.jsonl", 100)
    assert session.save(path) == path
    record(path, 200)
    assert session.save(path).name == "run-2.jsonl"
    assert kit.load(path).tokens_sent == 300
