from types import SimpleNamespace

import pytest

GUARD = """
import sys

def refuse_other_hosts(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in (None, "", "localhost", "127.0.0.1", "::1"):
        with open({record!r}, "a", encoding="utf-8") as record:
            print(host, file=record)
        raise OSError("This test allows no network.")

open({record!r}, "a", encoding="utf-8").close()
sys.addaudithook(refuse_other_hosts)
"""


@pytest.fixture
def network_guard(tmp_path):
    """A Python started with `variables` refuses, and records, any host but this machine."""
    folder = tmp_path / "guard"
    folder.mkdir()
    record = folder / "attempts.txt"  # missing, and so an error, if the guard never loaded
    (folder / "sitecustomize.py").write_text(GUARD.format(record=str(record)), encoding="utf-8")
    return SimpleNamespace(
        variables={"PYTHONPATH": str(folder)},
        attempts=lambda: record.read_text(encoding="utf-8").split(),
    )
