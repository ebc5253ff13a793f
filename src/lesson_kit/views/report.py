"""A report on one session: a short summary, and a page with the charts and tables."""

import html
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from lesson_kit.analysis.remedies import ASSUMPTION
from lesson_kit.files import PathLike, write_whole
from lesson_kit.session import Session
from lesson_kit.text import dollars, printable
from lesson_kit.views.findings import Findings
from lesson_kit.views.markup import Markup, aside, table, tag
from lesson_kit.views.palette import RESTARTS
from lesson_kit.views.wording import call_name, label, saving, totals

MOST_ROWS = 10
_NOTHING_TO_CHANGE = "None of the usual changes would save anything here."
_WHAT_TO_CHANGE = f"What to change first ({ASSUMPTION}; the savings overlap)"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
body {{ max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h1 {{ font-size: 1.6rem; margin: 0 }}
h2 {{ font-size: 1.2rem; margin: 2rem 0 .3rem }}
img {{ display: block; width: 100%; margin: 1rem 0 }}
table {{ width: 100%; font-size: .92rem; font-variant-numeric: tabular-nums }}
tr {{ border-bottom: 1px solid #8884 }}
section {{ overflow-x: auto; break-inside: avoid }}
</style>
{body}
</html>
"""


class Report:
    """Shows its summary in Jupyter. `.text` is the same for a terminal; `.save` writes the page."""

    def __init__(self, session: Session) -> None:
        self._found = Findings(session)
        self.session = session
        self._name = label(session.name, 80)
        self._totals = f"{totals(session)} ({session.provenance})"

    @property
    def text(self) -> str:
        found = self._found
        changes = [f"{rank}. {one.advice}" for rank, one in enumerate(found.changes(), 1)]
        paragraphs = [
            [f"{self._name}: {self._totals}"],
            [f"{about:<15} {fact}" for about, fact in found.facts()],
            [f"{_WHAT_TO_CHANGE}:", *changes] if changes else [_NOTHING_TO_CHANGE],
            list(found.caveats()),
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)

    @property
    def html(self) -> str:
        """One page that needs no other file and no network."""
        body = [tag("h1", self._name), self._summary(), *self._charts(), *self._tables()]
        if caveats := [tag("li", caveat) for caveat in self._found.caveats()]:
            body += [tag("h2", "Notes"), tag("ul", *caveats)]
        return _PAGE.format(title=html.escape(self._name), body="\n".join(body))

    def save(self, path: PathLike) -> Path:
        return write_whole(path, self.html)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return tag("div", tag("b", self._name), self._summary(), *map(aside, self._found.caveats()))

    def _summary(self) -> Markup:
        facts = [tag("li", tag("b", f"{about}: "), fact) for about, fact in self._found.facts()]
        changes = [tag("li", change.advice) for change in self._found.changes()]
        advice = [tag("b", _WHAT_TO_CHANGE), tag("ol", *changes)]
        return tag(
            "div",
            tag("p", self._totals),
            tag("ul", *facts),
            *(advice if changes else [tag("p", _NOTHING_TO_CHANGE)]),
        )

    def _charts(self) -> Iterator[str]:
        from lesson_kit.views import plot

        yield tag("h2", "Turn by turn")
        yield plot.sizes(self.session).html
        yield plot.breakdown(self.session, by="tool").html
        yield plot.cost(self.session).html

    def _tables(self) -> Iterator[str]:
        found, origin = self._found, self.session.provenance
        yield _section(
            "Tool results, by what they cost over the rest of the session",
            {"call": "<", "tokens": ">", "times sent": ">", "tokens sent": ">", "cost": ">"},
            [
                (
                    call_name(one),
                    one.part.tokens,
                    one.times_sent,
                    one.tokens_sent,
                    dollars(one.cost),
                )
                for one in found.calls
            ],
        )
        if found.calls:
            yield aside(f"Worked out from the sizes ({origin}), shared by length within a turn.")
        yield _section(
            f"Remedies ({ASSUMPTION})",
            {"change": "<", "tokens sent": ">", "cost": ">", "effect": "<", "note": "<"},
            [
                (one.name, one.tokens_sent, dollars(one.cost), saving(one), one.note)
                for one in found.remedies
            ],
        )
        threads = sorted(found.threads.items(), key=lambda item: -item[1].tokens_sent)
        yield _section(
            f"Subagents, beside the main thread ({origin})",
            {"thread": "<", "requests": ">", "largest": ">", "tokens sent": ">", "cost": ">"},
            [
                (label(name), len(one.turns), max(one.sizes), one.tokens_sent, one.cost_text)
                for name, one in threads
                if len(threads) > 1
            ],
        )
        if len(threads) > 1 and (extra := self.session.unattributed_cost()) and extra.total:
            yield aside(f"The log states {dollars(extra.total)} more, for no one thread.")
        yield _section(
            f"Compactions and other restarts ({origin})",
            {"thread": "<", "turn": ">", "tokens before": ">", "tokens after": ">", "cause": "<"},
            [
                (label(new.thread), turn, old.size, new.size, RESTARTS[new.restart or "drop"])
                for turn, old, new in found.restarts
            ],
        )
        yield _section(
            f"Cache misses ({origin})",
            {"thread": "<", "turn": ">", "tokens": ">", "pause": ">", "cause": "<", "extra": ">"},
            [
                (label(thread), turn, tokens, _pause(pause), cause, dollars(cost))
                for thread, turn, tokens, pause, cause, cost in found.misses
            ],
        )


def _section(heading: str, columns: dict[str, str], rows: Sequence[Sequence[object]]) -> Markup:
    if not rows:
        return tag("section", tag("h2", heading), aside("None recorded."))
    shown = table(list(columns), rows[:MOST_ROWS], "".join(columns.values()))
    more = [aside(f"…and {len(rows) - MOST_ROWS:,} more.")] if len(rows) > MOST_ROWS else []
    return tag("section", tag("h2", heading), shown, *more)


def _pause(seconds: float | None) -> str:
    return "unknown" if seconds is None else str(timedelta(seconds=round(seconds)))


def report(session: Session) -> Report:
    """How big each request was, what it held, what it cost and what would have helped."""
    return Report(session)
