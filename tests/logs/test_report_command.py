import csv
import io
import json
import subprocess
import sys
from decimal import Decimal

import pytest
from logs.made_up import (
    OPUS,
    PI_HEADING,
    assistant,
    closing,
    pi,
    pi_reply,
    streamed,
    subagent,
    text,
    usage,
    write,
)

import lesson_kit as kit


@pytest.fixture
def figures(cli):
    return lambda path, *options: json.loads(cli("report", path, "--json", *options).out)


def by_session(listing, name):
    return {row["session"]: row[name] for row in listing["sessions"]}


def test_one_session_as_text_and_json(cli, figures):
    session = kit.load("real-claude-code")
    assert cli("report", "real-claude-code").out.strip() == kit.report(session).text.strip()
    found = figures("real-claude-code")
    assert (found["requests"], found["tokens_sent"], found["cost"]) == (40, 1_695_022, 1.4686224)
    assert (found["source"], len(found["cache_misses"])) == ("reported by the API", 3)


def test_csv_and_html_with_and_without_a_file_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = cli("report", "--csv", "count-tests").out
    assert cli("report", "count-tests", "--html", "--csv", "out.csv").code == 0
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == printed
    assert "<html" in (tmp_path / "count-tests-report.html").read_text(encoding="utf-8")


def test_a_log_is_never_overwritten(cli, tmp_path):
    table = write(tmp_path / "mine.csv", "size", "100")
    finished = cli("report", table, "--csv", table)
    assert (finished.code, table.read_bytes()) == (1, b"size\n100\n")


def test_model_prices_a_table_that_names_none(figures, tmp_path):
    table = write(tmp_path / "t.csv", "input,cache_read,output", "1000000,0,0")
    for path in (table, tmp_path):
        assert (figures(path)["cost"], figures(path, "--model", OPUS)["cost"]) == (None, 4)


def test_names_stay_text(cli, load, tmp_path):
    write(tmp_path / "=cmd.jsonl", assistant("a", 100, **subagent("=1+1\x1b[2J")))
    [row] = csv.DictReader(io.StringIO(cli("report", tmp_path / "=cmd.jsonl", "--csv").out))
    assert row["thread"] == "'=1+1\\x1b[2J"
    assert cli("report", tmp_path, "--csv").out.splitlines()[1].startswith("'=cmd.jsonl,")


def test_copied_history_stays_with_the_session_that_made_it(figures, tmp_path):
    history = assistant("a", 100), assistant("b", 200, at=5)
    write(tmp_path / "a-resumed.jsonl", *history, assistant("c", 400, at=900))
    write(tmp_path / "z-first.jsonl", *history)
    listing = figures(tmp_path)
    assert (listing["requests"], listing["tokens_sent"], listing["copied_requests"]) == (3, 700, 2)
    assert by_session(listing, "tokens_sent") == {"z-first.jsonl": 300, "a-resumed.jsonl": 400}


def test_a_copy_taken_in_mid_reply_does_not_hide_the_final_count(figures, tmp_path):
    begun = assistant("a", usage(100, output=1), text("word " * 99))
    write(tmp_path / "backup.jsonl", begun)
    write(tmp_path / "s.jsonl", begun, assistant("a", usage(100, output=200)))
    listing = figures(tmp_path)
    assert (listing["output_tokens"], listing["cost_is_lower_bound"]) == (200, False)


def test_a_pi_fork_counts_its_parents_history_once(figures, tmp_path):
    write(tmp_path / "parent.jsonl", PI_HEADING, pi_reply(0, 100), pi_reply(5, 200))
    write(tmp_path / "fork.jsonl", PI_HEADING, pi_reply(0, 100), pi_reply(9, 200))
    assert figures(tmp_path)["tokens_sent"] == 500


def test_a_run_logged_as_a_stream_and_as_a_transcript_counts_once(figures, tmp_path):
    for name in ("stream.jsonl", "copy.jsonl"):
        write(tmp_path / name, streamed(assistant("a", usage(100, output=1))), closing(100, 900))
    write(tmp_path / "a.jsonl", assistant("a", usage(100, output=900)))
    listing = figures(tmp_path)
    assert (listing["requests"], listing["output_tokens"]) == (1, 900)


def test_a_pi_fork_counts_its_parents_side_bills_once(figures, tmp_path):
    used = {"input": 100_000}
    tools = [pi("toolResult", toolCallId=name, usage=used, timestamp=1.8e12) for name in "ab"]
    summary = {"type": "compaction", "timestamp": "2026-12-01T00:00:09Z", "usage": used}
    history = PI_HEADING, pi_reply(0, 1000, output=0), *tools
    write(tmp_path / "parent.jsonl", *history)
    write(tmp_path / "fork.jsonl", *history, summary, pi_reply(20, 1000, output=0))
    assert by_session(figures(tmp_path), "cost") == {"parent.jsonl": 0.603, "fork.jsonl": 0.303}


