"""Notebook 3: where the tokens go."""

from lesson_kit.classroom import misconceptions as wrong
from lesson_kit.classroom.bank import exercise
from lesson_kit.classroom.draw import Draw
from lesson_kit.classroom.figures import TOKENS, TURN
from lesson_kit.classroom.question import Choice, Function, Mistake, Number, Question

NOTE_CHARACTERS = 200


@exercise(notebook=3)
def prefix_every_turn(draw: Draw) -> Question:
    skill, turns = draw.number(1_200, 6_000, step=50), draw.number(12, 40)
    used = draw.number(2, 4)
    return Question(
        f"You add a skill of {skill:,} tokens to the system prompt. The next job takes {turns} "
        f"turns, and the agent needs the skill in {used} of them. Caching is on.\n\n"
        "How many more tokens do that job's requests hold, all together?",
        Number(
            skill * turns,
            TOKENS,
            [
                Mistake(
                    wrong.SENT_ONCE,
                    skill,
                    "The system prompt is in every request. Caching only changes its price.",
                ),
                Mistake(
                    "the prefix counts only when it is used",
                    skill * used,
                    "The skill is sent whether or not the agent needs it.",
                ),
            ],
        ),
        hint="Which requests begin with the system prompt?",
        solution=f"All {turns} requests carry it: {skill:,} × {turns} = {skill * turns:,}.",
    )


@exercise(notebook=3)
def one_read_many_turns(draw: Draw) -> Question:
    tokens, turn = draw.number(18_000, 42_000, step=500), draw.number(3, 12)
    times = 20 - turn + 1
    return Question(
        f"The agent reads a long file. The result is {tokens:,} tokens, and request {turn} is the "
        "first to hold it. The job ends with request 20.\n\n"
        "How many tokens does this one read add to the whole session's input?",
        Number(
            tokens * times,
            TOKENS,
            [
                Mistake(
                    wrong.SENT_ONCE,
                    tokens,
                    "The file was read once, but it stays in the history and is sent again.",
                ),
                Mistake(
                    "a result costs the same whenever it arrives",
                    tokens * 20,
                    "The earliest requests were sent before the file was read.",
                ),
                Mistake(
                    "only the resending counts",
                    tokens * (times - 1),
                    f"Nearly. You counted the later requests, and request {turn} holds it too.",
                ),
            ],
        ),
        hint="Count the requests that hold the file, the first and the last included.",
        solution=f"Requests {turn} to 20 hold it. That is {times} requests, and {tokens:,} × "
        f"{times} = {tokens * times:,}.",
    )


@exercise(notebook=3)
def dearest_read(draw: Draw) -> Question:
    early, late = draw.number(2, 3), draw.number(17, 19)
    reads = {
        early: draw.number(2_000, 4_000, step=100),
        draw.number(4, 9): draw.number(11_000, 18_000, step=100),
        draw.number(10, 14): draw.number(15_000, 25_000, step=100),
        late: draw.number(26_000, 32_000, step=100),
    }
    sent = {turn: tokens * (21 - turn) for turn, tokens in reads.items()}
    dearest, runner_up = sorted(sent, key=lambda turn: -sent[turn])[:2]
    if sent[dearest] == sent[runner_up]:
        return dearest_read(draw)
    return Question(
        "A job of 20 requests has four large reads.\n\n| first sent in turn | tokens |\n|--:|--:|\n"
        + "\n".join(f"| {turn} | {reads[turn]:,} |" for turn in reads)
        + "\n\nYou may undo one of them. Which saves the most input over the job? Give its "
        "turn's number.",
        Number(
            dearest,
            TURN,
            [
                Mistake(
                    wrong.SENT_ONCE,
                    late,
                    "That read is the biggest, but it comes so late that few requests carry it.",
                ),
                Mistake(
                    "the earliest result always costs most",
                    early,
                    "That read is sent most often, but it is small. Both things matter.",
                ),
                *(
                    Mistake(
                        "the dearest read can be seen at a glance",
                        turn,
                        f"That one comes to {sent[turn]:,} tokens, and another comes to more.",
                    )
                    for turn in reads.keys() - {early, late, dearest}
                ),
            ],
        ),
        hint="For each read, multiply its tokens by the number of requests that hold it.",
        solution="Multiply each read by the requests that hold it.\n\n"
        + "\n".join(
            f"- Turn {turn}: {reads[turn]:,} × {21 - turn} = {sent[turn]:,}" for turn in reads
        ),
    )


