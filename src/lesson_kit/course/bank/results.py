"""Notebook 3: where the tokens go."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from lesson_kit.core.text import shorten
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
FROM_ZERO = "line numbers start at 0"
# The files on which a learner's tools are tried. A line is known by its last word.
_FILES = {
    "fruit.txt": ["apple", "banana", "cherry", "    one lemon", "mango", "melon", "", "", "PEACH"],
    "farm/animals.py": ["goat", "horse", "llama", "sheep", "goat"],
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


class _Trial:
    """One call of a learner's function, which must give text, beside the same call of ours."""

    def __init__(self, function: Code, ours: Code, *arguments: Any, **named: Any) -> None:
        self.call, self.expected = call(function, *arguments, **named), ours(*arguments, **named)
        self.result = attempt(function, *arguments, **named)
        if not isinstance(self.result, str):
            kind = type(self.result).__name__
            raise self.wrong(f"The model needs one string, and your function returned a `{kind}`.")

    def wrong(self, why: str, misconception: str = "") -> Wrong:
        returned, expected = _shown(self.result), _shown(self.expected)
        beside = f"- The call: {self.call}\n- It returned: {returned}\n- Ours returns: {expected}"
        return Wrong(f"{why}\n\n{beside}", misconception)


def _shown(result: object) -> str:
    if not isinstance(result, str):
        return quoted(repr(result))
    # Shorten only the test's own digits, so that a note can be seen wherever it stands.
    brief = re.sub(r"[\d\n]{30,}", lambda digits: shorten(digits[0], 18), result)
    return quoted(repr(brief)) + (f" ({len(result):,} characters)" if brief != result else "")


def _agrees(function: Code, test: Code, *arguments: Any, **named: Any) -> bool:
    """For a case that the question did not ask about. It earns advice, and costs no mark."""
    with suppress(Exception):
        return bool(test(function(*arguments, **named)))
    return False


