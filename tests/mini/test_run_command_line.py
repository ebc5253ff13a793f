import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest

import lesson_kit as kit
from lesson_kit.offline import SimulatedAPI
from lesson_kit.offline.scripts.jobs import FIRST_JOB

KEY = "sk-ant-dummy-for-tests"


@pytest.fixture
def server(monkeypatch):
    """The simulated API on a loopback socket, where a live client will find it."""
    api = SimulatedAPI()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.keys.append(self.headers["authorization"])
            response = api.handle(httpx2.Request("POST", f"http://api{self.path}", content=body))
            content = response.read()
            if server.fault == "refuse":
                response = httpx2.Response(401, json={"error": {"message": f"Bad key {KEY}"}})
                content = response.read()
            self.send_response(response.status_code)
            self.send_header("content-type", response.headers["content-type"])
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if server.fault == "drop" else content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.fault = [], None
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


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
    ("typed", "said"), [("y\n" * 4, "69 passed, 0 failed"), ("y\n\n", "did not approve")]
)
def test_it_asks_before_each_change(cli, monkeypatch, typed, said):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    finished = cli("run", FIRST_JOB, "--allow-changes", "--cap", "200")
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
