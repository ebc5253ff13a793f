"""agent.py as a learner takes it home: one file, with plain functions as its tools."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.course import bank
from lesson_kit.mini.agent import Agent, Stopped
from lesson_kit.offline import Reply, ToolCall
from lesson_kit.offline.scripts import LONG_JOB

PROGRAM = '''
import subprocess
import sys
from pathlib import Path

sys.modules["lesson_kit"] = None  # any import of the kit now fails

from anthropic import Anthropic
from my_agent import Agent


def read_file(path: Path) -> str:
    """Read a text file."""
    return path.read_text(encoding="utf-8")


def edit_file(path: Path, old: str, new: str) -> None:
    """Replace old with new. An empty old makes a new file."""
    path.write_text(read_file(path).replace(old, new) if old else new, encoding="utf-8")


def run_command(command: str) -> str:
    """Run a Python program."""
    words = [sys.executable, "-B", *command.split()[1:]]
    return subprocess.run(words, capture_output=True, text=True).stdout


tools = {tool.__name__: tool for tool in (read_file, edit_file, run_command)}
print(Agent(Anthropic(), sys.argv[1], tools, cap=None).loop())
'''


def test_a_copy_does_the_long_job_where_the_kit_cannot_be_imported(server, tmp_path):
    shutil.copyfile(mini.agent.__file__, tmp_path / "my_agent.py")
    (tmp_path / "main.py").write_text(PROGRAM, encoding="utf-8")
    command = [sys.executable, "-X", "utf8", tmp_path / "main.py", LONG_JOB]
    done = subprocess.run(command, cwd=mini.scratch_copy(), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    *lines, answer = done.stdout.splitlines()
    assert answer.endswith(kit.load("long-job").answer.rpartition("I repriced")[2])
    sizes = [int(line.split()[3].replace(",", "")) for line in lines]
    assert len(sizes) == len(server.keys) and max(sizes) > 150_000 > sizes[-1]


def test_a_copy_passes_the_trials_of_the_course(tmp_path):
    copy = runpy.run_path(shutil.copyfile(mini.agent.__file__, tmp_path / "my_agent.py"))

    def agent(client, task, tools, budget):
        return copy["Agent"](client, task, tools, budget).loop()

    def careless(client, task, tools, budget):
        return copy["Agent"](client, task, tools, budget, max_tokens=1_000).loop()

    key = bank.find("write-a-safe-loop").question().key
    assert [key.mark(one).result for one in (agent, careless)] == ["right", "wrong"]


def test_arguments_are_checked_and_every_result_is_sent_as_text(model):
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        return a + b

    def size(path: Path) -> dict:
        return {"bytes": path.stat().st_size}

    calls = [
        ToolCall("add", {"a": "1", "b": "2"}),
        ToolCall("add", {"a": "one"}),
        ToolCall("size", {"path": __file__}),
        ToolCall("size", {"path": "nowhere"}),
        ToolCall("grep", {}),
    ]
    client, requests = model(Reply(calls=calls), Reply("Done."))
    assert Agent(client, "Go.", {"add": add, "size": size}).loop() == "Done."
    definition, results = requests[0]["tools"][0], requests[1]["messages"][-1]["content"]
    assert definition["description"] == "Add two numbers."
    assert definition["input_schema"]["required"] == ["a"]
    assert [result["is_error"] for result in results] == [False, True, False, True, True]
    causes = ["3", "integer", "bytes", "FileNotFoundError", "no tool called 'grep'"]
    assert all(cause in result["content"] for cause, result in zip(causes, results, strict=True))


@pytest.mark.parametrize("reply", [Reply(), Reply("\n"), Reply(thinking="That is all.")])
def test_a_turn_that_ends_with_no_words_is_not_an_answer(model, reply):
    client, _ = model(reply)
    with pytest.raises(Stopped, match="no words"):
        Agent(client, "Go.", {}).loop()


@pytest.mark.parametrize("summary", [Reply(" "), Reply("Half", stop_reason="max_tokens")])
def test_the_history_is_still_there_after_a_failed_summary(model, summary):
    read = Reply(calls=[ToolCall("read", {})])
    client, _ = model(read, read, summary)
    agent = Agent(client, "Go.", {"read": lambda: "word " * 1_500}, budget=1_200)
    with pytest.raises(Stopped, match="no whole summary"):
        agent.loop()
    assert len(agent.messages) == 5