def cap(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = limit // 2
    tail = limit - head
    return f"{text[:head]}\n[{len(text) - limit:,} characters cut]\n{text[-tail:]}"


def _cap_fault(result: object, text: str, limit: int) -> str:
    if not isinstance(result, str):
        return "did not return a string"
    if len(text) <= limit:
        return "" if result == text else "changed a text that was short enough"
    if len(result) > limit + NOTE_CHARACTERS:
        return "returned too much"
    if not result.startswith(text[: limit // 4]):
        return "lost the head"
    if not result.endswith(text[-(limit // 4) :]):
        return "lost the tail"
    return "" if set(result) - set(text) else "left no note"


@exercise(notebook=3)
def write_a_cap(draw: Draw) -> Question:
    # Only digits and semicolons, so that any other character must belong to the learner's note.
    log = "".join(f"{line};" for line in range(draw.number(4_000, 6_000)))
    limit = draw.number(1_000, 3_000, step=100)
    return Question(
        "Write `cap(text, limit)`. A text of at most `limit` characters comes back unchanged. A "
        "longer one keeps its head and its tail, about half of `limit` each, with a short note "
        "between them to say that something was cut.",
        Function(
            cap,
            [(log, limit), (log[:40], limit), (log[:limit], limit), (log, 10_000)],
            [
                Mistake(
                    "only the start of an output matters",
                    lambda text, limit: text[:limit],
                    "A test run puts its verdict at the very end, so keep both ends.",
                ),
                Mistake(
                    "only the end of an output matters",
                    lambda text, limit: text[-limit:],
                    "The start says what the output is, so keep both ends.",
                ),
                Mistake(
                    "the model can tell that text was cut",
                    lambda text, limit: (
                        text if len(text) <= limit else text[: limit // 2] + text[-limit // 2 :]
                    ),
                    "Without a note, the model believes that it has seen everything.",
                ),
                Mistake(
                    "every result needs cutting",
                    lambda text, limit: f"{text[: limit // 2]}[cut]{text[-limit // 2 :]}",
                    "Most results are short. Return those as they are.",
                ),
            ],
            fault=_cap_fault,
        ),
        hint="`text[:n]` is the head and `text[-n:]` is the tail. Deal with short texts first.",
        solution="A short text is left alone. A long one keeps both ends, and owns up to the cut.",
    )


@exercise(notebook=3)
def pick_the_remedy(draw: Draw) -> Question:
    lines = draw.number(2_400, 4_000, step=100)
    return Question(
        f"The agent must fix one short function, somewhere in the middle of a file of {lines:,} "
        "lines. Which plan shows it the function and keeps the context small?",
        Choice(
            "Search for the function's name, then read only those lines.",
            [
                Mistake(
                    "a cap keeps what matters",
                    "Read the whole file, and let the cap shorten the result.",
                    "The cap keeps the head and the tail. The function is in the part it cuts.",
                ),
                Mistake(
                    wrong.CACHE_OUTSIDE,
                    "Read the whole file, with caching turned on.",
                    "Caching lowers the price. The file still fills the context on every turn.",
                ),
                Mistake(
                    "cleaning up is as good as preventing",
                    "Read the whole file, and summarise the history ten turns later.",
                    "By then the file has been sent ten times, and the summary is billed too.",
                ),
            ],
        ),
        hint="Which plan never lets the rest of the file in?",
        solution="A search returns a line number, and a range returns a few dozen lines. What "
        "never enters the context is saved again on every later turn.",
    )
