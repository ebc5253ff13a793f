"""Runs first in a kernel that is being graded. It stops accidents, not a determined student."""

import sys
from typing import Any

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


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
