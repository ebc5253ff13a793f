"""Run a command with a time limit, in bounded memory, and without the user's keys."""

import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from lesson_kit.core.errors import KitError
from lesson_kit.mini.blanking import blanked
from lesson_kit.mini.streaming import Tail

KEPT_BYTES = 100_000  # of the output's start, and as many of its end
SECRET_NAME = re.compile("ANTHROPIC|LESSON_KIT|KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


def run_command(command: str, folder: Path, tail: Tail, seconds: int) -> str:
    deadline = time.monotonic() + seconds
    start, end, total = bytearray(), bytearray(), 0
    with _start(command, folder) as process:
        try:
            while (chunk := _read(process)) is not None and time.monotonic() < deadline:
                tail.add(chunk)
                total, room = total + len(chunk), KEPT_BYTES - len(start)
                start += chunk[:room]
                end += chunk[room:]
                del end[:-KEPT_BYTES]
            exit_code = process.poll()
        finally:
            kill_with_children(process)
    tail.show()
    if total > 2 * KEPT_BYTES:
        start[:0] = f"Only the start and end of {total:,} bytes were kept.\n".encode()
        start += b"\n[...]\n"
    output = blanked((start + end).decode(errors="replace").replace("\r\n", "\n"))
    if exit_code is None:
        raise KitError(f"The command was stopped at its limit of {seconds:,} s.\n{output}".rstrip())
    return f"Exit code {exit_code}\n{output}".rstrip()


def environment() -> dict[str, str]:
    """The user's environment less its secrets."""
    keys = [value for name, value in os.environ.items() if re.match("ANTHROPIC.*(KEY|TOKEN)", name)]
    kept = {
        name: value
        for name, value in os.environ.items()
        if not SECRET_NAME.search(name) and "sk-ant-" not in value and value not in keys
    }
    return kept | this_python() | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}


def this_python() -> dict[str, str]:
    """Variables that make `python` the Python that runs the kit, and have it write no bytecode."""
    return {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        # Python trusts old bytecode if an edit within the same second keeps the file's length.
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _start(command: str, folder: Path) -> subprocess.Popen[bytes]:
    with tempfile.TemporaryFile() as standard_input:
        if sys.platform != "win32":
            # An argument can hold only 128 KB, and a model that writes a file needs more.
            standard_input.write(command.encode())
            standard_input.seek(0)
            command = 'eval "$(cat)"'
        return subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=environment(),
            stdin=standard_input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )


def _read(process: subprocess.Popen[bytes]) -> bytes | None:
    """The next output, which is empty after a quiet moment. None once the command has exited."""
    assert process.stdout
    os.set_blocking(process.stdout.fileno(), False)
    has_exited = process.poll() is not None
    if has_exited:
        kill_with_children(process)  # one left in the background could write for ever
    chunk = process.stdout.read(65_536)
    if chunk or has_exited:
        return chunk or None
    if chunk is None and sys.platform != "win32":  # Windows cannot wait on a pipe
        select.select([process.stdout], [], [], 0.05)
    else:
        time.sleep(0.002)
    return b""


def kill_with_children(process: subprocess.Popen[bytes]) -> None:
    """End a process that was started in a session of its own, and all that it has started."""
    children = []
    if process.poll() is None:
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
    if sys.platform != "win32":  # a group also holds the children whose parents have ended
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    process.wait()
