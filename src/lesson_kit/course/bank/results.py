"""Notebook 3: where the tokens go."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.question import (
    TOKENS,
    TURN,
    Choice,
    Code,
    Function,
    Mistake,
    Number,
    Question,
    Wrong,
    attempt,
    call,
    quoted,
)

NOTE_CHARACTERS = 400
# The files on which a learner's tools are tried. A line is known by its last word.
_FILES = {
    "fruit.txt": ["apple", "banana", "cherry", "    one lemon", "mango", "melon", "", "peach"],
    "farm/animals.py": ["goat", "horse", "llama", "sheep"],
    "farm/pond/birds.csv": ["duck", "heron"],
}


def result_sizes(sizes: list[int], replies: list[int]) -> list[int]:
    return [sizes[n + 1] - sizes[n] - replies[n] for n in range(len(sizes) - 1)]


@exercise(notebook=3)
def write_result_sizes(draw: Draw) -> Question:
    sessions = [draw.session(turns, {3: 9_000}) for turns in (4, 7, 2)]
    cases = [(one.sizes, [turn.usage.output_tokens for turn in one.turns]) for one in sessions]
    mistakes = [
        Mistake(
            "all growth is tool results",
            lambda sizes, replies: result_sizes(sizes, [0] * len(sizes)),
            "That is all the growth. The model's reply joined the history too.",
        ),
        Mistake(
            bank.OUTPUT_IN_SIZE,
            lambda sizes, replies: result_sizes(sizes, replies[1:]),
            "A request holds the reply of the turn before it, not its own reply.",
        ),
    ]
    return Question(
        "Write `result_sizes(sizes, replies)`. The two lists hold the tokens of each turn's "
        "request and of its reply. Return a list with the tokens of the tool result between each "
        "request and the next.\n\nSo `result_sizes([1000, 1500, 9000], [100, 50, 80])` is "
        "`[400, 7450]`.",
        Function(result_sizes, lambda: cases, mistakes),
        hint="A request is the request before it, plus that request's reply, plus the result.",
        solution="The result is the growth, minus the reply that asked for it.",
    )


def _text_from(function: Code, *arguments: Any, **named: Any) -> str:
    result = attempt(function, *arguments, **named)
    if not isinstance(result, str):
        kind = type(result).__name__
        raise Wrong(f"The model needs one string, and your function returned a `{kind}`.")
    return result


def cap(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters cut]\n{text[-half:]}"


def _judge_cap(function: Code) -> None:
    # Only digits and line breaks, so that any other character must belong to the learner's note.
    log = "".join(f"{line}\n" for line in range(9_000))
    for length, limit in [(40_000, 2_000), (40_000, 10_000), (1_100, 600), (10_500, 10_000)]:
        text = log[:length]
        result = _text_from(function, text, limit)
        given = f"With {length:,} characters and a `limit` of {limit:,}, your function"
        if len(result) > limit + NOTE_CHARACTERS:
            why = "That is too many: keep `limit` characters in all, and a short note."
            raise Wrong(f"{given} returned {len(result):,} characters. {why}")
        if text[: limit // 3] not in result[: limit // 2]:
            why = "The start says what the output is, so keep about half of `limit` from there."
            belief = "only the end of an output matters" if text[:20] not in result else ""
            raise Wrong(f"{given} kept too little of the start. {why}", belief)
        if text[-(limit // 3) :].strip() not in result[-(limit // 2) :]:
            why = "A test run puts its result last, so keep about half of `limit` from there."
            belief = "only the start of an output matters" if text[-20:] not in result else ""
            raise Wrong(f"{given} kept too little of the end. {why}", belief)
        if not re.search(r"[^\d\s]", result):
            why = "Without a note, the model believes that it has seen everything."
            raise Wrong(f"{given} left no note. {why}", "the model can tell that text was cut")
    for length, limit in [(20, 2_000), (2_000, 2_000), (15_000, 20_000), (0, 600)]:
        if _text_from(function, log[:length], limit) != log[:length]:
            why = f"A text of {length:,} characters fits a `limit` of {limit:,}. Do not change it."
            raise Wrong(why, "every result needs cutting")


@exercise(notebook=3)
def write_a_cap(draw: Draw) -> Question:
    return Question(
        "Write `cap(text, limit)`. A text of at most `limit` characters comes back unchanged. A "
        "longer one keeps its start and its end, about half of `limit` each. Between them goes a "
        "short note, which says that something was cut.",
        Function(cap, judge=_judge_cap),
        hint="`text[:n]` is the start and `text[-n:]` is the end. Deal with short texts first.",
        solution="A short text stays as it is. A long one keeps both ends, and says what was cut.",
    )


@contextmanager
def _among_small_files() -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        for name, lines in _FILES.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        yield


def _lines_in(result: str) -> list[str]:
    """The last word of each line of `_FILES` in a tool's result, whatever else the tool adds."""
    known = {line.split()[-1] for lines in _FILES.values() for line in lines if line}
    return [word for word in re.findall("[a-z]+", result) if word in known]


