"""Questions and feedback as HTML, for a notebook or a printed page."""

import html
import sys

from lesson_kit.classroom.question import Question
from lesson_kit.session import Session

BLUE, GREEN, ORANGE = "#0072b2", "#009e73", "#e69f00"


def to_html(markdown: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    rendered: str = parser.disable(["image", "link", "autolink"]).render(markdown)
    # Jupyter would typeset whatever lies between two dollar signs in one piece of text.
    return rendered.replace("$", "<span>$</span>")


def asked(question: Question) -> str:
    return f"{question.text}\n\n{question.key.instructions}"


def worked(question: Question) -> str:
    return f"{question.solution}\n\n**Answer:** {question.key.shown}"


def chart_html(session: Session) -> str:
    return html.escape(str(session.sizes))


def show(markdown: str, colour: str = BLUE, chart: Session | None = None) -> None:
    """Display in a notebook; print anywhere else."""
    plain = markdown if chart is None else f"{markdown}\n\nThe bars: {chart.sizes}"
    if "ipykernel" not in sys.modules or not sys.modules["IPython"].get_ipython():
        print(plain)
        return
    body = to_html(markdown) + (chart_html(chart) if chart else "")
    style = f"border-left:4px solid {colour};padding:0.4em 1em 0.1em;max-width:50em"
    bundle = {"text/html": f'<div style="{style}">{body}</div>', "text/plain": plain}
    sys.modules["IPython"].display.display(bundle, raw=True)
