"""`load`: the kit opens its own sessions, and asks the extras for other programs' files."""

import os
from pathlib import Path

from lesson_kit.core import saved
from lesson_kit.core.errors import KitError, MissingFile
from lesson_kit.core.files import PathLike, existing_file
from lesson_kit.core.session import Session, with_model


def load(name_or_path: PathLike, *, model: str | None = None) -> Session:
    """Open a shipped session by its name, or a file by its path.

    The file may be a saved session, a log of Claude Code or pi, API responses, the lesson's
    printed lines or a table of counts. `model` is given to requests that do not name theirs.
    What was skipped or assumed is in the session's `notes`.

    >>> session = kit.load("real-claude-code")
    >>> len(session.turns), session.tokens_sent, session.cost_text
    (40, 1695022, '$1.47')
    """
    file = _find(name_or_path)
    try:
        if saved.read_heading(file):
            return with_model(saved.open_saved(file), model)
        from lesson_kit.extras.logs import open_log

        return open_log(file, model)
    except OSError as error:
        raise KitError(f"Could not read {error.filename or file}: {error.strerror}.") from None


def _find(name_or_path: PathLike) -> Path:
    if not isinstance(name_or_path, str | os.PathLike):
        raise KitError(f"load needs a name or a path, not a {type(name_or_path).__name__}.")
    shipped = {file.stem: file for file in sorted(saved.SHIPPED.glob("*.jsonl"))}
    if isinstance(name_or_path, str) and name_or_path in shipped:
        return shipped[name_or_path]
    path = Path(name_or_path).expanduser()
    if path.is_dir():
        raise KitError(f"{path} is a folder; `lesson-kit report` lists the sessions in one.")
    if not path.exists() and len(path.parts) == 1 and not path.suffix:
        raise MissingFile(
            f"There is no file or shipped session named {path.name[:80]!r}; the shipped ones are "
            f"{', '.join(shipped)}."
        )
    return existing_file(path)
