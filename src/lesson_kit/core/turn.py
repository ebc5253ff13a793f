"""One request, and the parts it was made of."""

from collections.abc import Callable, Iterable
from itertools import groupby, pairwise
from typing import Annotated, Literal, get_args

import msgspec
from msgspec.structs import replace

from lesson_kit.core.cache import Lifetime
from lesson_kit.core.text import printable
from lesson_kit.core.usage import Tokens, Usage

MAIN = "main"

Kind = Literal["prefix", "user", "model", "thinking", "tool_result", "unexplained"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Why a request does not build on the one before it:
#   summary     the request before it was the one that asked for a summary
#   compaction  the history was summarised somewhere else
#   drop        the history shrank, and the source does not say why
Restart = Literal["summary", "compaction", "drop"]

# What the source did not say:
#   cache_split  only the size is known; it stands in `input_tokens`, and the cost is unknown
#   output       `output_tokens` is a lower bound, and so is the cost
#   size         the server summed several passes, so the size is an upper bound
Gap = Literal["cache_split", "output", "size"]

# What differs from the request before, other than new messages. The cache is lost from there on.
Change = Literal["model", "tools", "system", "settings", "history"]

# Where a reply left the list script of a rehearsal:
#   begun       it took the first step, and has more
#   unfinished  it has steps left
#   finished    it has none
#   aside       a lone request with no tools, such as one for a title, takes no step
Progress = Literal["begun", "unfinished", "finished", "aside"]


class Part(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Something that entered the context. Negative tokens are something that left it."""

    kind: Kind
    tokens: int
    tool: str = ""
    target: str = ""  # a project-relative path, or "summary"; never message text
    characters: Tokens | None = None
    text: str | None = None  # saved only on request
    cut: bool = False  # a tool result that the cap shortened, where the source says so

    @property
    def label(self) -> str:
        """`read_file src/rates.py`, or the kind where no tool is named."""
        return printable(f"{self.tool} {self.target}".strip() or self.kind.replace("_", " "))


type Parts = tuple[Part, ...]


def tokens_of(parts: Iterable[Part]) -> int:
    return sum(part.tokens for part in parts)


def prefix_in(parts: Parts) -> int:
    """The tokens before the messages, given the parts of a whole request."""
    return parts[0].tokens if parts and parts[0].kind == "prefix" else 0


class PrefixPart(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A share of what stands before the messages of every request."""

    kind: Literal["system", "tool", "framing"]
    tokens: int
    name: str = ""  # a tool's


Section = Literal["tools", "system", "messages"]
# Where a breakpoint could go: ("messages", 2, 0) is the first block of messages[2].
Spot = tuple[Section, int, int | None]
TextId = str | int  # equal for equal text: a digest, or a number that holds only within its run


class Passage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A stretch at the start of a request, which other requests may hold too. It has no text."""

    spot: Spot  # of its last block
    tokens: Tokens
    text_id: TextId
    like: TextId | None = None  # an earlier passage that is nearly the same
    common: Tokens = 0  # with that one; or, later in a thread, with the one that it replaces
    marked: Lifetime | None = None  # its breakpoint, if it had one


class Turn(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A request and its reply.

    `added` sums to this request's size less that of the thread's last one. On a thread's first
    turn, and on a restart, it sums to the whole size.
    """

    usage: Usage
    added: tuple[Part, ...]
    model: str | None = None
    thread: str = MAIN
    seconds: float | None = None  # from the session's start to this request's
    stop_reason: str | None = None
    restart: Restart | None = None
    gaps: tuple[Gap, ...] = ()
    # How many turns back the request is that this one extends, and so could find in the cache:
    # 2 after a side question, and 0 after an edit to the prefix or the history.
    builds_on: Annotated[int, msgspec.Meta(ge=0)] = 1
    id: str = ""  # the response's own, where the source gives it
    run: int = 1  # a file can hold several runs of a program, one after another
    subagent: bool = False  # only where the source says so
    changed: Change | None = None
    reworded: bool = False  # all that it changed was the last message of the request before
    # The prefix taken apart, on a turn that is the first of its thread to send that prefix.
    prefix: tuple[PrefixPart, ...] = ()
    # A thread's first request, passage by passage. After a change or a restart, its prefix alone.
    opening: tuple[Passage, ...] = ()
    called: tuple[str, ...] = ()  # the tools that the reply asked for, where `prefix` is known
    # The cache that the request asked for, if it was too small for the cache to hold.
    wanted_cache: Lifetime | None = None
    progress: Progress | None = None

    @property
    def size(self) -> int:
        return self.usage.size

    @property
    def compacted(self) -> bool:
        """Whether it starts again from a summary, wherever that was written."""
        return self.restart in ("summary", "compaction")

    @property
    def largest_part(self) -> Part | None:
        return max(self.added, key=lambda part: part.tokens, default=None)

    def without_text(self) -> "Turn":
        return replace(self, added=tuple(replace(part, text=None) for part in self.added))

    def line(self, number: int) -> str:
        """The lesson's line."""
        return f"turn {number}: request {self.size:,} tokens, reply {self.usage.output_tokens:,}"


def pauses(turns: Iterable[Turn]) -> list[float]:
    """The seconds from each request to the next, where the source has times."""
    times = (turn.seconds for turn in turns if turn.seconds is not None)
    return [after - before for before, after in pairwise(times)]


def grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for name, run in groupby(items, key):
        groups.setdefault(name, []).extend(run)
    return groups


def main_thread(lengths: dict[str, int]) -> str:
    """The thread that holds the agent's work, given how many turns each has, in order."""
    first = next(iter(lengths), MAIN)
    # A lone request before the loop, such as one for a title, is not that work.
    return max(lengths, key=lengths.__getitem__) if lengths.get(first) == 1 else first


def thread_name(run: int, thread: str) -> str:
    return thread if run == 1 else f"run {run}: {thread}"