FIRST = streamed(assistant("a", usage(1000, output=1))), closing(1000, 500)
SECOND = streamed(assistant("b", usage(2000, output=1)))
THIRD = streamed(assistant("c", usage(3000, output=1)))


@pytest.mark.parametrize(
    ("logs", "output"),
    [
        ([FIRST, [SECOND, closing(3000, 900)]], 900),
        ([FIRST, [SECOND, closing(2000, 400)]], 900),
        ([FIRST, [SECOND, closing(9000, 400)]], 900),
        ([FIRST, [SECOND, closing(3000, 900) | {"session_id": "other"}]], 1400),
        ([FIRST, [SECOND, closing(3000, 900)], [THIRD, closing(6000, 950)]], 950),
        ([FIRST, [*FIRST, SECOND, closing(3000, 900)]], 900),
        ([FIRST, [*FIRST, SECOND, closing(2000, 400)]], 900),
        ([[*FIRST, SECOND], [*FIRST, SECOND, closing(3000, 900)]], 900),
        ([[*FIRST, SECOND, closing(3000, 900)], [*FIRST, THIRD, closing(4000, 550)]], 950),
    ],
)
@pytest.mark.parametrize("names", ["abc", "cba"])
def test_a_stated_total_counts_once_across_files(figures, tmp_path, logs, output, names):
    for name, lines in zip(names, logs, strict=False):
        write(tmp_path / f"{name}.jsonl", *lines)
    listing = figures(tmp_path)
    assert (listing["output_tokens"], listing["cost_is_lower_bound"]) == (output, False)


def test_a_json_log_counts_under_a_text_name_and_other_text_is_named(cli, figures, tmp_path):
    write(tmp_path / "run1.jsonl", assistant("z", 100))
    write(tmp_path / "run2.log", "Warning: no terminal", *FIRST)
    write(tmp_path / "printed.txt", "turn 1: request 100 tokens, reply 50")
    assert by_session(figures(tmp_path), "tokens_sent") == {"run1.jsonl": 100, "run2.log": 1000}
    assert "not counted (printed.txt)" in cli("report", tmp_path).out


def test_a_folder_names_a_table_that_it_refused(cli, tmp_path):
    write(tmp_path / "good.csv", "size", "100")
    write(tmp_path / "bad.csv", "size", "12k")
    assert "'12k' where a whole number" in cli("report", tmp_path).out


def test_subagents_join_their_session_and_orphans_stand_alone(figures, tmp_path):
    write(tmp_path / "s.jsonl", assistant("a", 100))
    write(tmp_path / "agent-1.jsonl", assistant("b", 20, **subagent("1")))
    write(tmp_path / "s" / "subagents" / "x" / "agent-2.jsonl", assistant("c", 3, **subagent("2")))
    write(tmp_path / "agent-3.jsonl", assistant("d", 4000, sessionId="gone", **subagent("3")))
    write(tmp_path / "settings.json", {"theme": "dark"})
    assert by_session(figures(tmp_path), "tokens_sent") == {"s.jsonl": 123, "agent-3.jsonl": 4000}


def test_tiers_belong_to_each_request(figures, tmp_path):
    sizes = 60_000, 70_000, 120_000
    requests = [assistant(str(n), usage(n, output=0), model="claude-haiku-5-5") for n in sizes]
    assert kit.load(write(tmp_path / "s.jsonl", *requests)).cost == Decimal("0.073")
    assert figures(tmp_path)["cost"] == 0.073


def test_a_folder_reports_what_it_could_not_price_or_read(cli, figures, tmp_path):
    write(tmp_path / "a.jsonl", assistant("a", 100_000), tail='{"type":"assis')
    write(tmp_path / "b.jsonl", assistant("b", 100, model="home-made-1"))
    kit.load("count-tests").save(tmp_path / "saved.jsonl")
    assert figures(tmp_path)["cost"] is None
    printed = cli("report", tmp_path).out
    for words in ("1 of the sessions is unknown", "line 2 of a.jsonl", "saved.jsonl (simulated)"):
        assert words in printed


def test_an_empty_folder_gets_the_list_of_formats(cli, tmp_path):
    finished = cli("report", tmp_path)
    assert finished.code == 1
    assert "stream-json" in finished.err


def test_spawned_workers_give_the_same_figures(figures, tmp_path):
    for n in range(6):
        write(tmp_path / f"{n}.jsonl", assistant("shared", 100), assistant(str(n), 200 + n, at=n))
    script = (
        "import multiprocessing, sys; from lesson_kit import cli;"
        "from lesson_kit.logs import folder;"
        "multiprocessing.set_start_method('spawn'); folder.BATCH_BYTES = 1; cli.main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "report", tmp_path, "--json"]
    spawned = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert spawned == figures(tmp_path)
    assert spawned["requests"] == 7
