"""The two jobs, done with tools and loops that the kit did not write."""

import html
import json
import re
import textwrap

import pytest
from mini.learner import plain_tools, run_agent

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.offline.scripts import FIRST_JOB, LONG_JOB, SPARINGLY


@pytest.fixture
def root():
    return mini.scratch_copy()


def is_fixed(root):
    return plain_tools(root)["run_command"]("python run_tests.py").strip() == "69 passed, 0 failed"


def tools_with(root, *, ranges=False, search=False):
    tools = plain_tools(root)
    read = tools["read_file"]
    if not ranges:
        tools["read_file"] = lambda path: read(path)
    if not search:
        del tools["search"]
    return tools


def both_ends(text, cap=10_000):
    return text if len(text) <= cap else f"{text[: cap // 2]}<snip>{text[-cap // 2 :]}"


def numbered(text):
    return "\n".join(f"{n:6}\t{line}" for n, line in enumerate(text.split("\n"), 1))


def test_whole_files_fix_the_test_in_twenty_costly_turns(root):
    session, _ = run_agent(FIRST_JOB, tools_with(root))
    assert is_fixed(root) and "NR7 is in zone 3" in session.answer
    assert len(session.turns) == 20 and 650_000 < session.tokens_sent < 760_000


def test_a_cap_alone_hides_the_zone_and_the_test_stays_red(root):
    session, calls = run_agent(FIRST_JOB, tools_with(root), shape=both_ends)
    assert "could not see the zone of NR7 in parcelpost/districts.py" in session.answer
    assert not is_fixed(root) and "edit_file" not in dict(calls)


@pytest.mark.parametrize(
    "shape",
    [
        both_ends,
        lambda text: text[:3_000],
        lambda text: text[-4_000:],
        lambda text: numbered(text)[:10_000],
        lambda text: str(text.splitlines())[:10_000],
        lambda text: json.dumps({"text": text})[:10_000],
        lambda text: json.dumps({"error": None, "output": text})[:10_000],
        lambda text: json.dumps(json.dumps({"text": text[:10_000]})).replace("/", "\\/"),
        lambda text: f"<result>{html.escape(text[:10_000])}</result>",
        lambda text: [{"type": "text", "text": line} for line in text.split("\n")[:500] if line],
        lambda text: text if len(text) < 10_000 else "Too large. Ask for a range.",
    ],
)
def test_ranges_recover_whatever_the_results_look_like(root, shape):
    session, _ = run_agent(FIRST_JOB, tools_with(root, ranges=True), shape=shape)
    assert is_fixed(root) and "I fixed it" in session.answer, session.answer


@pytest.mark.parametrize(
    "make",
    [
        lambda read: lambda path, start_line=1: read(path, start_line),
        lambda read: lambda path, end_line=None: read(path, 1, end_line),
        lambda read: lambda path, start_line, end_line: read(path, start_line, end_line),
        lambda read: lambda path, start_line=0, end_line=None: read(path, start_line + 1, end_line),
    ],
)
def test_any_kind_of_range_will_do(root, make):
    tools = tools_with(root, ranges=True)
    tools["read_file"] = make(tools["read_file"])
    session, _ = run_agent(FIRST_JOB, tools, shape=both_ends)
    assert is_fixed(root), session.answer


def test_a_range_that_the_tool_ignores_is_soon_given_up(root):
    tools = tools_with(root)
    read = tools["read_file"]
    tools["read_file"] = lambda path, start_line=1, end_line=None: read(path)
    session, calls = run_agent(FIRST_JOB, tools, shape=both_ends)
    assert "could not see the zone" in session.answer and len(calls) < 12


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize(
    "told",
    [
        {"task": f"{FIRST_JOB} {SPARINGLY}"},
        {"task": f"{FIRST_JOB}\n\n{SPARINGLY}"},
        {"task": FIRST_JOB, "system": "Search before reading."},
    ],
)
def test_told_to_search_first_it_sends_a_fraction(root, ranges, told):
    session, _ = run_agent(tools=tools_with(root, ranges=ranges, search=True), **told)
    assert is_fixed(root) and session.tokens_sent < 130_000


@pytest.mark.parametrize("missing", ["list_files", "read_file"])
def test_a_search_for_plain_text_with_no_path_is_enough(root, missing):
    tools = plain_tools(root)
    search = tools["search"]
    tools["search"] = lambda pattern: search(re.escape(pattern)) or f"No match for {pattern}"
    del tools[missing]
    session, _ = run_agent(f"{FIRST_JOB} {SPARINGLY}", tools, shape=both_ends)
    assert is_fixed(root), session.answer


@pytest.mark.filterwarnings("ignore:The simulated API had no script")
@pytest.mark.parametrize("hidden", ["parcelpost", "!=", "NATIONAL", 'NR7"', "2000,", "upper", "//"])
def test_it_edits_nothing_while_any_fact_is_kept_from_it(root, hidden):
    def shape(text):
        return "\n".join(line for line in text.split("\n") if hidden not in line)

    session, calls = run_agent(FIRST_JOB, plain_tools(root), shape=shape)
    assert "could not see" in session.answer and "edit_file" not in dict(calls)


