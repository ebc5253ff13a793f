"""Where the course's files are, and how the kit reads and writes anyone's."""

import os
import secrets
from pathlib import Path

import webencodings

from lesson_kit.errors import KitError, MissingFile

type PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the course inside the package; a checkout keeps it beside src/.
_COURSE = _PACKAGE if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]
DATA = _COURSE / "data"
NOTEBOOKS = _COURSE / "notebooks"


def existing_file(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise KitError(f"{file} is a folder, not a file.")
    if not file.exists():
        raise MissingFile(f"There is no file at {file}.")
    if not file.is_file():
        raise KitError(f"{file} is a pipe or a device; save its contents to a file first.")
    return file


def not_text(name: object) -> KitError:
    return KitError(
        f"{name} is binary, or text in an old encoding; if it is text, save it as UTF-8."
    )


def decode(data: bytes, name: object) -> str:
    """Text by the byte-order mark, else UTF-8. `name` is for the error message."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError:
        raise not_text(name) from None
    if "\0" in text:
        raise not_text(name)
    return text


def read_text(path: PathLike, *, most_megabytes: int) -> str:
    """A whole text file, with every line ending as `\\n`."""
    file = existing_file(path)
    if file.stat().st_size > most_megabytes * 1_000_000:
        raise KitError(f"{file} is over the limit of {most_megabytes:,} MB.")
    return decode(file.read_bytes(), file).replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: PathLike, content: str | bytes) -> Path:
    """Write all of `content`, or leave what was at `path` as it was."""
    file = Path(path).expanduser()
    target = file.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as output:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            output.write(content.encode() if isinstance(content, str) else content)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(target)
    except OSError as error:
        raise KitError(f"Could not write {file}: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()
    return file
