import json
import random
import shutil
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import pytest
from logs.made_up import (
    OPUS,
    PI_HEADING,
    START,
    assistant,
    closing,
    pi,
    pi_reply,
    response,
    streamed,
    subagent,
    text,
    usage,
    write,
)

import lesson_kit as kit
from lesson_kit.extras.logs.folder import folder_report


def by_session(listing, name):
    return {row["session"]: row[name] for row in listing["sessions"]}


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
    write(tmp_path / "bad.csv", "size", "12.5")
    assert "'12.5' where a whole number" in cli("report", tmp_path).out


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
    for words in ("The rest comes to $0.40", "line of a.jsonl (2)", "saved.jsonl (simulated)"):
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
        "from lesson_kit.extras.logs import folder;"
        "multiprocessing.set_start_method('spawn'); folder.BATCH_BYTES = 1; cli.main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "report", tmp_path, "--json"]
    spawned = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert spawned == figures(tmp_path)
    assert spawned["requests"] == 7


def totals(listing):
    return listing["requests"], listing["tokens_sent"], listing["cost"]


TRANSCRIPT = [assistant(f"m{n}", 1000 * n, at=n) for n in (1, 2, 3)]
ONCE = (3, 6000, 0.027)


def without(name, lines):
    return [{key: value for key, value in line.items() if key != name} for line in lines]


def saved_without_ids(log, path):
    """As the first release saved it."""
    lines = kit.load(log).save(path).read_bytes().splitlines()
    return write(path, *without("id", map(json.loads, lines)))


@pytest.mark.parametrize("has_times", [True, False])
def test_saves_copies_links_and_other_formats_count_once(figures, tmp_path, has_times):
    lines = TRANSCRIPT if has_times else without("timestamp", TRANSCRIPT)
    log = write(tmp_path / "s.jsonl", *lines)
    kit.load(log).save(tmp_path / "a-saved.jsonl")
    shutil.copy(saved_without_ids(log, tmp_path / "old.jsonl"), tmp_path / "old (1).jsonl")
    write(tmp_path / ".ipynb_checkpoints" / "s-checkpoint.jsonl", assistant("stale", 7))
    write(tmp_path / "reply.json", json.dumps(response("m2", 2000), indent=2))
    (tmp_path / "link.jsonl").hardlink_to(log)
    assert totals(figures(tmp_path)) == ONCE


def test_an_old_save_of_the_first_half_counts_once(figures, tmp_path):
    saved_without_ids(write(tmp_path / "s.jsonl", *TRANSCRIPT[:2]), tmp_path / "old.jsonl")
    write(tmp_path / "s.jsonl", *TRANSCRIPT)
    assert totals(figures(tmp_path)) == ONCE


def test_a_saved_stream_does_not_add_its_surplus_again(figures, tmp_path):
    log = write(tmp_path / "stream.jsonl", *FIRST)
    kit.load(log).save(tmp_path / "saved.jsonl")
    saved_without_ids(log, tmp_path / "old.jsonl")
    assert figures(tmp_path)["output_tokens"] == 500
    log.unlink()
    listing = figures(tmp_path)
    assert (listing["output_tokens"], listing["cost_is_lower_bound"]) == (500, False)


@pytest.mark.parametrize("later", [[], [assistant("m4", 4000, at=9)]])
@pytest.mark.parametrize("stated", [closing(3000, 50), closing(6000, 150)])
def test_a_resumed_stream_beside_its_transcript_counts_once(figures, tmp_path, stated, later):
    write(tmp_path / "s.jsonl", *TRANSCRIPT, *later)
    [resumed] = without("timestamp", [streamed(assistant("m3", usage(3000, output=1)))])
    write(tmp_path / "resumed.jsonl", resumed, stated)
    assert totals(figures(tmp_path)) == ((4, 10_000, 0.044) if later else ONCE)


