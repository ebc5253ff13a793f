"""The key of an exercise whose answer is a whole file, not one short function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lesson_kit.course.question import Code, Function


@dataclass(frozen=True)
class Program(Function):
    source: str = ""  # the worked solution
    how_it_is_checked: str = ""

    @classmethod
    def of(cls, source: str, name: str, judge: Callable[[Code], str], how: str) -> "Program":
        """The key whose right answer is the function `name` in `source`."""
        names: dict[str, Any] = {}
        exec(source, names)
        return cls(names[name], judge=judge, source=source, how_it_is_checked=how)

    @property
    def instructions(self) -> str:
        return f"*{self.how_it_is_checked}*"

    @property
    def shown(self) -> str:
        return f"\n```python\n{self.source}```"
