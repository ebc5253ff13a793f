"""What mini can do. A tool that fails gives the model an error to read; it never ends the run."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import batched, chain
from typing import Annotated, Any

import msgspec

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.files import PathLike, not_text, write_whole
from lesson_kit.core.text import several, shorten
from lesson_kit.mini import project as files
from lesson_kit.mini import shell
from lesson_kit.mini.blanking import BLANK, blanked, secrets_in
from lesson_kit.mini.search import NOT_PYTHON, Matcher, searchable
from lesson_kit.mini.streaming import Feed, Tail

type Approve = Callable[[str, Json], bool]
Line = Annotated[int, msgspec.Meta(ge=1)]
MostShown = Annotated[int, msgspec.Meta(ge=0, le=10_000)]

COMMAND_SECONDS = 120
MAX_LISTED = 100
CHANGING_TOOLS = ("edit_file", "run_command")
DEFINITIONS: list[Json] = []
JSON_TYPES: dict[object, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    Sequence[str]: {"type": "array", "items": {"type": "string"}},
    **{kind: {"type": "integer"} for kind in (Line, Line | None, MostShown)},
}


def tool[Method: Callable[..., str]](method: Method) -> Method:
    """Describe a method of `Tools` to the model, by its docstring and its type hints."""
    _, *parameters = inspect.signature(method).parameters.values()
    schema = {
        "type": "object",
        "properties": {one.name: JSON_TYPES[one.annotation] for one in parameters},
        "required": [one.name for one in parameters if one.default is one.empty],
    }
    name, description = method.__name__[1:], " ".join(str(method.__doc__).split())
    DEFINITIONS.append({"name": name, "description": description, "input_schema": schema})
    return method


class Tools:
    """mini's tools for one project, by default the sample project, to use in a loop of your own.

    Send `definitions` with each request, and answer each call with `call`. The tools that edit
    files and run commands are there only if you give `approve(name, arguments)`, and only True
    from it allows a use. They change the sample project only in a scratch copy.

    >>> kit.mini.Tools().call("read_file", {"path": "README.md", "end_line": 1})
    'README.md, lines 1 to 1 of 24\\n# parcelpost'
    """

    def __init__(
        self,
        project: PathLike | None = None,
        approve: Approve | None = None,
        *,
        feed: Feed | None = None,
        seconds_per_command: int = COMMAND_SECONDS,
    ) -> None:
        if approve is not None and not callable(approve):
            raise KitError("approve must be a function of a tool's name and its arguments.")
        self.project = files.Project(files.SAMPLE_PROJECT if project is None else project)
        if approve and self.project.root == files.SAMPLE_PROJECT.resolve():
            self.project = files.Project(files.scratch_copy())  # the original keeps its fault
        offered = (one for one in DEFINITIONS if approve or one["name"] not in CHANGING_TOOLS)
        self.definitions = copy.deepcopy(list(offered))
        self._approve, self._feed = approve, feed or Feed()
        self._seconds = whole_number("seconds_per_command", seconds_per_command, most=86_400)

    def call(self, name: str, arguments: Json) -> str:
        """The tool's result, which starts with `Error:` if it failed."""
        return self.attempt(name, arguments)[0]

    def attempt(self, name: str, arguments: Json) -> tuple[str, bool]:
        """The tool's result, and whether it failed."""
        if not any(one["name"] == name for one in DEFINITIONS):
            return f"Error: there is no tool called {name!r}.", True
        # Only True will do: a typed "no" is true as well.
        if name in CHANGING_TOOLS and not (
            self._approve and self._approve(name, copy.deepcopy(arguments)) is True
        ):
            return "Error: the user did not approve this.", True
        method = getattr(self, f"_{name}")
        try:
            text, failed = method(**_checked(method, arguments)), False
        except Exception as error:
            # The system's own message would give away where the project is.
            text, failed = f"Error: {getattr(error, 'strerror', None) or error}", True
        return text.encode(errors="replace").decode(), failed

    @tool
    def _list_files(self, path: str = ".") -> str:
        """List the files under a folder, with their sizes. A large folder is shown one level
        deep."""
        shown, left_out = self.project.files(path)
        names = list(shown)
        if len(names) > MAX_LISTED:
            depth = len(self.project.locate(path).relative_to(self.project.root).parts) + 1
            names = ["/".join(name.split("/")[:depth]) for name in names]
        lines = [
            f"{name} ({shown[name].stat().st_size:,} bytes)"
            if name in shown
            else f"{name}/ ({several(count, 'file')})"
            for name, count in Counter(names).items()
        ]
        if len(lines) > MAX_LISTED:
            lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED:,} more; search finds them"]
        return "\n".join([several(len(shown), "file") + _tell_of(left_out), *lines])

    @tool
    def _read_file(self, path: str, start_line: Line = 1, end_line: Line | None = None) -> str:
        """Read a text file, or only start_line to end_line (from 1, inclusive)."""
        file = self.project.locate(path)
        if (text := files.text_in(file)) is None:
            raise KitError(f"{path} is not a text file.")
        lines = blanked(text, file.name).removesuffix("\n").split("\n")
        end_line = min(end_line or len(lines), len(lines))
        if start_line > end_line:
            raise KitError(f"That range is empty; {path} has {len(lines):,} lines.")
        heading = f"{path}, lines {start_line:,} to {end_line:,} of {len(lines):,}"
        return "\n".join([heading, *lines[start_line - 1 : end_line]])

    @tool
    def _search(
        self,
        pattern: str,
        path: str = ".",
        globs: Sequence[str] = (),
        limit: MostShown = 50,
        code_only: bool = False,
        tests_only: bool = False,
    ) -> str:
        """Count lines that match a regex, and show the first few. In Python, code_only skips
        strings and comments; tests_only keeps tests."""
        matcher, found = Matcher(pattern), self.project.files(path, globs)
        counts: Counter[str] = Counter()
        shown: list[str] = []
        unread = 0
        for name, file in found.shown.items():
            try:
                text = files.text_in(file) or ""
            except (OSError, KitError):
                text, unread = "", unread + 1
            if not (text and matcher.may_match(text)):
                continue
            try:
                searched = searchable(text, file.name, code_only, tests_only)
            except NOT_PYTHON:
                unread += matcher.may_match(blanked(text, file.name))
                continue
            if numbers := matcher.line_numbers(searched):
                counts[name] = len(numbers)
                if to_show := numbers[: limit - len(shown)]:
                    lines = blanked(text, file.name).split("\n")
                    shown += (f"{name}:{n}: {shorten(lines[n - 1], 200)}" for n in to_show)
        # The total comes first, where no cap can cut it off.
        heading = f"{several(counts.total(), 'matching line')} in {several(len(counts), 'file')}"
        if unread:
            heading += f"; skipped {several(unread, 'file')} too large, locked or not valid Python"
        if counts:
            most = (f"{name} ({count:,})" for name, count in counts.most_common(3))
            heading += f"; most in {', '.join(most)}"
        if more := counts.total() - len(shown):
            shown.append(f"and {more:,} more")
        return "\n".join([heading + _tell_of(found.left_out), *shown])

    @tool
    def _edit_file(self, path: str, old: str, new: str) -> str:
        """Replace old, which must occur once in the file, with new. An empty old makes a new
        file."""
        file = self.project.locate(path, must_exist=bool(old))
        if new.count(BLANK) > old.count(BLANK):
            raise KitError(f"{BLANK} stands for a value that is hidden, so it cannot be written.")
        if not old:
            if file.exists():
                raise KitError(f"{path} already exists; give the text to replace as old.")
            write_whole(file, new)
            return f"Created {path}."
        try:
            text = files.check_size(file).read_bytes().decode()  # every other byte stays as it is
        except UnicodeDecodeError:
            raise not_text(path) from None
        if "\r\n" in text and (old not in text or "\n" not in old):
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        write_whole(file, _edited(text, old, new, file.name))
        return f"Edited {path}."

    @tool
    def _run_command(self, command: str) -> str:
        """Run a shell command in the project folder."""
        return shell.run_command(command, self.project.root, Tail(self._feed), self._seconds)


