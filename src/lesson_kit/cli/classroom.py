"""`lesson-kit class`: prepare a class from its roster, and grade what it hands in."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from lesson_kit.cli.options import option, print_json
from lesson_kit.core.text import printable, several

app, commands = Typer(), Typer(no_args_is_help=True)
app.add_typer(
    commands,
    name="class",
    help="Prepare a class from its roster, and grade what it hands in.",
    epilog="Example: lesson-kit class prepare roster.csv",
)

Folder = Annotated[Path, Option(help="Where this class's files are kept.")]


@commands.command(epilog="Example: lesson-kit class prepare roster.csv --folder spring")
def prepare(
    roster: Annotated[Path, Argument(help="A CSV file with a row for each student.")],
    folder: Folder = Path("class"),
    id_column: Annotated[str, Option(help="The heading of the students' ids.")] = "",
    name_column: Annotated[
        list[str] | None, option("The heading of their names; twice for two columns.", "<str>")
    ] = None,
    exercises: Annotated[
        str, Option(help="Exercise names with commas between, instead of the usual twelve.")
    ] = "",
) -> None:
    """Make each student's assignment and worksheet, and an answer key.

    Run it again, with the whole roster, when someone joins or leaves. No handout is replaced.
    """
    from lesson_kit.extras.grading.prepare import prepare

    folder, names = folder.expanduser(), exercises.replace(",", " ").split()
    made, joined, handouts = prepare(roster, folder, names, id_column, name_column or ())
    _say(f"Students:   {len(made.enrolled):,}, told apart by the column {made.id_column!r}")
    _say(*(f"Has left:   {made.students[stem].label}" for stem in made.left))
    if len(handouts) == len(made.students):
        _say(f"Hand out:   {folder / 'handouts'} (an assignment and a worksheet each)")
    else:
        _say(*(f"Has joined: {student.label}" for student in joined))
        _say(*[f"New:        {file}" for file in handouts] or ["No handout is new."])
    _say(f"Print:      {folder / 'worksheets.html'} (all the worksheets, a page each)")
    _say(f"Keep back:  {folder / 'answer-key.html'}")


@commands.command(epilog="Example: lesson-kit class grade submissions.zip --folder spring")
def grade(
    submissions: Annotated[Path, Argument(help="A folder or a zip file of notebooks.")],
    folder: Folder = Path("class"),
    seconds: Annotated[int, Option(min=1, max=600, help="The time limit for a cell.")] = 20,
    as_json: Annotated[bool, Option("--json", help="Print the marks as JSON.")] = False,
) -> None:
    """Mark the assignments. This runs your students' code."""
    from lesson_kit.extras.grading.grade import grade

    print(
        "Grading runs your students' code on this computer: offline, with no API key and an empty "
        "home folder.\nIt is not a sandbox: harmful code can reach your files and the network.",
        file=sys.stderr,
    )
    graded = grade(submissions.expanduser(), folder.expanduser(), seconds)
    if as_json:
        return print_json(graded)
    for row in graded["marks"]:
        score = "" if row["mark"] is None else f"{row['mark']} of {graded['out_of']}"
        about = "; ".join(filter(None, [score, row["file"], row["note"]]))
        _say(f"{row['name']} ({row['id']}): {about}")
    _say(*(f"Set aside {one['file']}: {one['reason']}" for one in graded["set_aside"]))
    marked = sum(row["mark"] is not None for row in graded["marks"])
    _say(f"Marked {marked:,} of {several(len(graded['marks']), 'student')}.")
    _say(f"Marks:    {graded['marks_file']}", f"Summary:  {graded['summary_file']}")


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))
