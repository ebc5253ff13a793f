import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.core.files import save_file
from lesson_kit.core.turn import Part, Turn
from lesson_kit.core.usage import Usage


def session(source, *sizes, day=1):
    turns = [Turn(Usage(size), (), "claude-opus-5-5") for size in sizes]
    return kit.Session("run", source, turns, datetime(2027, 1, day, tzinfo=UTC))


@pytest.mark.parametrize(
    ("first", "second", "replaced"),
    [
        (session("simulated", 10), session("simulated", 20), True),
        (session("projected", 10), session("reported", 20), True),
        (session("reported", 10), session("reported", 10, 20), True),
        (session("reported", 10, 20), session("reported", 10), False),
        (session("reported", 10), session("reported", 10, day=2), False),
        (session("reported", 10), session("simulated", 10), False),
        (session("reported", 10), session("projected", 10, 20), False),
        (session("unknown", 10), session("unknown", 20), False),
    ],
)
def test_a_session_replaces_only_its_own_save_or_one_that_can_be_remade(
    tmp_path, capsys, first, second, replaced
):
    file = first.save(tmp_path / "run.jsonl")
    written = second.save(file)
    assert kit.load(written).sizes == second.sizes
    assert (written == file) is replaced
    if not replaced:
        assert kit.load(file).sizes == first.sizes
        assert "run-2.jsonl" in capsys.readouterr().err
        assert second.save(file) == written


def rehearsal(size):
    said = Part("user", size, text="My own words")
    return kit.Session("run", "simulated", [Turn(Usage(size), (said,))], answer="Done.")


@pytest.mark.parametrize("source", ["simulated", "reported"])
def test_text_may_be_added_to_a_save_but_is_never_dropped(tmp_path, source):
    run, file = replace(rehearsal(10), source=source), tmp_path / "run.jsonl"
    assert [run.save(file), run.save(file, text=True), run.save(file, text=True)] == [file] * 3
    assert run.save(file).name == "run-2.jsonl"
    assert kit.load(file) == run


@pytest.mark.parametrize("source", ["simulated", "reported"])
@pytest.mark.parametrize(
    "edit",
    [
        (b'"name":"run"', b'"name":"before the cap"'),
        (b'"version":1', b'"version":1,"mine":"keep"'),
        (b'"version":1', b'"version":1,"notes":["Monday"]'),
        (b'{"usage"', b'{"why":"slow","usage"'),
        (b'{"usage"', b'# my remark\n{"usage"'),
    ],
)
def test_an_edited_session_is_kept(tmp_path, source, edit):
    file = session(source, 10).save(tmp_path / "run.jsonl")
    file.write_bytes(edited := file.read_bytes().replace(*edit))
    assert session(source, 10, 20).save(file).name == "run-2.jsonl"
    assert file.read_bytes() == edited


def test_a_resumed_run_replaces_its_stopped_save(tmp_path):
    file = replace(session("reported", 10), stopped="no turns left").save(tmp_path / "run.jsonl")
    assert session("reported", 10, 20).save(file) == file


WRITERS = {
    "out.csv": lambda cli, name, file: cli("report", name, "--csv", file),
    "out.html": lambda cli, name, file: kit.report(kit.load(name)).save(file),
    "out.png": lambda cli, name, file: kit.plot.sizes(kit.load(name)).save(file),
    "out.jsonl": lambda cli, name, file: kit.load(name).save(file),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_writer_replaces_its_own_file_until_someone_changes_it(tmp_path, cli, name):
    write, file = WRITERS[name], tmp_path / name
    write(cli, "count-tests", file)
    first = file.read_bytes()
    write(cli, "first-job", file)
    assert file.read_bytes() != first and list(tmp_path.iterdir()) == [file]
    file.write_bytes(edited := file.read_bytes() + b"Ask Noor about this\n")
    for session_name in ("first-job", "count-tests"):
        write(cli, session_name, file)
    assert file.read_bytes() == edited
    assert {one.stem for one in tmp_path.iterdir()} == {"out", "out-2"}


def test_a_file_replaces_only_its_own_kind_and_never_a_copy_kept_elsewhere(tmp_path):
    table = save_file(tmp_path / "out", "a,b", kind="table")
    assert save_file(table, "<p>", kind="page").name == "out-2"
    assert save_file(table, "notes").name == "out-3"
    (tmp_path / "kept").write_bytes(table.read_bytes())
    assert save_file(tmp_path / "kept", "c,d", kind="table").name == "kept-2"


def test_saves_at_the_same_moment_are_all_kept(tmp_path):
    runs = [session("reported", 10 * day, day=day) for day in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda run: run.save(tmp_path / "run.jsonl"), runs))
    assert [kit.load(file).sizes for file in files] == [run.sizes for run in runs]
    assert sorted(tmp_path.iterdir()) == sorted(files)


@pytest.mark.parametrize("old", [b"\xff\xfe\x00binary", b'{"type": "user"}\n[1]\n', b"[]"])
def test_a_session_never_replaces_another_programs_file(tmp_path, old):
    (tmp_path / "log.jsonl").write_bytes(old)
    assert session("simulated", 10).save(tmp_path / "log.jsonl").name == "log-2.jsonl"
    with suppress(OSError):  # an ordinary Windows account may not make one
        (tmp_path / "link.jsonl").symlink_to("log.jsonl")
    if sys.platform != "win32" or (tmp_path / "link.jsonl").is_symlink():
        assert session("simulated", 10).save(tmp_path / "link.jsonl").name == "link-2.jsonl"
    assert (tmp_path / "log.jsonl").read_bytes() == old
