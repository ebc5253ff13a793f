"""The out-of-memory lab: flood mini's viewer in another process, and measure each fix."""

import atexit
import inspect
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from threading import Event
from typing import Any

import msgspec

from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.terminal import progress_bar
from lesson_kit.core.text import printable
from lesson_kit.extras.flood.jobs import JOBS, heredoc_client
from lesson_kit.extras.flood.trial import FIXES, MB, OUTCOMES, Sample, Setup, Trial, plot, table
from lesson_kit.mini import SAMPLE_PROJECT
from lesson_kit.mini.shell import kill_with_children

__all__ = ["FIXES", "Trial", "heredoc_client", "plot", "run", "run_each", "table"]

# Processes that have imported the SDK already, and wait for another trial.
_idle_workers: list[Popen[bytes]] = []


def run(
    job: str = "heredoc",
    fixes: Iterable[str] = (),
    *,
    size: int | None = None,
    seconds: int = 120,
    memory_limit_mb: int | None = None,
) -> Trial:
    """Have mini do a scripted `job` for a slow viewer, with only `fixes` (from `FIXES`) on.

    The jobs, and what `size` counts: "heredoc", characters of a tool call; "output", bytes that a
    command prints; "subagents", agents; "traces", turns; "context", reads of a large file.

    The lab stops a trial at 64 MB of queued bytes, at 300 MB of added memory, or after `seconds`.
    On Linux, `memory_limit_mb` replaces the first of these with a true limit on added memory.

    >>> kit.flood.run("heredoc", ["short label"], size=3_000).outcome
    'finished'
    """
    return _carry_out(_setup(job, fixes, size, seconds, memory_limit_mb), Event())


def _setup(
    job: str, fixes: Iterable[str], size: int | None, seconds: int, memory_limit_mb: int | None
) -> Setup:
    if job not in JOBS:
        raise KitError(f"There is no job {job!r}; choose from {list(JOBS)}.")
    fixes = (fixes,) if isinstance(fixes, str) else tuple(fixes)
    if unknown := [fix for fix in fixes if fix not in FIXES]:
        raise KitError(f"There is no fix {unknown[0]!r}; choose from {list(FIXES)}.")
    memory_limit = 0
    if memory_limit_mb is not None:
        if sys.platform != "linux":
            raise KitError("memory_limit_mb needs Linux; without it, the queue limit ends the run.")
        memory_limit = MB * whole_number("memory_limit_mb", memory_limit_mb, least=50, most=250)
    _, usual, least, most = JOBS[job]
    size = whole_number("size", usual if size is None else size, least=least, most=most)
    return Setup(job, size, fixes, whole_number("seconds", seconds, most=600), memory_limit)


def run_each(trials: Mapping[str, Mapping[str, Any]]) -> dict[str, Trial]:
    """Run several trials, two at a time. Each has a name, and a dict of `run`'s arguments.

    >>> trials = kit.flood.run_each({"short": {"size": 300}, "longer": {"size": 600}})
    >>> trials["longer"].last.events - trials["short"].last.events
    100
    """
    setups = {}
    for name, arguments in trials.items():
        try:
            (given := inspect.signature(run).bind(**arguments)).apply_defaults()
        except TypeError as error:
            raise KitError(f"The trial {name!r} needs run's arguments: {error}.") from None
        setups[name] = _setup(**given.arguments)
    pool, called_off = ThreadPoolExecutor(2), Event()
    try:
        running = {name: pool.submit(_carry_out, one, called_off) for name, one in setups.items()}
        with progress_bar("Running the lab", len(setups)) as advance:
            for trial in running.values():
                while wait([trial], timeout=0.1).not_done:
                    pass  # Windows cannot interrupt one long wait
                advance(1)
        return {name: trial.result() for name, trial in running.items()}
    finally:
        called_off.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _carry_out(setup: Setup, called_off: Event) -> Trial:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        project = shutil.copytree(SAMPLE_PROJECT, Path(scratch, "project"))
        worker: Any = _worker()
        samples, said, code = [], "it gave no reason", None
        try:
            worker.stdin.write(msgspec.json.encode([setup, str(project)]) + b"\n")
            worker.stdin.flush()
            for line in worker.stdout:
                if called_off.is_set():
                    raise CancelledError
                if line.startswith(b"["):
                    samples.append(msgspec.json.decode(line, type=Sample))
                elif line.startswith(b"exit "):
                    code = int(line.split()[1])
                    _idle_workers.append(worker)
                    break
                elif b"Error" in line:
                    said = printable(line.decode(errors="replace").strip())
            else:  # the worker ran the trial itself, or failed
                code = worker.wait()
        finally:
            if code is None:  # interrupted
                kill_with_children(worker)
    if code not in OUTCOMES or not samples:
        raise KitError(f"The lab's process ended with code {code}: {said}")
    return Trial(setup, OUTCOMES[code], samples)


def _worker() -> Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle_workers.pop()).poll() is not None:
            pass
        return worker
    command = [sys.executable, "-P", "-m", "lesson_kit.extras.flood.worker"]
    # In the kernel's own process group, an idle worker would delay each restart by seconds.
    worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, start_new_session=True)
    atexit.register(worker.kill)
    return worker
