"""Notebook 1: measure usage."""

from typing import Any

from lesson_kit.core.usage import INPUT_PARTS, Usage
from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.question import TOKENS, TURN, Function, Mistake, Number, Question

_FIELDS = (*INPUT_PARTS, "output_tokens")
_READS = "Tokens read from the cache cost less, but they are still in the request."
_WRITES = "Tokens written to the cache were sent in this request too."
_UNCACHED = "`input_tokens` leaves out all that was read from the cache or written to it."
_REPLY = "The reply is not part of this request. It is sent with the next one."

# Wrong ways to get a request's size from a usage.
SIZE_MISTAKES = [
    Mistake(bank.INPUT_ALONE, lambda usage: usage.input_tokens, _UNCACHED),
    Mistake(
        bank.CACHE_OUTSIDE,
        lambda usage: usage.input_tokens + (usage.cache_creation_input_tokens or 0),
        _READS,
    ),
    Mistake(
        bank.WRITES_LEFT_OUT,
        lambda usage: usage.input_tokens + (usage.cache_read_input_tokens or 0),
        _WRITES,
    ),
    Mistake(bank.OUTPUT_IN_SIZE, lambda usage: request_size(usage) + usage.output_tokens, _REPLY),
    Mistake(
        "the cache fields are always numbers",
        lambda usage: sum(getattr(usage, part) for part in INPUT_PARTS),
        "A cache field can be `None`, and Python cannot add `None` to a number.",
    ),
]


def cached_usage(draw: Draw) -> Usage:
    """A request from the middle of a session with caching on."""
    return Usage(
        input_tokens=draw.number(3, 60),
        cache_read_input_tokens=draw.number(8_000, 90_000),
        cache_creation_input_tokens=draw.number(600, 6_000),
        output_tokens=draw.number(70, 400),
    )


def sdk_usages(usage: Usage) -> list[Any]:
    """`usage` as the SDK's own object: first whole, then with cache fields that are None."""
    from anthropic.types import Usage as SdkUsage

    counts = {field: getattr(usage, field) for field in _FIELDS}
    # A real usage has more than its four counts, so adding up every field does not work.
    counts |= {"output_tokens_details": {"thinking_tokens": 0}, "service_tier": "standard"}
    _, read, written = INPUT_PARTS
    gaps = [[], [read], [written], [read, written]]
    return [SdkUsage.model_validate(counts | dict.fromkeys(gap)) for gap in gaps]


def request_size(usage: Any) -> Any:
    read = usage.cache_read_input_tokens or 0
    written = usage.cache_creation_input_tokens or 0
    return usage.input_tokens + read + written


@exercise(notebook=1)
def write_request_size(draw: Draw) -> Question:
    usage = cached_usage(draw)
    return Question(
        "Write `request_size(usage)`, which returns how many tokens a request held. `usage` is "
        "the SDK's object, so you read a field as `usage.input_tokens`. Either cache field can "
        "be `None`.",
        Function(request_size, lambda: [(one,) for one in sdk_usages(usage)], SIZE_MISTAKES),
        hint="Three fields make up the size, and `None or 0` is `0`.",
        solution="The size is the sum of the three kinds of input. A missing one counts as zero.",
    )


