"""The total of a session, from its first few requests."""

from collections.abc import Iterable
from typing import NamedTuple


class Forecast(NamedTuple):
    total: int
    low: int
    high: int
    seen: tuple[int, ...]
    sizes: tuple[int, ...]  # one for each turn: those seen, then those expected
    low_sizes: tuple[int, ...]  # the same, for the paths that sum to `low` and `high`
    high_sizes: tuple[int, ...]


def forecast(sizes: Iterable[int], turns: int = 20) -> Forecast:
    seen = tuple(sizes)[:turns]
    step = (seen[-1] - seen[0] + 5 * 1500) / (len(seen) + 4)
    paths = [
        (*seen, *(round(seen[-1] + step * factor * n) for n in range(1, turns - len(seen) + 1)))
        for factor in (1, 0.5, 2)
    ]
    return Forecast(sum(paths[0]), sum(paths[1]), sum(paths[2]), seen, *paths)
