"""Run each notebook in a Jupyter kernel of its own, within limits of time and memory."""

import asyncio
import json
import os
import site
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from lesson_kit.core.terminal import progress_bar
from lesson_kit.extras.grading import kernel
from lesson_kit.extras.grading.kernel import Outcome
from lesson_kit.extras.grading.prepare import variables
from lesson_kit.extras.grading.submissions import Submission
from lesson_kit.mini.shell import kill_with_children

MAX_KERNELS, MAX_GIGABYTES, STARTING_SECONDS = 8, 2, 300
# A whole notebook, restarts included, has this many times one cell's limit, and time to start.
CELL_LIMITS_IN_ALL = 10
# What Python needs in order to start. Anything else could be a secret.
_KEPT_VARIABLES = "PATH PATHEXT SYSTEMROOT COMSPEC LANG LC_ALL PYTHONPATH LD_LIBRARY_PATH"


async def run_all(work: list[Submission], exercises: list[str], seconds: int) -> None:
    """Fill in each submission's outcomes and notes, allowing `seconds` for each cell."""
    # One more than the cores, because each notebook spends part of its time waiting.
    kernels = asyncio.Semaphore(min((os.cpu_count() or 1) + 1, MAX_KERNELS))

    async def in_turn(one: Submission) -> None:
        try:
            async with kernels, asyncio.timeout(STARTING_SECONDS + CELL_LIMITS_IN_ALL * seconds):
                try:
                    await _run(one, exercises, seconds)
                except ChildProcessError:  # another program can take a kernel's port as it starts
                    await _run(one, exercises, seconds)
        except TimeoutError:
            one.notes.append("not marked: the notebook as a whole ran too long")
        except ChildProcessError:
            one.notes.append("not marked: Python would not start; grade again")
        advance(1)

    with progress_bar("Marking", len(work)) as advance:
        await asyncio.gather(*map(in_turn, work))


async def _run(work: Submission, exercises: list[str], seconds: int) -> None:
    """After a cell hangs or kills the kernel, start again without that cell.

    An interrupt would be simpler, but a loop with a bare `except:` swallows it.
    """
    cells = [*work.cells, *((f"_finish({name!r})", name) for name in exercises)]
    ids = [work.owner.id, work.clues["made for"].id]
    faults: dict[str, Outcome] = {}  # only the first in each exercise, which causes the others
    while not work.outcomes:
        async with _started(ids, exercises) as (run, report):
            try:
                for source, exercise in cells:
                    if error := await run(source, seconds):
                        fault = Outcome("unclear", note=f"stopped with {error}")
                        faults.setdefault(exercise or error, fault)
                told = json.loads(report.read_bytes())
                work.outcomes = {name: Outcome(*told.get(name, ())) for name in exercises}
            except ChildProcessError as halt:
                faults.setdefault(exercise or str(halt), Outcome("wrong", note=str(halt)))
                cells.remove((source, exercise))
    for name, fault in faults.items():
        if name in exercises and work.outcomes[name].result == "blank":
            work.outcomes[name] = fault._replace(note=f"the answer to {name} {fault.note}")
        else:
            work.notes.append(f"a cell {fault.note}")
    work.notes += (outcome.note for outcome in work.outcomes.values() if outcome.note)


def _environment(home: str, scratch: str) -> dict[str, str]:
    """An empty home folder, none of the instructor's secrets, and no way to install a package."""
    env = {name: os.environ[name] for name in _KEPT_VARIABLES.split() if name in os.environ}
    env |= dict.fromkeys(["HOME", "USERPROFILE"], home)
    env |= dict.fromkeys(["TMPDIR", "TEMP", "TMP", "APPDATA", "IPYTHONDIR"], scratch)
    env |= {"LESSON_KIT_OFFLINE": "1", "PYTHONUSERBASE": site.getuserbase(), "PYTHONUTF8": "1"}
    # However a cell starts an installer, it stops at one of these settings, which is not valid.
    stops = ["PIP_PYTHON", "UV_CONFIG_FILE", "CONDA_ALWAYS_COPY", "MAMBA_OFFLINE"]
    return env | dict.fromkeys(stops, "nothing is installed during grading")


@asynccontextmanager
async def _started(ids: list[str], exercises: list[str]) -> AsyncIterator[tuple[Any, Path]]:
    """A new kernel: a function that runs a cell and names its error, and the file of outcomes."""
    # With no folders to look in, the kernel is this Python's and not one installed elsewhere.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))

    async def run(source: str, seconds: int) -> str:
        client.execute(source, allow_stdin=False, stop_on_error=False)
        for _ in range(4 * seconds):
            with suppress(Empty):
                return str((await client.get_shell_msg(timeout=0.25))["content"].get("ename", ""))
            if not await manager.is_alive() or memory() > MAX_GIGABYTES * 1e9:
                raise ChildProcessError("crashed Python or filled memory")
        raise ChildProcessError(f"ran for over {seconds} s")

    def memory() -> int:
        with suppress(psutil.Error):
            python = psutil.Process(process.pid)
            return sum(one.memory_info().rss for one in [python, *python.children(recursive=True)])
        return 0

    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, report = mkdtemp(dir=scratch), Path(scratch, "outcomes.json")
        report.write_bytes(b"{}")
        env = _environment(home, scratch)
        await manager.start_kernel(env=env, cwd=home, stdout=DEVNULL, stderr=DEVNULL)
        client = manager.client()  # it never asks for output, so endless printing fills nothing
        process = manager.provisioner.process  # type: ignore[union-attr]
        try:
            start = f"start({ids!r}, {variables(exercises)!r}, {str(report)!r}, globals())"
            if error := await run(f"import {kernel.__name__} as _k; _k.{start}", STARTING_SECONDS):
                raise ChildProcessError(error)
            yield run, report
        finally:
            kill_with_children(process)
            client.shell_channel.stop()
            await manager.shutdown_kernel(now=True)
