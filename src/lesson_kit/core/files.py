"""Where the course's files are, and how the kit reads and writes anyone's."""

import gc
import hashlib
import io
import itertools
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import webencodings

from lesson_kit.core.errors import KitError, MissingFile
from lesson_kit.core.text import printable

type PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parents[1]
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
        f"{name} is binary, or text in an old encoding; if it is text, save it as UTF-8. "
        'If it is a workbook, save it as "CSV UTF-8".'
    )


def decode_pieces(chunks: Iterable[bytes], name: object) -> Iterator[str]:
    """Text by the byte-order mark, else UTF-8. `name` is for the error message."""
    try:
        for text in webencodings.iter_decode(chunks, "utf-8", errors="strict")[0]:
            if "\0" in text:
                raise not_text(name)
            yield text
    except UnicodeDecodeError:
        raise not_text(name) from None


def decode(data: bytes, name: object) -> str:
    return "".join(decode_pieces([data], name))


def read_text(path: PathLike, *, max_megabytes: int) -> str:
    """A whole text file, with every line ending as `\\n`."""
    file = existing_file(path)
    if file.stat().st_size > max_megabytes * 1_000_000:
        raise KitError(f"{file} is over the limit of {max_megabytes:,} MB.")
    return decode(file.read_bytes(), file).replace("\r\n", "\n").replace("\r", "\n")


def read_pieces(file: Path, piece_bytes: int) -> Iterator[str]:
    """What `read_text` would return, without holding it all."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    with file.open("rb") as source:
        for piece in decode_pieces(iter(lambda: source.read(piece_bytes), b""), file):
            yield newlines.decode(piece)
    yield newlines.decode("", final=True)


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def may_replace(
    file: Path,
    new: bytes,
    kinds: Collection[str] = (),
    holds_all_of: Callable[[bytes], bool] = lambda old: False,
) -> bool:
    """Whether writing `new` to `file` loses nobody's work. Every writer in the kit asks this.

    That is so if `new` holds all of the file, or if `save_file` wrote the file as one of these
    `kinds` and not a byte of it has changed since.
    """
    old = existing_file(file).read_bytes() if file.exists() else b""
    is_untouched = any(_receipt(file, kind, old).exists() for kind in kinds)
    return old in (b"", new) or is_untouched or holds_all_of(old)


def _receipt(file: Path, kind: str, content: bytes) -> Path:
    """An empty file in the user's cache, whose name says that the kit wrote `content` there."""
    from platformdirs import user_cache_path

    written = os.fsencode(f"{kind} {file.resolve()} {fingerprint(content)}")
    return user_cache_path("lesson-kit") / "saved" / fingerprint(written)


def save_file(
    path: PathLike,
    content: str | bytes,
    *,
    kind: str | None = None,
    replaces: Collection[str] = (),
    holds_all_of: Callable[[bytes], bool] = lambda old: False,
) -> Path:
    """Write to `path`, or beside it (`run-2.jsonl`) if it holds someone's work. Returns where.

    Name the `kind` of a file that can be made again, such as "chart". The next file of that kind
    then replaces it, unless someone has changed it. So does one that `replaces` that kind.
    """
    asked = Path(path).expanduser()
    new = content.encode() if isinstance(content, str) else content
    kinds = [kind, *replaces] if kind else replaces
    with locked(asked):
        file = next(f for f in names_beside(asked) if may_replace(f, new, kinds, holds_all_of))
        write_whole(file, new)
    if kind:
        with suppress(OSError):  # without its receipt, the file is only safer
            (receipt := _receipt(file, kind, new)).parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
    if file != asked:
        print(printable(f"Kept {asked} as it is, and wrote {file} instead."), file=sys.stderr)
    return file


def names_beside(file: Path) -> Iterator[Path]:
    """`run.jsonl`, `run-2.jsonl`, `run-3.jsonl` and so on."""
    yield file
    yield from (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(2))


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Keep the kit's other writers, in any thread or process, out of the file's folder."""
    import filelock

    folder = file.resolve().parent
    with writing(file), ExitStack() as held:
        folder.mkdir(parents=True, exist_ok=True)
        if sys.platform == "win32":  # which cannot lock a folder, but removes this file afterwards
            held.enter_context(filelock.FileLock(folder / ".lesson-kit.lock", poll_interval=0.002))
        else:
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            with suppress(OSError):  # a network drive that has no locks must still take a save
                filelock.lock_descriptor(descriptor, poll_interval=0.002)
                held.callback(filelock.unlock_descriptor, descriptor)
        # Collecting an abandoned stream saves its turn, which would wait for this lock for ever.
        with no_garbage_collection():
            yield


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KitError(f"Could not write {file}: {error.strerror}.") from None


def write_whole(path: PathLike, content: str | bytes) -> Path:
    """Write all of `content`, or leave `path` as it was. For a user's path, use `save_file`."""
    file = Path(path).expanduser()
    target = file.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    with writing(file), ExitStack() as tidying:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as output:
            tidying.callback(draft.unlink, missing_ok=True)
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            output.write(content.encode() if isinstance(content, str) else content)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(target)
    return file
