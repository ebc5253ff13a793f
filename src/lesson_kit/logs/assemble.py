"""From what a reader found to a session."""

import heapq

from lesson_kit.logs.history import History
from lesson_kit.logs.record import EPOCH, Log, Request
from lesson_kit.session import Session
from lesson_kit.turn import MAIN

# Claude Code asks for a summary in a subagent of this name, which is sent the main history.
_SUMMARISER = "acompact"


def session_of(log: Log, name: str) -> Session:
    threads: dict[str, list[Request]] = {}
    for request in log.requests:
        threads.setdefault(request.thread, []).append(request)
    times = [request.time for request in log.requests if request.time is not None]
    started = min(times) if times and log.dated else None
    in_order = log.requests
    if len(times) == len(in_order):
        in_order = list(heapq.merge(*threads.values(), key=lambda request: request.time or EPOCH))

    session = Session(name, log.source, [], started, log.unattributed)
    histories = {MAIN: History()}
    for request in in_order:
        if request.thread not in histories:
            inherits = request.thread.startswith(_SUMMARISER)
            histories[request.thread] = History(histories[MAIN].prefix if inherits else None)
        seconds = (
            None if request.time is None else (request.time - (started or EPOCH)).total_seconds()
        )
        session.turns.append(histories[request.thread].turn(request, seconds))
    session.notes = (*log.notes, *_what_is_missing(session))
    return session


def _what_is_missing(session: Session) -> list[str]:
    notes = []
    turns = session.turns
    if short := sum("output" in turn.gaps for turn in turns):
        rest = "the log's own total supplies the rest"
        notes.append(
            f"{short:,} of {len(turns):,} requests have no final output count; "
            f"{rest if session.unattributed else 'their output and cost are lower bounds'}."
        )
    if any("cache_split" in turn.gaps for turn in turns):
        notes.append("The file does not say how much was cached, so the cost is unknown.")
    compactions = sum(turn.restart == "compaction" for turn in turns)
    summarisers = sum(thread.startswith(_SUMMARISER) for thread in session.threads)
    if compactions > summarisers and not session.unattributed:
        notes.append("The request that wrote a summary is not in the log, nor in its totals.")
    return notes
