"""The kit's own format: JSON Lines, with a heading and then a line for each turn."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.files import DATA, PathLike, save_file
from lesson_kit.core.session import Session
from lesson_kit.core.text import skipped
from lesson_kit.core.turn import Part, Turn, tokens_of

FORMAT, VERSION = "lesson-kit-session", 1
SHIPPED = DATA / "sessions"

_LINES, _TURN = msgspec.json.Encoder(), msgspec.json.Decoder(Turn)


def heading(session: Session, *, text: bool = False) -> Json:
    about = replace(session, turns=[], answer=session.answer if text else None)
    return {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(about)}


def turn_lines(turns: list[Turn], *, text: bool = False) -> bytes:
    return _LINES.encode_lines(turns if text else map(Turn.without_text, turns))


def encode(session: Session, *, text: bool = False) -> bytes:
    return _LINES.encode_lines([heading(session, text=text)]) + turn_lines(session.turns, text=text)


def save(session: Session, path: PathLike, *, text: bool) -> Path:
    kinds = ["session", "session with text"] if text else ["session"]
    # Nobody paid for these, and running their code makes them again.
    is_free = session.source in ("simulated", "projected")
    return save_file(
        path,
        encode(session, text=text),
        kind=kinds[-1] if is_free else None,
        replaces=kinds,
        holds_all_of=lambda old: _is_earlier_save(old, session, text=text),
    )


def _is_earlier_save(old: bytes, session: Session, *, text: bool) -> bool:
    """Whether `old` is exactly what this session would have saved, now or some turns ago."""
    values = msgspec.json.Decoder().decode_lines
    try:
        (earlier, _), lines = read(old.splitlines(), ""), values(old)
    except (ValueError, RecursionError):
        return False
    then = replace(session, turns=session.turns[: len(earlier.turns)])
    if then.turns != session.turns or (earlier.answer, earlier.stopped) == (None, None):
        then.answer, then.stopped = earlier.answer, earlier.stopped
    return any(lines == values(encode(then, text=kept)) for kept in {False, text})


def read_heading(file: Path) -> Session | None:
    """The session without its turns, or None unless the file starts as the kit writes it."""
    with suppress(KitError), file.open("rb") as lines:
        return read([lines.readline(10_000_000)], file)[0]
    return None


def read(lines: Iterable[bytes], file: PathLike) -> tuple[Session, list[str]]:
    """The session in `lines`, and notes on any damage to them."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    session, damaged, notes = _from_heading(next(numbered, (1, b""))[1], file), [], []
    sizes: dict[str, int] = {}
    for number, line in numbered:
        try:
            turn = _TURN.decode(line)
        except (ValueError, RecursionError):
            damaged.append(number)
            continue
        # The first release had no `Turn.run`, and said it only in the thread's name.
        if turn.run == 1 and (named := re.match(r"run (\d{1,9})(: |$)", turn.thread)):
            turn = replace(turn, run=int(named[1]))
        # Each turn builds on the last, so a lost one would falsify all that follow.
        before = 0 if turn.restart else sizes.get(turn.thread, 0)
        if turn.added and (lost := turn.size - before - tokens_of(turn.added)):
            turn = replace(turn, added=(*turn.added, Part("unexplained", lost)))
            notes = ["Turns are missing or were edited; what they added is unexplained."]
        sizes[turn.thread] = turn.size
        session.turns.append(turn)
    return session, notes + skipped(damaged, file)


def _from_heading(line: bytes, file: PathLike) -> Session:
    try:
        fields = msgspec.json.decode(line, type=dict)
        version = msgspec.convert(fields.get("version"), int)
        if version <= VERSION and fields.get("format") == FORMAT:
            return msgspec.convert(fields, Session)
    except (ValueError, RecursionError):
        version = 0
    if version <= VERSION:
        raise KitError(f"{file} is a saved session whose first line is damaged.")
    raise KitError(
        f"{file} was saved in format {version} by a newer lesson-kit, and this one reads up to "
        f"format {VERSION}; upgrade to open it."
    )


def open_saved(file: Path) -> Session:
    with file.open("rb") as lines:
        session, damage = read(lines, file)
    return replace(session, notes=(*session.notes, *damage))


def shipped(name: str) -> Session:
    """One of the sessions that come with the course, such as `first-job`."""
    return open_saved(SHIPPED / f"{name}.jsonl")
