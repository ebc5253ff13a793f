"""Notebook 4: why the budget sits far below the window."""

import copy
import json
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.prices import Rates, charge
from lesson_kit.core.text import several
from lesson_kit.core.usage import Usage
from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.bank.usage import SIZE_MISTAKES, request_size, sdk_usages
from lesson_kit.course.question import (
    DOLLARS,
    PERCENT,
    TOKENS,
    TURN,
    Code,
    Function,
    Mistake,
    Number,
    Question,
    Wrong,
    attempt,
    quoted,
)

# The questions state these, so that neither a price update nor another model moves an answer.
RATES = Rates(Decimal(4), Decimal(20), cache_read=Decimal("0.20"), cache_write=Decimal(5))
WINDOW, BUDGET = 1_000_000, 150_000


def price(usage: Usage) -> Fraction:
    return Fraction(charge(usage, RATES).total)


@exercise(notebook=4)
def cost_of_a_turn(draw: Draw) -> Question:
    size, new = draw.number(300_000, 900_000, step=5_000), draw.number(5_000, 15_000, step=2_500)
    cost = price(Usage(size))
    only_new = "That pays for the new tokens only. The whole request is billed, every turn."
    twice = f"The {size:,} already includes the new tokens, so you counted those twice."
    mistakes = [
        Mistake(bank.SENT_ONCE, price(Usage(new)), only_new),
        Mistake("what a turn adds is extra to its request", price(Usage(size + new)), twice),
        Mistake("prices are per thousand tokens", cost * 1_000, "The price is for a million."),
    ]
    return Question(
        f"A session has grown large. This turn adds {new:,} tokens, which brings the request to "
        f"{size:,}. Input costs ${RATES.input} per million tokens, and caching is off.\n\n"
        "What does the input of this one turn cost?",
        Number(cost, DOLLARS, mistakes),
        hint="How many millions of tokens does this request hold?",
        solution=f"{size:,} tokens × ${RATES.input} per million = {DOLLARS.show(cost)}. The next "
        "turn costs that again, and a little more.",
    )


def over_budget(usage: Any, budget: int) -> Any:
    read = usage.cache_read_input_tokens or 0
    written = usage.cache_creation_input_tokens or 0
    return usage.input_tokens + read + written > budget


@exercise(notebook=4)
def write_budget_check(draw: Draw) -> Question:
    fresh, written = draw.number(20_000, 30_000), draw.number(5_000, 9_000)
    usage = Usage(fresh, draw.number(60_000, 90_000), written, output_tokens=300)

    def cases() -> list[tuple[Any, ...]]:
        # Budgets on both sides of each wrong size, so that each mistake shows itself.
        whole, *with_gaps = sdk_usages(usage)
        budgets = [usage.input_tokens - 1, usage.size + usage.output_tokens]
        budgets += [usage.input_tokens, usage.size - usage.cache_read_input_tokens]
        budgets += [usage.size - 1, usage.size + 1, usage.size]
        edges = [(one, request_size(one) - less) for one in with_gaps for less in (0, 1)]
        return [(whole, budget) for budget in budgets] + edges

    mistakes = [
        one._replace(answer=lambda usage, budget, size=one.answer: size(usage) > budget)
        for one in SIZE_MISTAKES
    ]
    equal = Mistake(
        "reaching the budget is passing it",
        lambda usage, budget: request_size(usage) >= budget,
        "A request of exactly the budget is not over it.",
    )
    return Question(
        "Write `over_budget(usage, budget)`. It returns `True` if the request was larger than "
        "`budget` tokens, and `False` if not. `usage` is the SDK's object. Caching may be on, and "
        "either cache field can be `None`.",
        Function(over_budget, cases, [*mistakes, equal]),
        hint="A request's size is the sum of three fields, as in notebook 1.",
        solution="Compare the three-part sum with the budget. With `input_tokens` alone, an agent "
        "that uses the cache would never compact.",
    )


