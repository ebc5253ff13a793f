"""mini, a small coding agent. Read agent.py first; this file starts, ends and resumes a run."""

import sys
from types import EllipsisType, ModuleType
from typing import TYPE_CHECKING

from lesson_kit.core import settings
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.files import PathLike
from lesson_kit.core.models import MODEL, window
from lesson_kit.core.session import Limits, Session
from lesson_kit.core.settings import CacheSetting, Limit, read_lifetime, read_limit
from lesson_kit.mini.agent import Agent
from lesson_kit.mini.project import SAMPLE_PROJECT, scratch_copy
from lesson_kit.mini.streaming import Bounds, Feed, Printer
from lesson_kit.mini.tools import COMMAND_SECONDS, Approve, Tools
from lesson_kit.mini.watched import SYSTEM, WatchedAgent
from lesson_kit.recorder import watch

if TYPE_CHECKING:
    from anthropic import Anthropic

__all__ = ["CONTEXT_BUDGET", "OUTPUT_CAP", "SAMPLE_PROJECT", "SYSTEM", "Bounds", "Feed", "Tools"]
__all__ += ["cut_long_output", "latest", "resume", "run", "scratch_copy"]

CONTEXT_BUDGET: int
OUTPUT_CAP: int


def _shared_setting(name: str, least: int) -> property:
    def assign(module: ModuleType, value: object) -> None:
        setattr(settings, name, whole_number(name, value, least=least, most=settings.MAX_TOKENS))

    return property(lambda module: getattr(settings, name), assign)


class _Mini(ModuleType):
    """Makes `mini.OUTPUT_CAP = 2_000` change the value that the whole kit reads."""

    CONTEXT_BUDGET = _shared_setting("CONTEXT_BUDGET", 1)
    OUTPUT_CAP = _shared_setting("OUTPUT_CAP", settings.SMALLEST_CAP)


sys.modules[__name__].__class__ = _Mini


_latest: WatchedAgent | None = None


def run(
    client: "Anthropic",
    task: str,
    project: PathLike | None = None,
    *,
    model: str = MODEL,
    cap: Limit | EllipsisType = ...,
    cache: CacheSetting = "5m",
    budget: Limit | EllipsisType = ...,
    max_turns: int = Agent.max_turns,
    max_tokens: int = Agent.max_tokens,
    approve: Approve | None = None,
    seconds_per_command: int = COMMAND_SECONDS,
    save: PathLike | None = None,
    feed: Feed | None = None,
    quiet: bool = False,
) -> Session:
    """Have mini do `task` in the folder `project`, by default the sample project.

    `cap` is the characters kept of each tool result, `cache` is the prompt cache's lifetime ("5m"
    or "1h"), and `budget` is the request size past which mini compacts. None switches any of them
    off. `cap` and `budget` default to `mini.OUTPUT_CAP` and `mini.CONTEXT_BUDGET`.

    `max_turns` counts requests, including those for a summary. `max_tokens` is the longest reply;
    live, each request reserves it against the spending limit. mini can edit files and run commands
    only if given `approve(name, arguments)`, which must return True for each use. Each turn is
    added to the file `save`, as in `kit.watch`. `feed` gets each event, and `quiet` prints none.

    >>> session = kit.mini.run(kit.connect(), "Count the tests.", quiet=True)
    >>> print(session.answer)
    I found 69 tests in 11 files, ...
    """
    global _latest
    if not isinstance(task, str) or not task.strip():
        raise KitError("The task must be some text, such as 'Count the tests.'")
    cap = settings.OUTPUT_CAP if cap is ... else cap
    budget = settings.CONTEXT_BUDGET if budget is ... else budget
    limits = Limits(
        read_limit("cap", cap, least=settings.SMALLEST_CAP),
        settings.usable_budget(read_limit("budget", budget), model),
    )
    feed = feed or Feed()
    tools = Tools(project, approve, feed=feed, seconds_per_command=seconds_per_command)
    client, session = watch(client, name="mini", path=save, project=tools.project.root)
    session.agent, session.limits, session.project = "mini", limits, tools.project.root.name
    agent = WatchedAgent(
        client=client,
        task=task,
        tools=tools,
        budget=limits.budget,
        cap=limits.cap,
        cache=read_lifetime(cache),
        model=model,
        system=SYSTEM,
        max_tokens=whole_number("max_tokens", max_tokens, most=window(model)),
        max_turns=whole_number("max_turns", max_turns, most=10_000),
        session=session,
        feed=feed,
    )
    _latest, feed.listener = agent, None if quiet else Printer().show
    return agent.carry_on()


def latest() -> WatchedAgent:
    """The agent of the newest run, finished or not, with its `session`, `tools` and `feed`.

    >>> session = kit.mini.run(kit.connect(), "Count the tests.", quiet=True)
    >>> kit.mini.latest().session is session
    True
    """
    if _latest is None:
        raise KitError("mini has not run yet; start with mini.run(client, task).")
    return _latest


def resume(turn: int | None = None) -> Session:
    """Carry on the newest run from where it stopped. No finished tool is run again.

    `turn` goes back to turn 1, or to the first turn after a compaction. It does not undo edits.

    >>> session = kit.mini.run(kit.connect(), "Count the tests.", max_turns=2, quiet=True)
    >>> len(session.turns), len(kit.mini.resume().turns)
    (2, 4)
    """
    agent = latest()
    return agent.carry_on(turn) if turn is not None or agent.session.stopped else agent.session


def cut_long_output(text: str, cap: int | None = None) -> str:
    """Keep at most `cap` characters: the start, a note of how much was cut, and the end.

    The default cap is `mini.OUTPUT_CAP`.

    >>> print(kit.mini.cut_long_output("a" * 500 + "z" * 500, cap=100))
    aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    [... 932 characters cut ...]
    zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz
    """
    cap = settings.OUTPUT_CAP if cap is None else cap
    cap = whole_number("cap", cap, least=settings.SMALLEST_CAP, most=settings.MAX_TOKENS)
    return text if len(text) <= cap else Agent.cut(text, cap)
