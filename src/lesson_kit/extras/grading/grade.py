"""Run each student's notebook, and write the marks and a summary of the class."""

import asyncio
import os
import re
import site
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import save_file
from lesson_kit.core.sheets import as_csv
from lesson_kit.core.terminal import progress_bar
from lesson_kit.core.text import shorten
from lesson_kit.extras.grading import kernel
from lesson_kit.extras.grading.prepare import TEMPLATES, Register, function_of, variables
from lesson_kit.extras.grading.roster import Student
from lesson_kit.extras.grading.submissions import NO_OWNER, Submission, find_submissions
from lesson_kit.views.pages import render

MAX_KERNELS, MAX_GIGABYTES, STARTING_SECONDS = 8, 2, 60
# A whole notebook, restarts included, has this many times one cell's limit, and time to start.
CELL_LIMITS_IN_ALL = 10
# What Python needs in order to start. Anything else could be a secret.
_KEPT_VARIABLES = "PATH PATHEXT SYSTEMROOT COMSPEC LANG LC_ALL PYTHONPATH LD_LIBRARY_PATH"
_V4: Any = nbformat.v4  # which has no types
_QUESTION = re.compile(r'kit\.exercise\("([\w-]+)"')
_ANSWER = re.compile(r"^ *(?:def +(\w+)|(\w+) *=|_mark\('([\w-]+))", re.MULTILINE)


@dataclass
class Mark:
    student: Student
    file: str = ""
    notes: list[str] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)  # by exercise, as in a `Verdict`
    misconceptions: dict[str, str] = field(default_factory=dict)  # likewise

    @property
    def total(self) -> int | None:
        """None, not zero, where nothing was marked."""
        return list(self.results.values()).count("right") if self.results else None

    def as_json(self) -> Json:
        who = {"id": self.student.id, "name": self.student.name, "mark": self.total}
        held = sorted(set(self.misconceptions.values()) - {""})
        return who | {"misconceptions": held, "note": "; ".join(self.notes), "file": self.file}


def grade(submissions: Path, folder: Path, seconds: int) -> Json:
    """Mark what the class in `folder` handed in, allowing `seconds` for each cell."""
    register = Register.load(folder)
    found = find_submissions(submissions, register)
    if not any(one.owner for one in found):
        reasons = "".join(f"\n{one.path}: {one.set_aside}" for one in found)
        raise KitError(f"Nothing in {submissions} belongs to a student of this class.{reasons}")
    marks = {stem: _unmarked(stem, found, register) for stem in register.enrolled}
    work = [(marks[one.owner], one.cells) for one in found if not one.set_aside]
    asyncio.run(_run_all(work, register.exercises, seconds))

    rows = [mark.as_json() for mark in marks.values()]
    set_aside = [{"file": one.path, "reason": one.set_aside} for one in found if one.set_aside]
    marks_file = save_file(folder / "marks.csv", _table(marks.values(), register))
    summary = render(
        f"{TEMPLATES}/summary.html",
        marks=marks.values(),
        exercises=register.exercises,
        commonest=Counter(name for row in rows for name in row["misconceptions"]).most_common(),
        set_aside=set_aside,
        marks_file=marks_file.name,
    )
    summary_file = folder / f"{marks_file.stem.replace('marks', 'summary')}.html"
    return {
        "out_of": len(register.exercises),
        "marks": rows,
        "set_aside": set_aside,
        "unmatched": [one.path for one in found if one.set_aside == NO_OWNER],
        "marks_file": str(marks_file),
        "summary_file": str(save_file(summary_file, summary)),
    }


def _unmarked(stem: str, found: list[Submission], register: Register) -> Mark:
    """What is known of a student before any code runs."""
    mark = Mark(register.students[stem])
    own = [one for one in found if one.owner == stem]
    if chosen := next((one for one in own if not one.set_aside), None):
        mark.file = chosen.path
        if chosen.made_for != mark.student.id:
            labels = {student.id: student.label for student in register.students.values()}
            whose = labels.get(chosen.made_for, chosen.made_for)
            mark.notes.append(f"this is the notebook made for {whose}")
    elif own:
        files = ", ".join(f"{one.path} ({one.set_aside})" for one in own)
        mark.notes.append(f"not marked: set aside {shorten(files, 400)}")
    else:
        mark.notes.append("no notebook handed in")
    return mark


def _table(marks: Iterable[Mark], register: Register) -> str:
    names = register.exercises
    rows = [["id", "name", "mark", "out_of", *names, "misconceptions", "note", "file"]]
    for mark in marks:
        cells: Json = mark.as_json() | {"out_of": len(names)}
        cells |= {name: int(result == "right") for name, result in mark.results.items()}
        cells["misconceptions"] = "; ".join(cells["misconceptions"])
        rows.append([cells.get(heading, "") for heading in rows[0]])
    # Without the byte-order mark, Excel garbles every name that is not plain ASCII.
    return "\ufeff" + as_csv(rows, register.delimiter)


async def _run_all(work: list[tuple[Mark, list[str]]], exercises: list[str], seconds: int) -> None:
    # One more than the cores, because each notebook spends part of its time waiting.
    kernels = asyncio.Semaphore(min((os.cpu_count() or 1) + 1, MAX_KERNELS))

    async def in_turn(mark: Mark, cells: list[str]) -> None:
        try:
            async with kernels, asyncio.timeout(STARTING_SECONDS + CELL_LIMITS_IN_ALL * seconds):
                try:
                    await _run(mark, cells, exercises, seconds)
                except RuntimeError:  # another program can take a kernel's port as it starts
                    await _run(mark, cells, exercises, seconds)
        except TimeoutError:
            mark.notes.append("not marked: the notebook as a whole ran too long")
        except RuntimeError:
            mark.notes.append("not marked: Python would not start; grade again")
        advance(1)

    with progress_bar("Marking", len(work)) as advance:
        await asyncio.gather(*(in_turn(mark, cells) for mark, cells in work))