def read_file(path: str, start_line: int = 1, end_line: int | None = None) -> str:
    from pathlib import Path

    lines = Path(path).read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(lines[start_line - 1 : end_line])


@_among_small_files()
def _judge_range(function: Code) -> None:
    path, lines = "fruit.txt", _FILES["fruit.txt"]
    for first, last in [(3, 5), (None, None), (1, 1), (6, None), (None, 2), (5, 99), (50, 60)]:
        named = {name: n for name, n in [("start_line", first), ("end_line", last)] if n}
        result, wanted = _text_from(function, path, **named), lines[(first or 1) - 1 : last]
        expected = "\n".join(wanted)
        said = (
            f"On a file of {len(lines)} lines, {call(function, path, **named)} gave "
            f"{quoted(repr(result))}, not {quoted(repr(expected))}."
        )
        if first == 3 and _lines_in(result)[:1] == ["lemon"]:
            raise Wrong(f"{said} Python counts from 0.", "line numbers start at 0")
        # Each line may have something in front of it, such as its number.
        if not re.search("\n.*".join(wanted), result):
            raise Wrong(f"{said} Keep every line of the range, with its spaces and line breaks.")
        if _lines_in(result) != _lines_in(expected):
            raise Wrong(f"{said} Leave out the lines that are not in the range.")


@exercise(notebook=3)
def write_a_range(draw: Draw) -> Question:
    return Question(
        "Write the tool `read_file(path, start_line=1, end_line=None)`. It returns those lines of "
        "the file, as one string. The first line is number 1, and `end_line` is included. With "
        "no `end_line`, or one past the end, it reads to the end of the file. A `start_line` "
        "past the end gives no lines.",
        Function(read_file, judge=_judge_range),
        hint="`text.splitlines(keepends=True)` gives a list of lines. Slice it, then join it. A "
        "slice can end at `None`.",
        solution="Line 1 has index 0, so the slice is `[start_line - 1 : end_line]`.",
    )


def search(pattern: str, path: str = ".") -> str:
    import re
    from pathlib import Path

    found = []
    for file in [Path(path), *sorted(Path(path).rglob("*"))]:
        if file.is_file():
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                if re.search(pattern, line):
                    found.append(f"{file.as_posix()}:{number}: {line}")
    return "\n".join(found) or "No line matches."


@_among_small_files()
def _judge_search(function: Code) -> None:
    for arguments, lesson in [
        (("mango",), "Return only the lines that match."),
        (("on",), "Look at all of each line, in every file, in folders inside folders too."),
        (("^h.r",), "`pattern` is a regular expression, so use `re.search`."),
        (("a", "farm"), "Look only under `path`."),
        (("ee", "farm/animals.py"), "`path` can be one file."),
        (("x{9}",), "No line matches that pattern."),
    ]:
        result = _text_from(function, *arguments).replace("\\", "/")
        said, expected = call(function, *arguments), search(*arguments)
        got, wanted = sorted(set(_lines_in(result))), sorted(_lines_in(expected))
        if got != wanted:
            raise Wrong(f"{said} found the lines {got}, not {wanted}. {lesson}")
        for file, number, line in re.findall(r"(.*):(\d+): +(.*)", expected):
            if len(re.findall(rf"(?m)^.*{file}\D+{number}\D+{line}\W*$", result)) != 1:
                why = "With the file and the line's number, the model can read around a match."
                raise Wrong(f"{said} should have one line like `{file}:{number}: {line}`. {why}")


@exercise(notebook=3)
def write_a_search(draw: Draw) -> Question:
    return Question(
        'Write the tool `search(pattern, path=".")`. `pattern` is a regular expression, and '
        "`path` is a file or a folder. Return one string with every matching line, each on a line "
        "of its own, like `docs/notes.md:12: the text`. A file's first line is number 1.",
        Function(search, judge=_judge_search),
        hint="Use two loops: over the files, then over `enumerate(lines, 1)`. Keep a line if "
        '`re.search(pattern, line)` finds something. `Path(path).rglob("*")` walks a folder.',
        solution="The tool reads every file, but the model gets only the lines that match.",
    )


