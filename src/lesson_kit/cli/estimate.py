"""`lesson-kit estimate`: what a session will send and cost, and what would save the most."""

from typing import Annotated, Any

import typer

from lesson_kit.cli.options import flag, number, option
from lesson_kit.core.errors import KitError
from lesson_kit.core.text import read_number

app = typer.Typer()
Text = str | None


@app.command(
    "estimate",
    epilog="Example: lesson-kit estimate --like claude-code --cache 5m --per-day 10\n\n"
    "Example: lesson-kit estimate --prefix 6k --per-day 2000 --html plan.html --csv plan.csv\n\n"
    "Example: lesson-kit estimate --sizes 16400,18100,26400,31000,32500",
)
def estimate(
    turns: Annotated[Text, option("Requests in the session. Default: 20.", "N")] = None,
    like: Annotated[Text, option("Use its sizes: mini, claude-code or a log.", "AGENT")] = None,
    prefix: Annotated[Text, option("The first request. Default: 1,000.")] = None,
    reply: Annotated[Text, option("Each reply. Default: 150.")] = None,
    result: Annotated[Text, option("Each tool result. Default: 1,500.")] = None,
    big_read: Annotated[list[str] | None, option("One more result.", "TURN:TOKENS")] = None,
    cap: Annotated[Text, option("Cut each result to this length.", "CHARACTERS")] = None,
    characters_per_token: Annotated[Text, option("For --cap. Default: 3.4.", "N")] = None,
    cache: Annotated[Text, option("Use the prompt cache.", "5m|1h|none")] = None,
    shared_prefix: Annotated[bool, flag("--shared-prefix", "The prefix is in the cache.")] = False,
    budget: Annotated[Text, option("Compact after a request passes this size.")] = None,
    summary: Annotated[Text, option("What a compaction writes. Default: 1,000.")] = None,
    gap: Annotated[Text, option("Time between requests. Default: 60.", "SECONDS")] = None,
    model: Annotated[Text, option("Whose counts and prices these are.", "ID")] = None,
    sizes: Annotated[Text, option("Forecast from a session's first sizes.", "A,B,C")] = None,
    session: Annotated[Text, option("Replay a log; with --turns, forecast it.", "PATH")] = None,
    per_day: Annotated[Text, option("Also price this many sessions a day.", "N")] = None,
    compare: Annotated[bool, flag("--compare", "A table of models and caches.")] = False,
    csv: Annotated[Text, option("Write that table.", "[FILE]")] = None,
    html: Annotated[Text, option("Write a page that needs no Python.", "[FILE]")] = None,
    as_json: Annotated[bool, flag("--json", "Print the figures as JSON.")] = False,
) -> None:
    """Work out what a session will send and cost, and which change would save the most."""
    counts = {"turns": turns, "prefix": prefix, "reply": reply, "result": result, "gap": gap}
    counts |= {"cap": cap, "budget": budget, "summary": summary}
    given = {name: number(text) for name, text in counts.items() if text is not None}
    words = {"cache": cache, "model": model, "like": like}
    given |= {name: text for name, text in words.items() if text is not None}
    if characters_per_token is not None:
        read = read_number(characters_per_token)
        given["characters_per_token"] = characters_per_token if read is None else float(read)
    if big_read:
        given["big_reads"] = _big_reads(big_read)

    from lesson_kit.cli import projection

    projected = projection.project(given, sizes, session)
    projection.deliver(
        projected, per_day, csv, html, shared_prefix=shared_prefix, compare=compare, as_json=as_json
    )


def _big_reads(entries: list[str]) -> dict[Any, Any]:
    reads = {}
    for entry in entries:
        turn, colon, tokens = entry.replace("=", ":").partition(":")
        if not colon:
            raise KitError(f"--big-read takes TURN:TOKENS, as in 4:30000, not {entry!r}.")
        if number(turn) in reads:
            raise KitError(f"--big-read names turn {turn} twice; give their sum once.")
        reads[number(turn)] = number(tokens)
    return reads
