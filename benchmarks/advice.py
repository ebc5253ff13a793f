"""Rehearse a mixed agent, do what its first advice says, and repeat until there is none."""

import itertools
import random
import re
import time
from collections.abc import Iterator
from decimal import Decimal
from statistics import median
from typing import Any, NamedTuple

import httpx2
from msgspec.structs import replace

import lesson_kit as kit
from lesson_kit.analysis.advice import advise
from lesson_kit.offline import Reply, SimulatedAPI, ToolCall, simulated_client

type Json = dict[str, Any]
type Marks = tuple[tuple[str, str], ...]  # a place as the advice writes it, or END; its lifetime

SEEDS = range(7000, 7100)  # the advice was developed, and is tested, on lower ones
MODELS = ("claude-opus-5-5", "claude-sonnet-5-6", "claude-opus-4-6", "claude-haiku-4-5")
WORDS = ["order", "refund", "parcel", "customer", "address", "note", "late", "paid", "sent"]
WORDS += ["the", "of", "was", "to", "and", "with"]
TOOLS, END, MOST_STEPS = ("read", "search", "lookup"), "the end", 12
# Seconds. A pause is drawn from one of these lists.
PAUSES = ([5, 20], [5, 20, 60], [20, 20, 20, 700], [400, 900], [20, 900, 5000], [5000])


class Agent(NamedTuple):
    """As it stands, one lean conversation. Sizes are in words."""

    seed: int = 0
    model: str = MODELS[0]
    conversations: int = 1
    turns: int = 8  # in each
    shared: int = 3000  # instructions, the same for everyone
    shared_in: str = "system"  # or "message"
    users: int = 1
    details: int = 0  # about the user
    details_in: str = "own block"  # of system=; or "same block", "first block" or "message"
    task: int = 10
    result: int = 300
    marks: Marks = (("system[0]", "5m"), (END, "5m"))
    pauses: tuple[list[int], list[int]] = (PAUSES[0], PAUSES[0])  # in and between conversations
    # Wastes, and their remedies.
    stuck: bool = False  # its breakpoints stay on its first four messages
    clock: str = ""  # in the "system" prompt, the "first" message or the "newest"
    shuffles_tools: bool = False
    window: int = 0  # turns of history that it sends; 0 is all of them
    spare_tools: int = 0
    large_result: int = 0
    cap: int | None = None
    budget: int | None = None
    summary: int = 300  # tokens
    reread: int = 0  # tokens


def mixed(seed: int) -> Agent:
    """Any shape, breakpoints, pauses and model, with up to three wastes."""
    rng = random.Random(seed)
    many, details = rng.randint(6, 14), rng.choice([40, 900, 3000])
    shape = rng.choice(
        [
            {"turns": rng.randint(8, 36)},
            {"conversations": many, "turns": rng.randint(2, 4)},
            {"conversations": 2 * many, "turns": 1, "task": rng.choice([10, 300, 2000])},
            {"conversations": many, "turns": rng.randint(1, 4), "details": details},
        ]
    )
    ttl, first = rng.choice(["5m", "5m", "1h"]), "system[0]"
    agent = Agent(
        seed,
        rng.choice(MODELS),
        shared=rng.choice([30, 1200, 4500, 7000]),
        shared_in=rng.choice(["system"] * 4 + ["message"]),
        users=rng.choice([3, many]),
        details_in=rng.choice(["own block", "same block", "first block", "message"]),
        result=rng.randint(100, 900),
        marks=tuple((at, ttl) for at in rng.choice([[], [END], [first], [first, END]])),
        pauses=(rng.choice(PAUSES[:4]), rng.choice(PAUSES)),
    )._replace(**shape)
    wastes: list[Json] = [
        {"stuck": True, "marks": ()},
        {"clock": rng.choice(["system", "system", "first"])},
        {"shuffles_tools": True},
        {"window": rng.randint(4, 7)},
        {"spare_tools": rng.randint(10, 40)},
        {"large_result": rng.randint(6000, 20_000)},
        {"result": rng.randint(2200, 2800)},
        {"budget": round(1.5 * (agent.shared + agent.details)) + 4000, "summary": 1500},
    ]
    for waste in rng.sample(wastes, rng.randint(0, 3)):
        agent = agent._replace(**waste)
    return agent


