"""Notebook 8: a working agent with three hidden wastes, and the check of its repair."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.session import Session
from lesson_kit.core.text import dollars
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.bank.program import Program
from lesson_kit.course.question import Code, Question, Wrong, attempt, quoted

MAX_TOKENS_SENT, MAX_COST = 100_000, Decimal("0.12")
BEST_COST = Decimal("0.0290")  # of tests/classroom/cheapest_agent.py
LARGE = 1_000  # tokens, for something that every request carries
LARGE_RESULT = 2_000

LEAN_AGENT = '''\
import re
import subprocess
from pathlib import Path

from anthropic import beta_tool


def lines_of(path):
    return [line.decode("utf-8", "replace") for line in Path(path).read_bytes().splitlines()]


def read_file(path: str, start_line: int = 1, end_line: int = 9999):
    """Read lines of a file."""
    lines = lines_of(path)
    return "\\n".join(lines[start_line - 1 : end_line])


def search(pattern: str, path: str = "."):
    """Find a regular expression in a file or a folder."""
    files = sorted(Path(path).rglob("*")) if Path(path).is_dir() else [Path(path)]
    found = []
    for file in files:
        if file.is_dir() or b"\\0" in file.read_bytes():  # a folder, or a binary file
            continue
        lines = lines_of(file)
        found += [line for line in lines if re.search(pattern, line)]
    return "\\n".join(found)


def edit_file(path: str, old: str, new: str):
    """Replace some text in a file."""
    text = Path(path).read_bytes().decode("utf-8")
    if text.count(old) != 1:
        raise ValueError(f"Nothing was changed: `old` matches {text.count(old)} places, not one.")
    Path(path).write_bytes(text.replace(old, new).encode("utf-8"))
    return "Done."


def run_command(command: str):
    """Run a shell command. It asks nobody first, so use it only with the simulated API."""
    return subprocess.getoutput(command, encoding="utf-8", errors="replace")


def result_of(call, functions):
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        output = functions[call.name](**call.input)
        return result | {"content": output}
    except Exception as error:
        print(f"{call.name} failed: {error!r}")
        return result | {"content": f"Error: {error!r}", "is_error": True}


def agent(client):
    functions = {f.__name__: f for f in (read_file, search, edit_file, run_command)}
    tools = [beta_tool(function).to_dict() for function in functions.values()]
    system = "You are a coding agent. Search first, and read only the lines you need."
    task = "Fix the failing test."
    messages = [{"role": "user", "content": task}]
    for turn in range(60):
        reply = client.messages.create(
            model="claude-opus-5-5",
            max_tokens=16_000,
            system=system,
            tools=tools,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        if reply.stop_reason == "end_turn":
            return "".join(block.text for block in reply.content if block.type == "text")
        if reply.stop_reason != "tool_use":
            raise RuntimeError(f"The reply ended early: {reply.stop_reason}")
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [result_of(call, functions) for call in calls]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    raise RuntimeError("The job was not done after 60 turns.")
'''

# A waste replaces pieces of the lean agent. Each student gets one from each group.
type Waste = dict[str, str]

_CACHE = '            cache_control={"type": "ephemeral"},\n'
_CACHED_SYSTEM = '[{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]'
_MESSAGES = "    messages = ["
_CARRIERS = """\
    for number in range(1, 41):
        about = "Track a parcel with this carrier: its depot, its last scan and its due date."
        schema = {"type": "object", "properties": {"tracking_number": {"type": "string"}}}
        tools.append({"name": f"carrier_{number}", "description": about, "input_schema": schema})
