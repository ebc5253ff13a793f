"""mini's bounds under the names that the lab switches them on by."""

from collections.abc import Collection
from typing import Any

from lesson_kit.mini import Bounds

FIXES = {
    "short label": ("label_characters",),
    "rare label": ("label_every",),
    "linear join": (),  # not a figure: see child.CountingAccumulator
    "bounded queue": ("queue_bytes",),
    "output tail": ("output_characters", "output_every"),
    "event size": ("event_bytes",),
    "replay buffer": ("replay_bytes",),
    "one checkpoint": ("checkpoints",),
}


def bounds_with(fixes: Collection[str]) -> Bounds:
    """mini's own figure for each bound in `fixes`, and no limit for the rest."""
    off: dict[str, Any] = {field: None for fix in FIXES if fix not in fixes for field in FIXES[fix]}
    return Bounds(**off)
