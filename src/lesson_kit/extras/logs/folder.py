"""Every session in a folder with its totals, counting each request once."""

import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from operator import attrgetter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lesson_kit.core import models, prices
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, UnknownModel
from lesson_kit.core.files import no_garbage_collection
from lesson_kit.core.prices import Cost, tidy_amount
from lesson_kit.core.session import Session, Source, with_model
from lesson_kit.core.terminal import progress_bar
from lesson_kit.core.text import dollars, first_few, several
from lesson_kit.core.turn import grouped
from lesson_kit.core.usage import Usage
from lesson_kit.extras.logs import FORMATS, Unrecognised, claude_code, read_file
from lesson_kit.extras.logs.count_once import count_once
from lesson_kit.extras.logs.reading import Log, Record

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".log", ".out")
NOT_SEARCHED = {".git", ".venv", ".ipynb_checkpoints", "node_modules", "tool-results"}
# A worker process is handed this much at a time. For one batch, none is started.
BATCH_BYTES, MOST_WORKERS = 16_000_000, 8
# Sources that can be added together, most real first.
BILLS: tuple[set[Source], ...] = ({"reported", "unknown"}, {"simulated"}, {"projected"})


@no_garbage_collection()  # it would search these records for cycles again and again, in vain
def folder_report(
    folder: Path, *, model: str | None = None, since: date | None = None, until: date | None = None
) -> Json:
    """The sessions at any depth below `folder`, and their totals by model and by kind of token.

    Only requests made from `since` to `until` count, both days included.

    >>> report = folder_report(kit.DATA / "sessions")
    >>> report["source"], report["sessions"][0]["session"]
    ('reported by the API', 'real-pi.jsonl')
    """
    notes: list[str] = []
    logs = list(_read_all(_files(folder, notes)))
    # Tables and printed lines have no ids, so a part of a log could not be told from new work.
    logged = {log.source for log in logs if log.requests and not log.by_hand}
    taken = {source for sources in BILLS if sources & logged for source in sources}
    if left := [Path(log.file).name for log in logs if log.by_hand and log.source in taken]:
        logs = [log for log in logs if not (log.by_hand and log.source in taken)]
        names = first_few(left, 3)
        notes.append(f"Tables and printed lines beside logs are not counted ({names}).")
    notes += dict.fromkeys(note for log in logs for note in log.notes)
    logs = _with_subagents([log for log in logs if log.requests])
    if not logs:
        raise KitError(" ".join([f"{folder} holds none of: {FORMATS}.", *notes[:3]]))

    for sources in BILLS[:2]:  # what-ifs of one run share its ids, but are not copies
        count_once([log for log in logs if log.source in sources])
    billed = next(sources for sources in BILLS if any(log.source in sources for log in logs))
    if since or until:
        logs = _between(logs, since or date.min, until or date.max, notes)
    totals = _totals(logs, billed, folder, model)
    return totals | {"notes": [*_remarks(totals), *notes]}


def _remarks(totals: Json) -> Iterator[str]:
    if not all(row["in_total"] for row in totals["sessions"]):
        yield "Simulated or projected sessions marked * are not in the totals."
    if copies := totals["copied_requests"]:
        yield f"Left out {several(copies, 'request')} that another file also holds."
    if totals["cost"] is None:
        known = sum(kind["cost"] for kind in totals["by_kind"])
        rest = f" The rest comes to {dollars(known)}." if known else ""
        yield f"A cost is unknown without the model's price and the cache counts.{rest}"
    if totals["cost_is_lower_bound"]:
        yield "Where a log lacks final output counts, its output and its cost are lower bounds."


class _Item(msgspec.Struct, gc=False):
    """A line of the bill: one model's counts in one session, or a charge."""

    model: str | None
    requests: int = 0
    tokens_sent: int = 0
    output_tokens: int = 0
    is_lower_bound: bool = False
    charged: Usage | None = None
    cost: Cost | None = Cost()


def _totals(logs: list[Log], billed: set[Source], folder: Path, model: str | None) -> Json:
    rows: list[Json] = []
    bill: list[_Item] = []
    above = len(str(folder).rstrip(os.sep)) + 1
    for log in logs:
        session, in_total = with_model(log.session(), model), log.source in billed
        started, items = session.started, list(_items(session))
        bill += items if in_total else []
        rows.append(
            {"session": log.file[above:], "started": started and started.isoformat("T", "seconds")}
            | _sum(items)
            | {"copied_requests": log.copies, "in_total": in_total, "source": session.provenance}
        )
    by_model = grouped(bill, attrgetter("model"))
    counts = prices.add_up([item.charged for item in bill if item.charged], None)
    cost = sum((item.cost for item in bill if item.charged and item.cost), Cost())
    return {
        "source": " and ".join(sorted({row["source"] for row in rows if row["in_total"]})),
        **_sum(bill),
        "copied_requests": sum(log.copies for log in logs),
        "by_model": _by_cost([{"model": name} | _sum(items) for name, items in by_model.items()]),
        "by_kind": [
            {"kind": kind, "count": getattr(counts, field)}
            | {"cost": tidy_amount(getattr(cost, kind))}
            for kind, field in prices.PAYS_FOR.items()
        ],
        "sessions": _by_cost(rows),
    }


