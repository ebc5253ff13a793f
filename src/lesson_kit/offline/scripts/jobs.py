"""Scripts for two jobs on the sample project: a plan of calls, checked against their results."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lesson_kit.offline.reply import Reply, ToolCall
from lesson_kit.offline.scripts.conversation import Conversation

FIRST_JOB = "One test in this project fails. Find out why, fix the code, and run the tests again."
SPARINGLY = "Search first, and read only the lines you need."
LONG_JOB = "Fix the failing test, then audit last year's shipments for customers it overcharged."


class Step(NamedTuple):
    call: ToolCall
    text: str = ""
    thinking: str = ""
    expect: str = ""  # how the result starts, or the plan no longer fits

    def says(self, text: str = "", *, thinking: str = "") -> "Step":
        return self._replace(text=text, thinking=thinking)


class Job(NamedTuple):
    steps: Sequence[Step]
    answer: str  # with a {} for the last line of each command


def read(path: str, *lines: int) -> Step:
    limits = dict(zip(("start_line", "end_line"), lines, strict=False))
    return Step(ToolCall("read_file", {"path": path, **limits}))


def search(pattern: str, path: str) -> Step:
    return Step(ToolCall("search", {"pattern": pattern, "path": path}))


def edit(path: str, old: str, new: str) -> Step:
    return Step(ToolCall("edit_file", {"path": path, "old": old, "new": new}))


def command(line: str, *, exit_code: int) -> Step:
    return Step(ToolCall("run_command", {"command": line}), expect=f"Exit code {exit_code}:")


LOOK = [
    # Nothing is run or edited in a project that does not look like the sample.
    Step(ToolCall("list_files", {}), "I'll start with the project's layout.", expect="43 files"),
    read("README.md"),
]
RUN_TESTS = command("python run_tests.py", exit_code=1).says("Now to see which test fails.")
QUOTES = read("parcelpost/quotes.py").says(
    thinking="The test expects 695 cents and gets 755. A base price depends on the service, the "
    "zone and the weight band, so one of those is off, or the price list is."
)
POSTCODES = read("parcelpost/postcodes.py").says("The zone is the first suspect.")
ZONE_OF_NR7 = search('"NR7"', "parcelpost")
TARIFF = read("parcelpost/tariff.py").says(
    thinking="NR7 is in zone 3, national, as the test assumes. So the zone is right, and the "
    "next suspect is the price list."
)
TWO_BANDS = search("^standard,2[05]00,", "data/tariff.csv")
RULES = read("docs/pricing.md").says(
    "755 is the price of the 2,500 g band. I'll check which band 2,000 g belongs in.",
    thinking="The price list has 695 for 2,000 g and 755 for 2,500 g. The list is right and the "
    "parcel is put one band too high, unless the rules say that it should be.",
)
WEIGHTS = read("parcelpost/weights.py")
CALLERS = search(r"round_up\(", ".").says(
    thinking="round_up adds a step even when the weight is already a multiple of it. Before I "
    "change it I should know whether anything else relies on that."
)
FIX = [
    edit(
        "parcelpost/weights.py",
        "    return (grams // step + 1) * step\n",
        "    return (grams + step - 1) // step * step\n",
    ).says("A band includes its upper limit, so an exact multiple must stay where it is."),
    edit(
        "CHANGELOG.md",
        "## Unreleased\n\n",
        "## Unreleased\n\n- A parcel on the limit of a weight band is no longer charged for the "
        "next one.\n",
    ).says("The README asks for a line in the changelog."),
    command("python run_tests.py", exit_code=0),
]
FIXED = (
    "`round_up` in parcelpost/weights.py moved a weight that was exactly on a band's limit into "
    "the next band. I fixed it and added a line to the changelog. The tests went from {} to {}."
)
PAST_ORDERS = "Real orders will show whether customers were charged this way too."

READING_WHOLE_FILES = [
    *LOOK,
    RUN_TESTS,
    read("tests/test_quotes.py"),
    QUOTES,
    POSTCODES,
    read("parcelpost/districts.py"),
    ZONE_OF_NR7.says("That is a long table. I'll make sure that NR7 is in it only once."),
    TARIFF,
    read("data/tariff.csv"),
    TWO_BANDS,
    RULES,
    read("data/shipments_q1.csv").says(PAST_ORDERS),
    WEIGHTS,
    CALLERS,
    read("CHANGELOG.md"),
    *FIX,
]
READING_PARTS = [
    *LOOK,
    RUN_TESTS,
    read("tests/test_quotes.py", 1, 45),
    QUOTES,
    POSTCODES,
    read("parcelpost/districts.py", 1, 12),
    ZONE_OF_NR7.says("That is a long table, and I need one row of it."),
    TARIFF,
    read("data/tariff.csv", 1, 5),
    TWO_BANDS,
    RULES,
    search(",standard,2000,", "data/shipments_q1.csv").says(PAST_ORDERS),
    WEIGHTS,
    CALLERS,
    read("CHANGELOG.md", 1, 6),
    *FIX,
]

AUDIT = '''\
"""Compare what each shipment was charged with what it costs now."""

from pathlib import Path

from parcelpost import Parcel, money, quote, shipments

excess = [
    row.charged - quote(Parcel(row.grams, (1, 1, 1)), row.district, row.service).base
    for file in sorted(Path("data").glob("shipments_q*.csv"))
    for row in shipments.read(file)
]
wrong = [cents for cents in excess if cents]
print(f"{len(wrong)} of {len(excess):,} shipments were overcharged, by {money.show(sum(wrong))}")
'''
AUDITING = [
    *READING_WHOLE_FILES,
    read("docs/data.md").says("The tests pass. Next is the audit."),
    read("data/shipments_q2.csv"),
    read("data/shipments_q3.csv"),
    read("parcelpost/shipments.py"),
    read("data/shipments_q4.csv"),
    read("parcelpost/districts.py").says("Each shipment's price depends on its district's zone."),
    search(r",\d*[05]00,\d+$", "data").says(
        thinking="Only weights that are an exact multiple of 500 g were affected. There are too "
        "many rows to add up by eye, so a script should reprice them all."
    ),
    read("parcelpost/money.py"),
    read("parcelpost/parcels.py"),
    read("parcelpost/__init__.py"),
    edit("audit.py", "", AUDIT).says("This script reprices every shipment with the fixed code."),
    command("python audit.py", exit_code=0),
]


def job_for(task: str) -> Job | None:
    words = task[:2_000].casefold()
    if not all(re.search(word, words) for word in (r"\bfix\b", r"\bfail", r"\btests?\b")):
        return None
    if "audit" in words:
        return Job(AUDITING, FIXED + " The new audit.py reprices last year's orders: {} in all.")
    return Job(READING_PARTS if "search first" in words else READING_WHOLE_FILES, FIXED)


def work(job: Job, conversation: Conversation) -> Reply:
    if not {"edit_file", "run_command"} <= conversation.tools:
        return Reply(
            "That job needs the tools that edit files and run commands. mini has them when it is "
            "given approve=, or --allow-changes."
        )
    for step, done in zip(job.steps, conversation.done, strict=False):
        if done.failed or done.tool != step.call.name or not done.gist.startswith(step.expect):
            return Reply(
                f"I stopped, because {done.tool} gave: {done.gist}\n"
                "This script can only do its job on an unchanged copy of the sample project."
            )
    if len(conversation.done) < len(job.steps):
        step = job.steps[len(conversation.done)]
        return Reply(step.text, step.thinking, [step.call])
    verdicts = (done.gist for done in conversation.done if done.tool == "run_command")
    return Reply(job.answer.format(*(gist.partition(": ")[2] for gist in verdicts)))