@exercise(notebook=3)
def one_read_many_turns(draw: Draw) -> Question:
    tokens, turn = draw.number(18_000, 42_000, step=500), draw.number(3, 12)
    times = 20 - turn + 1
    again = "The file was read once, but it stays in the history and is sent again."
    before = "The earliest requests were sent before the file was read."
    nearly = f"Nearly. You counted the later requests, but request {turn} holds it too."
    mistakes = [
        Mistake(bank.SENT_ONCE, tokens, again),
        Mistake("a result costs the same whenever it arrives", tokens * 20, before),
        Mistake("only the resending counts", tokens * (times - 1), nearly),
    ]
    return Question(
        f"The agent reads a long file. The result is {tokens:,} tokens, and request {turn} is the "
        "first to hold it. The job ends with request 20.\n\n"
        "How many tokens does this one read add to the whole session's input?",
        Number(tokens * times, TOKENS, mistakes),
        hint="Count the requests that hold the file, the first and the last included.",
        solution=f"Requests {turn} to 20 hold it. That is {times} requests, and {tokens:,} × "
        f"{times} = {tokens * times:,}.",
    )


@exercise(notebook=3)
def prefix_every_turn(draw: Draw) -> Question:
    skill, turns = draw.number(1_200, 6_000, step=50), draw.number(12, 40)
    used = draw.number(2, 4)
    always = "The system prompt is in every request. Caching changes only its price."
    unneeded = "The skill is sent even when the agent does not need it."
    mistakes = [
        Mistake(bank.SENT_ONCE, skill, always),
        Mistake("the prefix counts only when it is used", skill * used, unneeded),
    ]
    return Question(
        f"You add a skill of {skill:,} tokens to the system prompt. The next job takes {turns} "
        f"turns, and the agent needs the skill in {used} of them. Caching is on.\n\n"
        "How many more tokens do that job's requests hold, all together?",
        Number(skill * turns, TOKENS, mistakes),
        hint="Which requests begin with the system prompt?",
        solution=f"All {turns} requests hold it: {skill:,} × {turns} = {skill * turns:,}.",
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
    most, runner_up = sorted(sent, key=lambda turn: -sent[turn])[:2]
    if sent[most] == sent[runner_up]:
        return dearest_read(draw)
    small = "That read is sent most often, but it is small. Both things matter."
    mistakes = [
        Mistake(bank.SENT_ONCE, late, "That read is the biggest, but few requests hold it."),
        Mistake("the earliest result always costs most", early, small),
    ]
    for turn in reads.keys() - {early, late, most}:
        feedback = f"That one adds up to {sent[turn]:,} tokens, and another adds up to more."
        mistakes.append(Mistake("the costliest read can be seen at a glance", turn, feedback))
    return Question(
        "A job of 20 requests has four large reads.\n\n| first sent in turn | tokens |\n|--:|--:|\n"
        + "\n".join(f"| {turn} | {reads[turn]:,} |" for turn in reads)
        + "\n\nYou may remove one of them. Which saves the most input over the job? Give the "
        "turn in which it is first sent.",
        Number(most, TURN, mistakes),
        hint="For each read, multiply its tokens by the number of requests that hold it.",
        solution="Multiply each read by the requests that hold it.\n\n"
        + "\n".join(f"- Turn {n}: {reads[n]:,} × {21 - n} = {sent[n]:,}" for n in reads),
    )


@exercise(notebook=3)
def pick_the_remedy(draw: Draw) -> Question:
    lines = draw.number(2_400, 4_000, step=100)
    mistakes = [
        Mistake(
            "a cap keeps what matters",
            "Read the whole file, and let the cap shorten the result.",
            "The cap keeps the start and the end. The function is in the part that it cuts.",
        ),
        Mistake(
            bank.CACHE_OUTSIDE,
            "Read the whole file, with caching turned on.",
            "Caching lowers the price. The file still fills the context on every turn.",
        ),
        Mistake(
            "cleaning up is as good as preventing",
            "Read the whole file, and summarise the history ten turns later.",
            "By then the file has been sent ten times, and the summary is billed too.",
        ),
    ]
    return Question(
        f"The agent must fix one short function, somewhere in the middle of a file of {lines:,} "
        "lines. Which plan shows it the function and keeps the context small?",
        Choice("Search for the function's name, then read only those lines.", mistakes),
        hint="Which plan never lets the rest of the file in?",
        solution="A search returns a line number, and a range returns a few dozen lines. What "
        "never enters the context is saved again on every later turn.",
    )
