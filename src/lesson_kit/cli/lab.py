"""`lesson-kit lab`: the learner's own copy of the course, in JupyterLab."""

import os
import sysconfig
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.core.text import printable
from lesson_kit.course.editions import HANDED_OUT, copy_notebooks, notebook_to_open

app = typer.Typer()


@app.command(
    "lab",
    epilog="Example: lesson-kit lab --folder my-lessons --port 8890",
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def lab(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option(help="Where your copy of the notebooks lives.  [default: lessons]"),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Call the real API, at a cost.")] = False,
    copy_only: Annotated[
        bool, typer.Option("--copy-only", help="Copy the notebooks without opening them.")
    ] = False,
) -> None:
    """Open the course in JupyterLab.

    You work in a copy of the notebooks. After an upgrade, your edits are kept in a subfolder.
    Options not listed here go to JupyterLab.
    """
    folder = (folder or default_folder()).expanduser().resolve()
    if earlier := copy_notebooks(folder):
        print(f"This is a new edition. Your earlier work is in {printable(str(earlier))}")
    print(f"Your notebooks are in {printable(str(folder))}", flush=True)
    if copy_only:
        return

    from jupyterlab.labapp import LabApp

    if live:
        os.environ["LESSON_KIT_LIVE"] = "1"
    # A "python3" kernel registered by another installation would not have the kit.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    # JupyterLab's terminals inherit this path and this folder.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    server = LabApp.initialize_server(  # type: ignore[no-untyped-call]
        [*_settings(folder), *context.args],
        tornado_settings={"page_config_hook": _without_news},
        # Named here, the shell is no login shell, which would reset the path.
        terminado_settings={"shell_command": [shell]} if (shell := _shell()) else {},
    )
    os.chdir(folder)
    server.start()


def default_folder() -> Path:
    """The nearest copy of the notebooks, here or above. A clone's goes at its top."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / HANDED_OUT).exists():
            return folder
        if (folder / "lessons" / HANDED_OUT).exists() or folder == NOTEBOOKS.parent:
            return folder / "lessons"
    return Path("lessons")


def _settings(folder: Path) -> list[str]:
    notebook = notebook_to_open(folder).relative_to(folder).as_posix()
    in_a_container = hasattr(os, "geteuid") and os.geteuid() == 0
    return [
        f"--ServerApp.root_dir={folder}",
        f"--ServerApp.allow_root={in_a_container}",
        f"--LabApp.default_url=/lab/tree/{quote(notebook)}",
        # Each of these would otherwise reach out to the network.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyterlab=True",
    ]


def _shell() -> str | None:
    return os.environ.get("SHELL", "sh") if os.name == "posix" else None


def _without_news(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    news = "@jupyterlab/apputils-extension:announcements"
    return page | {"disabledExtensions": [*page["disabledExtensions"], news]}
