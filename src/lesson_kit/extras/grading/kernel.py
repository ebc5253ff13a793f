"""What runs inside a kernel that is being graded. It stops accidents, not a determined student."""

import builtins
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lesson_kit.course import bank
from lesson_kit.course.question import Function, is_blank
from lesson_kit.course.study import start_assignment

_THIS_MACHINE = (None, "", "localhost", "127.0.0.1", "::1")


class Outcome(NamedTuple):
    result: str = "blank"  # as in a `Verdict`
    misconceptions: Sequence[str] = ()
    note: str = ""

    def rank(self) -> tuple[bool, bool, bool]:
        return self.result == "right", bool(self.misconceptions), self.result != "blank"


class Answer:
    """One exercise's answer, marked as the notebook runs by the rule that the handout states."""

    def __init__(self, name: str, variable: str, ids: list[str], notebook: dict[str, Any]) -> None:
        # A friend's notebook is marked on the owner's figures, but began with the friend's code.
        own, given = (bank.find(name).question(bank.normal_id(id), "assignment") for id in ids)
        self.name, self.variable, self.key, self.notebook = name, variable, own.key, notebook
        self.outcome, self.checked = Outcome(), None  # the last answer that `kit.check` was given
        self.parts: list[object] = []  # the first answer checked, with the starter's other names
        self.held: list[object] = []  # what its variable held after each cell
        self.starter: dict[str, Any] = {}
        exec(given.starter, self.starter)
        # Marking once now also loads the check, which then takes none of the student's time.
        first = self.key.mark(self.starter.get(variable, self.key.right))
        self.untouched = first if given.starter else None
        events = notebook["get_ipython"]().events
        events.register("post_execute", lambda: self.held.append(notebook.get(variable)))

    def check(self, answer: Any) -> None:
        if not is_blank(answer):
            self.parts = self.parts or [answer, *map(self.notebook.get, self.starter)]
            self.checked = answer
            self._mark(answer)

    def finish(self, answers: "Iterable[Answer]") -> None:
        held = self.notebook.get(self.variable)
        if isinstance(self.key, Function):
            # Two exercises can use one name, such as `search`. A version that the other one checked
            # is no answer to this one, and any other wrong version may be meant for it too.
            others = [one for one in answers if one is not self]
            taken = {id(part) for one in others for part in one.parts} - {id(self.checked)}
            shared = any(self.variable in o.starter or o.variable in self.starter for o in others)
            # The checked version is tried again, since a later cell may change what it calls.
            for version in dict.fromkeys(filter(callable, [*self.held, self.checked])):
                if id(version) not in taken:
                    self._mark(version, only_if_right=shared)
        elif self.checked is None:
            self._mark(held)
        elif self.outcome.result == "wrong" and held is not self.checked and not is_blank(held):
            note = f"{self.variable} is not what was last checked, which is what counts"
            self.outcome = self.outcome._replace(note=note)

    def _mark(self, answer: object, only_if_right: bool = False) -> None:
        """A number or a letter replaces the one before. A function keeps its best outcome."""
        best = self.outcome if isinstance(self.key, Function) else Outcome()
        if best.result != "right" and (verdict := self.key.mark(answer)) != self.untouched:
            ideas = [one for one in (verdict.misconception, *verdict.others) if one]
            note = f"the answer to {self.name} is unreadable" if verdict.result == "unclear" else ""
            if verdict.result == "right" or not only_if_right:
                self.outcome = max(Outcome(verdict.result, ideas, note), best, key=Outcome.rank)


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _THIS_MACHINE:
        raise ConnectionRefusedError(f"Notebooks are graded offline, so {host} cannot be reached.")


def start(ids: list[str], variables: dict[str, str], report: str, notebook: dict[str, Any]) -> None:
    """Guard the network, listen to `kit.check`, and give the notebook `_finish`."""
    sys.addaudithook(refuse_other_hosts)
    found = {name: Answer(name, variable, ids, notebook) for name, variable in variables.items()}
    start_assignment(ids[0], lambda name, one: found[name].check(one) if name in found else None)

    def finish(name: str) -> None:
        found[name].finish(found.values())
        outcomes = {name: answer.outcome for name, answer in found.items()}
        Path(report).write_text(json.dumps(outcomes), encoding="utf-8")

    vars(builtins)["_finish"] = finish  # where `%reset` does not remove it
    notebook.update(exit=sys.exit, quit=sys.exit)  # the kernel's own would end a later cell
