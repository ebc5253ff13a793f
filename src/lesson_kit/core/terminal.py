"""Tables and progress bars for a terminal."""

import io
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from lesson_kit.core.text import printable

type Advance = Callable[[int], None]

_BAR_CHARACTERS = 30


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> str:
    """Columns of plain text. `align` has a `<` or a `>` for each column.

    >>> print(text_table(["call", "tokens"], [["search", "1,200"]], "<>"))
    call    tokens
    search   1,200
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading, side in zip(headings, align, strict=True):
        table.add_column(Text(heading), justify="left" if side == "<" else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    output = io.StringIO()
    Console(file=output, width=1000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def paragraphs(*texts: str) -> str:
    return "\n\n".join(textwrap.fill(printable(one), 100, break_on_hyphens=False) for one in texts)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def progress_bar(label: str, total: int, *, shown: bool = True) -> AbstractContextManager[Advance]:
    """Gives a function that advances the bar. Only a terminal or a notebook shows one."""
    if shown and in_notebook():
        return _notebook_bar(printable(label), total)
    if shown and sys.stderr.isatty():
        return _terminal_bar(printable(label), total)
    return nullcontext(lambda amount: None)


@contextmanager
def _terminal_bar(label: str, total: int) -> Iterator[Advance]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def _notebook_bar(label: str, total: int) -> Iterator[Advance]:
    """Plain text, because rich's bar is a widget and leaves an empty one in the saved notebook."""
    done = 0

    def picture() -> dict[str, str]:
        filled = min(_BAR_CHARACTERS, _BAR_CHARACTERS * done // max(1, total))
        return {"text/plain": f"{label} {'█' * filled:░<{_BAR_CHARACTERS}}"}

    def advance(amount: int) -> None:
        nonlocal done
        before, done = picture(), done + amount
        if picture() != before:
            handle.update(picture(), raw=True)

    handle = sys.modules["IPython.display"].display(picture(), raw=True, display_id=True)
    try:
        yield advance
    finally:
        handle.update({"text/plain": ""}, raw=True)