def compact(ask: Code, task: str, messages: list[Any]) -> list[Any]:
    question = "Summarise what you did, what you found and what is left. Do not call a tool."
    response = ask([*messages, {"role": "user", "content": question}])
    summary = "".join(block.text for block in response.content if block.type == "text")
    if response.stop_reason != "end_turn" or not summary.strip():
        return messages  # no whole summary: keep the history, and try again next turn
    return [{"role": "user", "content": f"{task}\n\nYour summary of the work so far:\n{summary}"}]


_TASK = "Audit the orders, and list the customers that we overcharged."
_FILES_READ = 30
_SUMMARY = "\n".join(
    [
        "What I found:",
        *(
            f'- orders_{n}.csv has {7 * n + 40} rows, and "total" is wrong in {n}.'
            for n in range(400)
        ),
        "What is left: write the list.",
    ]
)
_A_LIST = 'a list of messages, like `[{"role": "user", "content": "..."}]`'
_THINKING = {"type": "thinking", "thinking": "", "signature": "old-signature"}


def _long_history() -> list[Json]:
    history: list[Json] = [{"role": "user", "content": _TASK}]
    for n in range(_FILES_READ):
        use = {"type": "tool_use", "id": f"old-call-{n}", "name": "next_file", "input": {}}
        rows = f"{'order,total ' * 1_000}old-result-{n}."
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": rows}
        history += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return history


def _asking(content: list[Json], stop_reason: str = "end_turn") -> tuple[Code, list[Any]]:
    """An `ask` that gives this reply first and a whole summary afterwards, and what it is sent."""
    from anthropic.types import Message

    requests: list[Any] = []

    def ask(messages: Any) -> Message:
        said, ending = (blocks(_SUMMARY), "end_turn") if requests else (content, stop_reason)
        requests.append(copy.deepcopy(messages))
        response = {"id": "msg_1", "type": "message", "role": "assistant", "model": COURSE_MODEL}
        rest = {"stop_reason": ending, "usage": {"input_tokens": 90_000, "output_tokens": 2_000}}
        return Message.model_validate({**response, **rest, "content": said})

    return ask, requests


def _as_json(messages: Any) -> list[Json]:
    plain: list[Json] = json.loads(json.dumps(messages, default=lambda block: block.to_dict()))
    return plain


def _refusal(messages: Any) -> str:
    """Why the API would refuse `messages`, if it would."""
    from lesson_kit.counting.request import Unreadable, read_request
    from lesson_kit.offline.validation import Refusal, accept

    try:
        accept(read_request({"model": COURSE_MODEL, "messages": _as_json(messages)}))
    except (Refusal, Unreadable) as fault:
        return f"The API would refuse those messages: {quoted(fault)}."
    return ""


def _as_sent(messages: Any) -> list[Json]:
    """`messages` as plain JSON, or nothing if the API could not read them."""
    with suppress(AttributeError, LookupError, TypeError):
        sent = _as_json(messages)
        if all(one["role"] and blocks(one["content"]) for one in sent):
            return [one | {"text": text_of(one["content"])} for one in sent]
    return []


def _holds_the_summary(text: str) -> bool:
    """Whether every line is there, in any wrapping that the scripted model can read too."""
    from lesson_kit.offline.scripts.conversation import unwrapped  # loads the simulated API

    return bool(re.search(r"\W*".join(map(re.escape, _SUMMARY.splitlines())), unwrapped(text)))


