"""Scripted jobs for the real mini: the flood, a noisy command, and three innocent suspects."""

import json
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lesson_kit import mini
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.offline import Reply, SimulatedAPI, ToolCall, simulated_client

if TYPE_CHECKING:
    import anthropic

CHUNK_CHARACTERS = 3
# The window is the real one, but the tenfold flood needs a longer reply than any model writes.
LONGEST_REPLY = 500_000
LINE = "The model is writing this file for you, three characters at a time.\n"


def _heredoc_call(size: int) -> ToolCall:
    """A command that writes a file. The call's input is `size` characters of JSON."""

    def length(text: str) -> int:
        return len(json.dumps({"command": text}))

    head, foot = "cat > notes.txt <<'END'\n", "\nEND"
    lines, rest = divmod(size - length(head + foot), length(LINE) - length(""))
    return ToolCall("run_command", {"command": head + LINE * lines + "." * rest + foot})


def heredoc_client(size: int) -> "anthropic.Anthropic":
    """Return a simulated client whose model always makes one call of `size` characters.

    >>> type(kit.flood.heredoc_client(1_000)).__name__
    'Anthropic'
    """
    reply = Reply(calls=[_heredoc_call(size)], chunk_characters=CHUNK_CHARACTERS)
    return simulated_client(SimulatedAPI(lambda request: reply, longest_reply=LONGEST_REPLY))


def _play(
    calls: Sequence[ToolCall], feed: mini.Feed, traces: list[str] | None = None, **options: Any
) -> None:
    """Run mini in the current folder, with a model that makes `calls` one after another."""

    def script(request: dict[str, Any]) -> Reply:
        if traces is not None:
            traces.append(json.dumps(request))
        done = len(request["messages"]) // 2
        if done and options.get("approve"):
            result = request["messages"][-1]["content"][0]["content"]
            if not result.startswith("Exit code 0"):  # or it would pass for a run that stayed small
                raise KitError(result[:200])
        if done == len(calls):
            return Reply("Done.")
        return Reply(calls=[calls[done]], chunk_characters=CHUNK_CHARACTERS)

    client = simulated_client(SimulatedAPI(script, longest_reply=LONGEST_REPLY))
    settings = {"model": COURSE_MODEL, "budget": None, "max_turns": len(calls) + 1, **options}
    session = mini.run(client, "Do the job.", Path.cwd(), feed=feed, quiet=True, **settings)
    if session.stopped:
        raise KitError(session.stopped)


def _approve_all(name: str, arguments: dict[str, Any]) -> bool:
    """The commands are the lab's own, and run in a scratch copy of the sample project."""
    return True


def heredoc(feed: mini.Feed, size: int) -> None:
    # Windows has no heredocs, so there the call is streamed and then refused.
    approve = None if sys.platform == "win32" else _approve_all
    _play([_heredoc_call(size)], feed, approve=approve, max_tokens=1000 + size // 3)


def output(feed: mini.Feed, size: int) -> None:
    program = (
        "import sys; block = (b'x' * 99 + bytes([10])) * 1000; "
        f"all(sys.stdout.buffer.write(block[: {size} - at]) for at in range(0, {size}, 100000))"
    )
    call = ToolCall("run_command", {"command": f'python -c "{program}"'})
    _play([call], feed, approve=_approve_all, seconds_per_command=600)


def _reads(count: int) -> list[ToolCall]:
    """Reads of the project's files in turn, the largest first."""
    files = sorted(Path().rglob("*.py"), key=lambda file: (-file.stat().st_size, file))
    paths = [files[index % len(files)].as_posix() for index in range(count)]
    return [ToolCall("read_file", {"path": path}) for path in paths]


def subagents(feed: mini.Feed, size: int) -> None:
    feeds = [feed, *(mini.Feed(feed.bounds) for _ in range(size))]
    with ThreadPoolExecutor(len(feeds)) as pool:
        list(pool.map(lambda own_feed: _play(_reads(10), own_feed), feeds))


def traces(feed: mini.Feed, size: int) -> None:
    _play(_reads(size), feed, traces=[])


def context(feed: mini.Feed, size: int) -> None:
    _play(_reads(1) * size, feed, cap=None)


class Workload(NamedTuple):
    work: Callable[[mini.Feed, int], None]
    size: int
    least: int
    most: int


JOBS = {
    "heredoc": Workload(heredoc, 124_000, 100, 1_400_000),  # characters of the tool's input
    "output": Workload(output, 10**9, 1, 10**10),  # bytes that the command prints
    "subagents": Workload(subagents, 2, 1, 32),  # agents working beside the main one
    "traces": Workload(traces, 40, 1, 200),  # turns, with a copy kept of every request
    "context": Workload(context, 5, 1, 20),  # uncapped reads of the 3,000-line file
}
