"""Notebook 5: estimate twenty turns."""

from numbers import Real

from lesson_kit.analysis.estimate import pencil_rule as total_by_pencil
from lesson_kit.core.usage import Usage
from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.bank.budget import RATES, price
from lesson_kit.course.question import (
    DOLLARS,
    TOKENS,
    Code,
    Function,
    Mistake,
    Number,
    Question,
    Wrong,
    attempt,
    call,
)

CAP_STEP = 100


def _bar_mistakes(first: int, last: int, turns: int) -> list[Mistake]:
    alone = "That is the last request alone. Every earlier one was sent and billed too."
    flat = f"That is the first request times {turns}, as if the history never grew."
    tall = f"That is the last request times {turns}. The early ones were much smaller."
    return [
        Mistake(bank.LAST_BAR, last, alone),
        Mistake(bank.FIRST_BAR, first * turns, flat),
        Mistake("every request is the size of the last", last * turns, tall),
    ]


@exercise(notebook=5)
def sum_of_the_bars(draw: Draw) -> Question:
    # Sessions differ severalfold in size, so that a neighbour's answer seldom fits.
    tallest = draw.pick([14, 19, 26, 35, 47, 63, 85]) * 1_000
    big_reads = {
        draw.number(4, 9): tallest + draw.number(0, 4_000),
        draw.number(11, 17): tallest * draw.number(30, 70) // 100,
    }
    session = draw.session(20, big_reads)
    sizes, total = session.sizes, session.tokens_sent
    return Question(
        "Each bar is one request. About how many input tokens did the whole session send?",
        Number(total, TOKENS, _bar_mistakes(sizes[0], sizes[-1], 20), within_percent=15),
        hint="Split the bars into three groups of similar height. For each group, multiply its "
        "middle bar by the number of bars.",
        solution=f"The session sent every bar, so add them up. The 20 bars average {total // 20:,} "
        f"and add up to {total:,}, or {total / sizes[-1]:.0f} times the last.",
        chart=session,
    )


@exercise(notebook=5)
def pencil_rule(draw: Draw) -> Question:
    first, last = draw.number(1_000, 3_000, step=100), draw.number(24_000, 140_000, step=1_000)
    total = total_by_pencil(20, first, last)
    return Question(
        f"Use only a pencil for this one. A session's first request is {first:,} tokens, and its "
        f"20th is {last:,}. In between it grew evenly.\n\nAbout how many input tokens did it send?",
        Number(total, TOKENS, _bar_mistakes(first, last, 20), within_percent=5),
        hint="How tall is the average bar?",
        solution=f"The average bar is halfway between the first and the last: "
        f"{(first + last) // 2:,}. Twenty of those make {total:,}.",
    )


@exercise(notebook=5)
def twice_the_turns(draw: Draw) -> Question:
    first, growth = draw.number(1_000, 1_500, step=100), draw.number(800, 5_000, step=100)
    last = first + growth * 39
    twenty = total_by_pencil(20, first, first + growth * 19)
    forty = total_by_pencil(40, first, last)
    bigger = "The second twenty requests are far bigger than the first twenty."
    mistakes = [Mistake("twice the turns cost twice as much", 2 * twenty, bigger)]
    return Question(
        f"A session starts at {first:,} tokens and grows by {growth:,} each turn. Its first 20 "
        f"requests send {twenty:,} tokens in all.\n\n"
        "Tomorrow's job is the same, but runs for 40 turns. How many tokens does it send?",
        Number(forty, TOKENS, mistakes + _bar_mistakes(first, last, 40)[::2], within_percent=10),
        hint="The staircase gets twice as wide. What happens to its height?",
        solution=f"Request 40 is {last:,} tokens, so the total is 40 × ({first:,} + {last:,}) ÷ 2 "
        f"= {forty:,}. Twice as wide and twice as tall makes about four times as much.",
    )