def _judge_request(requests: list[Any]) -> None:
    if len(requests) != 1:
        raise Wrong(f"Call `ask` once, for the summary. You called it {len(requests)} times.")

    def wrong(why: str, misconception: str = "") -> Wrong:
        given = several(len(sent), "message") if sent else quoted(repr(requests[0]))
        expected = f"the {2 * _FILES_READ + 1} messages of the history, and your question"
        return Wrong(f"{why}\n\n- `ask` was given: {given}\n- Expected: {expected}", misconception)

    if not (sent := _as_sent(requests[0])):
        raise wrong(f"Give `ask` {_A_LIST}.")
    parts = [block for message in sent for block in blocks(message["content"])]
    results = set(re.findall(r"old-result-\d+\.", str(parts)))
    if "order,total" in str(parts) and not any(part["type"] == "tool_result" for part in parts):
        raise wrong(
            "You sent the history as one text. A real model could summarise that, but none of it "
            "would come from the cache, and our script cannot read it. Send `messages` as they are."
        )
    if len(results) < _FILES_READ or _TASK not in sent[0]["text"]:
        why = "The model can summarise only what you send, so give `ask` all of `messages`."
        raise wrong(why, "the API remembers the conversation" if len(sent) == 1 else "")
    if "summar" not in sent[-1]["text"].lower() or sent[-1]["role"] != "user":
        raise wrong("After `messages`, add a user message with the word “summary” or “summarise”.")
    if refusal := _refusal(requests[0]):
        raise wrong(refusal)


def _judge_new_history(returned: Any) -> None:
    def wrong(why: str, misconception: str = "") -> Wrong:
        expected = quoted([{"role": "user", "content": "the task, and then the whole summary"}])
        beside = f"- It returned: {quoted(repr(returned))}\n- Expected: {expected}"
        return Wrong(f"{why}\n\n{beside}", misconception)

    if not (isinstance(returned, list) and (kept := _as_sent(returned))):
        raise wrong(f"Return {_A_LIST}.")
    text = "".join(message["text"] for message in kept)
    if "old-call" in str(kept) or "old-result" in str(kept):
        why = "Old tool calls or results are still there. Keep only the task and the summary."
        raise wrong(why, "a summary is added to the history")
    if "old-signature" in str(kept) or "TextBlock(" in text or _SUMMARY[:12] not in text:
        raise wrong("Keep the summary: the `.text` of each block whose `.type` is `'text'`.")
    if str([_SUMMARY]) in text:
        raise wrong('The summary is still a Python list. Join its texts, with `"".join(...)`.')
    if not _holds_the_summary(text):
        raise wrong("Keep the whole summary. What you cut from it, the model has forgotten.")
    if _TASK not in text:
        why = "The task is missing. Keep its exact words, since a summary may change them."
        raise wrong(why, "a summary keeps everything")
    if kept[0]["role"] != "user" or kept[-1]["role"] != "user":
        raise wrong("The new list must start and end with a user message, or the API refuses it.")
    if refusal := _refusal(returned):
        raise wrong(refusal)


def _loses_the_work(function: Code, content: list[Json], stop_reason: str) -> bool:
    """Whether this reply leaves the agent with neither its history nor a whole summary."""
    with suppress(Exception):  # to stop with an error is safe too
        kept = _as_sent(function(_asking(content, stop_reason)[0], _TASK, _long_history()))
        text = "".join(message["text"] for message in kept)
        return "old-result-0." not in str(kept) and not _holds_the_summary(text)
    return False


def _leaves_its_question(function: Code) -> bool:
    with suppress(Exception):
        kept = _as_sent(function(_asking([_THINKING], "end_turn")[0], _TASK, _long_history()))
        return "old-result-0." in str(kept) and bool(kept[-1]["text"])
    return False