def _steps(cells: list[str], exercises: list[str]) -> list[str]:
    """The student's code, with a step that marks each answer.

    A number or a letter is marked at the end. A function is marked where its exercise last defines
    or checks it, because a later exercise may use its name for something else.
    """
    steps, handed_out = list(cells), set()  # the handout's questions and checks need not run
    for name, variable in variables(exercises).items():
        handed_out |= {f'kit.exercise("{name}")', f'kit.check("{name}", {variable})'}
        end, asked = len(steps), name
        for place, step in enumerate(steps if function_of(name) else [], 1):
            asked = found[1] if (found := _QUESTION.match(step)) else asked
            if f'kit.check("{name}"' in step or (asked == name and f"def {variable}(" in step):
                end = place
        steps.insert(end, f"_mark({name!r}, {variable!r})")
    return [step for step in steps if step.strip() not in handed_out]


async def _run(mark: Mark, cells: list[str], exercises: list[str], seconds: int) -> None:
    """Fill in `mark`. After a cell hangs or kills the kernel, start again without that cell.

    An interrupt would be simpler, but a loop with a bare `except:` swallows it.
    """
    steps = _steps(cells, exercises)
    faults: dict[str, str] = {}  # by step
    while True:
        async with _started(mark.student.id, exercises) as client:
            try:
                for step in steps:
                    if error := await client.run(step, seconds):
                        faults[step] = f"stopped with {error}"
                break
            except CellTimeoutError:
                faults[step] = f"ran for over {seconds} s"
            except DeadKernelError:
                faults[step] = "crashed Python or filled memory"
            steps.remove(step)
    for name in exercises:
        mark.results[name], mark.misconceptions[name] = client.verdicts.get(name, ["blank", ""])
        if mark.results[name] == "unclear":
            mark.notes.append(f"the answer to {name} is unreadable")
    for step, fault in faults.items():
        names = [name for name in _answered_in(step, exercises) if mark.results[name] == "blank"]
        mark.results |= dict.fromkeys(names, "unclear" if step in steps else "wrong")
        which = f"the answer to {' and '.join(names)}" if names else "a cell"
        mark.notes.append(f"{which} {fault}")


def _answered_in(step: str, exercises: list[str]) -> list[str]:
    """The exercises whose answer this step sets or marks."""
    names = {name for found in _ANSWER.findall(step) for name in found}
    return [name for name, variable in variables(exercises).items() if {name, variable} & names]


class _Client(NotebookClient):
    """Keeps only the verdicts, so that a notebook which prints without end fills nothing."""

    def __init__(self, manager: AsyncKernelManager) -> None:
        super().__init__(_V4.new_notebook(), manager, allow_errors=True, store_widget_state=False)
        self.raise_on_iopub_timeout = True  # or a verdict behind a flood of output could be lost
        self.verdicts: dict[str, list[str]] = {}
        self.processes: list[psutil.Process] = []  # the kernel, then all that it started
        self.error = ""

    def output(self, outs: object, msg: Any, display_id: object, cell_index: int) -> None:
        self.verdicts |= msg["content"].get("data", {}).get(kernel.VERDICT_TYPE, {})
        self.error = msg["content"].get("ename", self.error)

    async def run(self, source: str, seconds: int) -> str:
        """Run a cell within the limits, and return the name of its error, if any."""
        self.nb.cells, self.error = [_V4.new_code_cell(source)], ""
        self.timeout = self.iopub_timeout = seconds
        running = asyncio.create_task(self.async_execute_cell(self.nb.cells[0], 0))
        try:
            while not running.done():
                await asyncio.wait([running], timeout=0.25)
                if self.memory() > MAX_GIGABYTES * 1e9:
                    raise DeadKernelError("out of memory")
            running.result()
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
        return self.error

    def memory(self) -> int:
        with suppress(psutil.Error):
            self.processes[1:] = self.processes[0].children(recursive=True)
            return sum(process.memory_info().rss for process in self.processes)
        return 0


@asynccontextmanager
async def _started(id: str, exercises: list[str]) -> AsyncIterator[_Client]:
    """A kernel with an empty home folder and none of the instructor's secrets."""
    # With no folders to look in, the kernel is this Python's and not one installed elsewhere.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = _Client(manager)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = tempfile.mkdtemp(dir=scratch)
        env = {name: os.environ[name] for name in _KEPT_VARIABLES.split() if name in os.environ}
        env |= dict.fromkeys(["HOME", "USERPROFILE"], home)
        env |= dict.fromkeys(["TMPDIR", "TEMP", "TMP", "APPDATA", "IPYTHONDIR"], scratch)
        env |= {"LESSON_KIT_OFFLINE": "1", "PYTHONUSERBASE": site.getuserbase(), "PYTHONUTF8": "1"}
        try:
            await client.async_start_new_kernel(env=env, cwd=home, stdout=DEVNULL, stderr=DEVNULL)
            client.processes = [psutil.Process(manager.provisioner.pid)]  # type: ignore[union-attr]
            await client.async_start_new_kernel_client()
            setup = f"import {kernel.__name__} as _k; _k.start({id!r}, {exercises!r}, globals())"
            if error := await client.run(setup, STARTING_SECONDS):
                raise RuntimeError(error)
            yield client
        finally:
            for process in client.processes:
                with suppress(psutil.Error):
                    process.kill()
            if client.kc:
                client.kc.stop_channels()
            await manager.shutdown_kernel(now=True)
