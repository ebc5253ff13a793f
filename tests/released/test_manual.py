"""Programs that follow the manual of release ba7cc13 keep working."""

import json
import shlex
import shutil
from datetime import date

import pytest

import lesson_kit as kit
from lesson_kit import mini, stream
from lesson_kit.offline import Reply, SimulatedAPI, ToolCall, simulated_client

HELLO = {"model": kit.MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
NAMES = """
    DATA KitError MODEL Session breakdown cache_misses calculator calls check compare_models
    connect cost cost_parts count_file count_request estimate exercise explore flood forecast hint
    load mini plot progress rates remedies report request_size set_price solution student tokens_in
    watch what_if what_if_sliders window
"""


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    shutil.copy(kit.DATA / "big_report.csv", tmp_path / "data")
    shutil.copytree(kit.DATA / "sample_project", tmp_path / "project")
    kit.load("first-job").save(tmp_path / "logs" / "run.jsonl")
    monkeypatch.chdir(tmp_path)


def test_every_name_is_still_there():
    assert set(NAMES.split()) <= set(kit.__all__)


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("count data/big_report.csv", "files total"),
        ('run "How many tests are there?" --project project', "requests cost answer turns"),
        ("estimate --turns 20 --result 4000", "tokens_sent cost pencil_rule sizes remedies"),
        ("estimate --turns 20 --big-read 4:30k --compare", "cost_parts over_the_window models"),
        ("estimate --sizes 16400,18100,26400", "total low high step sizes"),
        ("estimate --session first-job --cap 10k", "tokens_sent cost"),
        ("report real-compaction", "requests cost dearest_calls projected_remedies turns"),
        ("report logs", "requests tokens_sent cost copied_requests sessions"),
    ],
)
def test_a_command_prints_text_and_the_same_json_keys(cli, command, keys):
    plain, as_json = cli(*shlex.split(command)), cli(*shlex.split(command), "--json")
    assert (plain.code, as_json.code) == (0, 0)
    assert plain.out
    assert set(keys.split()) <= {str(key) for key in json.loads(as_json.out)}


def test_each_counted_file_keeps_its_json_keys(cli):
    figures = json.loads(cli("count", "data/big_report.csv", "--json").out)
    keys = """name tokens characters sampled model turns_left used budget window budget_share
        window_share cost cached_cost verdict source"""
    assert set(keys.split()) <= figures["files"][0].keys() & figures["total"].keys()


def test_the_reports_files_are_optional(cli, tmp_path):
    assert cli("report", "first-job", "--csv").out.startswith("thread,turn,")
    for options in (["--html"], ["--html", "page.html"], ["--csv", "rows.csv"]):
        assert cli("report", "first-job", *options).code == 0
    assert len(list(tmp_path.glob("*.html"))) == 2
    assert kit.load("rows.csv").sizes == kit.load("first-job").sizes


def test_charts_tables_and_reports():
    job = kit.load("logs/run.jsonl")
    assert kit.plot.sizes(job, budget=50_000).alt
    assert kit.plot.compare({"as it ran": job, "capped": kit.what_if(job, cap=10_000)}).alt
    assert kit.plot.breakdown(job, by="call").save("breakdown.png").exists()
    assert len(kit.breakdown(job)) == len(job.frame()) == len(job.sizes)
    assert len(kit.calls(job)) and len(kit.remedies(job)) and kit.cache_misses(job).empty
    assert kit.report(job).save("report.html").exists()


def test_estimates_and_prices():
    assert kit.estimate().tokens_sent == 333_500
    assert kit.estimate(turns=20, big_reads={4: 30_000}).tokens_sent == 333_500 + 17 * 30_000
    forecast = kit.forecast([16_400, 18_100, 26_400])
    assert forecast.low < forecast.total < forecast.high
    response = kit.connect().messages.create(**HELLO)
    assert kit.cost_parts(response.usage, response.model, at=date(2026, 12, 1)).total > 0


def test_counting_and_mini():
    assert kit.tokens_in("Hello") == kit.tokens_in("Hello", kit.connect())
    assert kit.count_request(**HELLO) == kit.tokens_in("Hi")
    assert mini.run(kit.connect(), "How many tests are there?", project="project").answer


def test_a_script_a_watch_and_a_stream(capsys):
    def lister(request):
        return Reply(thinking="Look first.", calls=[ToolCall("list_files", {})])

    client, session = kit.watch(simulated_client(SimulatedAPI(lister)), print_lines=True)
    tools = [{"name": "list_files", "input_schema": {"type": "object"}}]
    accumulator = stream.Accumulator()
    for event in stream.events(client, **HELLO, tools=tools):
        accumulator.add(event)
    assert accumulator.finished and len(accumulator.tool_calls) == len(session.turns) == 1
    assert "turn 1: request" in capsys.readouterr().out
