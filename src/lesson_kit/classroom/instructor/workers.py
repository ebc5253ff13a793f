"""Marking several notebooks at once, each under watch, so that none can stop the rest."""

import multiprocessing
import os
import queue
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

from lesson_kit.classroom.instructor.results import MOST_RUNS, STARTING_SECONDS, Job, Outcome

MOST_WORKERS, MOST_GIGABYTES = 8, 2
# Beyond its stuck cells, a notebook has this many times one cell's limit in all, and time to start.
CELL_LIMITS_IN_ALL = 5
_WATCH_SECONDS = 0.25


def _autograde(job: Job, scratch: Path) -> Outcome:
    # nbgrader is slow to import, and only the workers need it.
    from lesson_kit.classroom.instructor.autograde import autograde

    return autograde(job, scratch)


class _Worker:
    """A process of its own, since nbgrader changes the working folder and the environment."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._process: psutil.Process | None = None
        self._started: set[psutil.Process] = set()
        self.dismissed = False

    def mark(self, job: Job) -> Outcome:
        # Two kernels that start at once can pick the same port, so a failure gets a second try.
        for _ in range(2):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                try:
                    return self._watch(job, Path(scratch))
                except TimeoutError:
                    self.stop()
                    return Outcome({}, ["not marked: the notebook as a whole ran too long"])
                except Exception as error:
                    self.stop()
                    failure = type(error).__name__
                finally:
                    self._kill_what_it_started()
            if self.dismissed:
                break
        return Outcome({}, [f"not marked: nbgrader could not run it ({failure})"])

    def _watch(self, job: Job, scratch: Path) -> Outcome:
        if self._pool is None or self._process is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._process = psutil.Process(self._pool.submit(os.getpid).result())
        process = self._process
        allowed = STARTING_SECONDS + job.seconds * (MOST_RUNS + CELL_LIMITS_IN_ALL)
        deadline, marking = time.monotonic() + allowed, self._pool.submit(_autograde, job, scratch)
        while not wait([marking], _WATCH_SECONDS).done:
            if time.monotonic() > deadline:
                raise TimeoutError
            with suppress(psutil.Error):
                children = process.children(recursive=True)
                self._started.update(children)
                if sum(child.memory_info().rss for child in children) > MOST_GIGABYTES * 1e9:
                    self._kill_what_it_started()
        return marking.result()

    def _kill_what_it_started(self) -> None:
        while self._started:
            with suppress(psutil.Error):
                self._started.pop().kill()

    def stop(self) -> None:
        pool, process = self._pool, self._process
        self._pool = self._process = None
        if process is not None:
            with suppress(psutil.Error):
                self._started.update([*process.children(recursive=True), process])
        self._kill_what_it_started()
        if pool is not None:
            pool.shutdown(cancel_futures=True)


def mark_all(jobs: Sequence[Job], advance: Callable[[int], None]) -> list[Outcome]:
    # One more than the cores, because a worker spends part of its time waiting for its kernel.
    count = max(1, min(len(jobs), (os.cpu_count() or 1) + 1, MOST_WORKERS))
    workers = [_Worker() for _ in range(count)]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def mark(job: Job) -> Outcome:
        worker = idle.get()
        try:
            return worker.mark(job)
        finally:
            idle.put(worker)
            advance(1)

    threads = ThreadPoolExecutor(count)
    try:
        return list(threads.map(mark, jobs))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.dismissed = True
            worker.stop()
