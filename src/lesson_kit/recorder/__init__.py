"""`watch`: record any loop that uses the SDK, through a middleware on a copy of its client."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lesson_kit.core.content import Json, text_of
from lesson_kit.core.errors import KitError, ScriptError, whole_number
from lesson_kit.core.files import PathLike
from lesson_kit.core.session import (
    CLOCK_HEADER,
    PROGRESS_HEADER,
    SIMULATED_HEADER,
    STAND_IN_HEADER,
    Session,
)
from lesson_kit.core.turn import MAIN, Part, Turn, main_thread
from lesson_kit.recorder.capture import capture, is_message_request, never_failing
from lesson_kit.recorder.journal import Journal
from lesson_kit.recorder.threads import Threads

STAND_IN = (
    "The simulated API had no script for this task and these tools, so no model chose anything. "
    "To rehearse your own tools, give it the calls: kit.connect(script=[(tool, arguments), ...])."
)


def watch[Client](
    client: Client,
    *,
    name: str = "my agent",
    print_lines: bool = False,
    budget: int | None = None,
    path: PathLike | None = None,
    text: bool = False,
    project: PathLike | None = None,
) -> tuple[Client, Session]:
    """Return a copy of `client` that records each request, and the session that it fills.

    `print_lines` prints a line for each turn. `budget` warns when a request passes that many
    tokens. `path` is a file that gets each turn as it finishes. Message text is kept only if
    `text` is true. A file that a tool call names is recorded only if it lies inside `project`,
    which is the current folder by default.

    >>> client, session = kit.watch(kit.connect())
    >>> hello = [{"role": "user", "content": "Hello"}]
    >>> reply = client.messages.create(model=kit.MODEL, max_tokens=100, messages=hello)
    >>> session.sizes == [kit.request_size(reply.usage)]
    True
    """
    sdk: Any = client
    if not hasattr(client, "with_middleware") or isinstance(client, type):
        raise KitError(
            f"watch needs a client such as anthropic.Anthropic(), not a {type(client).__name__}."
        )
    folder = Path(os.path.normpath(Path(project or ".").expanduser().absolute()))
    recorder = Recorder(
        Session(name, "unknown"),
        Threads(folder, keep_text=text),
        journal=None if path is None else Journal(path, text=text),
        print_lines=print_lines,
        budget=None if budget is None else whole_number("budget", budget, most=10**9),
    )
    # Running a notebook's cell again must not print or save each request twice.
    kept = [one for one in sdk.middleware if not recorder.repeats(_recorder_of(one))]
    own = recorder.send_async if hasattr(client, "__aenter__") else recorder.send
    return sdk.copy(middleware=[*kept, own]), recorder.session


def save_again(client: Any) -> None:
    """Update the files that `client` is watched into, after a change that no request made."""
    for recorder in filter(None, map(_recorder_of, client.middleware)):
        recorder.save()


def _recorder_of(middleware: object) -> "Recorder | None":
    owner = getattr(middleware, "__self__", None)
    return owner if isinstance(owner, Recorder) else None


@dataclass(eq=False)
class Recorder:
    session: Session
    threads: Threads
    journal: Journal | None
    print_lines: bool
    budget: int | None
    _lengths: dict[str, int] = field(default_factory=dict)  # each thread's turns so far
    _clock_at_start: float | None = None
    _over_budget: set[str] = field(default_factory=set)  # the threads that have been warned of
    # Re-entrant: the garbage collector can close an abandoned stream at any moment.
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def repeats(self, other: "Recorder | None") -> bool:
        """Whether `other` prints the same lines, or appends to the same file."""
        if other is None:
            return False
        same_file = self.journal and other.journal and self.journal.asked == other.journal.asked
        return bool(same_file or (self.print_lines and other.print_lines))

    def send(self, request: Any, call_next: Any) -> Any:
        with self._attempt() as sent:
            return self._follow(request, call_next(request), sent)

    async def send_async(self, request: Any, call_next: Any) -> Any:
        with self._attempt() as sent:
            return self._follow(request, await call_next(request), sent)

    @contextmanager
    def _attempt(self) -> Iterator[float]:
        """Gives the time of sending. A script's error is kept, because the loop may swallow it."""
        try:
            yield time.time()
        except ScriptError:
            self.session.stopped = "its script could not go on"  # the message may quote a result
            self.save()
            raise

    def _follow(self, request: Any, response: Any, sent: float) -> Any:
        # The SDK calls this for every attempt, and a failed attempt used no tokens.
        if not is_message_request(request) or not response.http_response.is_success:
            return response
        session, simulated = self.session, SIMULATED_HEADER in response.headers
        session.started = session.started or datetime.fromtimestamp(sent, UTC)
        # A pause counts if the cache saw it, so a simulated API's own clock is the one to read.
        now = float(response.headers.get(CLOCK_HEADER, sent))
        self._clock_at_start = now if self._clock_at_start is None else self._clock_at_start
        seconds = round(max(0, now - self._clock_at_start), 3)
        if session.source != "simulated":
            session.source = "simulated" if simulated else "reported"
        if STAND_IN_HEADER in response.headers and not session.stand_in:
            session.stand_in, session.notes = True, (*session.notes, STAND_IN)
            # `warnings.warn` would show this only for a program's first such session.
            warnings.warn_explicit(STAND_IN, UserWarning, "kit.watch", 1)

        def record(turn: Turn, message: Json) -> None:
            model = turn.model or request.json.get("model")
            # A simulated id is random, and would make the same rehearsal save differently.
            turn = replace(turn, model=model, seconds=seconds, id="" if simulated else turn.id)
            turn = replace(turn, progress=response.headers.get(PROGRESS_HEADER))
            with self._lock:
                self._record(request.json, turn, message)

        with never_failing():
            capture(response.http_response, record, streamed=request.stream)
        return response

    def _record(self, body: Json, turn: Turn, message: Json) -> None:
        # If its messages cannot be read, the turn still keeps its size and its bill.
        alone = f"request {len(self.session.turns) + 1}"
        placed, number = replace(turn, added=(Part("unexplained", turn.size),), thread=alone), 1
        with never_failing():
            placed, number = self.threads.place(body, turn, message)
        self.session.turns.append(placed)
        self._lengths[placed.thread] = number
        if placed.thread == main_thread(self._lengths):
            self.session.answer = text_of(message.get("content")) or None
        self.save()
        self._tell(placed, number)

    def save(self) -> None:
        if self.journal:
            with self._lock, never_failing():
                self.journal.save(self.session)

    def _tell(self, turn: Turn, number: int) -> None:
        where = "" if turn.thread == MAIN else f" ({turn.thread})"
        if self.print_lines:
            print(f"{turn.line(number)}{where}", flush=True)
        if self.budget is None or turn.size <= self.budget:
            self._over_budget.discard(turn.thread)
        elif turn.thread not in self._over_budget:
            self._over_budget.add(turn.thread)
            over = f"{turn.size:,} tokens, over the budget of {self.budget:,}"
            print(f"Warning: request {number}{where} was {over}.", file=sys.stderr)
