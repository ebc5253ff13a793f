"""The lab's other process: mini, a slow viewer on a socket, and a gauge that reports on both.

Importing the SDK takes longer than most trials. So on Linux this process imports it once, and
forks a fresh copy of itself for each trial. Elsewhere it runs one trial and ends.
"""

import faulthandler
import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import msgspec
import psutil

from lesson_kit import mini
from lesson_kit.core.content import Json
from lesson_kit.extras.flood import jobs
from lesson_kit.extras.flood.trial import FIXES, MB, OUTCOMES, Sample, Setup
from lesson_kit.mini.streaming import EventKind
from lesson_kit.stream import Accumulator

# Both are small enough for any classroom laptop.
QUEUE_LIMIT, MEMORY_GUARD = 64 * MB, 300 * MB
READER_BYTES_PER_SECOND, SOCKET_BUFFER = 250_000, 16_384
SAMPLE_SECONDS, IDLE_SECONDS = 0.01, 300
EXIT_CODES = {outcome: code for code, outcome in OUTCOMES.items()}


class Gauge(mini.Feed):
    """mini's feed, counting what passes through it and ending the process at a limit."""

    def __init__(self, setup: Setup) -> None:
        off: dict[str, Any] = {
            n: None for fix in FIXES if fix not in setup.fixes for n in FIXES[fix]
        }
        super().__init__(mini.Bounds(**off, accumulator=lambda: CountingAccumulator(self)))
        self.setup, self.viewer, self.now = setup, self.attach(), Sample()
        self._queue = self.queues[0]
        self._process, self._reporting = psutil.Process(), threading.RLock()
        self._memory_before, self._started = self._process.memory_info().rss, time.monotonic()

    def publish(self, kind: EventKind, text: str) -> None:
        super().publish(kind, text)
        self.now.published += len(self.replay.events[-1].line)
        self.now.most_queued = max(self.now.most_queued, self._queue.bytes)
        if self.now.most_queued > QUEUE_LIMIT and not self.setup.memory_limit:
            self.stop("queue limit")

    def report(self) -> None:
        with self._reporting:
            now = self.now
            now.memory = max(0, self._process.memory_info().rss - self._memory_before)
            now.seconds = time.monotonic() - self._started
            now.updates, now.queued = self.published, self._queue.bytes
            os.write(sys.stdout.fileno(), msgspec.json.encode(now) + b"\n")

    def keep_watch(self) -> NoReturn:
        try:
            while self.now.memory < MEMORY_GUARD and self.now.seconds < self.setup.seconds:
                time.sleep(SAMPLE_SECONDS)
                self.report()
        except (MemoryError, OSError):  # the second means that the notebook has gone
            self.stop("out of memory")
        self.stop("time limit" if self.now.memory < MEMORY_GUARD else "memory guard")

    def stop(self, outcome: str) -> NoReturn:
        with self._reporting:
            try:
                self.report()
            finally:
                os._exit(EXIT_CODES[outcome])


class CountingAccumulator(Accumulator):
    """mini's accumulator, counting the model's events."""

    def __init__(self, gauge: Gauge) -> None:
        super().__init__()
        self._now, self._linear, self._joined = gauge.now, "linear join" in gauge.setup.fixes, ""

    def add(self, event: Json) -> None:
        super().add(event)
        self._now.events += 1
        if not self._linear:  # this copies all that has arrived, on every chunk
            self._joined += event.get("delta", {}).get("partial_json", "")
        if event["type"] == "message_start" and self.usage:
            self._now.context = max(self._now.context, self.usage.size)


def send(viewer: Iterator[bytes], connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
    for line in viewer:
        connection.sendall(line)


def read_slowly(connection: socket.socket, now: Sample) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BUFFER)
    while received := len(connection.recv(SOCKET_BUFFER)):
        now.delivered += received
        time.sleep(received / READER_BYTES_PER_SECOND)


def warm_up() -> None:
    """One small run, so that loading the SDK and the counter is not taken for growth."""
    gc.disable()
    jobs.traces(mini.Feed(), 1)
    gc.freeze()
    gc.enable()


def run_trial(setup: Setup) -> NoReturn:
    warm_up()  # a fork needs its own too, or it counts the libraries' pages as growth
    faulthandler.dump_traceback_later(setup.seconds + 60, exit=True)  # in case the gauge hangs
    gauge = Gauge(setup)
    gauge.report()
    near, far = socket.socketpair()
    threading.Thread(target=send, args=(gauge.viewer, near), daemon=True).start()
    threading.Thread(target=read_slowly, args=(far, gauge.now), daemon=True).start()
    threading.Thread(target=gauge.keep_watch, daemon=True).start()
    if setup.memory_limit and sys.platform == "linux":
        import resource

        most = psutil.Process().memory_info().data + setup.memory_limit
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    try:
        jobs.JOBS[setup.job].work(gauge, setup.size)
    except MemoryError:
        gauge.stop("out of memory")
    gauge.stop("finished")


if __name__ == "__main__":
    for order in sys.stdin.buffer:
        setup, project = msgspec.json.decode(order, type=tuple[Setup, str])
        os.chdir(project)
        if sys.platform != "linux":
            run_trial(setup)
        signal.alarm(0)
        warm_up()
        if os.fork() == 0:
            run_trial(setup)
        print("exit", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        signal.alarm(IDLE_SECONDS)  # ends this process, so that an idle notebook holds no memory