def following(agent: Agent, advice: str, session: kit.Session) -> Agent:
    """The agent after doing what a piece of advice says. It knows only the words."""
    words = advice.partition("If that text cannot stay the same")[0]

    def number(pattern: str) -> int | None:
        found = re.search(pattern.replace("N", r"(\d[\d,]*)"), words)
        return int(found[1].replace(",", "")) if found else None

    if "Make system= one block" in words:
        keeps_details = "other conversations repeat" in words and agent.users < agent.conversations
        agent = agent._replace(
            shared_in="system", details_in="same block" if keeps_details else "message"
        )
    if "Make system= two blocks" in words:
        agent = agent._replace(shared_in="system", details_in="own block")
    if "Make system=" in words or "exactly the same in every request" in words:
        agent = agent._replace(clock=agent.clock and "newest", shuffles_tools=False)
    if "earlier messages exactly the same" in words or "send the whole history" in words:
        agent = agent._replace(window=0)
    if "Take out the breakpoints" in words or "Remove every cache_control" in words:
        agent = agent._replace(marks=(), stuck=False)
    for ttl, places in re.findall(r'Put "cache_control": .*?"(5m|1h)"} in (.*?) \(', words):
        agent = agent._replace(marks=agent.marks + tuple((at, ttl) for at in places.split(" and ")))
    for ttl in re.findall(r'Pass cache_control=.*?"(5m|1h)"} to messages.create', words):
        agent = agent._replace(marks=(*agent.marks, (END, ttl)))
    if "Leave them out of tools=" in words:
        spare = sum(name.startswith("spare") for name in session.unused_tools)
        agent = agent._replace(spare_tools=agent.spare_tools - spare)
    if summary := number("a summary of N"):
        agent = agent._replace(summary=summary, reread=number("and N more to read") or 0)
    cap, budget = number("each result to N characters"), number("passes N tokens")
    return agent._replace(cap=cap or agent.cap, budget=budget or agent.budget)


def prose(words: int, seed: object) -> str:
    chosen = random.Random(str(seed)).choices(WORDS, k=words)
    return " ".join(" ".join(chosen[start : start + 14]) + "." for start in range(0, words, 14))


def prose_of(tokens: int, model: str) -> str:
    return prose(round(tokens * 1000 / kit.tokens_in(prose(1000, 0), model=model)), tokens)


def texts(*pieces: str) -> list[Json]:
    return [{"type": "text", "text": piece} for piece in pieces if piece]


def tool(name: str) -> Json:
    schema = {"type": "object", "properties": {"page": {"type": "integer"}}}
    return {"name": name, "description": prose(60, name), "input_schema": schema}


def with_marks(body: Json, marks: Marks) -> Json:
    """A copy of a request with these breakpoints. One with no block to stand on is left out."""

    def marked(holder: Any, path: list[Any], marker: Json) -> Any:
        if not path:
            return {**holder, "cache_control": marker}
        copy = holder.copy()
        copy[path[0]] = marked(holder[path[0]], path[1:], marker)
        return copy

    for place, ttl in marks:
        steps = [] if place == END else re.findall(r"-?\w+", place)
        path = [step if step.isalpha() else int(step) for step in steps]
        try:
            body = marked(body, path, {"type": "ephemeral", "ttl": ttl})
        except (IndexError, KeyError):
            continue
    return body


class Run(NamedTuple):
    session: kit.Session
    sent: list[tuple[float, Json]]  # when each request was sent, and its body with no breakpoint


