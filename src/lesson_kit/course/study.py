"""What a learner calls: exercise, check, hint, solution, progress and student."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal

import msgspec

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import fingerprint, save_file
from lesson_kit.core.terminal import in_notebook
from lesson_kit.course import bank
from lesson_kit.course.question import Code, Function, Question, Verdict, is_blank, quoted

PROGRESS_FILE = ".lesson-kit-progress.jsonl"
BLUE, GREEN, ORANGE = "#0072b2", "#009e73", "#e69f00"


class _Entry(msgspec.Struct, omit_defaults=True):
    """A line of the progress file. With no exercise, it says who is studying from here on."""

    student: str
    exercise: str = ""
    status: Literal["tried", "done"] = "tried"


class _Desk:
    """What one kernel knows. What all the notebooks of a folder share is in the progress file."""

    def __init__(self) -> None:
        self.file = Path.cwd() / PROGRESS_FILE
        self.unsaved: list[_Entry] = []
        self.assigned_to = ""  # the student, if this notebook is an assignment
        self.examiner: Callable[[str, object], None] | None = None  # while it is being graded
        self.shown_for: dict[str, str] = {}  # whose figures each question on screen has
        self.wrong_tries: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

    def entries(self) -> list[_Entry]:
        entries = []
        with suppress(OSError):
            for line in self.file.read_bytes().splitlines():
                with suppress(ValueError):  # a damaged line loses only itself
                    entries.append(msgspec.json.decode(line, type=_Entry))
        return entries + self.unsaved

    def note(self, entry: _Entry) -> None:
        """Only ever append, so that two open notebooks cannot undo each other's lines."""
        try:
            with self.file.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(entry))
        except OSError:
            self.unsaved.append(entry)

    @property
    def student(self) -> str:
        chosen = [entry.student for entry in self.entries() if not entry.exercise]
        return self.assigned_to or (chosen[-1] if chosen else "")

    def question(self, name: str) -> Question:
        return bank.find(name).question(self.student, "assignment" if self.assigned_to else "study")


_desk = cache(_Desk)


def student(id: str | int | None) -> None:
    """Use this student's own figures in every notebook of this folder. None goes back.

    >>> kit.student("ada")
    The exercises now use the figures for `ada`...
    >>> kit.student(None)
    The exercises now use the course's usual figures...
    """
    desk = _desk()
    if desk.assigned_to:
        raise KitError("An assignment already has its student's figures; they cannot be changed.")
    chosen = "" if id is None else bank.normal_id(id)
    if chosen == "yourid":  # the first notebook's example, not yet changed
        raise KitError('Put your own id between the quotes, like kit.student("ada").')
    if chosen != desk.student:
        desk.note(_Entry(chosen))
    show(f"The exercises now use {_figures(chosen)}, in every notebook. Your progress is kept.")


def _figures(student: str) -> str:
    return f"the figures for {quoted(student)}" if student else "the course's usual figures"


def exercise(name: str) -> None:
    """Show a question.

    >>> kit.exercise("pencil-rule")
    **Exercise: pencil-rule**...
    """
    desk, name = _desk(), bank.find(name).name
    if desk.examiner:
        return
    question = desk.question(name)
    desk.shown_for[name] = desk.student
    whose = f" (with {_figures(desk.student)})" if desk.student else ""
    show(f"**Exercise: {name}**{whose}\n\n{question.asked}")
    if question.chart is not None and in_notebook():
        from lesson_kit.views import plot

        sys.modules["IPython.display"].display(plot.sizes(question.chart, quiz=True))
    elif question.chart is not None:
        print(f"\nThe bars: {question.chart.sizes}")


def check(name: str, answer: object = None, *after_a_comma: object) -> None:
    """Say how `answer` was read, whether it is right, and if not, why. `...` passes quietly.

    >>> kit.check("pencil-rule", 5)
    **✗ Not yet.** Your answer was read as **5 tokens**. That is too low.
    """
    desk, name = _desk(), bank.find(name).name
    answer = (answer, *after_a_comma) if after_a_comma else answer
    if desk.examiner:
        return desk.examiner(name, answer)
    question, student = desk.question(name), desk.student
    borrowed = callable(answer) and answer is question.key.right
    verdict = question.key.mark(None if borrowed else answer)
    if verdict.result == "blank":
        return
    was_read = f"Your answer was read as **{verdict.read_as}**."
    if verdict.result == "unclear":
        show(f"**Your answer could not be read.** {verdict.feedback} {verdict.warning}")
    elif desk.assigned_to and verdict.warning:
        show(f"{was_read} {verdict.warning}", ORANGE)
    elif desk.assigned_to:
        show(f"{was_read} It will be marked after you hand it in.")
    elif verdict.result == "wrong" and desk.shown_for.get(name, student) != student:
        show(f"The exercises now use {_figures(student)}. Run the question's cell again.")
    else:
        entry = _Entry(student, name, "done" if verdict.result == "right" else "tried")
        if entry not in desk.entries():
            desk.note(entry)
        said = ["" if callable(answer) else was_read, verdict.warning, verdict.feedback]
        remarks = " ".join(filter(None, said))
        if verdict.result == "right":
            show(f"**✓ Right.** {remarks}\n\n{question.solution}", GREEN)
        else:
            # Running the same cell again is not another try.
            tries = desk.wrong_tries[student, name]
            tries.add(getattr(answer, "__code__", verdict.read_as))
            show(f"**✗ Not yet.** {remarks}{_help(name, question, verdict, len(tries))}", ORANGE)


