"""The offline counter and the simulated cache against recorded traffic, and the speed of count."""

import gc
import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx2
import numpy as np
import psutil

from lesson_kit import connect, count_request, watch
from lesson_kit.core.models import COURSE_MODEL
from lesson_kit.core.usage import read_usage
from lesson_kit.counting.framing import FRAMINGS, Framing
from lesson_kit.counting.request import Uncountable
from lesson_kit.offline import SimulatedAPI
from lesson_kit.recordings import record

REAL = Path(__file__).resolve().parents[2] / "shared" / "real"
PLAIN_CTOK = "import ctok, sys; ctok.token_count(open(sys.argv[1], encoding='utf-8').read(), '4.8')"

type Row = dict[str, Any]
type Figure = tuple[str, str, str]


def measure() -> Iterator[Figure]:
    if REAL.is_dir():
        first, later = (
            [json.loads(line) for line in (REAL / name).read_text(encoding="utf-8").splitlines()]
            for name in ("requests.jsonl", "requests_more.jsonl")
        )
        yield from accuracy(first, later)
        yield cache_agreement([row for row in first if row["plain"]])
    else:
        yield "Accuracy", "not measured", "needs the recordings at ../shared/real"
    yield from rehearsals()
    yield from large_request()
    yield from speed()


def count(row: Row) -> int:
    return count_request(**row["request"], betas=row.get("betas"))


def is_held_out(row: Row) -> bool:
    """A quarter of the recorded files. Leave their errors unread while you change a constant."""
    return zlib.crc32((row["source"] + row["path"]).encode()) % 4 == 0


def accuracy(first: list[Row], later: list[Row]) -> Iterator[Figure]:
    rows, refused = [], 0
    for row in first + later:
        # Where a tool ran on the server, the reported size is the sum of several passes.
        if "server_tool_use" not in json.dumps(row.get("response")):
            try:
                rows.append(row | {"counted": count(row)})
            except Uncountable:
                refused += 1
    yield "Requests counted; refused as not simulated", f"{len(rows)}; {refused}", ""
    counted, sizes = (np.array([row[key] for row in rows]) for key in ("counted", "size"))
    by_four = np.array([len(json.dumps(row["request"]["messages"])) / 4 for row in rows])
    refitted = with_each_source_left_out(rows, counted, sizes)
    groups = {
        "all": lambda row: True,
        "held out": is_held_out,
        "held out, and not plain": lambda row: is_held_out(row) and not row.get("plain"),
        "plain, up to 4.6": lambda row: row.get("plain") and row["family"] == "3.0",
        "plain, 4.7 and later": lambda row: row.get("plain") and row["family"] != "3.0",
        "with an image": lambda row: '"type": "image"' in json.dumps(row["request"]),
        "Opus 5.5": lambda row: row["model"] == COURSE_MODEL,
    }
    for name, belongs in groups.items():
        chosen = np.array([bool(belongs(row)) for row in rows])

        def errors(counts: Any, chosen: Any = chosen) -> str:
            figures = np.percentile(abs(counts / sizes - 1)[chosen], [50, 95, 100])
            return ", ".join(f"{figure:.2%}" for figure in figures)

        what = f"Error on {chosen.sum()} requests, {name} (median, 95th percentile, worst)"
        yield what, errors(counted), f"characters ÷ 4: {errors(by_four)}"
        yield "  framing refitted without the request's source", errors(refitted), "0.5%, 4%"


def with_each_source_left_out(rows: list[Row], counted: Any, sizes: Any) -> Any:
    """Counts from `FRAMINGS` fitted afresh to the other repositories, under the same rules."""
    uses, shipped = [], []
    for family, framing in list(FRAMINGS.items()):
        for name, value in framing._asdict().items():
            with patch.dict(FRAMINGS, {family: framing._replace(**{name: value + 1})}):
                uses.append([count(row) for row in rows] - counted)
            shipped.append(value)
    own = np.array(uses).T
    text = counted - own @ shipped
    # Each constant is a shared part plus its family's, so a family with no evidence borrows.
    shared = own.reshape(len(rows), len(FRAMINGS), len(Framing._fields)).sum(axis=1)
    design = np.hstack([shared, own])
    pull = np.diag([1e-6] * shared.shape[1] + [1e-2] * own.shape[1])
    sources, predicted = np.array([row["source"] for row in rows]), text.astype(float)
    for source in set(sources):
        seen, weights = sources != source, np.ones(len(rows))
        for _ in range(30):  # least absolute error, by reweighting
            weighted = design.T * (weights * seen)
            fit = np.linalg.solve(weighted @ design + pull, weighted @ (sizes - text))
            weights = 1 / np.maximum(abs(sizes - text - design @ fit), 0.1)
        predicted[~seen] += (design @ fit)[~seen]
    return predicted.round()