def rehearse(agent: Agent) -> Run:
    """Run the agent's loop, in plain SDK calls, against a script."""
    sent: list[tuple[float, Json]] = []
    now, page, rng = 0.0, 0, random.Random(agent.seed)
    offered = [tool(name) for name in TOOLS[: agent.turns - 1]]
    offered += [tool(f"spare_{n}") for n in range(agent.spare_tools)]

    def script(request: Json) -> Reply:
        if any(b.get("text") == "Summarise." for b in request["messages"][-1]["content"]):
            return Reply(prose_of(agent.summary, agent.model))
        calls = [ToolCall(TOOLS[(page - 1) % 3], {"page": page})] if page < agent.turns else []
        return Reply(prose(30, (len(sent), page)), calls=calls)

    def ask(messages: list[Json], system: list[str]) -> Any:
        clock = f"It is now {now / 60:.2f} minutes past ten. "
        if agent.clock == "newest":
            messages[-1] = {"role": "user", "content": messages[-1]["content"] + texts(clock)}
        if agent.clock == "first":
            first = {"role": "user", "content": texts(clock) + messages[0]["content"]}
            messages = [first, *messages[1:]]
        if agent.window:
            messages = [messages[0], *messages[1:][-2 * agent.window :]]
        if agent.shuffles_tools:
            offered[:] = offered[1:] + offered[:1]
        system = [clock * (agent.clock == "system") + system[0], *system[1:]]
        body = {"model": agent.model, "max_tokens": 16_000, "system": texts(*system)}
        body |= {"messages": list(messages)} | ({"tools": list(offered)} if offered else {})
        sent.append((now, body))
        stuck = tuple((f'messages[{n}]["content"][-1]', "5m") for n in (0, 2, 4, 6))
        return client.messages.create(**with_marks(body, stuck * agent.stuck + agent.marks))

    def use(call: Any, number: int) -> Json:
        words = round(agent.result * random.Random(f"{number} {page}").uniform(0.7, 1.3))
        large = agent.large_result if page == 1 + agent.seed % 2 else 0
        text = prose(large or words, (number, page))[: agent.cap]
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    client, session = kit.watch(simulated_client(SimulatedAPI(script, clock=lambda: now)))
    for number in range(agent.conversations):
        system, opening = _start(agent, number)
        messages, page = [{"role": "user", "content": texts(*opening)}], 1
        while (reply := ask(messages, system)).stop_reason == "tool_use":
            now += rng.choice(agent.pauses[0])
            results = [use(block, number) for block in reply.content if block.type == "tool_use"]
            # An agent that edits earlier text must not send thinking back, as its signature breaks.
            said = [block.to_dict() for block in reply.content if block.type != "thinking"]
            messages += [{"role": "assistant", "content": said}]
            messages += [{"role": "user", "content": results}]
            if agent.budget and kit.request_size(reply.usage) > agent.budget:
                messages[-1] = {"role": "user", "content": results + texts("Summarise.")}
                summary = ask(messages, system).content[-1].text
                again = prose_of(agent.reread, agent.model)
                messages = [{"role": "user", "content": texts(*opening, summary, again)}]
            page += 1
        now += rng.choice(agent.pauses[1])
    return Run(session, sent)


def _start(agent: Agent, number: int) -> tuple[list[str], list[str]]:
    """The blocks of one conversation's system prompt, and of its first message."""
    shared, task = prose(agent.shared, agent.seed), prose(agent.task, f"task {number}")
    details = prose(agent.details, f"user {number % agent.users}")
    if agent.shared_in == "message":
        shared, task = "You help with parcels.", f"{shared} {task}"
    return {
        "own block": ([shared, details], [task]),
        "same block": ([f"{shared} {details}"], [task]),
        "first block": ([details, shared] if details else [shared], [task]),
        "message": ([shared], [details, task]),
    }[agent.details_in]