def _judge_compaction(function: Code) -> str | None:
    for thinking in ([], [_THINKING]):
        ask, requests = _asking(thinking + blocks(_SUMMARY))
        try:
            returned = attempt(function, ask, _TASK, _long_history())
        except Wrong as crash:
            why = "The first block can be thinking. Take the blocks whose `.type` is `'text'`."
            raise Wrong(why if thinking else "", crash=crash.verdict.warning) from None
        _judge_request(requests)
        _judge_new_history(returned)
    # What follows is only advice, so that no mark changes in a class that was not asked for it.
    start, end = blocks(_SUMMARY[:500]), blocks(_SUMMARY[500:])
    for reply, content, stop_reason in [
        ("is cut at `max_tokens`", start, "max_tokens"),
        ("has no text", [_THINKING], "end_turn"),
        ("is a tool call", [*blocks("One more file."), *_long_history()[1]["content"]], "tool_use"),
        ("has two text blocks", start + end, "end_turn"),
    ]:
        if _loses_the_work(function, content, stop_reason):
            return f"But if a real model's reply {reply}, yours loses the work so far."
    if _leaves_its_question(function):
        return (
            "But when yours keeps the history, your question is still in it. The model would "
            "answer that, and the loop would return a summary as its final answer. Give `ask` a "
            "new list, and do not change `messages`."
        )
    return None


@exercise(notebook=4)
def write_compaction(draw: Draw) -> Question:
    return Question(
        "Write `compact(ask, task, messages)`. `ask(messages)` sends a request and returns the "
        "SDK's response. `task` is the text of the user's task.\n\n"
        "1. Call `ask` with the history and one more user message, which asks for a summary. "
        "Use the word “summary” or “summarise”, because the scripted model looks for it.\n"
        "2. Take the text of the response. It may have a thinking block before its text block.\n"
        "3. Return a new list with one user message, which holds the task and the summary.\n\n"
        "With a real model, also return `messages` unchanged if the response has no text, or if "
        'its `stop_reason` is not `"end_turn"`. You can pass the check without this.',
        Function(compact, judge=_judge_compaction),
        hint='Send `[*messages, {"role": "user", "content": "Summarise ..."}]`. In '
        '`response.content`, keep each block whose `.type` is `"text"`.',
        solution="The whole history is sent once more. After that, only the task and the summary.",
    )


@exercise(notebook=4)
def when_it_compacts(draw: Draw) -> Question:
    turn, size = draw.number(6, 15), draw.number(21_000, 60_000, step=1_000)
    growth = draw.number(2_000, 7_000, step=500)

    def first_turn_over(limit: int, start: int) -> int:
        return turn + (limit - start) // growth + 1

    crossing = first_turn_over(BUDGET, size)
    more = crossing - turn
    window = "That is when the window would be full. The budget is passed long before."
    started = f"The request does not start from nothing. It is already {size:,} tokens."
    under = f"That request is {size + (more - 1) * growth:,} tokens, which is not over."
    from_now = f"That is how many more turns it takes. Add them to turn {turn}."
    mistakes = [
        Mistake(bank.WINDOW_FOR_BUDGET, first_turn_over(WINDOW, size), window),
        Mistake(bank.EMPTY_CONTEXT, first_turn_over(BUDGET, 0), started),
        Mistake("reaching the budget is passing it", crossing - 1, under),
        Mistake("turns are counted from now", more, from_now),
    ]
    return Question(
        f"The agent compacts once a request is larger than its budget of {BUDGET:,} tokens. The "
        f"window is {WINDOW:,}. Request {turn} is {size:,} tokens, and each turn adds {growth:,}."
        "\n\nWhich is the first turn whose request is over the budget?",
        Number(crossing, TURN, mistakes),
        hint=f"How many more turns use up the room that is left? Add them to turn {turn}.",
        solution=f"There is room for {BUDGET - size:,} more tokens. It takes {more} more turns to "
        f"pass that, so request {crossing} is the first one over, at {size + more * growth:,}.",
    )


