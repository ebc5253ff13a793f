"""The shipped simulated sessions. Remake them with `python -m lesson_kit.recordings`."""

import itertools
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lesson_kit import mini
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import DATA, write_whole
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.saved import encode
from lesson_kit.core.session import Session
from lesson_kit.offline import SimulatedAPI, simulated_client
from lesson_kit.offline.scripts import COUNT_TESTS, FIRST_JOB, LONG_JOB, SPARINGLY

SECONDS_PER_TURN = 60.0

# Approving everything is safe here: the model is a script, and the project is a scratch copy.
_JOB: dict[str, Any] = {"cap": None, "cache": None, "approve": lambda name, arguments: True}
RECORDINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "count-tests": (COUNT_TESTS, {}),
    "first-job": (FIRST_JOB, _JOB),
    "first-job-capped": (FIRST_JOB, _JOB | {"cap": mini.OUTPUT_CAP}),
    "first-job-cached": (FIRST_JOB, _JOB | {"cache": "5m"}),
    "first-job-ranges": (f"{FIRST_JOB} {SPARINGLY}", _JOB),
    "first-job-all": (f"{FIRST_JOB} {SPARINGLY}", _JOB | {"cap": mini.OUTPUT_CAP, "cache": "5m"}),
    "long-job": (LONG_JOB, _JOB),
}


def record(name: str, *, seconds_per_turn: float = SECONDS_PER_TURN, **changes: Any) -> Session:
    """Run a recording's job again, offline, perhaps with another cap, cache, budget or model.

    >>> record("first-job", cap=2_000).peak < record("first-job").peak / 2
    True
    """
    if name not in RECORDINGS:
        raise KitError(f"There is no recording {name!r}, only {', '.join(RECORDINGS)}.")
    task, settings = RECORDINGS[name]
    api = SimulatedAPI(clock=itertools.count(0, seconds_per_turn).__next__)
    settings = {"model": COURSE_MODEL, "max_turns": 100, "quiet": True, **settings, **changes}
    session = mini.run(simulated_client(api), task, project=None, **settings)
    turns = [replace(turn, seconds=n * seconds_per_turn) for n, turn in enumerate(session.turns)]
    return replace(session, name=name, started=None, turns=turns)


def remake(folder: Path = DATA / "sessions") -> None:
    """Write every recording again."""
    for name in RECORDINGS:
        session = record(name)
        # The only text that it holds is the answer.
        write_whole(folder / f"{name}.jsonl", encode(session, text=True))
        print(session)


if __name__ == "__main__":
    remake()
