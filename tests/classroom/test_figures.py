from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesson_kit.course.question import DOLLARS, PERCENT, TOKENS, TURN, Unclear


@pytest.mark.parametrize(
    "typed",
    [
        *(12345, 12345.0, np.int64(12345), np.float32(12345), Decimal(12345), (12, 345)),
        *("12345", "12,345", "12 345", "12\u202f345", "12_345", "12'345", " +12,345 ", "12.345"),
        *("12.345k", "12.345 K tokens", "0.012345M", "1.2345e4", "about 12,345 tokens", "~12345"),
        *("۱۲۳۴۵", "۱۲٬۳۴۵", "۱۲،۳۴۵", "\u200f١٢٣٤٥", "１２３４５", "௧௨௩௪௫"),
    ],
)
def test_counts(typed):
    assert TOKENS.read(typed) == 12_345


@pytest.mark.parametrize(
    ("typed", "unit", "value"),
    [
        ("12k", TOKENS, 12_000),
        ("1,5k", TOKENS, 1_500),
        ("1.2M", TOKENS, 1_200_000),
        ("1.2 million tokens", TOKENS, 1_200_000),
        ("≈ 12 thousand.", TOKENS, 12_000),
        ("34 cents", DOLLARS, "0.34"),
        ("1.234.567", TOKENS, 1_234_567),
        ("12,34,567", TOKENS, 1_234_567),
        ((12, 0), TOKENS, 12_000),
        (0.1 * 3 * 1000, TOKENS, 300),
        ("Turn 7", TURN, 7),
        ("2.5%", PERCENT, "2.5"),
        ("۲٫۵٪", PERCENT, "2.5"),
        *((typed, DOLLARS, "2.4") for typed in ("$2.40", "2.40 USD", "2,40 $", "۲٫۴۰", 2.4)),
        *((typed, DOLLARS, "2.4") for typed in ((2, 40), "$2.400", "US$ 2.4")),
        ("$.24", DOLLARS, "0.24"),
        ("0,264", DOLLARS, "0.264"),
        ("$2,400", DOLLARS, 2_400),
        ("1.234,50", DOLLARS, "1234.5"),
    ],
)
def test_other_forms(typed, unit, value):
    assert unit.read(typed) == Fraction(value)


@pytest.mark.parametrize(
    ("typed", "unit"),
    [
        *((typed, TOKENS) for typed in ("12 34", "10 or 20", "12 tokens 345")),
        *((typed, TOKENS) for typed in ("10-20", "$12", "5%", "lots", True, [12], ())),
        *((typed, TOKENS) for typed in (float("nan"), float("inf"), Decimal("sNaN"), "9" * 5000)),
        *((typed, TOKENS) for typed in ("10²", "1½", "1e99", (1000, 2000), np.array([1, 2]))),
        pytest.param(10**5000, TOKENS, id="huge"),
        ("2 tokens", DOLLARS),
    ],
    ids=lambda value: str(value)[:12],
)
def test_anything_else_is_unclear(typed, unit):
    with pytest.raises(Unclear, match="Give one number"):
        unit.read(typed)


@given(st.integers(0, 10**12), st.sampled_from([",", " ", "", "٬"]))
def test_any_grouped_count_reads_back(number, separator):
    assert TOKENS.read(f"{number:,}".replace(",", separator)) == number


@given(st.text("0123456789۱۲,. ٫k$e-", max_size=12), st.sampled_from([TOKENS, DOLLARS]))
def test_any_text_is_a_number_or_unclear(typed, unit):
    try:
        assert isinstance(unit.read(typed), Fraction)
    except Unclear as question:
        assert unit.name in str(question)
