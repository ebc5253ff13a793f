"""The scripted models. Each sees only the request, as a real model does."""

import re

from lesson_kit.core.content import Json
from lesson_kit.offline.reply import Reply
from lesson_kit.offline.scripts import jobs
from lesson_kit.offline.scripts.conversation import (
    SEARCH_FIRST,
    TOOLS,
    Conversation,
    Move,
    Speak,
    asks_for_summary,
    may_call,
    stop,
    tagged_if_asked,
)

COUNT_TESTS = "Locate the tests in this project and count them."
FIRST_JOB = "One test in this project fails. Find out why, fix the code, and run the tests again."
LONG_JOB = "Fix the failing test, then audit last year's shipments for customers it overcharged."
SPARINGLY = "Search first, and read only the lines you need."

# A script starts on these words and no others, so it never answers a different question.
WORDINGS = {
    COUNT_TESTS: [
        "Count the tests.",
        "Locate the tests.",
        "Locate and count the tests.",
        "Find the tests and count them.",
        "How many tests?",
        "How many tests are there?",
        "How many tests does this project have?",
    ],
    FIRST_JOB: ["Fix the failing test.", "Fix the failing tests."],
    LONG_JOB: ["Fix the failing test, then audit.", "Fix the failing test and audit."],
}
# The one instruction that may be added to a task, without its punctuation.
ADDITION = re.compile(
    r"\b(and |always |use )*search (first|before (you )?read(ing)?)"
    r"( (and|then) read only (the lines|what) you need)?\b"
)

STAND_IN = "This is a stand-in reply from the simulated API. No model read your request."
ITS_TOOLS = "It calls only these tools: " + ", ".join(
    f"`{name}({', '.join(arguments)})`" for name, arguments in TOOLS.items()
)
UNDERSTANDS = (
    "It knows these tasks, word for word:\n\n"
    f"- count-tests, for any Python project: {COUNT_TESTS}\n"
    f"- first-job, for the sample project: {WORDINGS[FIRST_JOB][0]}\n"
    f"- long-job, for the sample project: {LONG_JOB}\n\n"
    f"You may add: {SPARINGLY}\n\n{ITS_TOOLS}."
)
SUMMARISES = (
    "It writes a summary only when it gets the history as messages, and then a user message with "
    "the word “summary” or “summarise”."
)
NO_SCRIPT = (
    f"The simulated model has no script for that task. {UNDERSTANDS}\n\n"
    "Any other task needs a real model: kit.connect(live=True), or --live."
)

TEST_FILES = ["test_*.py", "*_test.py", "tests*.py"]
TOTAL = r"([\d,]+) matching lines? in ([\d,]+ files?)(; skipped [^;\n]*)?(?:; most in (.*\d\)))?"


def respond(request: Json) -> Reply:
    """The next reply of the script for this request's task, or a stand-in if there is none."""
    return play(request).reply


def play(request: Json) -> Move:
    """The same reply, with what the scoreboard needs to know about it."""
    chat = Conversation(request)
    task = _known_task(chat.task)
    if task and chat.results and (asks_for_summary(chat.aside) or not may_call(request)):
        summary = chat.summary([TOTAL] if task == COUNT_TESTS else jobs.facts(chat))
        reply = Reply(tagged_if_asked(summary, request))
        return Move(reply, task=task, remembers=len(chat.results))
    try:
        move = _next_move(chat, task, request)
    except Speak as spoken:
        move = spoken.args[0]
    return move._replace(task=task, remembers=len(chat.results), aside=chat.aside)


def _next_move(chat: Conversation, task: str | None, request: Json) -> Move:
    can_look = chat.offers("read_file", "path") or chat.offers("search", "pattern")
    if not (can_look and may_call(request)):
        return Move(Reply(STAND_IN, stand_in=True), "cannot follow", "It has no tool to read with.")
    if task is None:
        return Move(Reply(NO_SCRIPT, stand_in=True), "cannot follow", "The words are new to it.")
    if task == COUNT_TESTS:
        return Move(Reply(_count_tests(chat)), "done")
    job = jobs.Job(chat, sparing=bool(SEARCH_FIRST.search(f"{chat.task}. {chat.system}")))
    answer, remark = f"{job.fix()} {job.audit()}" if task == LONG_JOB else job.fix(), ""
    if chat.strange_tools:
        remark = f"The script could not use {chat.strange_tools}. {ITS_TOOLS}."
    elif job.can_read and job.can_search and not job.sparing:
        remark = f"The script read whole files. The one instruction it knows is “{SPARINGLY}”"
    return Move(Reply(answer), "done", remark)


def _known_task(typed: str) -> str | None:
    words = ADDITION.sub("", " ".join(_words(typed))).split()
    known = (task for task, others in WORDINGS.items() if words in map(_words, [task, *others]))
    return next(known, None)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"\bplease\b|\bin this project\b", "", text.casefold()))


def _count_tests(chat: Conversation) -> str:
    if not chat.offers("search", "globs", "tests_only"):
        stop("I can count tests only with mini's own search.", "cannot follow", stand_in=True)
    if chat.offers("list_files"):
        chat.call("list_files", "I'll look at the layout first.")
    result = chat.call(
        "search",
        thinking="One search will total the tests in all the test files.",
        pattern="def +test",
        globs=[*TEST_FILES, "!**/build/**", "!**/dist/**"],
        tests_only=True,
        limit=5,
    )
    if not (total := re.search(TOTAL, result.text)):
        stop("I could not see the total in the result of my search.")
    tests, files, skipped, most = total.groups("")
    names = ", ".join(TEST_FILES)
    if tests == "0":
        return f"I found no Python tests in {names}{skipped}. I cannot count any other kind."
    if most and chat.offers("read_file"):
        says = "I'll read the file with the most, to see what they look like."
        chat.call("read_file", says, path=re.split(r" \([\d,]+\)(?:,|$)", most)[0])
    answer = (
        f"I found {tests} test{'s' * (tests != '1')} in {files}, counting Python's `def test*` "
        f"in files named {names}{skipped}."
    )
    return f"{answer} Most are in {most}." if most else answer
