from types import SimpleNamespace

import pytest

GUARD = """
import sys
from lesson_kit.extras.grading.kernel import refuse_other_hosts

def refuse_and_record(event, arguments):
    try:
        refuse_other_hosts(event, arguments)
    except OSError as refusal:
        with open({record!r}, "a", encoding="utf-8") as record:
            print(refusal, file=record)
        raise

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
    return SimpleNamespace(
        variables={"PYTHONPATH": str(folder)},
        attempts=lambda: record.read_text(encoding="utf-8").splitlines(),
    )