def cap(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    start, end = text[:half], text[len(text) - half :]
    return f"{start}\n[{len(text) - 2 * half:,} characters cut]\n{end}"


def _judge_cap(function: Code) -> str | None:
    # Only digits and line breaks, so that any other character must belong to the learner's note.
    log = "".join(f"{line}\n" for line in range(9_000))
    one_line = log.replace("\n", "") * 12
    for length, limit in [(40_000, 2_000), (40_000, 10_000), (1_100, 600), (10_500, 10_000)]:
        _try_cutting(function, log[:length], limit)
    for text in (one_line, f"1\n{one_line}\n2\n"):
        _try_cutting(function, text, 2_000, "One line of this text is longer than `limit`. ")
    for length, limit in [(20, 2_000), (2_000, 2_000), (15_000, 20_000), (0, 600)]:
        if (trial := _Trial(function, cap, log[:length], limit)).result != trial.expected:
            why = f"A text of {length:,} characters fits a `limit` of {limit:,}. Do not change it."
            raise trial.wrong(why, "every result needs cutting")
    if _agrees(function, lambda result: len(result) <= NOTE_CHARACTERS, log, 1):
        return None
    return "One trap remains: `text[-0:]` is the whole text, so try yours with a `limit` of 1."


def _try_cutting(function: Code, text: str, limit: int, remark: str = "") -> None:
    trial = _Trial(function, cap, text, limit)
    result, start, end = trial.result, text[: limit // 3], text[-(limit // 3) :].strip()
    if len(result) > limit + NOTE_CHARACTERS:
        why = "You kept too many characters. Keep `limit` of them in all, and a short note."
        raise trial.wrong(remark + why)
    if start not in result[: limit // 2]:
        why = "You kept too little of the start, which says what the output is."
        belief = "only the end of an output matters" if text[:20] not in result else ""
        raise trial.wrong(f"{remark}{why} Keep about half of `limit`.", "" if remark else belief)
    if end not in result[-(limit // 2) :]:
        why = "You kept too little of the end, where a test run puts its result."
        belief = "only the start of an output matters" if text[-20:] not in result else ""
        raise trial.wrong(f"{remark}{why} Keep about half of `limit`.", "" if remark else belief)
    if not re.search(r"[^\d\s]", result):
        why = "You left no note, so the model believes that it has seen everything."
        raise trial.wrong(why, "the model can tell that text was cut")
    if not re.search(r"[^\d\s]", result[result.find(start) : result.rfind(end)]):
        why = "Put the note between the start and the end, so that the model sees where the gap is."
        raise trial.wrong(why)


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
            Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
        yield


def _lines_in(result: str) -> list[str]:
    """The last word of each line of `_FILES` in a tool's result, whatever else the tool adds."""
    known = {line.split()[-1] for lines in _FILES.values() for line in lines if line}
    return re.findall("|".join(sorted(known)), result)


def read_file(path: str, start_line: int = 1, end_line: int | None = None) -> str:
    """Read a text file, or only the lines from start_line to end_line."""
    from pathlib import Path

    with Path(path).open(encoding="utf-8", newline="\n") as file:  # lines end where grep's do
        lines = file.readlines()
    return "".join(lines[max(start_line - 1, 0) : end_line])


@_among_small_files()
def _judge_range(function: Code) -> None:
    path, lines = "fruit.txt", _FILES["fruit.txt"]
    for first, last in [(3, 5), (None, None), (1, 1), (6, None), (None, 2), (5, 99), (50, 60)]:
        named = {name: n for name, n in [("start_line", first), ("end_line", last)] if n}
        trial = _Trial(function, read_file, path=path, **named)  # by name, as a model calls it
        if first == 3 and _lines_in(trial.result)[:1] == ["lemon"]:
            raise trial.wrong("Python counts from 0, but the first line is number 1.", FROM_ZERO)
        # Each line may have something in front of it, such as its number.
        if not re.search("\n.*".join(lines[(first or 1) - 1 : last]), trial.result):
            raise trial.wrong("Keep every line of the range, with its spaces and line breaks.")
        if _lines_in(trial.result) != _lines_in(trial.expected):
            raise trial.wrong("Leave out the lines that are not in the range.")


@exercise(notebook=3)
def write_a_range(draw: Draw) -> Question:
    return Question(
        "Write the tool `read_file(path, start_line=1, end_line=None)`. It returns those lines of "
        "the file, as one string. The first line is number 1, and `end_line` is included. If "
        "`end_line` is `None` or too large, it reads to the end of the file. If `start_line` is "
        "too large, it returns no lines.",
        Function(read_file, judge=_judge_range, is_tool=True),
        hint='`open(path, encoding="utf-8").readlines()` is a list of lines. Slice it, then '
        "join it. A slice can end at `None`.",
        solution="Line 1 has index 0, so the slice is `[start_line - 1 : end_line]`.",
    )


def search(pattern: str, path: str = ".") -> str:
    """Find the lines that match a regular expression, in a file or a folder."""
    import re
    from pathlib import Path

    if not Path(path).exists():
        return f"Error: {path} does not exist."
    found = []
    for file in [Path(path), *sorted(Path(path).rglob("*"))]:
        if file.is_file() and b"\0" not in file.read_bytes():  # a zero byte marks a binary file
            with file.open(encoding="utf-8", errors="replace", newline="\n") as lines:
                for number, line in enumerate((line.rstrip("\r\n") for line in lines), 1):
                    if re.search(pattern, line):
                        found.append(f"{file.as_posix()}:{number}: {line}")
    return "\n".join(found) or "No line matches."


@_among_small_files()
def _judge_search(function: Code) -> str | None:
    for named, lesson in [
        ({"pattern": "mango"}, "Return only the lines that match."),
        ({"pattern": "on"}, "Look at all of each line, in every file, and in inner folders too."),
        ({"pattern": "^h.r"}, "`pattern` is a regular expression, so use `re.search`."),
        ({"pattern": "a", "path": "farm"}, "Look at every line, but only under `path`."),
        ({"pattern": "^PE"}, "Keep the capital letters of the pattern and of the line."),
        ({"pattern": "ee", "path": "farm/animals.py"}, "`path` can be one file."),
        ({"pattern": "x{9}"}, "No line matches that pattern."),
    ]:
        trial = _Trial(function, search, **named)
        result = trial.result.replace("\\", "/")
        if set(_lines_in(result)) != set(_lines_in(trial.expected)):
            raise trial.wrong(lesson)
        if any(len(_lines_in(line)) > 1 for line in result.splitlines()):
            raise trial.wrong('Give each match a line of its own: join them with `"\\n"`.')
        matches = re.findall(r"(.*):(\d+): +(.*)", trial.expected)
        for file, number, line in matches:
            numbers = re.findall(rf"(?m)^.*{file}\D+(\d+)\D+{line}\W*$", result)
            if numbers and number not in numbers:
                why = f"You gave `{line}` the number {numbers[0]}, but it is on line {number}."
                if numbers == [str(int(number) - 1)]:
                    raise trial.wrong(f"{why} The first line is number 1.", FROM_ZERO)
                raise trial.wrong(f"{why} Count every line of a file, even if empty or repeated.")
            if len(numbers) != [text for _, _, text in matches].count(line):
                why = "With the file and the line's number, the model can read around a match."
                raise trial.wrong(f"Give one line like `{file}:{number}: {line}`. {why}")
    Path("farm/photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\xff")
    if _agrees(function, lambda result: "sheep" in result, "sheep"):
        return None
    return (
        "But yours fails on a folder with a picture in it, and real projects have those. Skip a "
        "file that raises `UnicodeDecodeError`."
    )


@exercise(notebook=3)
def write_a_search(draw: Draw) -> Question:
    return Question(
        'Write the tool `search(pattern, path=".")`. `pattern` is a regular expression, and '
        "`path` is a file or a folder. Return one string with every matching line, each on a line "
        "of its own, like `docs/notes.md:12: the text`. A file's first line is number 1.",
        Function(search, judge=_judge_search, is_tool=True),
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
    guide, turns = draw.number(1_200, 6_000, step=50), draw.number(12, 40)
    used = draw.number(2, 4)
    always = "The system prompt is in every request. Caching changes only its price."
    unneeded = "The guide is sent even when the agent does not need it."
    mistakes = [
        Mistake(bank.SENT_ONCE, guide, always),
        Mistake("the prefix counts only when it is used", guide * used, unneeded),
    ]
    return Question(
        f"You paste a style guide of {guide:,} tokens into the system prompt. The next job takes "
        f"{turns} turns, and the agent needs the guide in {used} of them. Caching is on.\n\n"
        "How many more tokens do that job's requests hold, all together?",
        Number(guide * turns, TOKENS, mistakes),
        hint="Which requests begin with the system prompt?",
        solution=f"All {turns} requests hold it: {guide:,} × {turns} = {guide * turns:,}. As a "
        "skill, it would add only about 100 tokens to each request until the model opened it.",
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
