"""The tokens that the API puts around the text it is sent, fitted to recorded requests."""

from typing import NamedTuple

from lesson_kit.models import Claude, Family


class Framing(NamedTuple):
    request: int
    before_reply: int  # the share of `request` that follows the last block, and is never cached
    exchange: int  # each assistant and user pair
    tool: int
    round: int  # each reply that calls tools
    call: int  # with its result
    result: int  # the share of `exchange`, `round` and `call` that arrives with the result
    parameter: int
    output_format: int
    # Seen only on the 3.0 family, and assumed for the others.
    parallel: int = 25
    error: int = 8
    thinking_budget: int = 29
    thinking_block: int = 16


FRAMINGS: dict[Family, Framing] = {
    "3.0": Framing(7, 3, 6, 6, 2, 38, 12, 14, 82),
    "4.7": Framing(11, 5, 10, 7, 22, 22, 12, 17, 119),
    "4.8": Framing(6, 2, 4, 7, 2, 22, 5, 19, 120),
}


def tool_prompt(model: Claude, *, forced: bool) -> int:
    """The instructions that come with any list of tools, as Anthropic publishes them."""
    by_version = {
        (3, 0): (530, 281) if model.line == "opus" else (264, 340),
        (3, 5): (264, 355) if model.line == "haiku" else (313, 315),
        (3, 7): (313, 315),
        (4, 5): (496, 588),
        (4, 6): (497, 589),
        (4, 7): (675, 804),
        (4, 8): (290, 410),
        (5, 0): (354, 474) if model.line == "sonnet" else (286, 406),
        (5, 1): (286, 406),
    }
    nearest = max((known for known in by_version if known <= model.version), default=(3, 0))
    return by_version[nearest][forced]
