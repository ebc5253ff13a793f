"""How fast mini finds and counts tests, beside pytest's own collection and grep."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.offline.scripts import COUNT_TESTS
from lesson_kit.recordings import record

DEFINITION = r"^[ \t]*(async[ \t]+)?def[ \t]+test"
TESTS_PER_FILE = 20
TEST = '''\
def test_case_{0}():
    """A parcel of {0} grams is in the first band."""
    parcel = {{"grams": {0}, "label": "fragile"}}  # the lightest we send
    assert parcel["grams"] <= 500


'''


def make_project(root: Path, files: int) -> None:
    text = "".join(map(TEST.format, range(TESTS_PER_FILE)))
    (root / ".gitignore").write_text("*.log\nbuild/\n", encoding="utf-8")
    for number in range(files):
        file = root / f"area{number // 50}" / f"test_{number}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")


def seconds(work: Callable[[], object], tries: int = 3) -> str:
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return f"{min(times):.2f} s"


def count(root: Path, tests: int) -> None:
    answer = mini.run(kit.connect(live=False), COUNT_TESTS, root, quiet=True).answer
    assert f" {tests:,} tests" in answer, answer


def measure() -> Iterator[tuple[str, str, str]]:
    for name in ("first-job", "long-job"):
        yield f"A rerun of {name}, warm", seconds(partial(record, name)), "target: 2 s"
    pandas = Path(find_spec("pandas").origin).parent
    for pattern in ("def read_csv", r"def read_\w+"):
        grep = ["grep", "-rnIP", pattern, pandas]
        yield (
            f"search pandas for {pattern}, blanking secrets",
            seconds(partial(mini.Tools(pandas).call, "search", {"pattern": pattern})),
            f"grep -rnIP: {seconds(partial(subprocess.run, grep, capture_output=True))}"
            if shutil.which("grep")
            else "no grep here",
        )
    for files in (500, 5_000):
        with tempfile.TemporaryDirectory() as folder:
            root, tests = Path(folder), files * TESTS_PER_FILE
            make_project(root, files)
            peer = partial(subprocess.run, cwd=root, capture_output=True, check=True)
            collect = partial(peer, [sys.executable, "-B", "-m", "pytest", "--co", "-qq"])
            yield (
                f"A whole run that counts {tests:,} tests in {files:,} files, warm",
                seconds(partial(count, root, tests)),
                f"pytest --collect-only: {seconds(collect, 1)}" if files == 500 else "linear",
            )
            grep = partial(peer, ["grep", "-rnP", DEFINITION, "."])
            yield (
                f"search, {tests:,} matches in {files:,} files",
                seconds(partial(mini.Tools(root).call, "search", {"pattern": DEFINITION})),
                f"grep -rnP: {seconds(grep)}" if shutil.which("grep") else "no grep here",
            )