@exercise(notebook=4)
def cost_with_a_cache(draw: Draw) -> Question:
    read, written = draw.number(500_000, 900_000, step=10_000), draw.number(20_000, 60_000, 2_000)
    fresh = draw.number(3, 60)
    cost = price(Usage(fresh, read, written))
    one_row = "That is only the uncached row. The other two are billed as well."
    reads = "A cache read is cheap, but it is not free, and there are many tokens to read."
    writes = "Writing to the cache is billed too, and costs more than uncached input."
    no_cache = "That is the cost with no cache. Here each row has its own price."
    mistakes = [
        Mistake(bank.INPUT_ALONE, price(Usage(fresh)), one_row),
        Mistake(bank.CACHE_FREE, price(Usage(fresh, 0, written)), reads),
        Mistake(bank.WRITES_LEFT_OUT, price(Usage(fresh, read)), writes),
        Mistake("all input has one price", price(Usage(fresh + read + written)), no_cache),
    ]
    return Question(
        "A long session has caching on. What does the input of this turn cost?\n\n"
        "| input | tokens | per million |\n|:--|--:|--:|\n"
        f"| uncached | {fresh} | ${RATES.input:.2f} |\n"
        f"| read from the cache | {read:,} | ${RATES.cache_read:.2f} |\n"
        f"| written to the cache | {written:,} | ${RATES.cache_write:.2f} |",
        Number(cost, DOLLARS, mistakes),
        hint="Work out the cost of each row, then add.",
        solution=f"The reads cost {DOLLARS.show(price(Usage(0, read)))}, the writes cost "
        f"{DOLLARS.show(price(Usage(0, 0, written)))}, and the uncached tokens cost far less than "
        f"a cent. Together: {DOLLARS.show(cost)}.",
    )


@exercise(notebook=4)
def share_of_the_task(draw: Draw) -> Question:
    task, prefix = draw.number(900, 2_400, step=50), draw.number(900, 1_200, step=50)
    read, rest = draw.number(30_000, 70_000, step=500), draw.number(3_000, 6_000, step=500)
    size = read + rest
    share, first_share = Fraction(100 * task, size), Fraction(100 * task, task + prefix)
    grown = "That was its share of the first request. The request has grown since then."
    mistakes = [
        Mistake(bank.FIRST_BAR, first_share, grown),
        Mistake(bank.CACHE_OUTSIDE, Fraction(100 * task, rest), "Count the cached tokens too."),
        Mistake("a fraction is a percentage", share / 100, "Multiply that fraction by 100."),
    ]
    key = Number(share, PERCENT, mistakes)
    return Question(
        f"You describe a task with care, in {task:,} tokens. The first request is "
        f"{task + prefix:,} tokens. Twenty turns later a request holds {read:,} tokens read from "
        f"the cache and {rest:,} others.\n\n"
        "What percentage of that late request is your task?",
        key,
        hint="The task is as long as before. How long is the request now?",
        solution=f"The request is {read:,} + {rest:,} = {size:,} tokens. {task:,} ÷ {size:,} is "
        f"{key.shown}. At the start it was {float(first_share):.0f}%.",
    )


@exercise(notebook=4)
def room_for_the_reply(draw: Draw) -> Question:
    fresh, written = draw.number(3, 60), draw.number(600, 6_000)
    read = draw.number(900_000, 985_000)
    size = fresh + read + written
    cached = "The cache saves money, but not room. Cached tokens fill the window too."
    mistakes = [
        Mistake(bank.INPUT_ALONE, WINDOW - fresh, "The window holds all three kinds of input."),
        Mistake(bank.CACHE_OUTSIDE, WINDOW - fresh - written, cached),
        Mistake("the reply has a window of its own", WINDOW, "Input and output share one window."),
    ]
    return Question(
        f"An agent has no budget, only a window of {WINDOW:,} tokens. Its request holds {fresh} "
        f"uncached tokens, {read:,} read from the cache and {written:,} written to it.\n\n"
        "How many tokens of the window are left for the reply?",
        Number(WINDOW - size, TOKENS, mistakes),
        hint="The reply gets whatever the request leaves.",
        solution=f"The request is {size:,} tokens, which leaves {WINDOW:,} − {size:,} = "
        f"{WINDOW - size:,}. The model's thinking has to fit in there too.",
    )
