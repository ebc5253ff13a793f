"""Tell a learner where their own code crashed."""

import os
import sysconfig
import traceback
from pathlib import Path

from lesson_kit.course.question import quoted

_LIBRARIES = (
    "<frozen",
    f"{Path(__file__).parents[1]}{os.sep}",
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
)


def is_the_learners(file: str) -> bool:
    return not file.startswith(_LIBRARIES)


def described(error: BaseException, *, with_code: bool = False) -> str:
    """The error in Markdown, and the last of the learner's own lines that ran."""
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{quoted(f'{type(error).__name__}: {error.msg}')} at line {error.lineno}"
    words = quoted(f"{type(error).__name__}: {error}")
    for place in reversed(traceback.extract_tb(error.__traceback__)):
        if is_the_learners(place.filename):
            code = f": {quoted(place.line)}" if with_code and place.line else ""
            return f"{words} at line {place.lineno}, in `{place.name}`{code}"
    return words
