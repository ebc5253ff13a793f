import json
import runpy
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

import lesson_kit as kit
from lesson_kit.analysis.breakdown import contents
from lesson_kit.extras.logs.folder import folder_report

# The most of each log's tokens sent that may be unexplained. The last two went through a proxy
# that rewrote their history.
UNEXPLAINED = {
    "cc-opus4-v1": 0.01,
    "cc-sonnet45-parallel": 0.04,
    "cc-sonnet45-drops": 0.02,
    "cc-opus46-compact": 0.06,
    "pi-sonnet45": 0.01,
    "sdk-opus5-subagent": 0.11,
    "sdk-opus5-synthetic": 0.28,
}


@pytest.fixture(scope="module")
def logs(real):
    expected = json.loads((real / "logs" / "expected.json").read_text(encoding="utf-8"))
    return {name: (kit.load(real / "logs" / log["file"]), log) for name, log in expected.items()}


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_every_row_is_as_expected(logs, name):
    session, log = logs[name]
    threads = {"main": log["main"], **log["sidechains"]["threads"]}
    assert session.threads.keys() == threads.keys()
    for thread, rows in session.frame().groupby("thread"):
        want = threads[thread]
        assert list(rows["size"]) == want["sizes"]
        assert list(rows["output_tokens"]) == want["outputs"]
        assert Counter(rows["model"]) == want["models"]
        assert rows["input_tokens"].sum() == want["input"]
        assert rows["cache_read_input_tokens"].sum() == want["cache_read"]
        assert rows["cache_creation_1h_tokens"].sum() == want["cache_creation_1h"]
        placeholders = want["requests" if "sdk" in name else "requests_with_placeholder_output"]
        assert rows["output_is_lower_bound"].sum() == placeholders
    assert sum(turn.restart == "compaction" for turn in session.turns) == log["compactions"]


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("pi-sonnet45", "30.330198"),
        ("sdk-opus5-synthetic", "2.986964"),
        ("sdk-opus5-subagent", "2.411176"),
    ],
)
def test_costs_match_what_the_logs_state(logs, name, stated):
    assert round(logs[name][0].cost, 6) == Decimal(stated)


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_the_parts_sum_to_each_size_with_little_unexplained(logs, name):
    session, unexplained = logs[name][0], 0
    for turns in session.threads.values():
        held = list(contents(turns))
        assert [sum(kinds.values()) for kinds in held] == [turn.size for turn in turns]
        unexplained += sum(abs(kinds.get("unexplained", 0)) for kinds in held)
    assert unexplained / session.tokens_sent < UNEXPLAINED[name]


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_reports_forecasts_and_what_ifs_work(logs, name):
    session = logs[name][0]
    assert f"{session.tokens_sent:,}" in kit.report(session).text
    assert kit.what_if(session, cap=500).tokens_sent < session.tokens_sent
    assert kit.forecast(session.sizes[:5]).total > sum(session.sizes[:5])


def test_the_folder_is_the_sum_of_its_sessions(real, logs):
    sessions = [session for session, _ in logs.values()]
    report = folder_report(real / "logs")
    assert len(report["sessions"]) == len(sessions)
    for name in ("requests", "tokens_sent", "output_tokens", "cost"):
        assert report[name] == sum(session.summary()[name] for session in sessions)
        assert report[name] == sum(row[name] for row in report["by_model"])
    assert report["cost"] == sum(row["cost"] for row in report["by_kind"])


def test_the_stream_implies_its_subagents_cost(logs):
    assert logs["sdk-opus5-subagent"][0].subagents.cost_text == "$0.57"


def test_recent_logs_are_read_whole(real):
    for name, want in json.loads((real / "recent_logs" / "expected.json").read_bytes()).items():
        session = kit.load(real / "recent_logs" / f"{name}.jsonl")
        helpers = session.subagents
        assert (
            len(session.sizes),
            sum(session.sizes),
            len(helpers.turns),
            helpers.tokens_sent,
        ) == (
            want["main_requests"],
            want["main_total_size"],
            want["subagent_requests"],
            want["subagent_total_size"],
        )
        held = (kinds for turns in session.threads.values() for kinds in contents(turns))
        assert sum(abs(kinds.get("unexplained", 0)) for kinds in held) < 0.02 * session.tokens_sent


def test_the_shipped_sessions_are_what_their_script_makes(real):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "ship_real_sessions.py"))
    for name in script["LOGS"]:
        assert kit.load(name) == script["figures_only"](name, real / "logs")