def test_a_total_stated_in_a_stream_and_in_its_transcript_counts_once(figures, tmp_path):
    state = without("usage", [closing(6400, 170)])[0] | {"type": "cost-state", "sessionId": "s"}
    write(tmp_path / "s.jsonl", *TRANSCRIPT, state)
    write(tmp_path / "resumed.jsonl", streamed(TRANSCRIPT[2]), closing(6100, 160))
    fork = [line | {"sessionId": "fork"} for line in (*TRANSCRIPT, state)]
    write(tmp_path / "fork.jsonl", *fork)
    assert totals(figures(tmp_path)) == (3, 6000, 0.029)


def test_requests_that_only_look_alike_all_count(figures, tmp_path):
    for day, name in enumerate("ab"):
        write(tmp_path / f"gw-{name}.jsonl", *(assistant("gw", n, at=day + n) for n in (100, 200)))
        write(tmp_path / f"same-time-{name}.jsonl", assistant(name, 100))
        write(tmp_path / f"pi-{name}.jsonl", PI_HEADING, pi_reply(500 + day, 100))
    shutil.copy(tmp_path / "gw-a.jsonl", tmp_path / "gw-copy.jsonl")
    assert totals(figures(tmp_path))[:2] == (8, 1000)


def test_what_was_not_billed_is_listed_but_not_added(cli, figures, tmp_path):
    session = kit.load(write(tmp_path / "s.jsonl", *TRANSCRIPT))
    kit.what_if(session, cache=True).save(tmp_path / "a-what-if.jsonl")
    kit.load("count-tests").save(tmp_path / "practice.jsonl")
    listing = figures(tmp_path)
    assert (totals(listing), listing["source"]) == (ONCE, "reported by the API")
    assert by_session(listing, "requests")["a-what-if.jsonl"] == 3
    assert "a-what-if.jsonl (projected) *" in cli("report", tmp_path).out


def test_a_folder_of_tables_leaves_out_copies_and_its_own_summary(cli, figures, tmp_path):
    for name, last in {"a": 300, "copy": 300, "b": 400}.items():
        write(tmp_path / f"{name}.csv", "size,reply", "100,5", f"{last},5")
    assert cli("report", tmp_path, "--csv", tmp_path / "summary.csv").code == 0
    assert totals(figures(tmp_path)) == (4, 900, None)


DAY = 86_400


def test_since_and_until_pick_requests_by_their_own_day(cli, figures, tmp_path):
    noons = [assistant(str(day), 1000 * day, at=(day - 0.5) * DAY) for day in (1, 3, 5, 7)]
    write(tmp_path / "week.jsonl", *noons)
    write(tmp_path / "undated.jsonl", response("r", 77))
    listing = figures(tmp_path, "--since", "2026-12-02", "--until", "2026-12-06")
    assert (listing["tokens_sent"], len(listing["sessions"])) == (8000, 1)
    assert "1 request with no date" in listing["notes"][0]
    day = str((START + timedelta(days=2.5)).astimezone().date())
    assert figures(tmp_path, "--since", day, "--until", day)["tokens_sent"] == 3000
    assert "No requests" in cli("report", tmp_path, "--since", "2027-01-01").out


def test_totals_by_model_and_by_kind(figures, tmp_path):
    haiku = assistant("h", usage(10_000, output=0), model="claude-haiku-4-5", **subagent("1"))
    write(tmp_path / "s.jsonl", assistant("a", usage(1000, 50_000, 2000, 500)), haiku)
    listing = figures(tmp_path)
    assert [(row["model"], row["cost"]) for row in listing["by_model"]] == [
        (OPUS, 0.034),
        ("claude-haiku-4-5", 0.01),
    ]
    assert [tuple(row.values()) for row in listing["by_kind"][:4]] == [
        ("input", 11_000, 0.014),
        ("cache_read", 50_000, 0.01),
        ("cache_write", 2000, 0.01),
        ("output", 500, 0.01),
    ]


