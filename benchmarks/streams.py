"""Accumulating a stream, watching a client, and the flood lab's memory."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import anthropic
import httpx2

import lesson_kit as kit
from lesson_kit import flood, stream
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.extras.flood.trial import MB

TASK = [{"role": "user", "content": "Write the file."}]
TOOLS = [{"name": "run_command", "input_schema": {"type": "object"}}]
REQUEST = {"model": COURSE_MODEL, "max_tokens": 400_000, "tools": TOOLS, "messages": TASK}
READ_BYTES = 65_536


def client_of(respond: Callable[[httpx2.Request], httpx2.Response]) -> anthropic.Anthropic:
    http_client = httpx2.Client(transport=httpx2.MockTransport(respond))
    return anthropic.Anthropic(api_key="dummy", http_client=http_client)


def replaying(size: int) -> anthropic.Anthropic:
    """A client that gets a recorded stream, so that making the stream is not part of the time."""
    simulated = flood.heredoc_client(size).messages.with_raw_response
    body = simulated.create(**REQUEST, stream=True).http_response.read()
    reads = [body[at : at + READ_BYTES] for at in range(0, len(body), READ_BYTES)]
    return client_of(lambda request: httpx2.Response(200, content=iter(reads)))


def ours(client: anthropic.Anthropic) -> object:
    accumulator = stream.Accumulator()
    for event in stream.events(client, **REQUEST):
        accumulator.add(event)
    return accumulator.tool_calls[0]["input"]


def theirs(client: anthropic.Anthropic) -> object:
    with client.messages.stream(**REQUEST) as helper:
        return helper.get_final_message().to_dict()["content"][-1]["input"]


def cpu_seconds(work: Callable[..., object], *arguments: object, runs: int = 3) -> float:
    def once() -> float:
        started = time.process_time()
        work(*arguments)
        return time.process_time() - started

    return min(once() for _ in range(runs))


def accumulation() -> Iterator[tuple[str, str, str]]:
    small = replaying(124_000)
    if ours(small) != theirs(small):
        raise RuntimeError("The two accumulators disagree.")
    for size, target, runs in [(124_000, 5, 3), (496_000, 20, 1)]:
        client = replaying(size)
        own, sdk = cpu_seconds(ours, client), cpu_seconds(theirs, client, runs=runs)
        yield (
            f"Join a {size // 1000} KB tool input from 3-character chunks",
            f"{own:.2f} s, {sdk / own:.1f}× faster",
            f"SDK helper {sdk:.2f} s; target {target}×",
        )
    one, ten = cpu_seconds(ours, small), cpu_seconds(ours, replaying(1_240_000))
    yield "Ten times the input", f"{ten / one:.1f}× the time", "about 10×"
    yield (
        "The 124 KB input, watched",
        f"{cpu_seconds(ours, kit.watch(small)[0]):.2f} s",
        f"{one:.2f} s unwatched",
    )


def converse(client: anthropic.Anthropic, turns: int) -> None:
    messages = list(TASK)
    for turn in range(turns):
        reply = client.messages.create(model=COURSE_MODEL, max_tokens=100, messages=messages)
        messages.append({"role": "assistant", "content": reply.content[0].text})
        messages.append({"role": "user", "content": f"Result {turn}. " * 200})


def watching() -> Iterator[tuple[str, str, str]]:
    def respond(request: httpx2.Request) -> httpx2.Response:
        usage = {"input_tokens": len(request.content) // 3, "output_tokens": 3}
        content = [{"type": "text", "text": "Go on."}]
        return httpx2.Response(200, json={"content": content, "usage": usage})

    plain = client_of(respond)
    for turns in (20, 200):
        alone = cpu_seconds(converse, plain, turns)
        watched = cpu_seconds(lambda turns: converse(kit.watch(plain)[0], turns), turns)
        yield (
            f"watch's work for each request, over {turns} turns",
            f"{1000 * (watched - alone) / turns:.1f} ms",
            f"the SDK's own: {1000 * alone / turns:.1f} ms",
        )


def memory() -> Iterator[tuple[str, str, str]]:
    plans: dict[str, dict[str, Any]] = {
        "every fix, a 1.24 MB command": {"fixes": flood.FIXES, "size": 1_240_000},
        "every fix, 1 GB of output": {"fixes": flood.FIXES, "job": "output"},
        "every fix, the 124 KB command": {"fixes": flood.FIXES},
        "short label only": {"fixes": ["short label"]},
        "no fixes": {},
    }
    for name, trial in flood.run_each(plans).items():
        yield (
            f"Flood: {name}",
            f"memory +{trial.most_memory / MB:.1f} MB, {trial.last.most_queued / MB:.2f} MB "
            f"queued, {trial.outcome} at event {trial.last.events:,}",
            "under 50 MB" if name.startswith("every") else "",
        )


def measure() -> Iterator[tuple[str, str, str]]:
    yield from accumulation()
    yield from watching()
    yield from memory()
