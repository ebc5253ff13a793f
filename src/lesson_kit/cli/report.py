"""`lesson-kit report`: what a session sent and cost, or the sessions in a folder."""

import sys
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from lesson_kit.cli.options import flag, is_printed, option, print_json, wrote
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.text import dollars, printable

if TYPE_CHECKING:
    from lesson_kit.core.session import Session

MOST_SESSIONS, MOST_NOTES, MOST_CALLS = 20, 10, 10

app = typer.Typer()


def fill_bare_options(arguments: list[str]) -> list[str]:
    """Write a `--csv` or `--html` that has no file name as `--csv=`: typer cannot declare that.

    >>> fill_bare_options(["report", "run.jsonl", "--html", "--csv", "turns.txt"])
    ['report', 'run.jsonl', '--html=', '--csv', 'turns.txt']
    """
    filled = []
    for index, word in enumerate(arguments):
        values = list(takewhile(lambda later: not later.startswith("--"), arguments[index + 1 :]))
        needed = 2 if arguments[:index] == ["report"] else 1  # there, a path is still to come
        filled.append(f"{word}=" if word in ("--csv", "--html") and len(values) < needed else word)
    return filled


@app.command(
    epilog="Example: lesson-kit report real-compaction --html report.html\n\n"
    "Example: lesson-kit report ~/.claude/projects --since 2026-12-01 --until 2026-12-07",
)
def report(
    path: Annotated[str, Argument(help="A log, a table, a saved or shipped session, or a folder.")],
    csv: Annotated[str | None, option("A row for each request, or session.", "[FILE]")] = None,
    html: Annotated[str | None, option("Write one page with the charts.", "[FILE]")] = None,
    as_json: Annotated[bool, flag("--json", "Print the figures as JSON.")] = False,
    model: Annotated[str | None, option("For requests that name no model.", "ID")] = None,
    since: Annotated[str | None, option("A folder's requests from this day on.", "DATE")] = None,
    until: Annotated[str | None, option("And up to the end of this day.", "DATE")] = None,
) -> None:
    """Say what a session sent, what it cost and what to change; or total a folder's sessions."""
    from lesson_kit.core.sheets import as_csv

    source, first, last = Path(path).expanduser(), _day("--since", since), _day("--until", until)
    prints_csv = is_printed(csv, as_json=as_json)
    if first and last and first > last:
        raise KitError(f"--since {first} is later than --until {last}.")
    if source.is_dir():
        from lesson_kit.extras.logs.folder import folder_report

        if html is not None:
            raise KitError("--html shows one session; give it one of the files in this folder.")
        figures = folder_report(source, model=model, since=first, until=last)
        rows, notes = figures["sessions"], figures["notes"]
        text = "" if as_json else _folder_text(figures)
    else:
        from lesson_kit.loading import load
        from lesson_kit.views.report import report as report_of

        if first or last:
            raise KitError(f"--since and --until are for a folder, and {path} is not one.")
        session = load(path, model=model)
        rows, notes = list(session.rows()), session.notes
        figures = _figures(session) | {"turns": rows} if as_json else {}
        shown = None if (as_json or prints_csv) and html is None else report_of(session)
        text = shown.text if shown else ""
        if shown and html is not None:
            wrote(shown.save(html or f"{source.stem}-report.html"))

    sheet = "" if csv is None else as_csv([*rows[:1], *(row.values() for row in rows)])
    if csv and not prints_csv:
        _save_table(Path(csv).expanduser(), sheet, source)
    if prints_csv:
        sys.stdout.buffer.write(sheet.encode())
        sys.stderr.writelines(f"{printable(note)}\n" for note in notes)
    elif as_json:
        print_json(figures)
    else:
        print(text)


def _day(name: str, typed: str | None) -> date | None:
    try:
        return None if typed is None else datetime.strptime(typed.strip(), "%Y-%m-%d").date()
    except ValueError:
        raise KitError(f"{name} must be a date such as 2026-12-31, not {typed!r}.") from None


def _save_table(file: Path, sheet: str, source: Path) -> None:
    from lesson_kit.core.files import save_file

    # The shell turns `report --csv *.csv` into this, and the first table is then an input too.
    if source.suffix.lower() == ".csv" and file.is_file() and file.read_bytes() != sheet.encode():
        raise KitError(
            f"report reads one file or one folder. It read {source}, and {file} is another "
            "table; give --csv a new name."
        )
    wrote(save_file(file, sheet, kind="report table"))


def _figures(session: "Session") -> Json:
    import msgspec

    from lesson_kit.analysis.advice import advise
    from lesson_kit.analysis.breakdown import ranked_calls, tokens_sent_by_kind
    from lesson_kit.analysis.misses import find_misses
    from lesson_kit.analysis.remedies import ranked_remedies

    return session.summary() | {
        "unattributed": msgspec.to_builtins(session.unattributed),
        "tokens_sent_by_kind": tokens_sent_by_kind(session),
        "dearest_calls": [
            {"thread": call.thread, "turn": call.turn, "call": call.part.label}
            | {"tokens": call.part.tokens, "times_sent": call.times_sent, "cost": call.cost}
            for call in ranked_calls(session)[:MOST_CALLS]
        ],
        "cache_misses": [miss._asdict() for miss in find_misses(session)],
        "advice": [advice._asdict() for advice in advise(session)],
        "projected_remedies": [remedy._asdict() for remedy in ranked_remedies(session)],
        "credit": session.credit,
    }


def _folder_text(figures: Json) -> str:
    from lesson_kit.core.terminal import text_table

    def cells(row: Json, *more: str) -> list[str]:
        cost = dollars(row["cost"], at_least=row["cost_is_lower_bound"])
        return [f"{row['requests']:,}", f"{row['tokens_sent']:,}", cost, *more]

    def session(row: Json) -> list[str]:
        day = row["started"] and str(datetime.fromisoformat(row["started"]).astimezone().date())
        label = "" if row["source"] == figures["source"] else f" ({row['source']})"
        return cells(row, day or "", f"{row['session']}{label}{'' if row['in_total'] else ' *'}")

    listed = [row for row in figures["sessions"] if row["requests"] or row["cost"]]
    if not listed:
        return "\n".join(
            ["No requests were made on those days.", *map(printable, figures["notes"])]
        )
    rows = list(map(session, listed[:MOST_SESSIONS]))
    if more := len(listed[MOST_SESSIONS:]):
        rows.append(["", "", "", "", f"and {more:,} more; --csv lists them all"])
    rows.append(cells(figures, "", f"total ({figures['source']})"))
    models = [cells(row, row["model"] or "not named") for row in figures["by_model"]]
    kinds = [
        [f"{row['count']:,}", dollars(row["cost"]), row["kind"].replace("_", " ")]
        for row in figures["by_kind"]
        if row["count"]
    ]
    totals, notes = ["requests", "tokens sent", "cost"], figures["notes"]
    tables = [
        text_table([*totals, "started", "session"], rows, ">>><<"),
        text_table([*totals, "model"], models, ">>><"),
        text_table(["billed", "cost", "kind"], kinds, ">><") if kinds else "",
        "\n".join(map(printable, notes[:MOST_NOTES])),
        f"--json lists {len(notes) - MOST_NOTES:,} more notes." if notes[MOST_NOTES:] else "",
    ]
    return "\n\n".join(filter(None, tables))
