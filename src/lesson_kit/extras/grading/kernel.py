"""What runs inside a kernel that is being graded. It stops accidents, not a determined student."""

import builtins
import sys
from typing import Any

from lesson_kit.course import bank
from lesson_kit.course.question import is_blank
from lesson_kit.course.study import start_assignment

VERDICT_TYPE = "application/vnd.lesson-kit.verdict+json"
_THIS_MACHINE = (None, "", "localhost", "127.0.0.1", "::1")


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _THIS_MACHINE:
        raise ConnectionRefusedError(f"Notebooks are graded offline, so {host} cannot be reached.")


def start(id: str, exercises: list[str], notebook: dict[str, Any]) -> None:
    """Guard the network, and give the notebook `_mark`, which uses this student's figures."""
    sys.addaudithook(refuse_other_hosts)
    keys = {one: bank.find(one).question(bank.normal_id(id), "assignment").key for one in exercises}
    for key in keys.values():
        key.mark(key.right)  # so that loading a check takes none of the student's time
    publish = notebook["get_ipython"]().display_pub.publish
    last_checked: dict[str, object] = {}

    def record(name: str, answer: object) -> None:
        if not is_blank(answer):
            last_checked[name] = answer

    start_assignment(id, record)

    def mark(name: str, variable: str) -> None:
        answer = notebook.get(variable)
        verdict = keys[name].mark(last_checked.get(name) if is_blank(answer) else answer)
        publish({VERDICT_TYPE: {name: [verdict.result, verdict.misconception]}})

    vars(builtins)["_mark"] = mark  # where `%reset` does not remove it
    notebook.update(exit=sys.exit, quit=sys.exit)  # the kernel's own would end a later cell