def _items(session: Session) -> Iterator[_Item]:
    """The session's own totals, a model at a time, so that an unknown price hides no other."""
    turns = grouped(session.turns, attrgetter("model"))
    rest = grouped(session.unattributed, attrgetter("model"))
    for model in turns | rest:
        own = replace(session, turns=turns.get(model, []), unattributed=tuple(rest.get(model, ())))
        counts = len(own.turns), own.tokens_sent, own.output_tokens
        yield _Item(model, *counts, own.cost_is_lower_bound)
        try:
            # An advisor or a fallback is charged to its own model, not to the request's.
            yield from (_Item(one.model, charged=one, cost=cost) for one, cost in own.charges())
        except UnknownModel:
            yield _Item(model, cost=None)


def _sum(items: list[_Item]) -> Json:
    costs = [item.cost.total for item in items if item.charged and item.cost]
    is_known = all(item.cost is not None for item in items)
    return {
        "requests": sum([item.requests for item in items]),
        "tokens_sent": sum([item.tokens_sent for item in items]),
        "output_tokens": sum([item.output_tokens for item in items]),
        "cost": tidy_amount(sum(costs, Decimal(0))) if is_known else None,
        "cost_is_lower_bound": any(item.is_lower_bound for item in items),
    }


def _by_cost(rows: list[Json]) -> list[Json]:
    return sorted(rows, key=lambda row: (-(row["cost"] or 0), -row["tokens_sent"]))


def _files(folder: Path, notes: list[str]) -> dict[str, int]:
    """The bytes in each file that may be a log. `Path` objects would take twice as long."""
    sizes: dict[str, int] = {}
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(set(folders) - NOT_SEARCHED)
        start = parent.rstrip(os.sep) + os.sep
        files = (start + n for n in sorted(names) if n.lower().endswith(SUFFIXES))
        sizes |= {file: os.path.getsize(file) for file in filter(os.path.isfile, files)}  # noqa: PTH202
    notes += [f"Could not read {error.filename}: {error.strerror}." for error in errors]
    return sizes


def _read_all(sizes: dict[str, int]) -> Iterator[Log]:
    if sum(sizes.values()) <= BATCH_BYTES:
        yield from map(_read, sizes)
        return
    from concurrent.futures import ProcessPoolExecutor

    batches: defaultdict[int, list[str]] = defaultdict(list)
    done = 0
    # The largest go first, so that no worker is left with a long job at the end.
    for file in sorted(sizes, key=lambda file: -sizes[file]):
        batches[done // BATCH_BYTES].append(file)
        done += sizes[file]
    with ProcessPoolExecutor(min(len(batches), os.cpu_count() or 1, MOST_WORKERS)) as pool:
        results = pool.map(_read_batch, batches.values())
        with progress_bar("Reading logs", len(batches)) as advance:
            models.listing(models.COURSE_MODEL)  # the price list loads while the workers read
            for packed in results:
                yield from map(msgspec.msgpack.Decoder(Log).decode, packed)
                advance(1)


def _read_batch(files: list[str]) -> list[bytes]:
    # MessagePack carries these records between processes several times faster than pickle.
    return [msgspec.msgpack.encode(_read(file)) for file in files]


def _read(file: str) -> Log:
    try:
        found = read_file(file, parts=False)
    except Unrecognised:
        return Log(file)
    except KitError as error:
        return Log(file, notes=[str(error)])
    except OSError as error:
        return Log(file, notes=[f"Could not read {file}: {error.strerror}."])
    if isinstance(found, Log):
        return found
    log = Log(file, source=found.source, saved=True)
    start = found.started.timestamp() if found.started else None
    for turn in found.turns:
        time = None if turn.seconds is None else start and start + turn.seconds
        log.requests.append(
            Record(turn.id, turn.usage, turn.model, time, turn.gaps, covered=found.total_is_stated)
        )
    log.extras = [Record("", usage, usage.model, start) for usage in found.unattributed]
    log.notes = list(found.notes)
    return log


def _with_subagents(logs: list[Log]) -> list[Log]:
    """Each subagent's file joins its session's. One whose session is missing stands alone."""
    sessions = [log for log in logs if not claude_code.is_subagent_file(log.file)]
    homes = [(claude_code.homes(log), log) for log in sessions]
    # A file's own name counts for more than an id inside it, which may have been copied.
    by_home = {names[place]: session for place in (-1, 0) for names, session in homes}
    for log in [log for log in logs if claude_code.is_subagent_file(log.file)]:
        parents = map(by_home.get, claude_code.homes(log))
        if parent := next(filter(None, parents), None):
            claude_code.join(parent, log)
        else:
            sessions.append(log)
    return sessions


def _between(logs: list[Log], since: date, until: date, notes: list[str]) -> list[Log]:
    """The logs with only their requests of these days, by this computer's clock."""

    def within(requests: list[Record]) -> list[Record]:
        return [
            one for one in requests if one.time and since <= date.fromtimestamp(one.time) <= until
        ]

    if undated := sum(not (log.dated and one.time) for log in logs for one in log.requests):
        notes.append(f"Left out {several(undated, 'request')} with no date.")
    for log in logs:
        log.requests, log.extras = within(log.requests), within(log.extras)
    return [log for log in logs if log.dated and (log.requests or log.extras)]
