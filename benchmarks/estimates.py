"""What-ifs against running mini again, and the speed of estimates."""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import lesson_kit as kit
from lesson_kit.recordings import record

CHANGES = [
    ({"cap": 10_000}, "2%"),
    ({"cap": 1000}, "2%"),
    ({"cache": "5m"}, "2%"),
    ({"cap": 10_000, "cache": "1h"}, "2%"),
    ({"budget": 30_000}, "5%"),
    ({"budget": 10_000, "cache": "5m"}, "5%"),
    ({"model": "claude-sonnet-4-6"}, "no target"),
]


def against_mini() -> Iterator[tuple[str, str, str]]:
    job = kit.load("first-job")
    for settings, target in CHANGES:
        truth = record("first-job", **settings)
        summaries = [a.usage.output_tokens for a, b in pairwise(truth.turns) if b.restart]
        summary = sum(summaries) // len(summaries) if summaries else None
        guess = kit.what_if(job, **settings, summary=summary)
        tokens, dollars = guess.tokens_sent / truth.tokens_sent - 1, guess.cost / truth.cost - 1
        yield (
            f"what_if against a simulated rerun, {settings}",
            f"tokens {tokens:+.2%}, dollars {dollars:+.2%}",
            target,
        )


def command_seconds(options: str, bytecode: str) -> float:
    """The best of five runs, the first of which compiles what the rest will load."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "lesson_kit", "estimate", *options.split()]
    run = partial(subprocess.run, command, env=environment, capture_output=True, check=True)
    return min(timeit.repeat(run, number=1, repeat=5))


def measure() -> Iterator[tuple[str, str, str]]:
    yield from against_mini()
    for turns in (20, 10_000, 100_000):
        seconds = min(timeit.repeat(partial(kit.estimate, turns, cache="5m"), number=1, repeat=3))
        yield f"kit.estimate, {turns:,} turns, cached", f"{seconds * 1000:,.1f} ms", "linear"
    with tempfile.TemporaryDirectory() as bytecode:
        for options in ("--turns 20", "--turns 10000", "--turns 10000 --cache 5m --result 5000"):
            yield (
                f"lesson-kit estimate {options}",
                f"{command_seconds(options, bytecode):.2f} s",
                "1 s",
            )
