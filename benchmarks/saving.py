"""Saving as a run goes, by one worker and by several; and saving and opening a whole session."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.recorder.journal import Journal

WORKERS = 4


def long_session(turns: int) -> kit.Session:
    job = kit.load("long-job")
    runs = range(turns // len(job.turns) + 1)
    every = [replace(turn, thread=f"job {run}") for run in runs for turn in job.turns]
    return replace(job, turns=every[:turns])


def record(file: Path, turns: int) -> None:
    whole, journal = long_session(turns), Journal(file)
    session = replace(whole, turns=[])
    for turn in whole.turns:
        session.turns.append(turn)
        journal.save(session)


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


def measure() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record(folder / "warm-up", 1)
        for turns in (20, 20_000):
            each = milliseconds(record, folder / f"journal-{turns}", turns) / turns
            yield f"Saving each of {turns:,} turns as it ends", f"{each:.2f} ms", "does not grow"
            session, file = long_session(turns), folder / f"whole-{turns}"
            for what, work in (("session.save", session.save), ("kit.load", kit.load)):
                yield f"{what}, {turns:,} turns", f"{milliseconds(work, file):.0f} ms", ""
        with ProcessPoolExecutor(WORKERS) as pool:
            shared = [folder / "shared"] * WORKERS, [1000] * WORKERS
            took = milliseconds(lambda: list(pool.map(record, *shared)))
        kept = len(kit.load(folder / "shared").turns)
        yield (
            f"{WORKERS} workers save 1,000 turns each",
            f"{took:.0f} ms, {kept:,} kept",
            "all kept",
        )
