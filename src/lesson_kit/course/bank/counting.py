"""Notebook 2: count before sending."""

from fractions import Fraction

from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.question import TOKENS, Choice, Mistake, Number, Question, Unit

ROWS = Unit("rows", ("row", "lines"))


@exercise(notebook=2)
def price_of_counting(draw: Draw) -> Question:
    mistakes = [
        Mistake(
            "counting is billed",
            "The input price a second time, since the same tokens are sent.",
            "The model never runs, and the count is not billed.",
        ),
        Mistake(
            "counting is local",
            "Nothing at all. The SDK counts on your own machine.",
            "The SDK has no tokenizer. It sends the request to the API, and waits.",
        ),
        Mistake(
            "counting adds to the context",
            "No money, but the counted text joins the context.",
            "The API keeps nothing from a count. The context is only what you send.",
        ),
    ]
    return Question(
        f"Before each of its {draw.number(20, 90)} turns, your agent calls `count_tokens` on the "
        "whole request. What does that cost you?",
        Choice("No money. Each call takes a round trip and counts against a rate limit.", mistakes),
        hint="Where does the counting happen? Does the model run?",
        solution="The API counts without running the model, and charges nothing. You still wait "
        "for its answer, so count before a large addition and read `usage` the rest of the time.",
    )


@exercise(notebook=2)
def csv_tokens(draw: Draw) -> Question:
    characters = draw.number(60_000, 480_000, step=1_000)
    sample, counted = 2_000, draw.number(1_200, 1_300)
    tokens = Fraction(characters * counted, sample)
    english = "Dividing by four gives too few even for English. Your sample shows what digits cost."
    several = "That is the number of characters. A token often covers more than one."
    mistakes = [
        Mistake(bank.OVER_FOUR, Fraction(characters, 4), english),
        Mistake("a character is a token", characters, several),
    ]
    return Question(
        f"A CSV file of sales figures has {characters:,} characters. You count only its first "
        f"{sample:,} characters and get {counted:,} tokens. The rest looks much the same.\n\n"
        "About how many tokens is the whole file?",
        Number(tokens, TOKENS, mistakes, within_percent=5),
        hint="How many times does the sample fit into the file?",
        solution=f"The file is {characters / sample:g} samples long, and {characters / sample:g} × "
        f"{counted:,} is about {round(tokens):,}. That is {sample / counted:.1f} characters per "
        f"token. Dividing by four gives only {characters // 4:,}.",
    )


@exercise(notebook=2)
def whole_request(draw: Draw) -> Question:
    messages, system = draw.number(1_500, 9_000), draw.number(200, 900)
    tools = draw.number(600, 2_500)
    size = messages + system + tools
    prefix = "The system prompt and the tool definitions are sent in every request too."
    unused = "The model reads every tool's definition, even if it never calls the tool."
    thrice = "All three counts include the messages. The request holds them only once."
    mistakes = [
        Mistake("the messages are the whole request", messages, prefix),
        Mistake("tool definitions take no tokens", messages + system, unused),
        Mistake("each count covers one part", size + 2 * messages, thrice),
    ]
    return Question(
        "You call `count_tokens` three times on the same conversation.\n\n"
        f"| you pass | tokens |\n|:--|--:|\n| `messages` | {messages:,} |\n"
        f"| `messages` and `system` | {messages + system:,} |\n"
        f"| `messages` and `tools` | {messages + tools:,} |\n\n"
        "Your agent sends all three. How big is its request?",
        Number(size, TOKENS, mistakes, within_percent=2),
        hint="Subtract the first row from the others to see what each part adds.",
        solution=f"The system prompt adds {system:,} and the tools add {tools:,}, so the request "
        f"is about {messages:,} + {system:,} + {tools:,} = {size:,}. One call with all three "
        "arguments would have told you.",
    )


@exercise(notebook=2)
def whole_part_or_none(draw: Draw) -> Question:
    budget, used = 150_000, draw.number(70_000, 120_000, step=1_000)
    spare, per_row = draw.number(10_000, 20_000, step=5_000), draw.pick([20, 25, 40, 50])
    rows = draw.number(9_000, 16_000, step=500)
    room = budget - used - spare
    history = "The conversation so far is in the request too. Subtract it from the budget."
    full = "That fills the whole budget, and leaves nothing for the later turns."
    tenth = "A tenth is the careful rule of `count_file`. Here you can use all the room."
    mistakes = [
        Mistake(bank.WINDOW_FOR_BUDGET, rows, "All of it fits the window, but not your budget."),
        Mistake(bank.EMPTY_CONTEXT, (budget - spare) // per_row, history),
        Mistake("the job ends with this read", (budget - used) // per_row, full),
        Mistake("a rule of thumb is the limit", (budget - used) // 10 // per_row, tenth),
        Mistake("a file goes in whole or not at all", 0, "There is room for a part of it."),
    ]
    return Question(
        f"Your budget is {budget:,} tokens and the request is already {used:,}. You want to keep "
        f"{spare:,} free for the rest of the job. Now the agent asks for a report of {rows:,} "
        f"rows, which counts as {rows * per_row:,} tokens.\n\n"
        "The whole report is too large. At most how many rows fit in the room that is left?",
        Number(room // per_row, ROWS, mistakes),
        hint="Find the room that is left, and the tokens in one row.",
        solution=f"The room is {budget:,} − {used:,} − {spare:,} = {room:,} tokens. A row takes "
        f"{per_row}, so {room // per_row:,} rows fit. Send a part, or let a tool do the adding up.",
    )


@exercise(notebook=2)
def other_tokenizer(draw: Draw) -> Question:
    old_count = draw.number(8_000, 60_000, step=100)
    old, new = Fraction(draw.number(47, 51), 10), Fraction(draw.number(34, 35), 10)
    characters = old_count * old
    one_model = "A count belongs to one model. The new model splits the same text differently."
    shorter = "Each token now covers less text, so the handbook needs more of them."
    four = "You found the characters. Now use this model's figure instead of four."
    mistakes = [
        Mistake("all models count alike", old_count, one_model),
        Mistake("shorter tokens mean fewer tokens", old_count * new / old, shorter),
        Mistake(bank.OVER_FOUR, characters / 4, four),
    ]
    return Question(
        f"Last year your team's handbook was {old_count:,} tokens, at {float(old)} characters per "
        f"token. You move to a newer model, which gets {float(new)} characters per token on the "
        "same text.\n\nNobody has changed a word. How many tokens is the handbook now?",
        Number(characters / new, TOKENS, mistakes, within_percent=3),
        hint="The number of characters has not changed. Find that first.",
        solution=f"The handbook has {old_count:,} × {float(old)} = {round(characters):,} "
        f"characters. Divided by {float(new)}, that is about {round(characters / new):,} tokens. "
        "When you change the model, count again.",
    )
