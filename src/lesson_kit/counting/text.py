"""The tokens in a text: ctok's count, without its cost in time and memory on long texts.

No token runs on past the end of a word, so a text is the sum of its words, each with the spaces
and punctuation before it. Words repeat, and ctok needs to see each only once.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from lesson_kit.core.models import MODEL, Family, claude

_GAP = r"\t\n\r -/:-@\[-`{-~"
_WORD = re.compile(
    rf"""
    (?: (?<=(.)) | \A ) (?=.)  # the character before, which can change the price of a space
    (
        (?: [{_GAP}]{{0,100}}+ [^{_GAP}]{{0,100}}+ ){{1,20}}?
        (?: (?<=[^\W_]) (?=[{_GAP}]) | \Z )  # up to a gap that follows a letter or digit
      | .{{1,1998}}  # or, where there is none, an arbitrary cut that may be out by a token
    )
    """,
    re.DOTALL | re.VERBOSE,
)
# After anything but an apostrophe, plain letters cost what they would after a space.
_GAP_AND_LETTERS = re.compile(rf"(.+[{_GAP}])(?<!')([A-Za-z]{{2,}})", re.DOTALL)
# Every run of one to three digits is a token, so only the length of a number matters.
_SAME_DIGITS = str.maketrans("123456789", "0" * 9)
_MARKER = re.compile("⟨(?:bow|eow|shift|caps)⟩")
_LONGEST_REMEMBERED_WORD = 100
_PIECE_CHARACTERS = 100_000
_MAX_TEXTS = 100_000
_WINDOW_CHARACTERS, _LEAD_IN = 120, 12

_counted: dict[tuple[int, int, Family], int] = {}


def count_text(text: str, model: str = MODEL) -> int:
    """The tokens in `text` itself, with no message around it."""
    family = claude(model).family
    # A conversation is sent again on every turn. Keeping hashes keeps none of its text alive.
    key = hash(text), len(text), family
    if (tokens := _counted.get(key)) is None:
        if len(_counted) >= _MAX_TEXTS:
            _counted.clear()
        starts = range(0, len(text), _PIECE_CHARACTERS)
        pieces = (text[start : start + _PIECE_CHARACTERS] for start in starts)
        tokens = _counted[key] = count_pieces(pieces, family)
    return tokens


def split_tokens(text: str, model: str = MODEL) -> list[str]:
    """`text` cut into its tokens. Their number is reliable; where each one ends is approximate.

    A single space between words is free. A rare character is several tokens, shown as its bytes.

    >>> kit.split_tokens("The agent sent 1234567")
    ['The', 'ag', 'ent', 's', 'ent', ' ', '1', '234', '567']
    """
    import ctok

    tokens, position = [], 0
    for marked in ctok.tokenize(text, claude(model).family):
        if marked == "⟨pad⟩":  # the message around the text
            continue
        token = _MARKER.sub("", marked)
        # ctok writes a capital letter as a marker, so take the spelling from the text.
        if found := re.compile(re.escape(token), re.IGNORECASE).search(text, position):
            token, position = found[0], found.end()
        tokens.append(token)
    return tokens


def count_pieces(pieces: Iterable[str], family: Family) -> int:
    """The tokens in the pieces joined together, wherever they were cut."""
    tokens, before, unfinished = 0, "", ""
    for piece in filter(None, pieces):
        text = before + unfinished + piece.translate(_SAME_DIGITS)
        words = _WORD.findall(text, len(before))
        before, unfinished = words.pop()
        for (last, word), times in Counter(words).items():
            tokens += times * _word(last, word, family)
    return tokens + (_word(before, unfinished, family) if unfinished else 0)


def sample_pieces(pieces: Iterable[str], family: Family) -> int:
    """An estimate from one short window of each piece, placed at random so no pattern can hide."""
    places, tokens = random.Random(0), 0.0
    length = _LEAD_IN + _WINDOW_CHARACTERS
    for piece in pieces:
        if len(piece) <= length:
            tokens += count_pieces([piece], family)
            continue
        start = int(places.random() * len(piece))
        window = (piece[start : start + length] + piece[:length])[:length]  # it wraps round
        # Both counts begin and end in mid-word, so what those cuts cost cancels out.
        inside = count_pieces([window], family) - count_pieces([window[:_LEAD_IN]], family)
        tokens += inside * len(piece) / _WINDOW_CHARACTERS
    return round(tokens)


def _word(before: str, word: str, family: Family) -> int:
    if parts := _GAP_AND_LETTERS.fullmatch(word):  # gaps and letters repeat more than pairs do
        letters = _ctok(f"a {parts[2]}", family) - _ctok("a a", family)
        return _word(before, f"{parts[1]}a", family) + letters
    count = _ctok if len(word) <= _LONGEST_REMEMBERED_WORD else _ctok.__wrapped__
    if not before:
        frame = _ctok("a", family) - 1
        return count(word, family) - frame
    if before.isascii() and before.isalpha():
        before = "a"
    return count(before + word, family) - _ctok(before, family)


@lru_cache(maxsize=100_000)
def _ctok(text: str, family: Family) -> int:
    import ctok

    return int(ctok.token_count(text, family))
