"""A replay that changes nothing gives back the run, whatever mini really ran with."""

import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.core import models
from lesson_kit.mini.agent import ASK_FOR_SUMMARY
from lesson_kit.offline import Reply, SimulatedAPI, ToolCall, simulated_client

WINDOW = 40_000  # small, so that short runs reach three quarters of it
FILES = ["README.md", "docs/pricing.md", "tests/test_quotes.py", "parcelpost/quotes.py"]


def reading(replies):
    """A model that reads each reply's files, and summarises when it is asked to."""
    left = iter(replies)

    def script(request):
        if ASK_FOR_SUMMARY in str(request["messages"][-1]):
            return Reply("I have read some of the files. " * 20)
        calls = [ToolCall("read_file", {"path": path}) for path in next(left, [])]
        return Reply("Done." * (not calls), calls=calls)

    return script


@settings(max_examples=20)
@given(
    replies=st.lists(st.lists(st.sampled_from(FILES), min_size=1, max_size=3), max_size=14),
    model=st.sampled_from([kit.MODEL, "claude-haiku-4-5", "claude-sonnet-4-6"]),
    cap=st.sampled_from([None, 500, 10_000]),
    cache=st.sampled_from([None, "5m", "1h"]),
    budget=st.sampled_from([None, 4_000, 9_000, 10**6]),
    pause=st.sampled_from([1, 400]),
    max_turns=st.sampled_from([5, 50]),
)
@example(
    replies=[FILES] * 14,
    model="claude-haiku-4-5",
    cap=None,
    cache=None,
    budget=10**6,
    pause=1,
    max_turns=50,
)
@example(  # it stops between the summary and the new history
    replies=[FILES[:1], FILES[:1], FILES[2:3], FILES[:1]],
    model=kit.MODEL,
    cap=None,
    cache=None,
    budget=4_000,
    pause=1,
    max_turns=5,
)
def test_a_replay_that_changes_nothing_changes_nothing(
    replies, model, cap, cache, budget, pause, max_turns
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(models.own_windows, model, WINDOW)
        api = SimulatedAPI(reading(replies), clock=itertools.count(0, pause).__next__)
        ran_with = {"model": model, "cap": cap, "cache": cache, "budget": budget}
        session = mini.run(
            simulated_client(api),
            "Go.",
            max_tokens=500,
            max_turns=max_turns,
            quiet=True,
            **ran_with,
        )
        session.turns[:] = [
            replace(turn, seconds=n * pause) for n, turn in enumerate(session.turns)
        ]
        assert session.limits.budget == (30_000 if budget == 10**6 else budget)
        for same in [{}, *({name: value} for name, value in ran_with.items()), ran_with]:
            replayed = kit.what_if(session, **same)
            assert (replayed.sizes, replayed.cost) == (session.sizes, session.cost), same