@exercise(notebook=1)
def tallest_step(draw: Draw) -> Question:
    turn, tokens = draw.number(3, 17), draw.number(18_000, 34_000)
    lesser = draw.pick([other for other in range(3, 19) if abs(other - turn) > 2])
    session = draw.session(20, {turn: tokens, lesser: tokens // 4})
    before, after = session.sizes[turn - 2 : turn]
    last = "The last bar is tallest because it holds everything. Look for a tall step."
    early = "That turn's reply asked for the file. The result is sent in the next request."
    mistakes = [
        Mistake("the tallest bar is the biggest addition", 20, last),
        Mistake("a result is in the request that asked for it", turn - 1, early),
    ]
    return Question(
        "The chart below shows another session, in which the agent read a very large file. Which "
        "turn's request is the first to hold that file?",
        Number(turn, TURN, mistakes),
        hint="Compare each bar with the one on its left.",
        solution=f"From turn {turn - 1} to turn {turn} the request jumps from {before:,} to "
        f"{after:,} tokens. It never comes back down: every later request sends the file again.",
        chart=session,
    )


@exercise(notebook=1)
def is_it_growing(draw: Draw) -> Question:
    early, late = draw.number(2, 5), draw.number(12, 20)
    first = Usage(draw.number(3, 9), draw.number(1_100, 4_000), draw.number(200, 900))
    last = Usage(draw.number(10, 19), draw.number(20_000, 80_000), draw.number(1_000, 5_000))
    rows = "\n".join(
        f"| {turn} | {usage.input_tokens} | {usage.cache_read_input_tokens:,} "
        f"| {usage.cache_creation_input_tokens:,} |"
        for turn, usage in ((early, first), (late, last))
    )
    fresh, read, written = (getattr(last, part) - getattr(first, part) for part in INPUT_PARTS)
    tiny = "Your friend watched that column too. With caching on, it always stays tiny."
    largest = "That is the growth of the largest column. The other two count as well."
    mistakes = [
        Mistake(bank.INPUT_ALONE, fresh, tiny),
        Mistake(bank.CACHE_OUTSIDE, fresh + written, _READS),
        Mistake(bank.WRITES_LEFT_OUT, fresh + read, _WRITES),
        Mistake("the cache read is the whole request", read, largest),
    ]
    return Question(
        '"Good news," says your friend. "I turned caching on, and the context has stopped '
        'growing."\n\n| turn | `input_tokens` | cache read | cache write |\n|--:|--:|--:|--:|\n'
        f"{rows}\n\nBy how many tokens did the request grow from turn {early} to turn {late}?",
        Number(last.size - first.size, TOKENS, mistakes),
        hint="Add up each row first.",
        solution=f"The rows add up to {first.size:,} and {last.size:,}, so the request grew by "
        f"{last.size - first.size:,}. Caching moved the growth to another column.",
    )


@exercise(notebook=1)
def three_part_sum(draw: Draw) -> Question:
    usage = cached_usage(draw)
    rows = "\n".join(f"| `{field}` | {getattr(usage, field):,} |" for field in _FIELDS)
    parts = " + ".join(f"{getattr(usage, part):,}" for part in INPUT_PARTS)
    mistakes = [one._replace(answer=one.answer(usage)) for one in SIZE_MISTAKES[:4]]
    return Question(
        "A response comes back with this usage. How big was the request?\n\n"
        f"| usage | tokens |\n|:--|--:|\n{rows}",
        Number(usage.size, TOKENS, mistakes),
        hint="Look at the names. How many of them end in `input_tokens`?",
        solution=f"Add the three kinds of input: {parts} = {usage.size:,}. The reply is output, "
        "so it is not counted.",
    )


@exercise(notebook=1)
def characters_over_four(draw: Draw) -> Question:
    characters = draw.number(2_400, 9_600, step=4)
    fresh, read, written = draw.number(3, 60), draw.number(6_000, 30_000), draw.number(300, 2_000)
    guess, size = characters // 4, fresh + read + written
    quarter = "You subtracted the characters. Your friend's guess was a quarter of that."
    mistakes = [
        Mistake(bank.OVER_FOUR, guess, "That is the guess. How far is it from the real size?"),
        Mistake(bank.INPUT_ALONE, guess - fresh, _UNCACHED),
        Mistake(bank.WRITES_LEFT_OUT, fresh + read - guess, _WRITES),
        Mistake("a character is a token", size - characters, quarter),
    ]
    return Question(
        f"A friend adds up the text in `messages`, gets {characters:,} characters, and divides by "
        f"four. Then the usage arrives: {fresh:,} uncached tokens, {read:,} read from the cache "
        f"and {written:,} written to it.\n\nHow many tokens did your friend miss?",
        Number(size - guess, TOKENS, mistakes),
        hint="Work out two sizes, the guessed one and the measured one. Then subtract.",
        solution=f"The guess is {characters:,} ÷ 4 = {guess:,}. The request was {fresh:,} + "
        f"{read:,} + {written:,} = {size:,}, so the guess missed {size - guess:,}. It left out "
        "the system prompt, the tools and their results.",
    )