@exercise(notebook=5)
def price_the_session(draw: Draw) -> Question:
    first, last = draw.number(1_000, 3_000, step=1_000), draw.number(31_000, 139_000, step=1_000)
    reply = draw.number(400, 900, step=50)
    sent, written = total_by_pencil(20, first, last), 20 * reply
    for_input, for_output = price(Usage(sent)), price(Usage(output_tokens=written))
    mistakes = [
        one._replace(answer=price(Usage(one.answer)) + for_output)
        for one in _bar_mistakes(first, last, 20)
    ]
    replies = "That is the input. The replies are short, but each of their tokens costs more."
    mistakes.append(Mistake("output is too small to bill", for_input, replies))
    return Question(
        f"Twenty requests grow evenly from {first:,} tokens to {last:,}. Each reply is {reply} "
        f"tokens. Input costs ${RATES.input} per million tokens and output costs ${RATES.output}. "
        "Caching is off.\n\nWhat is the bill?",
        Number(for_input + for_output, DOLLARS, mistakes, within_percent=1),
        hint="Find the sum of the requests and the sum of the replies. Each has its own price.",
        solution=f"Input: 20 × ({first:,} + {last:,}) ÷ 2 = {sent:,} tokens, or "
        f"{DOLLARS.show(for_input)}. Output: 20 × {reply} = {written:,} tokens, or "
        f"{DOLLARS.show(for_output)}. The bill is {DOLLARS.show(for_input + for_output)}.",
    )


def largest_cap(results: list[int], other: int, budget: int) -> int:
    for cap in range(max(results), 0, -100):
        if other + sum(min(result, cap) for result in results) <= budget:
            return cap
    raise ValueError("No cap makes this request fit.")


def _try_largest_cap(function: Code, results: list[int], other: int, budget: int) -> None:
    def size(cap: float) -> float:
        return other + sum(min(result, cap) for result in results)

    answer = attempt(function, results.copy(), other, budget)
    said = call(function, results, other, budget)
    is_number = isinstance(answer, Real) and not isinstance(answer, bool)
    if not (is_number and abs(answer) < 10**9):
        raise Wrong(f"{said} did not return a number of tokens.")
    cap = float(answer)
    said += f" gave {cap:,.0f}."
    if size(cap) - other > budget:
        why = "The request is still over the budget: it holds all the results at once."
        raise Wrong(f"{said} {why}", "a cap on each result caps the request")
    if size(cap + CAP_STEP + 1) - other > budget:
        why = "The request is still over the budget. Did you count `other`?"
        raise Wrong(f"{said} {why}", "tool results are the whole request")
    if size(cap) > budget:
        raise Wrong(f"{said} The request is still {size(cap) - budget:,.0f} over the budget.")
    if abs(cap - (budget - other) / len(results)) < 1:
        why = "Short results do not use their share, so the long ones can have more."
        raise Wrong(f"{said} {why}", "every result is as long as the cap")
    if size(cap + CAP_STEP + 1) <= budget:
        raise Wrong(f"{said} A larger cap would fit too.")


@exercise(notebook=5)
def under_the_budget(draw: Draw) -> Question:
    def case() -> tuple[list[int], int, int]:
        small = [draw.number(200, 900, step=50) for _ in range(4)]
        large = [draw.number(22_000, 45_000, step=500) for _ in range(2)]
        budget = draw.number(20_000, 40_000, step=1_000)
        return draw.shuffled(small + large), draw.number(3_000, 6_000, step=100), budget

    def judge(function: Code) -> None:
        for one in cases:
            _try_largest_cap(function, *one)

    cases = [case() for _ in range(3)]
    results, other, budget = cases[0]
    return Question(
        f"Bring this session under its budget of {budget:,} tokens. Its last request holds tool "
        f"results of `{results}` tokens, and {other:,} other tokens. A cap cuts each longer result "
        "down to the cap.\n\nWrite `largest_cap(results, other, budget)`. It returns the largest "
        f"cap, in tokens, at which the request fits. Up to {CAP_STEP} below that is close enough.",
        Function(largest_cap, judge=judge),
        hint="With a cap, a result takes `min(result, cap)` tokens. Start high, and lower the cap "
        "until the request fits.",
        solution="One way is to start with a cap that cuts nothing, and lower it step by step. For "
        f"this session that gives {largest_cap(*cases[0]):,}, and only two results lose anything.",
    )
