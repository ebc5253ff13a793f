"""The files that mini may see: those inside the project that are not hidden, ignored or secret."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import webencodings
from pathspec import GitIgnoreSpec

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import DATA, PathLike
from lesson_kit.mini.blanking import is_key_file

SAMPLE_PROJECT = DATA / "sample_project"
MAX_MEGABYTES, MAX_FILES = 50, 100_000

IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
HARMLESS = {".gitignore", ".gitattributes", ".github", ".editorconfig", ".python-version"}
GENERATED = {"__pycache__", "node_modules"}
# On these systems git, like the disk, takes Local.py for local.py.
_as_git_spells = str.lower if sys.platform in ("win32", "darwin") else str

# Each folder that has an ignore file, outermost first, and that file's rules.
type Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def scratch_copy() -> Path:
    """Make a fresh copy of the sample project, safe to edit. It is deleted when Python exits.

    >>> (kit.mini.scratch_copy() / "run_tests.py").exists()
    True
    """
    folder = Path(tempfile.mkdtemp(prefix="lesson-kit-")).resolve() / SAMPLE_PROJECT.name
    atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
    for name, file in Project(SAMPLE_PROJECT).files(".").shown.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)  # without permissions: the kit may be read-only
    return folder


class Files(NamedTuple):
    """Files by their names from the root, in one order on any system."""

    shown: dict[str, Path]
    left_out: list[str]  # a folder is named once, with a slash at its end


class Project:
    def __init__(self, folder: PathLike) -> None:
        self.root = Path(folder).expanduser().resolve()
        if not self.root.is_dir():
            raise KitError(f"There is no project folder at {self.root}.")

    def locate(self, path: str, *, must_exist: bool = True) -> Path:
        """Where `path` really is, with links followed, if mini may go there."""
        # The drive comes first: on Windows, resolving //host/share contacts that host.
        same_drive = Path(path).drive.lower() in ("", self.root.drive.lower())
        if not (same_drive and (target := (self.root / path).resolve()).is_relative_to(self.root)):
            raise KitError(f"{path} is outside the project.")
        if self._rules_above(target) is None:
            raise KitError(f"{path} is hidden, ignored or secret, so mini leaves it alone.")
        if must_exist and not target.exists():
            raise KitError(f"There is no {path} in the project.")
        return target

    def files(self, path: str, globs: Sequence[str] = ()) -> Files:
        """The files at or under `path` that match `globs`, if there are any."""
        start, wanted = self.locate(path), GitIgnoreSpec.from_lines(globs)
        walk = self._walk(start, self._rules_above(start) or ())
        found = list(islice(walk, MAX_FILES + 1)) if start.is_dir() else [(self.name(start), start)]
        if len(found) > MAX_FILES:
            raise KitError(f"There are over {MAX_FILES:,} files here; name a smaller folder.")
        if globs:
            found = [one for one in found if one[0].endswith("/") or wanted.match_file(one[0])]
        shown = {name: file for name, file in found if file}
        return Files(shown, [name for name, file in found if not file])

    def name(self, path: Path) -> str:
        return path.as_posix().removeprefix(self.root.as_posix()).lstrip("/")

    def _walk(self, folder: Path, rules: Rules) -> Iterator[tuple[str, Path | None]]:
        """Each name, with None for a file or folder that is left out."""
        above = f"{self.name(folder)}/".lstrip("/")
        with suppress(PermissionError), os.scandir(folder) as found:
            entries, rules = sorted(found, key=lambda entry: entry.name), rules + _rules_of(folder)
            for entry in (entry for entry in entries if entry.name != "__pycache__"):
                name, is_folder = above + entry.name, entry.is_dir()
                # A link's target is listed under its own name, if it may be seen at all.
                is_link = entry.is_symlink() or entry.is_junction()
                if is_link or self._is_hidden(name, is_folder, rules):
                    yield name + "/" * is_folder, None
                elif is_folder:
                    yield from self._walk(Path(entry.path), rules)
                elif entry.is_file():
                    yield name, Path(entry.path)

    def _rules_above(self, target: Path) -> Rules | None:
        """The ignore rules that reach `target`. None if it, or a folder above it, is hidden."""
        folder, rules = self.root, _rules_of_repository(self.root)
        for part in target.relative_to(self.root).parts:
            rules, path = rules + _rules_of(folder), folder / part
            # Windows and macOS open a file by other spellings, which no rule would match.
            misspelt = path.exists() and part not in (entry.name for entry in folder.iterdir())
            if misspelt or self._is_hidden(self.name(path), path != target or path.is_dir(), rules):
                return None
            folder = path
        return rules

    def _is_hidden(self, name: str, is_folder: bool, rules: Rules) -> bool:
        path, last = f"{self.root.as_posix().rstrip('/')}/{name}", name.rpartition("/")[2]
        if (last.startswith(".") and last not in HARMLESS) or last in GENERATED:
            return True
        if is_folder and any(map(os.path.exists, (f"{path}/pyvenv.cfg", f"{path}/conda-meta"))):
            return True
        if not is_folder and is_key_file(name):
            return True
        for folder, spec in reversed(rules):
            inside = _as_git_spells(path.removeprefix(folder))
            if (is_ignored := spec.check_file(inside + "/" * is_folder).include) is not None:
                return is_ignored
        return False


def check_size(file: Path) -> Path:
    if not file.is_file():
        raise KitError(f"{file.name} is not a file.")
    if file.stat().st_size > MAX_MEGABYTES * 1_000_000:
        raise KitError(f"{file.name} is over the limit of {MAX_MEGABYTES} MB.")
    return file


def text_in(file: Path) -> str | None:
    """None for a binary file. The text still has its secrets."""
    with check_size(file).open("rb") as source:
        start = source.read(4096)
        return None if "\0" in _decode(start) else _decode(start + source.read())


def _rules_of_repository(root: Path) -> Rules:
    """The rules of the folders above `root`, up to the top of its git repository."""
    if root == SAMPLE_PROJECT:
        return ()  # the course needs all of it, whatever this user's git ignores
    top = next((up for up in (root, *root.parents) if os.path.lexists(up / ".git")), root)
    above = [up for up in reversed(root.parents) if up.is_relative_to(top)]
    rules: Rules = ()
    for folder, spec in (rule for up in above for rule in _rules_of(up)):
        name = _as_git_spells(f"{root.as_posix().removeprefix(folder)}/")
        if spec.match_file(name):
            # The user chose an ignored folder, such as an installed package. Keep the other rules.
            spec = GitIgnoreSpec([rule for rule in spec.patterns if not rule.match_file(name)])
        rules += ((folder, spec),)
    return rules


def _rules_of(folder: Path) -> Rules:
    spec, files = GitIgnoreSpec([]), [folder / name for name in IGNORE_FILES]
    if os.path.lexists(folder / ".git"):
        files[:0] = _excludes_of(folder)
    for file in filter(os.path.isfile, files):
        for line in _as_git_spells(_decode(file.read_bytes())).splitlines():
            with suppress(ValueError):  # git, too, passes over a line that it cannot read
                spec += GitIgnoreSpec.from_lines([line])
    return ((f"{folder.as_posix().rstrip('/')}/", spec),) if spec.patterns else ()


def _excludes_of(repository: Path) -> list[Path]:
    """The user's own ignore file, and the one that a worktree shares with its clone."""

    def git(*words: str) -> str:
        with suppress(OSError):  # git is not installed
            answer = subprocess.run(["git", "-C", repository, *words], capture_output=True).stdout
            return os.fsdecode(answer).strip()
        return ""

    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    chosen = git("config", "--path", "core.excludesFile") or usual
    return [repository / chosen, repository / git("rev-parse", "--git-path", "info/exclude")]


def _decode(data: bytes) -> str:
    """Unlike the kit's other readers, a search must go on past a file in an old encoding."""
    text: str = webencodings.decode(data, "utf-8", errors="replace")[0]
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
