"""The learner's own copy of the notebooks, and what becomes of it when the course changes."""

import itertools
import json
import shutil
from contextlib import suppress
from pathlib import Path

from lesson_kit.core.content import Json
from lesson_kit.core.files import NOTEBOOKS, fingerprint, write_whole

# Fingerprints of the notebooks as they were handed out, to tell an old copy from an edited one.
HANDED_OUT = ".handed-out"
RENAMED = ("06_your_own_agent.ipynb", "07_the_progress_label_flood.ipynb")
METADATA: Json = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def copy_notebooks(folder: Path, source: Path = NOTEBOOKS) -> Path | None:
    """Bring `folder` up to date. Returns where the edition before was kept, if it had edits."""
    record = folder / HANDED_OUT
    known = set(record.read_text("ascii", "ignore").split()) if record.exists() else set()
    fresh = {path.name: not_yet_run(path.read_bytes()) for path in source.glob("*.ipynb")}
    new = {name: content for name, content in fresh.items() if fingerprint(content) not in known}
    handed_out = known | set(map(fingerprint, new.values()))

    outdated = _copies(folder, [*new, *RENAMED]) if new else []
    earlier = None
    if edited := [path.name for path in outdated if not _is_unedited(path, handed_out)]:
        earlier = _keep_whole(folder, _copies(folder, [*fresh, *RENAMED]))
        links = ", ".join(f"[{name}](<{earlier.name}/{name}>)" for name in edited)
        notice = (
            "> **This is a new edition of the course.** Your earlier work is in the folder "
            f"`{earlier.name}`, with the whole edition that it belongs to. You edited: {links}."
        )
        fresh |= {name: _with_notice(content, notice) for name, content in new.items()}
    for path in outdated:
        path.unlink()
    for name, content in fresh.items():
        if not (folder / name).exists():
            write_whole(folder / name, content)
            handed_out.add(fingerprint(content))
    if new:
        write_whole(record, "\n".join(sorted(handed_out)))
    return earlier


def notebook_to_open(folder: Path, source: Path = NOTEBOOKS) -> Path:
    """The one that was saved last. In an edition that nobody has worked on yet, the first."""
    since = (folder / HANDED_OUT).stat().st_mtime
    notebooks = [*folder.glob("*.ipynb"), *folder.glob("earlier-*/*.ipynb")]
    saved = {path: at for path in notebooks if (at := path.stat().st_mtime) > since}
    return max(saved, key=saved.__getitem__, default=folder / min(source.glob("*.ipynb")).name)


def not_yet_run(content: bytes) -> bytes:
    """A notebook without what running it adds: outputs, versions and an empty cell at the end."""
    notebook = json.loads(content)
    cells = [cell | {"metadata": {}} for cell in notebook["cells"] if "".join(cell["source"])]
    for cell in cells:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return _as_file(notebook | {"cells": cells, "metadata": METADATA})


def _as_file(notebook: Json) -> bytes:
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True).encode() + b"\n"


def _is_unedited(path: Path, handed_out: set[str]) -> bool:
    with suppress(ValueError, LookupError, TypeError):  # a damaged notebook is kept
        return fingerprint(not_yet_run(path.read_bytes())) in handed_out
    return False


def _copies(folder: Path, names: list[str]) -> list[Path]:
    """The notebooks of these names, and their copies such as `01_measure_usage-Copy1.ipynb`."""
    patterns = (pattern for name in names for pattern in (name, f"{Path(name).stem}-*.ipynb"))
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _keep_whole(folder: Path, notebooks: list[Path]) -> Path:
    """Copy an edition to a new subfolder, with the programs, runs and progress that it opens."""
    numbered = (folder / f"earlier-{number}" for number in itertools.count(1))
    earlier = next(path for path in numbered if not path.exists())
    earlier.mkdir()
    for path in filter(Path.is_file, [*notebooks, *folder.glob("*.py"), *folder.glob("*.jsonl")]):
        shutil.copy2(path, earlier)
    return earlier


def _with_notice(content: bytes, text: str) -> bytes:
    notebook = json.loads(content)
    cell = {"cell_type": "markdown", "id": "new-edition", "metadata": {}, "source": [text]}
    return _as_file(notebook | {"cells": [cell, *notebook["cells"]]})
