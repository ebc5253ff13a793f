"""lesson-kit count: what files would add to a session."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lesson_kit.cli.options import flag, number, option, print_json
from lesson_kit.core import settings
from lesson_kit.core.errors import KitError

if TYPE_CHECKING:
    from lesson_kit.counting.file import FileCount

app = typer.Typer()


@app.command("count", epilog="Example: lesson-kit count report.csv --turns-left 12 --used 40000")
def count(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Text, a saved request body or a list of tools."),
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="Whose tokenizer, window and prices. [default: the request's own, or the course's]"
        ),
    ] = None,
    turns_left: Annotated[str, option("Requests that will carry the file.", "N")] = "20",
    used: Annotated[str, option("What the context holds already.")] = "0",
    budget: Annotated[str, option("The context budget.")] = f"{settings.CONTEXT_BUDGET:,}",
    exact: Annotated[bool, flag("--exact", "Do not sample large files.")] = False,
    as_text: Annotated[bool, flag("--as-text", "Do not take a request apart.")] = False,
    as_json: Annotated[bool, flag("--json", "Print JSON.")] = False,
) -> None:
    """Say what each file would add and cost, and whether to send it.

    A JSON file that holds a request's body, or an MCP server's tools, is taken apart: the system
    prompt, each tool and the messages, with the cost of each.
    """
    from lesson_kit.counting.file import count_file

    room = {"turns_left": number(turns_left), "used": number(used), "budget": number(budget)}
    counts, problems = [], []
    for file in files:
        try:
            counts.append(count_file(file, model=model, exact=exact, as_text=as_text, **room))
        except (KitError, OSError) as error:
            problems.append(str(error))
        else:
            if not as_json:
                print(counts[-1], flush=True)
    together = _together(counts)
    if as_json and counts:
        files_json = [each.as_dict() for each in counts]
        print_json({"files": files_json, "total": together and together.as_dict()})
    elif together and len(counts) > 1:
        print(together)
    if problems:
        raise KitError("\n".join(dict.fromkeys(problems)))


def _together(counts: "list[FileCount]") -> "FileCount | None":
    """Requests do not add up: each has its own framing, and perhaps its own model."""
    if not counts or any(each.parts for each in counts):
        return counts[0] if len(counts) == 1 else None
    return replace(
        counts[0],
        name=f"{len(counts):,} files together",
        tokens=sum(each.tokens for each in counts),
        characters=sum(each.characters for each in counts),
        sampled=any(each.sampled for each in counts),
    )