def placements(body: Json, *, pauses: bool) -> Iterator[Marks]:
    """Every set of up to four breakpoints, with the 1-hour ones first as the API demands."""
    places = ["tools[-1]"] * ("tools" in body) + [
        f"system[{n}]" for n in range(len(body["system"]))
    ]
    places += ['messages[0]["content"][0]', END]
    for count in range(5):
        for chosen in itertools.combinations(places, count):
            for long in range(count + 1 if pauses else 1):
                yield tuple((at, "1h" if n < long else "5m") for n, at in enumerate(chosen))


def cheapest_rerun(run: Run) -> Decimal:
    """The run's requests sent again with each placement, and the lowest bill."""

    def bill(marks: Marks) -> Decimal:
        times = (seconds for seconds, _ in run.sent)
        api, total = SimulatedAPI(lambda request: Reply("."), clock=times.__next__), Decimal(0)
        for (_, body), turn in zip(run.sent, run.session.turns, strict=True):
            request = httpx2.Request("POST", "/v1/messages", json=with_marks(body, marks))
            usage = api.handle(request).json()["usage"]
            total += kit.cost(usage | {"output_tokens": turn.usage.output_tokens}, body["model"])
        return total

    return min(map(bill, placements(run.sent[0][1], pauses=run.sent[-1][0] > 300)))


class Step(NamedTuple):
    advice: str
    promised: Decimal
    saved: Decimal

    @property
    def error(self) -> float:
        return abs(float(self.saved / self.promised) - 1)


def follow(agent: Agent) -> tuple[Agent, Run, list[Step]]:
    """Apply the first advice and rerun, until there is none."""
    run, steps = rehearse(agent), []
    while (advice := advise(run.session)) and len(steps) < MOST_STEPS:
        agent, before = following(agent, advice[0].text, run.session), run.session.cost
        run = rehearse(agent)
        steps.append(Step(advice[0].text, advice[0].saved, before - run.session.cost))
    return agent, run, steps


def above_the_best(agent: Agent, run: Run) -> float:
    """The run against every placement, for the agent as it is and with its prompt in order."""
    tidy = agent._replace(shared_in="system", details_in="message", shuffles_tools=False, window=0)
    tidy = tidy._replace(clock=agent.clock and "newest")
    runs = [run] if tidy == agent else [run, rehearse(tidy)]
    return float(run.session.cost / min(map(cheapest_rerun, runs))) - 1


def report_seconds(conversations: int) -> float:
    """The time to report on this many conversations, each with a clock in its system prompt."""
    few = rehearse(Agent(conversations=50, turns=1, clock="system", marks=((END, "5m"),))).session
    turns = [replace(few.turns[n % 50], thread=str(n), seconds=7 * n) for n in range(conversations)]
    started = time.process_time()
    kit.report(replace(few, turns=turns))
    return time.process_time() - started


def measure(seeds: range = SEEDS) -> Iterator[tuple[str, str, str]]:
    ends = [follow(mixed(seed)) for seed in seeds]
    steps = [step for *_, own in ends for step in own]
    errors, gaps = [step.error for step in steps], [above_the_best(*end[:2]) for end in ends]
    yield (
        f"{len(ends)} mixed agents, simulated: steps that lowered the bill",
        f"{sum(step.saved > 0 for step in steps)} of {len(steps)}",
        "every one",
    )
    for what, figures, most in (
        ("Savings within 15% of their promise", errors, 0.15),
        ("Agents that end within 10% of the best rerun", gaps, 0.10),
    ):
        within = f"{sum(figure <= most for figure in figures)} of {len(figures)}"
        yield what, f"{within}; median {median(figures):.1%}, worst {max(figures):.1%}", "every one"
    seconds = " / ".join(f"{1000 * report_seconds(count):,.0f}" for count in (50, 500, 5000))
    yield "Report: 50 / 500 / 5,000 conversations", f"{seconds} ms of CPU", "faster than the job"
