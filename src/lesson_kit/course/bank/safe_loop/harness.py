"""Run a learner's agent against a scripted model, record what it does, and always get back."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType
from unittest.mock import patch

import httpx2

from lesson_kit.core.content import Json, blocks
from lesson_kit.course.crashes import is_the_learners
from lesson_kit.course.question import quoted
from lesson_kit.offline import Reply, SimulatedAPI

MOST_REQUESTS = 200
MOST_REFUSALS = 8
# A loop with no request is endless after both of these. Loading a library can take the time alone.
SILENT_CPU_SECONDS, SILENT_PASSES = 1, 500
_MONITOR_ID = 4  # Python keeps 0, 1, 2 and 5 for debuggers and profilers


@dataclass
class Run:
    """What an agent did in one trial."""

    requests: list[Json] = field(default_factory=list)  # those that reached the model
    replies: list[Reply] = field(default_factory=list)
    calls: list[tuple[object, ...]] = field(default_factory=list)  # a tool's name and arguments
    summaries: int = 0  # the requests for one, in a job without end; MOST_REQUESTS leaves them out
    refusal: str = ""  # why the API refused the latest request, if it did
    returned: object = None
    error: BaseException | None = None

    @property
    def results(self) -> list[Json]:
        """The tool results in the second request, which answers the model's first reply."""
        messages = (message for request in self.requests[1:2] for message in request["messages"])
        sent = (block for message in messages for block in blocks(message["content"]))
        return [block for block in sent if block["type"] == "tool_result"]


class Endless(BaseException):
    """Ends an agent that does not stop. `except Exception` cannot catch it."""


class Watchdog:
    """Knows when a loop has gone on for too long, with requests or without them."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._sleep, self._passes = time.sleep, 0
        self._reason, self._deadline = "", math.inf

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        """For the time that one agent runs."""
        self.wind_up()
        try:
            yield
        finally:
            self._reason, self._deadline = "", math.inf

    def wind_up(self, seconds: float | None = None) -> None:
        """Allow the agent this much of the processor's time until its next request."""
        self._deadline = time.thread_time() + (seconds or SILENT_CPU_SECONDS)
        self._passes = 0

    def stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        raise Endless(self._reason)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Look in on each pass of the learner's loops, and skip their pauses before a retry."""
        monitor, jump = sys.monitoring, sys.monitoring.events.JUMP
        monitor.use_tool_id(_MONITOR_ID, "lesson-kit trials")
        try:
            monitor.register_callback(_MONITOR_ID, jump, self._on_jump)
            monitor.set_events(_MONITOR_ID, jump)
            with patch("time.sleep", self._sleep_elsewhere):
                yield
        finally:
            monitor.set_events(_MONITOR_ID, 0)
            monitor.free_tool_id(_MONITOR_ID)

    def _sleep_elsewhere(self, seconds: float) -> None:
        if threading.get_ident() != self._thread:
            self._sleep(seconds)

    def _on_jump(self, code: CodeType, source: int, target: int) -> object:
        if not is_the_learners(code.co_filename):
            return sys.monitoring.DISABLE
        self._passes += 1
        is_overdue = self._passes > SILENT_PASSES and time.thread_time() > self._deadline
        # There is a reason already if a bare `except:` has caught the first `Endless`.
        if (is_overdue or self._reason) and threading.get_ident() == self._thread:
            self.stop("went round a loop for ever, without sending a request")
        return None


class TrialAPI(SimulatedAPI):
    """The simulated API, which also fills in a `Run` and tells the watchdog of each request."""

    def __init__(self, model: Callable[[Run], Reply], run: Run, watchdog: Watchdog) -> None:
        super().__init__(self._reply)
        self._model, self._run, self._watchdog = model, run, watchdog
        self._refusals = 0

    def _reply(self, request: Json) -> Reply:
        self._run.requests.append(request)
        self._run.replies.append(self._model(self._run))
        if len(self._run.requests) - self._run.summaries > MOST_REQUESTS:
            self._watchdog.stop(f"was still going after {MOST_REQUESTS} requests")
        return self._run.replies[-1]._replace(chunk_characters=2_000)

    def handle(self, request: httpx2.Request) -> httpx2.Response:
        self._watchdog.wind_up(math.inf)  # the simulated API's time is not the agent's
        response = super().handle(request)
        self._watchdog.wind_up()
        self._run.refusal = response.json()["error"]["message"] if response.is_error else ""
        self._refusals += response.is_error
        if self._refusals == MOST_REFUSALS:
            why = quoted(self._run.refusal)
            self._watchdog.stop(f"kept sending a request that the API refuses with {why}")
        return response