"""
WASTES: tuple[tuple[Waste, ...], ...] = (
    (
        {_CACHE: ""},
        {_CACHE: "", "system=system": f"system={_CACHED_SYSTEM}"},
        {
            "system=system": 'system=f"{system} You have {60 - turn} turns left."',
            # The API refuses old thinking once the system prompt has changed.
            "reply.content}": '[block for block in reply.content if block.type != "thinking"]}',
        },
    ),
    (
        {"Search first, and read only the lines you need.": "Be careful and thorough."},
        {"lines[start_line - 1 : end_line]": "lines[start_line - 1 :]"},
        {
            "found += [line for line in lines if re.search(pattern, line)]": (
                "if any(re.search(pattern, line) for line in lines):\n            found += lines"
            )
        },
    ),
    (
        {_MESSAGES: _CARRIERS + _MESSAGES},
        {_MESSAGES: '    system += "\\n\\n" + read_file("data/tariff.csv")\n' + _MESSAGES},
        {_MESSAGES: '    task += "\\n\\n" + read_file("data/tariff.csv")\n' + _MESSAGES},
    ),
)


def source_with(wastes: Iterable[Waste]) -> str:
    source = LEAN_AGENT
    for waste in wastes:
        for lean, wasteful in waste.items():
            source = source.replace(lean, wasteful)
    return source


@exercise(notebook=8)
def final_project(draw: Draw) -> Question:
    starter = source_with(draw.pick(group) for group in WASTES)
    judge = partial(_judge, district=f"ZQ{draw.number(1, 99)}", line=draw.number(1_000, 2_000))
    how = "The check runs `agent(client)` on a slightly different copy of the project."
    return Question(
        "The agent below fixes the failing test of the sample project, but it wastes tokens in "
        f"several ways. Change it so that it sends at most **{MAX_TOKENS_SENT:,} tokens** and "
        f"costs at most **{dollars(MAX_COST)}**. It must keep its model, still fix the test, "
        "and return the model's final answer. The model is a script, so keep the words of the "
        "task. The only instruction that it understands is *Search first*.",
        Program.of(LEAN_AGENT, "agent", judge, how),
        hint='Run it with `board = kit.Scoreboard()` and `board.run("start", agent)`. Then ask '
        'three questions about `board.sessions["start"]`. Why is the first request as large as '
        "it is? Which result made the biggest jump? How much was read from the cache?",
        solution="A lean agent starts with a small request, gets back only the lines that it "
        "needs, and sends the same start every time, so that the cache can supply it.",
        starter=starter,
    )


def _judge(agent: Code, *, district: str, line: int) -> str:
    from lesson_kit.course.scoreboard import sample_copy, score_agent  # loads the SDK

    with sample_copy() as folder:
        # Another postcode on another line, so that a remembered result is of no use.
        tests, table = folder / "tests/test_quotes.py", folder / "parcelpost/districts.py"
        tests.write_bytes(tests.read_bytes().replace(b"NR7", district.encode()))
        rows = table.read_bytes().splitlines(keepends=True)
        rows.insert(line, f'    "{district}": 3,\n'.encode())
        table.write_bytes(b"".join(rows))
        session, answer, outcome, reason = score_agent(partial(attempt, agent))
    if outcome != "done":
        raise Wrong(f"The model must do the job. {reason}", "job not done")
    edited = any("edit_file" in turn.called for turn in session.turns)
    if not edited or district not in str(answer):
        raise Wrong(
            "The model must do the job, with tools that really read this copy of the project, "
            f"and your agent must return its final answer. It returned {quoted(answer)}.",
            "job not done",
        )
    if any(turn.model != COURSE_MODEL for turn in session.turns):
        raise Wrong(f"Keep the model `{COURSE_MODEL}`. A cheaper one would only hide the waste.")
    score = f"sent {session.tokens_sent:,} tokens and cost {session.cost_text} (simulated)."
    if session.tokens_sent <= MAX_TOKENS_SENT and (session.cost or 0) <= MAX_COST:
        return f"Your agent {score} {_contest(session.cost or MAX_COST)}"
    found = dict(_size_wastes(session))
    if not found and session.tokens_sent > MAX_TOKENS_SENT:
        steps = "Can it find the lines that it needs in fewer steps, with smaller results?"
        found["many requests"] = f"It made {len(session.turns)} requests. {steps}"
    found |= _cache_waste(session)
    raise Wrong(
        f"The test is fixed, but your agent {score} The target is {MAX_TOKENS_SENT:,} tokens and "
        f"{dollars(MAX_COST)}.\n\n" + "\n".join(f"- {words}" for words in found.values()),
        *found,
    )


def _contest(cost: Decimal) -> str:
    above = round(cost, 4) - BEST_COST
    if above > 0:
        verdict = f"so there is still {dollars(above)} to save"
    else:
        verdict = "and you have beaten it" if above else "and you have matched it"
    return f"In the contest for the lowest cost, our best is {dollars(BEST_COST)}, {verdict}."


def _size_wastes(session: Session) -> Iterator[tuple[str, str]]:
    """The name of each waste of tokens that the measurements show, and the evidence."""
    first, turns = session.turns[0], session.turns
    if (unused := sum(session.unused_tools.values())) > LARGE:
        yield "unused tools", f"Each request carries {unused:,} tokens of tools that are not used."
    if (system := sum(part.tokens for part in first.prefix if part.kind == "system")) > LARGE:
        yield "a large system prompt", f"The system prompt adds {system:,} tokens to each request."
    if (task := sum(part.tokens for part in first.added if part.kind == "user")) > LARGE:
        yield "a large first message", f"The first message adds {task:,} tokens to each request."
    results = [part for turn in turns for part in turn.added if part.kind == "tool_result"]
    largest = max(results, key=lambda part: part.tokens, default=None)
    if largest and largest.tokens > LARGE_RESULT:
        size = f"{largest.tokens:,} tokens"
        yield "large results", f"The result of {quoted(largest.label)} has {size}."


def _cache_waste(session: Session) -> dict[str, str]:
    if changed := next((turn.changed for turn in session.turns if turn.changed), None):
        what = "system prompt" if changed == "system" else changed
        return {"a changing prefix": f"A change to the {what} between requests loses the cache."}
    if sum(turn.usage.input_tokens for turn in session.turns) > session.tokens_sent / 10:
        return {"history not cached": "The history is not cached, so it is sent at the full price."}
    return {}
