"""Open a log, a table or a saved session as a `Session`."""

import msgspec

from lesson_kit.errors import KitError
from lesson_kit.files import DATA, PathLike, existing_file
from lesson_kit.session import FORMAT, VERSION, Session
from lesson_kit.turn import Turn


def load(name_or_path: PathLike) -> Session:
    """A shipped session by its name, or a saved one by its path."""
    shipped = {path.stem: path for path in (DATA / "sessions").glob("*.jsonl")}
    file = existing_file(shipped.get(str(name_or_path), name_or_path))
    first, *lines = file.read_bytes().splitlines() or [b""]
    try:
        heading = msgspec.json.decode(first, type=dict)
        if heading.get("format") != FORMAT or heading.get("version") != VERSION:
            raise KitError(f"{file} is not a session that this release of lesson-kit can open.")
        session = msgspec.convert(heading, Session)
    except msgspec.DecodeError:
        raise KitError(f"{file} is not a saved session.") from None
    for number, line in enumerate(lines, 2):
        try:
            session.turns.append(msgspec.json.decode(line, type=Turn))
        except msgspec.DecodeError:
            if number <= len(lines):
                raise KitError(f"Line {number} of {file} is damaged.") from None
            session.notes += (f"Skipped line {number}, which is half written.",)
    return session
