"""The tokens in a text."""

from functools import lru_cache

from lesson_kit.models import MODEL, Family, claude

_FRAME = {"3.0": 7, "4.7": 11, "4.8": 6}


def count_text(text: str, model: str = MODEL) -> int:
    """The tokens in `text` itself, with no message around it."""
    family = claude(model).family
    return sum(_count(text[at : at + 16_000], family) for at in range(0, len(text), 16_000))


@lru_cache(maxsize=8192)
def _count(text: str, family: Family) -> int:
    import ctok

    return int(ctok.token_count(text, family)) - _FRAME[family]