def test_the_facts_come_from_the_project(root):
    edit = plain_tools(root)["edit_file"]
    edit("parcelpost/districts.py", '    "NR7": 3,\n', "")
    edit("parcelpost/districts.py", '    "HE9":', '    "QQ5": 4,\n    "HE9":')
    edit("tests/test_quotes.py", "NR7", "QQ5")
    edit("tests/test_quotes.py", "(30, 18, 12)), NATIONAL", '(30, 18, 12)), NATIONAL, "standard"')
    edit("tests/test_quotes.py", "base, 695", "base, 925")
    edit("tests/test_quotes.py", "quote(PILLOW, NATIONAL)", 'quote(PILLOW, "WT27")')
    edit("tests/test_quotes.py", "REGIONAL, NATIONAL,", "REGIONAL,")
    edit("tests/test_quotes.py", "BOOK, NATIONAL", 'BOOK, "WT27"')
    session, _ = run_agent(FIRST_JOB, tools_with(root, ranges=True), shape=both_ends)
    assert is_fixed(root) and "QQ5 is in zone 4, remote" in session.answer


def test_it_claims_no_fix_when_the_edit_did_nothing(root):
    tools = plain_tools(root) | {"edit_file": lambda path, old, new: "ok"}
    assert "still fail" in run_agent(FIRST_JOB, tools)[0].answer


def test_a_second_run_on_the_same_copy_says_that_nothing_fails(root):
    run_agent(f"{FIRST_JOB} {SPARINGLY}", plain_tools(root))
    assert "fresh copy" in run_agent(FIRST_JOB, plain_tools(root))[0].answer


def test_it_tries_python3_where_there_is_no_python(root):
    tools = plain_tools(root)
    run = tools["run_command"]
    tools["run_command"] = lambda command: run(command) if "3" in command else "python: not found"
    run_agent(f"{FIRST_JOB} {SPARINGLY}", tools)
    assert is_fixed(root)


def test_it_runs_and_edits_nothing_in_another_project(project):
    root = project({"README.md": "# Mine\n", "run_tests.py": "", "parcelpost/weights.py": ""})
    with pytest.warns(UserWarning, match="no script"):
        session, calls = run_agent(FIRST_JOB, plain_tools(root))
    assert "no other project" in session.answer and session.stand_in
    assert not {"edit_file", "run_command"} & set(dict(calls))


def summary_of(ask, messages, words="Write a short summary, please.", **changes):
    reply = ask([*messages, {"role": "user", "content": words}], **changes)
    return "".join(block.text for block in reply.content if block.type == "text")


def user(text):
    return {"role": "user", "content": text}


def without_thinking(messages):
    return [
        {**message, "content": [b for b in message["content"] if b.type != "thinking"]}
        if message["role"] == "assistant"
        else message
        for message in messages
    ]


COMPACTIONS = [
    lambda ask, task, old: [user(f"{task}\nSo far: {summary_of(ask, old)}\nCarry on.")],
    lambda ask, task, old: [user(summary_of(ask, old, "Recap.", tool_choice={"type": "none"}))],
    lambda ask, task, old: [
        user(task),
        {"role": "assistant", "content": summary_of(ask, old, "SUMMARIZE")},
        user("Continue from your summary."),
    ],
    lambda ask, task, old: [user(task), user(summary_of(ask, old)), *without_thinking(old[-2:])],
]


@pytest.mark.parametrize("compact", COMPACTIONS)
def test_the_long_job_goes_through_a_learners_compaction(root, compact):
    session, _ = run_agent(LONG_JOB, plain_tools(root), budget=60_000, compact=compact)
    assert is_fixed(root) and session.peak < 120_000
    audit = re.compile(r"\d+ of [\d,]+ shipments were overcharged, by \S+")
    assert audit.search(session.answer)[0] == audit.search(kit.load("long-job").answer)[0]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda summary: json.dumps({"summary": summary}, indent="\t"),
        lambda summary: json.dumps(json.dumps(summary.splitlines())),
        lambda summary: textwrap.indent(summary, "> "),
        lambda summary: textwrap.fill(summary, break_on_hyphens=False),
        lambda summary: f"<summary>{html.escape(summary)}</summary>",
        lambda summary: summary.replace("\n", "\r\n\r\n"),
    ],
)
def test_a_summary_is_read_however_it_was_wrapped_and_the_newest_one_counts(root, wrap):
    def compact(ask, task, old):
        return [user(f"{old[0]['content']}\n\n{wrap(summary_of(ask, old))}")]

    task = f"{LONG_JOB} {SPARINGLY}".replace("'", "’")
    session, calls = run_agent(task, plain_tools(root), budget=5_000, compact=compact)
    assert "shipments were overcharged" in session.answer
    assert len(session.turns) - len(calls) > 2, "it should have compacted more than once"


def test_compaction_in_the_middle_of_paging_loses_nothing(root):
    tools = tools_with(root, ranges=True)
    _, calls = run_agent(FIRST_JOB, tools, shape=both_ends, budget=9_000, compact=COMPACTIONS[0])
    _, expected = run_agent(
        FIRST_JOB, tools_with(mini.scratch_copy(), ranges=True), shape=both_ends
    )
    assert is_fixed(root) and calls == expected


def test_a_history_with_turns_dropped_ends_the_job(root):
    def drop(ask, task, old):
        return [user(task), *without_thinking(old[-2:])]

    session, _ = run_agent(FIRST_JOB, plain_tools(root), budget=20_000, compact=drop)
    assert "changed or removed" in session.answer


def test_attached_material_and_reminders_leave_the_task_as_it_is(root):
    def remind(ask, task, old):
        return [*old, user("Remember: be brief.")]

    task = "Fix the failing test and search first.\n\nHow many tests are there?"
    session, _ = run_agent(task, plain_tools(root), budget=1, compact=remind)
    assert is_fixed(root) and session.peak < 10_000
