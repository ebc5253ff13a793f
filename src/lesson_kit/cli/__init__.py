"""The `lesson-kit` command. Each subcommand is a module with a typer `app`."""

import atexit
import gc
import io
import sys
from importlib import import_module

import typer

from lesson_kit.core.errors import KitError
from lesson_kit.core.text import printable

# Importing one of these must stay cheap: each loads the kit inside its command function.
COMMANDS = {
    "lab": "lab",
    "run": "run",
    "count": "count",
    "estimate": "estimate",
    "report": "report",
    "class": "classroom",
}


def build_app(arguments: list[str]) -> typer.Typer:
    """The command line, holding only the subcommand that `arguments` name if they name one."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback(epilog="Example: lesson-kit estimate --turns 20")
    def about() -> None:
        """A course on measuring an AI agent's context. Start with: lesson-kit lab"""

    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.add_typer(import_module(f"{__name__}.{COMMANDS[name]}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # A short command otherwise spends a tenth of its time looking for garbage that isn't there.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a character should not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments[:1] in (["report"], ["estimate"]):
        from lesson_kit.cli.report import fill_bare_options

        arguments = fill_bare_options(arguments)
    try:
        build_app(arguments)(arguments, prog_name="lesson-kit")
    except (KitError, OSError) as error:
        print(printable(str(error), keep="\n"), file=sys.stderr)
        sys.exit(1)
