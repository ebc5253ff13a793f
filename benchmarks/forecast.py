"""Fit the forecast, and score it on sessions left out of the fit, beside a straight line."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import lesson_kit as kit
from lesson_kit.analysis.forecast import FITTED, Fit, next_step

SIZES = Path(__file__).resolve().parents[2] / "shared" / "real" / "sizes.jsonl"
PROXIED = "claude-code-headless"
TURNS = 20
CANDIDATE_STEPS = range(1000, 2500, 100)
CANDIDATE_ENDS = [(-below / 10, above / 10) for below in range(25, 51) for above in range(25, 51)]
LATER_STARTS = (5, 10)


class Run(NamedTuple):
    agent: str
    group: str
    sizes: tuple[int, ...]
    kind: str


def real_runs(path: Path = SIZES) -> list[Run]:
    runs = []
    for line in path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        kind = "proxied" if row["agent"] == PROXIED else "ordinary"
        runs.append(Run(row["agent"], row["group"], tuple(row["sizes"]), kind))
    return runs


@cache
def trials(sizes: tuple[int, ...], typical_step: int) -> list[tuple[float, float]]:
    """From five turns and from ten: the error, and how many spreads away the truth lay."""
    results = []
    for count in (5, 10):
        step, spread = next_step(sizes[:count], typical_step, TURNS)
        steps = math.comb(TURNS - count + 1, 2)
        true_step = (sum(sizes[count:]) - (TURNS - count) * sizes[count - 1]) / steps
        error = abs(step - true_step) * steps / sum(sizes)
        results.append((error, math.log(max(1, true_step) / step) / spread))
    return results


def fitted(runs: Sequence[Run]) -> Fit:
    """The step with the least error, and the range that comes nearest to holding 80%.

    Three kinds of evidence have an equal say, or the proxied runs, which are many and grow
    unusually evenly, would drown the rest: those, ordinary sessions, and their later stretches.
    """
    ordinary = [run.sizes for run in runs if run.kind == "ordinary"]
    evidence = [
        [run.sizes for run in runs if run.kind == "proxied"],
        ordinary,
        [sizes[at:] for sizes in ordinary for at in LATER_STARTS if len(sizes) >= at + TURNS],
    ]

    def results(step: int) -> list[np.ndarray]:
        return [np.array([trials(sizes[:TURNS], step) for sizes in kind]) for kind in evidence]

    step = min(CANDIDATE_STEPS, key=lambda step: sum(r[..., 0].mean() for r in results(step)))
    below, above = np.array(CANDIDATE_ENDS).T[..., None, None]
    coverages = [((below <= r[..., 1]) & (r[..., 1] <= above)).mean(axis=1) for r in results(step)]
    distance = ((np.hstack(coverages) - 0.8) ** 2).sum(axis=1)
    return Fit(step, *CANDIDATE_ENDS[distance.argmin()])


def fits_without_each_group(runs: Sequence[Run]) -> dict[str, Fit]:
    groups = {run.group for run in runs}
    return {group: fitted([run for run in runs if run.group != group]) for group in groups}


class Score(NamedTuple):
    error: float
    coverage: float
    line_error: float


def score(runs: Sequence[Run], fits: dict[str, Fit], count: int, turns: int = TURNS) -> Score:
    errors, held, line_errors = [], [], []
    for run in runs:
        seen, truth = run.sizes[:count], sum(run.sizes[:turns])
        guess = kit.forecast(seen, turns, fit=fits.get(run.group, FITTED))
        errors.append(abs(guess.total / truth - 1))
        held.append(guess.low <= truth <= guess.high)
        slope = (seen[-1] - seen[0]) / (count - 1)
        line = sum(seen) + sum(seen[-1] + slope * n for n in range(1, turns - count + 1))
        line_errors.append(abs(line / truth - 1))
    return Score(median(errors), sum(held) / len(held), median(line_errors))


def rows(
    name: str,
    runs: Sequence[Run],
    fits: dict[str, Fit],
    targets: tuple[str, str] = ("", ""),
    turns: int = TURNS,
) -> Iterator[tuple[str, str, str]]:
    runs = [run for run in runs if len(run.sizes) >= turns]
    for count, target in zip((5, 10), targets, strict=True):
        result = score(runs, fits, count, turns)
        yield (
            f"{turns} turns from {count}: {name} ({len(runs)})",
            f"median error {result.error:.1%}, in range {result.coverage:.0%}",
            f"straight line {result.line_error:.1%}" + (target and f"; target {target}, 70-90%"),
        )


def mini_runs() -> list[Run]:
    # The other recordings begin with the same sizes as one of these.
    names = ("first-job", "first-job-capped", "first-job-ranges")
    return [Run("mini", name, tuple(kit.load(name).sizes), "mini") for name in names]


def measure() -> Iterator[tuple[str, str, str]]:
    if SIZES.is_file():
        runs = real_runs()
        fits = fits_without_each_group(runs)
        ordinary = [run for run in runs if run.kind == "ordinary"]
        yield "Fitted on every session", repr(fitted(runs)), f"shipped: {FITTED!r}"
        yield from rows("all sessions, each group left out", runs, fits, ("12%", "6%"))
        yield from rows("ordinary sessions, each left out", ordinary, fits, ("20%", "8%"))
        for agent in sorted({run.agent for run in runs}):
            yield from rows(agent, [run for run in runs if run.agent == agent], fits)
        for turns in (30, 80):
            yield from rows("ordinary sessions", ordinary, fits, turns=turns)
    else:
        yield "Real sessions", "not measured", "needs ../shared/real"
    yield from rows("mini, simulated, never fitted on", mini_runs(), {})
