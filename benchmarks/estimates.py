"""What-ifs against running mini again, and the speed of estimates."""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import lesson_kit as kit
from lesson_kit.recordings import record

CHANGES = [
    ({"cap": 10_000}, "2%"),
    ({"cap": 2000}, "2%"),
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


def like_claude_code() -> Iterator[tuple[str, str, str]]:
    """The shipped sizes, and how sizes taken from some sessions fit the median of the others."""
    file = Path(__file__).resolve().parents[2] / "shared" / "real" / "sizes_more.jsonl"
    if not file.is_file():
        yield 'like="claude-code"', "not measured", "needs ../shared/real"
        return
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]

    def total(rows: list[dict[str, Any]]) -> float:
        return median(sum(row["sizes"][:20]) for row in rows)

    prefix = median(row["sizes"][0] for row in rows)
    step = (total(rows) - 20 * prefix) / math.comb(20, 2)
    yield (
        f'like="claude-code", from all {len(rows)} sessions',
        f"prefix {prefix:,.0f}, reply and result {step:,.0f}, total {total(rows):,.0f}",
        f"shipped: {kit.estimate(like='claude-code').tokens_sent:,}",
    )
    rng, errors = random.Random(0), []
    for _ in range(1000):
        rng.shuffle(rows)
        errors.append(abs(total(rows[::2]) / total(rows[1::2]) - 1))
    within = sum(error <= 0.2 for error in errors) / len(errors)
    result = f"median error {median(errors):.0%}; within 20% in {within:.0%}"
    yield "From a random half, against the other half", result, "20%"
    for group in sorted({row["group"] for row in rows}):
        held_out = [row for row in rows if row["group"] == group]
        error = total([row for row in rows if row["group"] != group]) / total(held_out) - 1
        yield f"Without {group}, against its {len(held_out)}", f"{error:+.0%}", "20%"


def command_seconds(options: str, folder: str) -> float:
    """The best of five runs, the first of which compiles what the rest will load."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "lesson_kit", "estimate", *options.split()]
    run = partial(
        subprocess.run, command, cwd=folder, env=environment, capture_output=True, check=True
    )
    return min(timeit.repeat(run, number=1, repeat=5))


def measure() -> Iterator[tuple[str, str, str]]:
    yield from against_mini()
    yield from like_claude_code()
    for turns in (20, 10_000, 100_000):
        seconds = min(timeit.repeat(partial(kit.estimate, turns, cache="5m"), number=1, repeat=3))
        yield f"kit.estimate, {turns:,} turns, cached", f"{seconds * 1000:,.1f} ms", "linear"
    with tempfile.TemporaryDirectory() as folder:
        for options in (
            "--turns 20",
            "--turns 10000",
            "--turns 10000 --cache 5m --result 5000",
            "--session real-pi --turns 600",
            *(f"--turns {turns} --html --csv plan.csv" for turns in (20, 1000, 2000)),
            "--session real-pi --html",
        ):
            yield (
                f"lesson-kit estimate {options}",
                f"{command_seconds(options, folder):.2f} s",
                "1 s",
            )
