"""Notebook 9: a real agent's log."""

from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.question import (
    TOKENS,
    Mistake,
    Number,
    Question,
)


@exercise(notebook=9)
def what_the_result_added(draw: Draw) -> Question:
    before, reply = draw.number(20_000, 60_000, step=100), draw.number(400, 1_500, step=10)
    result, next_reply = draw.number(4_000, 15_000, step=50), draw.number(90, 350, step=10)
    after = before + reply + result
    growth = "That is all the growth. The model's own reply joined the history too."
    later = "Turn 8's reply came after its request. Subtract turn 7's reply instead."
    mistakes = [
        Mistake("all growth is tool results", after - before, growth),
        Mistake(bank.OUTPUT_IN_SIZE, after - before - next_reply, later),
    ]
    return Question(
        f"A log has these two lines, with one tool result between them.\n\n"
        f"    turn 7: request {before:,} tokens, reply {reply:,}\n"
        f"    turn 8: request {after:,} tokens, reply {next_reply:,}\n\n"
        "How many tokens was the result, with the few tokens around it?",
        Number(result, TOKENS, mistakes),
        hint="A request is the one before it, plus its reply, plus what arrived after that.",
        solution=f"{after:,} − {before:,} − {reply:,} = {result:,}.",
    )


@exercise(notebook=9)
def lines_are_not_requests(draw: Draw) -> Question:
    first = draw.number(18_000, 26_000, step=100)
    second = first + draw.number(2_000, 9_000, step=100)
    helper = draw.number(4_000, 9_000, step=100)
    lines = [("msg_a", "main", first)] * 2 + [("msg_b", "subagent", helper)]
    lines += [("msg_c", "main", second)] * 3
    rows = "\n".join(f"| {name} | {thread} | {size:,} |" for name, thread, size in lines)
    total = first + helper + second
    repeats = "That adds every line. A reply in several blocks repeats its usage on each."
    billed = "A subagent has a context of its own, but its tokens are sent and billed too."
    mistakes = [
        Mistake("every line of a log is a request", sum(size for _, _, size in lines), repeats),
        Mistake("a subagent's requests are free", first + second, billed),
        Mistake(bank.LAST_BAR, second, "That is only the last request."),
    ]
    return Question(
        "These are all the lines with a usage in a short Claude Code log. How many tokens did the "
        f"session send?\n\n| message id | thread | size |\n|:--|:--|--:|\n{rows}",
        Number(total, TOKENS, mistakes),
        hint="How many different message ids are there?",
        solution=f"Three ids are three requests: {first:,} + {helper:,} + {second:,} = {total:,}.",
    )