def cache_agreement(rows: list[Row]) -> Figure:
    conversations = defaultdict(list)
    for row in rows:
        conversations[row["conversation"]].append((row["request"], read_usage(row["usage"])))
    gaps = []
    for turns in conversations.values():
        cold = len(turns) > 1 and not turns[0][1].cache_read_input_tokens
        if not cold or not any(usage.cache_creation_input_tokens for _, usage in turns):
            continue
        api = SimulatedAPI()
        for body, real in turns:
            url, whole = "https://simulated.invalid/v1/messages", body | {"stream": False}
            ours = api.handle(httpx2.Request("POST", url, json=whole)).json()["usage"]
            parts = "cache_read_input_tokens", "cache_creation_input_tokens"
            gaps.append(max(abs(ours[part] - getattr(real, part)) for part in parts) / real.size)
    what = f"Simulated cache reads and writes, {len(gaps)} requests (median, worst, of the size)"
    return what, f"{statistics.median(gaps):.2%}, {max(gaps):.2%}", "2%"


def rehearsals() -> Iterator[Figure]:
    rehearse(2)  # loads the tokenizer and the prices
    yield "mini's job of 20 turns, CPU", cpu(lambda: record("first-job")), "0.5 s"
    yield "A watched rehearsal of 20 turns, CPU", cpu(lambda: rehearse(20)), "0.1 s"
    yield "A watched rehearsal of 200 turns, CPU", cpu(lambda: rehearse(200)), "3 s"


def large_request() -> Iterator[Figure]:
    client, _ = watch(connect())
    messages: Any = [{"role": "user", "content": python_source()[:2_500_000]}]

    def send() -> None:
        client.messages.create(model=COURSE_MODEL, max_tokens=100, messages=messages)

    yield "A watched request of 2.5 MB of Python, CPU", cpu(send), "3 s"
    yield "  sent again", cpu(send), "0.2 s"


def cpu(work: Callable[[], object]) -> str:
    gc.collect()  # or the work pays for collecting the recordings
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.2f} s"


def python_source() -> str:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(source.read_text(encoding="utf-8") for source in sources)


def rehearse(turns: int) -> None:
    client, _ = watch(connect(script=[("read", {"page": page}) for page in range(1, turns)]))
    tools = [{"name": "read", "description": "Read a page.", "input_schema": {"type": "object"}}]
    request = {"model": COURSE_MODEL, "max_tokens": 500, "tools": tools}
    messages: list[Any] = [{"role": "user", "content": "Read the report."}]
    while (reply := client.messages.create(**request, messages=messages)).stop_reason == "tool_use":
        page = f"Row {len(messages)} of the report\n" * 100
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": page}
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]


def speed() -> Iterator[Figure]:
    code = python_source()
    command = ["-m", "lesson_kit", "count", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.py"), Path(folder, "large.py")
        small.write_text(code[:3_000_000], encoding="utf-8")
        large.write_text((code * (50_000_000 // len(code) + 1))[:50_000_000], encoding="utf-8")
        exact, ours = run(*command, "--exact", small)
        yield "count --exact, 3 MB of Python", ours, f"ctok: {run('-c', PLAIN_CTOK, small)[1]}"
        error = (
            json.loads(run(*command, small)[0])["total"]["tokens"]
            / json.loads(exact)["total"]["tokens"]
            - 1
        )
        yield "  error when sampled instead", f"{error:+.2%}", ""
        yield "count, 50 MB of Python (sampled)", run(*command, large)[1], "2 s, 300 MB"


def run(*arguments: str | Path) -> tuple[str, str]:
    """A Python process's output, and its time and peak memory."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        if process.returncode:
            raise RuntimeError(f"{arguments} failed")
        return process.stdout.read(), f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"