def _help(name: str, question: Question, verdict: Verdict, tries: int) -> str:
    paragraphs = [""]
    if verdict.misconception and not question.starter:  # a project has wastes, not ideas
        paragraphs.append(f"*The mistaken idea: “{verdict.misconception}”.*")
    if tries >= 2:
        paragraphs.append(f"**Hint.** {question.hint}")
    if tries >= 3:
        paragraphs.append(f'Still stuck? `kit.solution("{name}")` shows the solution.')
    return "\n\n".join(paragraphs)


def borrow_if_blank(name: str, function: Code) -> Code:
    """Your function. While its body is still `...`, the course's own, so that later cells run.

    >>> cap = kit.borrow_if_blank("write-a-cap", lambda text, limit: ...)
    You have not written `cap` yet...
    >>> cap("short", 100)
    'short'
    """
    key = _desk().question(name).key
    if not isinstance(key, Function) or _desk().assigned_to:
        raise KitError(f"There is no function to borrow for {name!r} here.")
    if not is_blank(function):
        if key.mark(function).result != "right":
            advice = "Fix it first, or put `...` back to borrow ours."
            show(f"The cells below use your `{key.name}`, which is not right yet. {advice}", ORANGE)
        return function
    show(f"You have not written `{key.name}` yet. Until you do, the cells below borrow ours.")
    return key.right


def starter_file(name: str) -> Path:
    """Your file of an exercise's starting code. It is written once, and then it is yours to edit.

    >>> kit.starter_file("pencil-rule")
    Traceback (most recent call last):
    lesson_kit.core.errors.KitError: The exercise 'pencil-rule' has no starting code.
    """
    desk, name = _desk(), bank.find(name).name
    if not (code := desk.question(name).starter):
        raise KitError(f"The exercise {name!r} has no starting code.")
    id = desk.student
    whose = id if re.fullmatch(r"\w{0,40}", id) else fingerprint(id.encode())[:8]
    file = desk.file.with_name(f"{name}-{whose}".strip("-").replace("-", "_") + ".py")
    return file if file.exists() else save_file(file, code)


def hint(name: str) -> None:
    """Show a hint for an exercise.

    >>> kit.hint("is-it-growing")
    **Hint.** Add up each row first.
    """
    show(f"**Hint.** {_desk().question(name).hint}")


def solution(name: str) -> None:
    """Show the worked solution, except in an assignment.

    >>> kit.solution("pencil-rule")
    **Solution.** The average bar...
    """
    question = _desk().question(name)
    if _desk().assigned_to:
        show(f'An assignment shows no solutions, but `kit.hint("{bank.find(name).name}")` works.')
    else:
        show(f"**Solution.** {question.worked}")


def progress() -> None:
    """Show which exercises are done in the notebooks of this folder, with anyone's figures.

    >>> kit.progress()
    **0 of ... exercises done**...
    """
    entries, exercises = _desk().entries(), bank.exercises()
    done = {entry.exercise for entry in entries if entry.status == "done"} & exercises.keys()
    marks = {entry.exercise: "✗" for entry in entries} | dict.fromkeys(done, "✓")
    lines = [f"**{len(done)} of {len(exercises)} exercises done** (✓ done, ✗ tried, ○ to do)\n"]
    for notebook, group in groupby(exercises.values(), lambda one: one.notebook):
        names = (f"{marks.get(one.name, '○')}\u00a0{one.name}" for one in group)
        lines.append(f"- **Notebook {notebook}:** {', '.join(names)}")
    if _desk().unsaved:
        lines.append("\nThis folder cannot be written to, so the list lasts only until a restart.")
    show("\n".join(lines))


def start_assignment(id: str, examiner: Callable[[str, object], None] | None = None) -> None:
    """From here on this kernel uses an assignment's figures, and keeps their answers to itself.

    Grading gives an `examiner`, which then gets all that `check` is given, and nothing is shown.
    """
    desk = _desk()
    desk.assigned_to, desk.examiner = bank.normal_id(id), examiner or desk.examiner


def to_html(markdown: str) -> str:
    from markdown_it import MarkdownIt

    from lesson_kit.views.pages import without_math

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return without_math(parser.disable(["image", "link", "autolink"]).render(markdown))


def show(markdown: str, colour: str = BLUE) -> None:
    """Display in a notebook; print anywhere else."""
    if not in_notebook():
        print(markdown)
        return
    style = f"border-left:4px solid {colour};padding:0.6em 1em 0.1em;max-width:50em"
    box = f'<div style="{style}">{to_html(markdown)}</div>'
    for sign, tint in {"✓": GREEN, "✗": ORANGE}.items():  # an item of a list of results
        box = re.sub(
            f"{sign}\u00a0[^ ,<]+", rf'<span style="background:{tint}55">\g<0></span>', box
        )
    sys.modules["IPython.display"].display({"text/html": box, "text/plain": markdown}, raw=True)
