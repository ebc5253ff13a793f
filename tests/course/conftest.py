import os
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from mini.learner import plain_tools

import lesson_kit as kit

# It imports nothing from the kit, so that a test can see which parts a notebook loads.
GUARD = """
import sys

def refuse_and_record(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "", "localhost", "127.0.0.1", "::1"):
        with open({record!r}, "a", encoding="utf-8") as record:
            print(host, file=record)
        raise ConnectionRefusedError(host)

open({record!r}, "a", encoding="utf-8").close()
sys.addaudithook(refuse_and_record)
"""


@pytest.fixture
def network_guard(tmp_path):
    """A Python started with `variables` refuses, and records, any host but this machine."""
    folder = tmp_path / "guard"
    folder.mkdir()
    record = folder / "attempts.txt"  # missing, and so an error, if the guard never loaded
    (folder / "sitecustomize.py").write_text(GUARD.format(record=str(record)), encoding="utf-8")
    paths = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return SimpleNamespace(
        variables={"PYTHONPATH": os.pathsep.join(paths)},
        attempts=lambda: record.read_text(encoding="utf-8").splitlines(),
    )


@pytest.fixture
def quickly(monkeypatch):
    """Draw no charts, and run a command only once on the same files."""
    for name in ("plot", "explore", "what_if_sliders"):
        monkeypatch.setitem(vars(kit), name, Mock())

    def run_command(command, *_, **__):
        return plain_tools(Path.cwd())["run_command"](command)

    monkeypatch.setattr(subprocess, "getoutput", run_command)
    monkeypatch.setattr("lesson_kit.mini.shell.run_command", run_command)
