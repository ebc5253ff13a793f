import pytest
from anthropic.types import Usage as SdkUsage

import lesson_kit as kit


def test_size_is_the_sum_of_three_parts():
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": 180_000,
        "cache_creation_input_tokens": 500,
        "output_tokens": 70,
    }
    assert kit.request_size(usage) == kit.request_size(SdkUsage(**usage)) == 180_503


def test_cache_fields_may_be_none():
    assert kit.request_size(SdkUsage(input_tokens=12, output_tokens=5)) == 12


def test_the_split_by_lifetime_is_not_extra():
    lifetimes = {"ephemeral_5m_input_tokens": 60, "ephemeral_1h_input_tokens": 40}
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 100, "cache_creation": lifetimes}
    assert kit.request_size(usage) == 101


def test_with_iterations_the_context_is_the_last_message():
    iterations = [
        {"type": "message", "input_tokens": 1000},
        {"type": "advisor_message", "input_tokens": 5000},
        {"type": "message", "input_tokens": 1200},
    ]
    assert kit.request_size({"input_tokens": 2200, "iterations": iterations}) == 1200


@pytest.mark.parametrize(
    "usage",
    [None, 12, "usage", {}, {"usage": {"input_tokens": 1}}, {"input_tokens": -1},
     {"input_tokens": 1.5}, {"input_tokens": "many"}],
)  # fmt: skip
def test_something_else_is_never_a_size_of_zero(usage):
    with pytest.raises(kit.KitError, match="usage"):
        kit.request_size(usage)
