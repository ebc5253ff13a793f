"""Notebook 2: count before sending."""

from fractions import Fraction

from lesson_kit.classroom import misconceptions as wrong
from lesson_kit.classroom.bank import exercise
from lesson_kit.classroom.draw import Draw
from lesson_kit.classroom.figures import TOKENS, Unit
from lesson_kit.classroom.question import Choice, Mistake, Number, Question

ROWS = Unit("rows", ("row", "lines"))


@exercise(notebook=2)
def price_of_counting(draw: Draw) -> Question:
    return Question(
        f"Before each of its {draw.number(20, 90)} turns, your agent calls `count_tokens` on the "
        "whole request. What does that cost you?",
        Choice(
            "No money. Each call takes a round trip and counts against a rate limit.",
            [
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
            ],
        ),
        hint="Where does the counting happen? Does the model run?",
        solution="The API counts without running the model, and charges nothing. You still wait "
        "for its answer, so count before a large addition and read `usage` the rest of the time.",
    )


@exercise(notebook=2)
def csv_tokens(draw: Draw) -> Question:
    characters = draw.number(60_000, 480_000, step=1_000)
    sample, counted = 2_000, draw.number(1_200, 1_300)
    tokens = Fraction(characters * counted, sample)
    return Question(
        f"A CSV file of sales figures has {characters:,} characters. You count just its first "
        f"{sample:,} characters and get {counted:,} tokens. The rest looks much the same.\n\n"
        "About how many tokens is the whole file?",
        Number(
            tokens,
            TOKENS,
            [
                Mistake(
                    wrong.OVER_FOUR,
                    Fraction(characters, 4),
                    "Four is a rule of thumb for English. Your sample says what digits cost.",
                ),
                Mistake(
                    "a character is a token",
                    characters,
                    "That is the number of characters. A token often covers more than one.",
                ),
            ],
            within_percent=5,
        ),
        hint="How many times does the sample fit into the file?",
        solution=f"The file is {characters / sample:g} samples long, and {characters / sample:g} × "
        f"{counted:,} is about {round(tokens):,}. That is {sample / counted:.1f} characters to a "
        f"token. Dividing by four would have promised only {characters // 4:,}.",
    )


@exercise(notebook=2)
def whole_request(draw: Draw) -> Question:
    messages, system = draw.number(1_500, 9_000), draw.number(200, 900)
    tools = draw.number(600, 2_500)
    size = messages + system + tools
    return Question(
        "You call `count_tokens` three times on the same conversation.\n\n"
        f"| you pass | tokens |\n|:--|--:|\n| `messages` | {messages:,} |\n"
        f"| `messages` and `system` | {messages + system:,} |\n"
        f"| `messages` and `tools` | {messages + tools:,} |\n\n"
        "Your agent sends all three. Predict the size of its request.",
        Number(
            size,
            TOKENS,
            [
                Mistake(
                    wrong.PREFIX_LEFT_OUT,
                    messages,
                    "The system prompt and the tool definitions travel in every request too.",
                ),
                Mistake(
                    "tool definitions take no tokens",
                    messages + system,
                    "The model reads every tool's definition, whether or not it calls the tool.",
                ),
                Mistake(
                    "each count covers one part",
                    size + 2 * messages,
                    "All three counts include the messages. The request holds them only once.",
                ),
            ],
            within_percent=2,
        ),
        hint="Subtract the first row from the others to see what each part adds.",
        solution=f"The system prompt adds {system:,} and the tools add {tools:,}, so the request "
        f"is about {messages:,} + {system:,} + {tools:,} = {size:,}. One call with all three "
        "arguments would have told you.",
    )


@exercise(notebook=2)
def other_tokenizer(draw: Draw) -> Question:
    old_count = draw.number(8_000, 60_000, step=100)
    old, new = Fraction(draw.number(47, 51), 10), Fraction(draw.number(34, 35), 10)
    characters = old_count * old
    return Question(
        f"Last year your team's handbook came to {old_count:,} tokens, at {float(old)} characters "
        f"to a token. You move to a newer model, which gets {float(new)} characters to a token on "
        "the same text.\n\nNobody has changed a word. How many tokens is the handbook now?",
        Number(
            characters / new,
            TOKENS,
            [
                Mistake(
                    "all models count alike",
                    old_count,
                    "A count belongs to one model. This one cuts the same text differently.",
                ),
                Mistake(
                    "shorter tokens mean fewer tokens",
                    old_count * new / old,
                    "Each token now covers less text, so it takes more of them.",
                ),
                Mistake(
                    wrong.OVER_FOUR,
                    characters / 4,
                    "You found the characters. Now use this model's figure instead of four.",
                ),
            ],
            within_percent=3,
        ),
        hint="The number of characters has not changed. Find that first.",
        solution=f"The handbook has {old_count:,} × {float(old)} = {round(characters):,} "
        f"characters. Divided by {float(new)}, that is about {round(characters / new):,} tokens. "
        "When you change model, count again.",
    )


@exercise(notebook=2)
def whole_part_or_none(draw: Draw) -> Question:
    budget, used = 150_000, draw.number(70_000, 120_000, step=1_000)
    spare, per_row = draw.number(10_000, 20_000, step=5_000), draw.pick([20, 25, 40, 50])
    rows = draw.number(9_000, 16_000, step=500)
    room = budget - used - spare
    return Question(
        f"Your budget is {budget:,} tokens and the request is already {used:,}. You want to keep "
        f"{spare:,} free for the rest of the job. Now the agent asks for a report of {rows:,} "
        f"rows, which counts as {rows * per_row:,} tokens.\n\n"
        "It cannot go in whole. At most how many rows fit in the room that is left?",
        Number(
            room // per_row,
            ROWS,
            [
                Mistake(
                    wrong.WINDOW_FOR_BUDGET,
                    rows,
                    "The whole report would fit in the window, but it would burst your budget.",
                ),
                Mistake(
                    wrong.EMPTY_CONTEXT,
                    (budget - spare) // per_row,
                    "The conversation so far is in the request too. Take it off the budget.",
                ),
                Mistake(
                    "the job ends with this read",
                    (budget - used) // per_row,
                    "That fills the budget to the brim, and leaves nothing for the turns to come.",
                ),
                Mistake(
                    "a rule of thumb is the limit",
                    (budget - used) // 10 // per_row,
                    "A tenth of what is left is `count_file`'s cautious rule. Here you have said "
                    "how much to keep free, so use all the rest.",
                ),
                Mistake("a file goes in whole or not at all", 0, "There is room for a part of it."),
            ],
            within_percent=2,
        ),
        hint="Find the room that is left, and the tokens in one row.",
        solution=f"The room is {budget:,} − {used:,} − {spare:,} = {room:,} tokens. A row takes "
        f"{per_row}, so {room // per_row:,} rows fit. Send a part, or let a tool do the adding up.",
    )
