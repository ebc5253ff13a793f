from itertools import pairwise

import ctok
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lesson_kit.core.files import DATA
from lesson_kit.counting import text as tokens
from lesson_kit.counting.text import count_pieces, count_text, split_tokens

FRAMES = {"3.0": 7, "4.7": 11, "4.8": 6}
FRAGMENTS = [
    *["the", "The", "HTTP", "x", "_", "it's", "'", "’", "“", "”", "1", "2027", "é", "e\u0301"],
    *[" ", "  ", "\n", "\n\n", "\t", "\r\n", ".", ", ", "(", "):", "==", '"', "—", "\xa0"],
    *["ll", "IOError", "-", "نان", "\u200c", "۱۲", "ரொட்டி", "日本", "。", "😀"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=60).map("".join)


@pytest.mark.parametrize("family", FRAMES)
@given(text=texts, cuts=st.lists(st.integers(0, 200)))
@example(text="What is 1234567 + 89?\n", cuts=[1, 10])
def test_words_add_up_to_ctoks_count_wherever_the_text_is_cut(family, text, cuts):
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert count_pieces(pieces, family) == ctok.token_count(text, family) - FRAMES[family]


@pytest.mark.parametrize("name", ["english", "persian", "tamil"])
def test_the_course_texts_match_ctok(name):
    text = (DATA / "texts" / f"{name}.txt").read_text(encoding="utf-8")
    assert count_text(text) == ctok.token_count(text, "4.8") - FRAMES["4.8"]
    assert count_text(text, "claude-haiku-4-5") == ctok.token_count(text, "3.0") - FRAMES["3.0"]


@pytest.mark.parametrize("unit", ["7", " ", "日本語", "ab"])
def test_a_run_with_no_word_ends_is_close(unit):
    text = unit * 6000
    assert count_text(text) == pytest.approx(ctok.token_count(text, "4.8") - 6, rel=0.002, abs=4)


@pytest.mark.parametrize("name", ["english", "persian", "tamil"])
def test_a_split_has_the_counted_tokens_and_the_texts_own_letters(name):
    text = (DATA / "texts" / f"{name}.txt").read_text(encoding="utf-8") + "NASA's HTTPServer"
    pieces = split_tokens(text)
    assert len(pieces) == count_text(text)
    assert "".join(pieces).endswith("NASA'sHTTPServer")


def test_counts_are_the_same_on_every_machine():
    text = (DATA / "big_report.csv").read_text(encoding="utf-8")
    assert count_text(text) == 230_998
    assert count_text("") == 0


def test_a_text_is_counted_once_and_the_memory_of_it_is_bounded(monkeypatch):
    counted = []
    monkeypatch.setattr(tokens, "count_pieces", lambda pieces, _: counted.extend(pieces) or 1)
    monkeypatch.setattr(tokens, "_counted", {})
    monkeypatch.setattr(tokens, "_MAX_TEXTS", 3)
    for text in "abababcdefg":
        count_text(text)
    assert counted == list("abcdefg")
    assert len(tokens._counted) <= 3
