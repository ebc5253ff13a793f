import io
import json

import pytest
from mini.conftest import KEY

import lesson_kit as kit
from lesson_kit.offline.scripts import FIRST_JOB


def test_it_stays_offline_although_there_is_a_key(cli, server):
    finished = cli("run")
    assert finished.code == 0 and "I found 69 tests" in finished.out
    assert "(simulated)" in finished.out
    assert server.keys == []


def test_the_same_code_runs_live(cli, server, tmp_path):
    finished = cli("run", "--live", "--json", "--save", tmp_path / "live.jsonl")
    figures = json.loads(finished.out)
    assert set(server.keys) == {f"Bearer {KEY}"}
    assert figures["source"] == "reported by the API"
    assert [turn["size"] for turn in figures["turns"]] == kit.load("count-tests").sizes
    assert figures["tokens_sent"] == kit.load(tmp_path / "live.jsonl").tokens_sent
    assert KEY not in finished.out + finished.err + (tmp_path / "live.jsonl").read_text("utf-8")


@pytest.mark.parametrize("fault", ["refuse", "drop"])
def test_a_live_failure_is_one_sentence_without_the_key(cli, server, fault):
    server.fault = fault
    finished = cli("run", "--live")
    assert finished.code == 1
    assert finished.err.splitlines()[-1].startswith("The request failed: ")
    assert KEY not in finished.out + finished.err


def test_options_reach_mini(cli):
    figures = json.loads(cli("run", "--json", "--cap", "1,000", "--cache", "none").out)
    assert all(turn["input_tokens"] == turn["size"] < 3_000 for turn in figures["turns"])
    stopped = cli("run", "--budget", "500")
    assert stopped.code == 1 and "too small" in stopped.out


@pytest.mark.parametrize(
    ("typed", "said"), [("y\n" * 4, "69 passed, 0 failed"), ("y\n\n", "not approved")]
)
def test_it_asks_before_each_change(cli, monkeypatch, typed, said):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    finished = cli("run", FIRST_JOB, "--allow-changes", "--cap", "2000")
    assert said in finished.out
    assert finished.err.count("Allow it? [y/N]") == typed.count("\n")
    assert "| python run_tests.py" in finished.err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["--project", "nowhere"], "nowhere"), (["--cap", "lots"], "cap must"), ([""], "task")],
)
def test_bad_input_gets_one_sentence(cli, arguments, named):
    finished = cli("run", *arguments)
    assert finished.code == 1 and named in finished.err and finished.err.count("\n") == 1


def test_json_has_the_billed_turns_after_an_error(cli, server):
    server.refused_request = 3
    finished = cli("run", "--live", "--json")
    figures = json.loads(finished.out)
    assert (finished.code, len(figures["turns"]), figures["answer"]) == (1, 2, None)
    assert figures["cost"] > 0 and "AuthenticationError" in figures["stopped"]
    assert KEY not in finished.out + finished.err


def test_the_limit_names_its_option(cli, server):
    finished = cli("run", "--live", "--limit", "0.01")
    assert (finished.code, server.keys) == (1, []) and "--limit" in finished.err


def test_a_task_with_no_script_fails(cli):
    finished = cli("run", "What is the version number of pytest?")
    assert (finished.code, finished.err) == (1, "") and "no script" in finished.out


@pytest.mark.parametrize("options", [[], ["--allow-changes"]], ids=["no tools", "other project"])
def test_a_job_that_the_script_cannot_start_fails(cli, tmp_path, options):
    (tmp_path / "README.md").write_text("# Mine", encoding="utf-8")
    finished = cli("run", "Fix the failing test.", "--project", tmp_path, *options)
    assert (finished.code, finished.err) == (1, "") and "I stopped" in finished.out


@pytest.mark.parametrize("options", [[], ["--max-turns", "2"]])
def test_printed_lines_say_where_they_came_from(cli, tmp_path, options):
    (tmp_path / "out.txt").write_text(cli("run", *options).out, encoding="utf-8")
    session = kit.load(tmp_path / "out.txt")
    assert session.source == "simulated"
    assert session.sizes == kit.load("count-tests").sizes[: 2 if options else 4]
