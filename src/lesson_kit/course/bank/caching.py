"""Notebook 6: break and repair the cache."""

from lesson_kit.core.text import dollars
from lesson_kit.core.usage import Usage
from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise, help_desk
from lesson_kit.course.bank.budget import RATES, price
from lesson_kit.course.bank.program import Program
from lesson_kit.course.question import (
    DOLLARS,
    Mistake,
    Number,
    Question,
)

STARTER = '''\
def support_bot(client, policy, customer, now, questions):
    """Answer one customer's questions in order, and return a list of the answers."""
    system = f"It is {now}. You are talking to {customer}.\\n\\n{policy}"
    messages, answers = [], []
    for question in questions:
        messages.append({"role": "user", "content": question})
        response = client.messages.create(
            model="claude-opus-5-5",
            max_tokens=16_000,
            system=system,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        if response.stop_reason != "end_turn":
            raise RuntimeError(f"The reply ended early: {response.stop_reason}")
        messages.append({"role": "assistant", "content": response.content})
        answers.append("".join(block.text for block in response.content if block.type == "text"))
    return answers
'''

SOLUTION = STARTER.replace(
    """    system = f"It is {now}. You are talking to {customer}.\\n\\n{policy}"\n""",
    """\
    system = [
        {"type": "text", "text": policy, "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": f"It is {now}. You are talking to {customer}."},
    ]
""",
)


@exercise(notebook=6)
def cache_the_support_bot(draw: Draw) -> Question:
    how = "The check runs your bot for all the customers, and reads every request that it sends."
    return Question(
        "`support_bot(client, policy, customer, now, questions)` holds one conversation, and "
        f"returns a list of its answers. There are {len(help_desk.CUSTOMERS)} customers, "
        f"{help_desk.MINUTES_APART} minutes apart. Each asks two questions. Change the bot so that "
        f"all of this costs at most **{dollars(help_desk.TARGET)}**.\n\n"
        "It must keep its model, and leave room for a long reply. Each request must hold the whole "
        "policy, the customer's name, the time, and that customer's conversation so far.",
        Program.of(SOLUTION, "support_bot", help_desk.judge, how),
        hint="Ask three questions. Is the start of every request the same? Is there a breakpoint "
        "just after that shared part? Does the cache last until the next customer comes?",
        solution="The policy comes first and has a breakpoint of its own, which lasts an hour. "
        "The name and the time come after it, where they can change without losing it.",
        starter=STARTER,
    )


@exercise(notebook=6)
def price_of_a_miss(draw: Draw) -> Question:
    held, new = draw.number(80_000, 180_000, step=5_000), draw.number(10_000, 30_000, step=2_500)
    missed, hit = price(Usage(0, 0, held + new)), price(Usage(0, held, new))
    reads = "Close, but before lunch those tokens would still have been billed as reads."
    whole = "That is the whole request. Some of it would have been paid for anyway."
    both = "The new tokens had never been cached, so they were written in both cases."
    mistakes = [
        Mistake(bank.CACHE_FREE, price(Usage(0, 0, held)), reads),
        Mistake("a miss costs the whole request", missed, whole),
        Mistake("new tokens can miss the cache", missed - price(Usage(0, held + new)), both),
    ]
    return Question(
        f"The cache held {held:,} tokens of a session when you went to lunch, and it expired. The "
        f"next request adds {new:,} tokens and writes all {held + new:,} to the cache. Per million "
        f"tokens, a write costs ${RATES.cache_write:.2f} and a read ${RATES.cache_read:.2f}.\n\n"
        "How much more did that request cost than it would have before lunch?",
        Number(missed - hit, DOLLARS, mistakes),
        hint="Which tokens would have been read, and what did each pay instead?",
        solution=f"The {held:,} old tokens were written, not read: {held:,} × "
        f"(${RATES.cache_write:.2f} − ${RATES.cache_read:.2f}) per million = "
        f"{DOLLARS.show(missed - hit)}.",
    )