def test_a_gateways_stream_without_times_beside_its_transcript_counts_once(figures, tmp_path):
    lines = [assistant("gw", 1000 * n, at=n) for n in (1, 2, 3)]
    write(tmp_path / "s.jsonl", *lines)
    resumed = without("timestamp", map(streamed, lines[1:]))
    write(tmp_path / "resumed.jsonl", *resumed, closing(6000, 150))
    assert totals(figures(tmp_path)) == ONCE


def test_a_copy_of_a_gateways_responses_counts_once(figures, tmp_path):
    for name in ("log.jsonl", "log copy.jsonl"):
        write(tmp_path / name, *(response("gw", usage(100, output=n)) for n in (5, 6, 7)))
    assert totals(figures(tmp_path))[:2] == (3, 300)


def test_what_was_not_billed_does_not_hide_a_folders_tables(figures, tmp_path):
    kit.load("count-tests").save(tmp_path / "practice.jsonl")
    write(tmp_path / "mine.csv", "size", "100")
    kit.estimate().save(tmp_path / "estimate.jsonl")
    assert totals(figures(tmp_path)) == (1, 100, None)


@pytest.mark.parametrize("backup", ["agent-0.jsonl", "agent-2.jsonl"])
def test_an_early_backup_of_a_subagent_loses_none_of_its_requests(figures, tmp_path, backup):
    helper = [assistant(f"h{n}", 100 * n, at=n, **subagent("1")) for n in (4, 5)]
    log = write(tmp_path / "s.jsonl", *TRANSCRIPT)
    write(tmp_path / "agent-1.jsonl", *helper)
    write(tmp_path / backup, helper[0])
    assert figures(tmp_path)["tokens_sent"] == kit.load(log).tokens_sent == 6900


def test_an_advisor_and_searches_are_billed_under_their_own_names(figures, tmp_path):
    passes = [
        usage(1000, output=0, type="message"),
        usage(10_000, output=0, type="advisor_message", model="claude-haiku-4-5"),
    ]
    searches = {"web_search_requests": 2}
    used = usage(1000, output=0, iterations=passes, server_tool_use=searches)
    write(tmp_path / "s.jsonl", assistant("a", used))
    listing = figures(tmp_path)
    assert [(row["model"], row["requests"], row["cost"]) for row in listing["by_model"]] == [
        (OPUS, 1, 0.024),
        ("claude-haiku-4-5", 0, 0.01),
    ]
    assert listing["by_kind"][-1] == {"kind": "web_search", "count": 2, "cost": 0.02}


@pytest.mark.parametrize("seed", range(150))
def test_any_mix_of_records_of_a_resumed_session_gives_its_true_bill(tmp_path, seed):
    chance = random.Random(seed)
    runs_on, has_transcript, one_id, has_times = (chance.random() < 0.5 for _ in range(4))
    size, transcript, billed_in, billed_out = 9000, [], 0, 0
    for _ in range(3):
        stream, before_in, before_out = [], billed_in, billed_out
        for _ in range(chance.randint(1, 4)):
            size, output = size + chance.randint(100, 3000), chance.randint(50, 900)
            name = "gw" if one_id else f"m{size}"
            transcript.append(assistant(name, usage(size, output=output), at=size))
            stream.append(streamed(assistant(name, usage(size, output=1), at=size)))
            billed_in, billed_out = billed_in + size, billed_out + output
        billed_in += chance.choice([0, 700])  # a title, which logs no usage
        own = closing(billed_in - before_in, billed_out - before_out)
        lines = stream if has_times else without("timestamp", stream)
        total = closing(billed_in, billed_out) if runs_on else own
        write(tmp_path / f"{chance.random()}.jsonl", *lines, total)
    if has_transcript:
        write(tmp_path / "s.jsonl", *transcript)
    files = sorted(tmp_path.iterdir())
    shutil.copy(chance.choice(files), tmp_path / "copy.jsonl")
    kit.load(chance.choice(files)).save(tmp_path / "saved.jsonl")
    report = folder_report(tmp_path)
    assert (report["requests"], report["output_tokens"]) == (len(transcript), billed_out)
    assert report["cost"] == Decimal(4 * billed_in + 20 * billed_out) / 1_000_000
