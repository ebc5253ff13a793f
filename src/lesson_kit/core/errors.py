"""Errors that a user can fix, each told in one sentence."""

import math
from numbers import Real


class KitError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy.

    >>> try:
    ...     kit.estimate(turns=0)
    ... except kit.KitError as error:
    ...     print(error)
    turns must be a whole number from 1 to 100,000, not 0.
    """

    def _render_traceback_(self) -> list[str]:
        # Jupyter shows this instead of a page of the kit's own frames.
        return [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())]


class UnknownModel(KitError, LookupError):
    """Nothing is known of this model's price, window or tokenizer."""


class MissingFile(KitError, FileNotFoundError):
    """There is no file at this path."""


class ScriptError(KitError):
    """The simulated model's script cannot go on, so the rehearsal did not happen."""


def whole_number(name: str, value: object, *, least: int = 1, most: int) -> int:
    """`value` as an int, or an error that names the argument."""
    if isinstance(value, Real) and not isinstance(value, bool):
        in_range = not value < least and value <= most
        if in_range and value == math.floor(value):
            return int(math.floor(value))  # noqa: RUF046 - NumPy's floor is not always an int
    raise KitError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
