"""Run a learner's own agent on the sample project, and score each run."""

import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import fingerprint
from lesson_kit.core.session import Session
from lesson_kit.core.text import printable, shorten
from lesson_kit.course.study import GREEN, ORANGE, show
from lesson_kit.mini import scratch_copy
from lesson_kit.recorder import STAND_IN, watch
from lesson_kit.recorder.connect import connect

TEST_SECONDS = 60
LONGEST_ANSWER = 600

_tested: dict[object, bool] = {}


class Score(NamedTuple):
    session: Session
    fixed: bool  # whether the project's tests pass after the run
    answer: object  # what the agent returned


@contextmanager
def sample_copy() -> Iterator[Path]:
    """Work in a fresh copy of the sample project: inside `with`, it is the current folder.

    >>> with kit.sample_copy() as folder:
    ...     (folder / "run_tests.py").is_file()
    True
    """
    variables = {
        # So that the command `python` is this Python, and leaves no binary files for tools to read.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    folder = scratch_copy()
    with chdir(folder), patch.dict(os.environ, variables):
        yield folder


def score_agent(agent: Callable[[Any], object], name: str = "my agent") -> Score:
    """Call `agent(client)` inside a `sample_copy`, then run the project's tests.

    The client is always simulated, because nobody approves the commands that the agent runs.
    """
    folder = Path.cwd()
    client, session = watch(connect(live=False), name=name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", re.escape(STAND_IN))  # the agent's answer says it better
        answer = agent(client)
    return Score(session, _tests_pass(folder), answer)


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
    """A table of your agent's runs: tokens, dollars, and whether the failing test was fixed.

    >>> def agent(client, task):
    ...     messages = [{"role": "user", "content": task}]
    ...     client.messages.create(model=kit.MODEL, max_tokens=100, messages=messages)
    >>> board = kit.Scoreboard()
    >>> board.run("no tools", agent, "Hello")
    | Run ...
    | **no tools** | 1 | ... | ✗ still fails |...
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
        with sample_copy():
            score = score_agent(lambda client: agent(client, *more, **named), name)
        is_news = str(score.answer) not in [str(old.answer) for old in self._scores.values()]
        self._scores[name] = score
        paragraphs = [self._table(newest=name)]
        if isinstance(score.answer, str) and score.answer.strip() and (is_news or not score.fixed):
            words = printable(shorten(" ".join(score.answer.split()), LONGEST_ANSWER))
            paragraphs.append(f"**The agent said:** {words}")
        paragraphs.append("*Simulated: a script chose the calls. Your tools really ran.*")
        show("\n\n".join(paragraphs), GREEN if score.fixed else ORANGE)

    def _table(self, newest: str) -> str:
        rows = [
            "| Run | Requests | Largest request | Tokens sent | Cost | The test |",
            "|:--|--:|--:|--:|--:|:--|",
        ]
        for name, (session, fixed, _) in self._scores.items():
            label = printable(name).replace("|", r"\|")
            rows.append(
                f"| {f'**{label}**' if name == newest else label} | {len(session.turns):,} "
                f"| {session.peak:,} | {session.tokens_sent:,} | {session.cost_text} "
                f"| {'✓ fixed' if fixed else '✗ still fails'} |"
            )
        return "\n".join(rows)