def _tell_of(left_out: list[str]) -> str:
    folders = sum(name.endswith("/") for name in left_out)
    counts = {"file": len(left_out) - folders, "folder": folders}
    what = " and ".join(several(count, noun) for noun, count in counts.items() if count)
    return what and f"; left out {what} as hidden, ignored or secret"


def _edited(text: str, old: str, new: str, name: str) -> str:
    """`text` with `old` replaced. No edit can find, change or uncover a secret."""
    secrets = secrets_in(text, name)
    edges = [0, *chain.from_iterable(secrets), len(text)]
    visible = list(batched(edges, 2))
    if (count := sum(text.count(old, *part) for part in visible)) != 1:
        hint = f" It cannot include a value that is shown as {BLANK}." if BLANK in old else ""
        raise KitError(f"old occurs {count:,} times in {name}, and must occur once.{hint}")
    at = max(text.find(old, *part) for part in visible)
    edited = text[:at] + new + text[at + len(old) :]
    shift = len(new) - len(old)
    moved = {(a + shift, b + shift) if a > at else (a, b) for a, b in secrets}
    if not moved <= set(secrets_in(edited, name)):
        raise KitError("That edit would change or uncover a secret. Ask the user to make it.")
    return edited


def _checked(method: Callable[..., str], arguments: Json) -> dict[str, Any]:
    """The arguments, if they are the ones that the method's signature asks for."""
    signature = inspect.signature(method)
    given = {key: value for key, value in arguments.items() if value is not None}
    signature.bind(**given)
    for key, value in given.items():
        try:
            given[key] = msgspec.convert(value, signature.parameters[key].annotation, strict=False)
        except msgspec.ValidationError as error:
            raise KitError(f"{key}: {error}.") from None
    return given
