"""Run a learner's own agent on the sample project, and score each run."""

import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unittest.mock import patch

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import fingerprint
from lesson_kit.core.session import Session
from lesson_kit.core.text import printable, several, shorten
from lesson_kit.course.crashes import described
from lesson_kit.course.question import quoted
from lesson_kit.course.study import BLUE, GREEN, ORANGE, show
from lesson_kit.mini import scratch_copy
from lesson_kit.mini.shell import this_python
from lesson_kit.offline import Reply, scripts
from lesson_kit.offline.scripts.conversation import Move
from lesson_kit.recorder import STAND_IN, watch
from lesson_kit.recorder.connect import connect

TEST_SECONDS = 60
LONGEST_ANSWER = 600

type JobStatus = Literal["done", "not done", "not scored"]

_SIGNS = {"done": ("✓", GREEN), "not done": ("✗", ORANGE), "not scored": ("?", BLUE)}
_ITS_LIMIT = "The script cannot follow this run. That is its own limit, and not your mistake."
_tested: dict[object, bool] = {}


class Score(NamedTuple):
    session: Session
    answer: object  # what the agent returned
    outcome: JobStatus  # of the whole task that was set
    reason: str  # in Markdown: why it was not done, or what the script could not use


@contextmanager
def sample_copy() -> Iterator[Path]:
    """Work in a fresh copy of the sample project: inside `with`, it is the current folder.

    >>> with kit.sample_copy() as folder:
    ...     (folder / "run_tests.py").is_file()
    True
    """
    folder = scratch_copy()
    with chdir(folder), patch.dict(os.environ, this_python()):
        yield folder


