"""Which lines of a file a search looks at, and which of them match."""

import ast
import io
import math
import re
import time
import tokenize
import warnings
from collections.abc import Iterator

import regex

from lesson_kit.core.errors import KitError
from lesson_kit.core.files import no_garbage_collection
from lesson_kit.mini.blanking import BLANK, blanked

SEARCH_SECONDS = 5
NOT_PYTHON = (SyntaxError, tokenize.TokenError, RecursionError)


def searchable(text: str, name: str, code_only: bool, tests_only: bool) -> str:
    """Secrets are blanked before a search, or its count would tell if a guess was right."""
    is_python = name.endswith((".py", ".pyi"))
    text = blanked(_tests_in(text) if tests_only and is_python else text, name)
    return _code_in(text) if code_only and is_python and not tests_only else text


def _tests_in(source: str) -> str:
    """Only the first line of each test, in its place. A fixture or a nested function is no test."""
    lines = source.split("\n")
    kept = [""] * len(lines)
    # Python warns of things in the source, such as a needless backslash.
    with warnings.catch_warnings(action="ignore"), no_garbage_collection():
        try:
            nodes: list[ast.AST] = [ast.parse(_outline(lines))]
        except SyntaxError:  # the layout misled, or the file is not valid
            nodes = [ast.parse(source)]
    for node in nodes:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes += (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr))
        elif node.name.startswith("test") and not any(map(_is_fixture, node.decorator_list)):
            kept[node.lineno - 1] = lines[node.lineno - 1]
    return "\n".join(kept)


def _outline(lines: list[str]) -> str:
    """Python without its functions' bodies, which are slow to parse. No line is moved."""
    outline, at = list(lines), 0
    while at < len(lines):
        head, start = lines[at], at
        at += 1
        if head.endswith(":") and head.lstrip().startswith(("def ", "async def ")):
            deeper = head.removesuffix(head.lstrip()) + " "
            while at < len(lines) and (lines[at].startswith(deeper) or not lines[at]):
                at += 1
            function = "".join(lines[start:at])
            if function.count('"""') % 2 == function.count("'''") % 2 == 0:  # no string goes on
                outline[start:at] = [f"{head} ...", *[""] * (at - start - 1)]
    return "\n".join(outline)


def _is_fixture(decorator: ast.expr) -> bool:
    function = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(function, "attr", getattr(function, "id", "")).endswith("fixture")


def _code_in(source: str) -> str:
    """Python without its strings and comments. No line is moved."""
    lines = source.split("\n")
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
        if token.type in (tokenize.STRING, tokenize.FSTRING_MIDDLE, tokenize.COMMENT):
            (first, start), (last, end) = token.start, token.end
            rest = lines[first - 1][:start] + "\n" * (last - first) + lines[last - 1][end:]
            lines[first - 1 : last] = rest.split("\n")
    return "\n".join(lines)


class Matcher:
    """A pattern with a time limit, since one such as `(a|aa)+$` can run for years."""

    def __init__(self, pattern: str) -> None:
        # Compiling has no time limit, and writes out every repeat of a repeated group.
        copies = math.prod(int(count) or 1 for count in re.findall(r"\)\{(\d+)", pattern))
        if copies * max(map(int, re.findall(r"[^)]\{(\d+)", pattern)), default=1) > 1_000_000:
            raise KitError("That pattern repeats too many times; use a simpler one.")
        try:
            self._in_line = regex.compile(pattern)
            self._to_line_end = regex.compile(rf"(?:{pattern})[^\n]*", regex.MULTILINE)
        except regex.error as error:
            raise KitError(f"That is not a regular expression: {error}.") from None
        self._seconds_left: float = SEARCH_SECONDS
        self._words = _words_in_every_match(pattern)

    def may_match(self, text: str) -> bool:
        """A quick test that saves parsing and blanking, which cannot put the words in a text."""
        return self._words in text

    def line_numbers(self, text: str) -> list[int]:
        deadline = time.monotonic() + self._seconds_left
        try:
            return list(dict.fromkeys(self._matches(text.removesuffix("\n"), deadline)))
        except TimeoutError:
            raise KitError(
                "That search is too slow; use a simpler pattern or fewer files."
            ) from None
        finally:
            self._seconds_left = max(0, deadline - time.monotonic())

    def _matches(self, text: str, deadline: float) -> Iterator[int]:
        """One pass over the whole text is several times faster than a search of each line."""
        position, number = 0, 1
        for found in self._to_line_end.finditer(text, timeout=self._seconds_left):
            number += text.count("\n", position, found.start())
            position = found.start()
            if "\n" not in found[0]:
                yield number
                continue
            # The match ran over a line's end, so each of its lines has to match alone.
            lines = text[text.rfind("\n", 0, position) + 1 : found.end()].split("\n")
            for offset, line in enumerate(lines):
                if self._in_line.search(line, timeout=max(0, deadline - time.monotonic())):
                    yield number + offset


def _words_in_every_match(pattern: str) -> str:
    r"""`_csv` for `\w+_csv\(`. Only the part before any group or set is looked at."""
    if "|" in pattern or "(?" in pattern:
        return ""
    plain = re.sub(r"\\[wsdbWSD\W]", ".", pattern)
    start = re.split(r".?\{|[\\(\[]", plain)[0]
    words: str = max(re.findall(r"[\w ]+(?![*?])", start), key=len, default="")
    return "" if words in BLANK else words
