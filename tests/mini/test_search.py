"""The short cuts that make a search quick never change its result."""

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from lesson_kit.mini.search import Matcher, searchable

PIECES = ["ab", "b", " ", "*", "?", "+", "{0}", "|", "(ab)", "[ab]", "(?i)", r"\w", r"\x61", r"\("]


@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_no_file_with_a_match_is_passed_over(pattern):
    try:
        compiled = regex.compile(pattern)
    except regex.error:
        return
    for text in ("", "a", "b", "AB", "ab", "aab", "a b", "ab(", "aa"):
        assert Matcher(pattern).may_match(text) or not compiled.search(text)


@pytest.mark.parametrize(
    "body",
    [
        '    text = """\ndef test_in_a_string():\n    pass\n"""',
        """    mark, text = '\"\"\"', \"\"\"\ndef test_in_a_string():\n    pass\n\"\"\"  # x""",
        "    a = 1\n# a comment at the margin\n    def test_nested():\n        pass",
        "    a = [\n1,\n]",
        "\tdef test_nested():\n\t\tpass",
    ],
)
def test_an_odd_layout_neither_adds_a_test_nor_hides_one(body):
    source = f"def test_first():\n{body}\n\n\ndef test_last():\n    pass"
    kept = searchable(source, "test_a.py", code_only=False, tests_only=True).split("\n")
    assert kept == ["def test_first():", *[""] * (body.count("\n") + 3), "def test_last():", ""]