def score_agent(agent: Callable[[Any], object], name: str = "my agent") -> Score:
    """Call `agent(client)` inside a `sample_copy`, and see whether it did its task.

    The client is always simulated, because nobody approves the commands that the agent runs.
    """
    folder = Path.cwd()
    moves: list[Move] = []

    def script(request: Json) -> Reply:
        moves.append(scripts.play(request))
        return moves[-1].reply

    client, session = watch(connect(live=False, script=script), name=name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", re.escape(STAND_IN))  # the score says it better
        answer = agent(client)
    outcome, reason = _judge(moves, session, folder)
    if missed := _missed_request_for_summary(moves):
        missed = f"{missed} {scripts.SUMMARISES}"
        if outcome != "done":
            return Score(session, answer, "not scored", f"{_ITS_LIMIT} {missed}")
        reason = f"{missed} {reason}"
    return Score(session, answer, outcome, reason)


def _missed_request_for_summary(moves: list[Move]) -> str:
    """What shows that the agent wanted a summary, where the script did not understand it."""
    for before, move, after in zip(moves, moves[1:], moves[2:], strict=False):
        if move.state == "cannot follow" and after.task and after.remembers < before.remembers:
            return "The script did not understand your request for a summary."
    # After a real reminder, the agent runs the script's next call. A counter in it may change.
    moves = [move for move in moves if move.task]
    ran = (move for move, after in pairwise(moves) if after.remembers > move.remembers)
    reminders = {"", *(re.sub(r"\W|\d", "", move.aside) for move in ran)}
    for move in moves[2:]:
        is_the_end = move is moves[-1] and move.state != "working"
        if not is_the_end and re.sub(r"\W|\d", "", move.aside) not in reminders:
            return f"The script took {quoted(move.aside)} for a reminder, and went on working."
    return ""


def _judge(moves: list[Move], session: Session, folder: Path) -> tuple[JobStatus, str]:
    if not session.turns:
        return "not done", "Your agent sent no request with the `client` that it was given."
    # Beside a task that the script knows, any other request is a side question, such as a title.
    moves = [move for move in moves if move.task] or moves
    last_of_each_task = {move.task: move for move in moves}.values()
    move = next((move for move in last_of_each_task if move.state != "done"), moves[-1])
    if move.state == "cannot follow":
        return "not scored", f"{_ITS_LIMIT} {move.remark}\n\n{scripts.UNDERSTANDS}"
    if move.state == "stopped":
        forgot = any(later.remembers < earlier.remembers for earlier, later in pairwise(moves))
        cause = "The history lost some of the work, so the model tried to do it again. "
        return "not done", cause + move.remark if forgot else move.remark
    ending, requests = session.turns[-1].stop_reason, several(len(session.turns), "request")
    if ending == "tool_use":
        return "not done", f"Your agent ran out of turns, or stopped early, after {requests}."
    if ending != "end_turn":
        return "not done", f"The last reply ended early, with `{ending}`."
    if move.state == "working":
        return "not done", "The work did not go on after a summary. Does the new history hold it?"
    if move.task != scripts.COUNT_TESTS and not _tests_pass(folder):
        return "not done", "The model finished, but the project's tests do not pass."
    return "done", move.remark


def _tests_pass(folder: Path) -> bool:
    """Most runs leave the very same files, and those are tested only once."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    state = tuple((file.relative_to(folder), fingerprint(file.read_bytes())) for file in files)
    if state not in _tested:
        command = [sys.executable, "run_tests.py"]
        tests = subprocess.run(command, cwd=folder, capture_output=True, timeout=TEST_SECONDS)
        _tested[state] = tests.returncode == 0
    return _tested[state]


class Scoreboard:
    """A table of your agent's runs: tokens, dollars, and whether the task was done.

    >>> def agent(client, task):
    ...     messages = [{"role": "user", "content": task}]
    ...     client.messages.create(model=kit.MODEL, max_tokens=100, messages=messages)
    >>> board = kit.Scoreboard()
    >>> board.run("no tools", agent, "Hello")
    | Run ...
    | **no tools** | 1 | ... | ? not scored |...
    >>> len(board.sessions["no tools"].sizes)
    1
    """

    def __init__(self) -> None:
        self._scores: dict[str, Score] = {}

    @property
    def sessions(self) -> dict[str, Session]:
        """Each run's session, by the run's name."""
        return {name: score.session for name, score in self._scores.items()}

    def run(self, name: str, agent: Callable[..., object], /, *more: Any, **named: Any) -> None:
        """Call `agent(client, *more, **named)` in a fresh `sample_copy`, and show the table.

        A second run with the same name replaces the first.
        """
        if not isinstance(name, str) or not callable(agent):
            raise KitError('Give a name and then your agent: board.run("first try", agent).')
        crashes = []

        def run_to_the_end(client: Any) -> object:
            try:
                return agent(client, *more, **named)
            except (Exception, SystemExit) as error:  # the run gets its row all the same
                crashes.append(f"Your agent stopped with {described(error, with_code=True)}.")
                return None

        with sample_copy():
            score = score_agent(run_to_the_end, name)
        if crashes and score.outcome == "not scored":
            score = score._replace(reason=f"{crashes[0]}\n\n{score.reason}")
        elif crashes:
            score = score._replace(outcome="not done", reason=crashes[0])
        self._scores[name] = score
        paragraphs = [self._table(newest=name), score.reason]
        if score.outcome == "done" and isinstance(score.answer, str):
            words = printable(shorten(" ".join(score.answer.split()), LONGEST_ANSWER))
            paragraphs.insert(1, f"**The agent said:** {words}")
        paragraphs.append("*Simulated: a script chose the calls. Your tools really ran.*")
        show("\n\n".join(filter(None, paragraphs)), _SIGNS[score.outcome][1])

    def _table(self, newest: str) -> str:
        rows = [
            "| Run | Requests | Largest request | Tokens sent | Cost | The job |",
            "|:--|--:|--:|--:|--:|:--|",
        ]
        for name, (session, _, outcome, _) in self._scores.items():
            label = printable(name).replace("|", r"\|")
            rows.append(
                f"| {f'**{label}**' if name == newest else label} | {len(session.turns):,} "
                f"| {session.peak:,} | {session.tokens_sent:,} | {session.cost_text} "
                f"| {_SIGNS[outcome][0]} {outcome} |"
            )
        return "\n".join(rows)
