"""Each request once, however many lines and files repeat it; and what stated totals add.

Two records are one request if they agree on the first of these that both have:

1. the response's id;
2. the time, with the size;
3. Claude Code's session, with the size;
4. all the counts in the file, with the size.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from math import inf
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.prices import PAYS_FOR, add_up
from lesson_kit.core.turn import grouped
from lesson_kit.core.usage import INPUT_PARTS, Usage
from lesson_kit.extras.logs.reading import Log, Record, Total, first_size

type Marks = list[Hashable | None]  # numbers 2 to 4 above; None for what a record lacks
type Counts = Counter[tuple[Hashable, str]]  # by model and by field of `Usage`


class _Stretch(NamedTuple):
    """A stated total, with its log's requests since the total before it."""

    total: Total
    log: Log
    requests: list[Record]


def count_once(logs: list[Log]) -> None:
    """Take the copies out of `logs`, and add what their totals state beyond their requests."""
    identities = _identities(logs)
    first: dict[Hashable, Record] = {}
    stretches: list[_Stretch] = []
    for log in sorted(logs, key=_claim):
        originals: dict[Record, Record] = {}  # for each copy in this log
        for request in filter(identities.__contains__, log.requests + log.extras):
            original = first.setdefault(identities[request], request)
            if original is not request:
                originals[request] = original
                _take_fuller_count(original, request)
        if log.totals:
            between = grouped(log.requests, attrgetter("totals_before"))
            for index, total in enumerate(log.totals):
                own = dict.fromkeys(originals.get(one, one) for one in between.get(index, ()))
                stretches.append(_Stretch(total, log, list(own)))
        if originals:
            copies = {originals[one] for one in log.requests if one in originals}
            log.requests = [one for one in log.requests if one not in originals]
            log.extras = [one for one in log.extras if one not in originals]
            log.copies = len(copies - set(log.requests))
        if log.saved and log.copies:  # its surplus came from the log that it was made from
            log.extras = []
            for request in log.requests:
                request.covered = False
    _add_surpluses(stretches, logs)


def _claim(log: Log) -> tuple[object, ...]:
    """A request stays in the first log of this order, which is the likeliest to have made it."""
    began, ended = log.requests[0].time or inf, log.requests[-1].time or inf
    return log.saved, began, ended, -len(log.requests), len(log.file), log.file


def _take_fuller_count(original: Record, copy: Record) -> None:
    """One record may have been written before the reply ended."""
    if not original.covered:
        best = max(original, copy, key=lambda one: (one.usage.output_tokens, not one.gaps))
        original.usage, original.gaps = best.usage, best.gaps


def _identities(logs: list[Log]) -> dict[Record, Hashable]:
    """For each record that may be a copy, or have one: what all records of its request share."""
    requests = list(chain.from_iterable(log.requests + log.extras for log in logs))
    last = dict(zip(map(attrgetter("id"), requests), requests, strict=True))
    repeats = set(requests).difference(last.values()) if len(last) < len(requests) else ()
    # Some gateways give every response the same id, which then identifies nothing.
    reused = {one.id for one in repeats if first_size(one.usage) != first_size(last[one.id].usage)}
    if not reused and "" not in last:
        return {record: one.id for one in repeats for record in (one, last[one.id])}
    for request in requests:
        request.id = "" if request.id in reused else request.id
    return _identities_by_marks(logs)


def _identities_by_marks(logs: list[Log]) -> dict[Record, Hashable]:
    """For each record: its id, or that of another record of its request, or else the first."""
    identities: dict[Record, Hashable] = {}
    seen: dict[Hashable, tuple[Record, Marks]] = {}
    marked = [record for log in logs for record in _with_marks(log)]
    marked.sort(key=lambda record: not record[0].id)  # those with ids first, to lend them
    for request, marks in marked:
        alike = (seen[mark] for mark in marks if mark in seen)
        same = (identities[other] for other, theirs in alike if _agree(marks, theirs))
        identities[request] = request.id or next(same, request)
        for mark in filter(None, marks):
            seen.setdefault(mark, (request, marks))
    return identities


def _with_marks(log: Log) -> Iterator[tuple[Record, Marks]]:
    counts = hash(tuple(sorted((r.usage.size, r.usage.output_tokens) for r in log.requests)))
    repeats: Counter[Hashable] = Counter()
    for request in log.requests + log.extras:
        # A table's times may be whole minutes or days, so they are only compared between copies.
        what = (counts, request.usage.size) if log.by_hand else request.usage.size
        millisecond = log.dated and request.time and round(request.time * 1000)
        marks: Marks = []
        for place in (millisecond, log.session_id, counts):
            repeats[place, what] += 1  # two requests of one file can be alike
            marks.append((place, what, repeats[place, what]) if place else None)
        yield request, marks


def _agree(marks: Marks, others: Marks) -> bool:
    """The first mark that both have decides."""
    return next(one == other for one, other in zip(marks, others, strict=True) if one and other)


def _add_surpluses(stretches: list[_Stretch], logs: list[Log]) -> None:
    """Smallest total first, since a larger one of the same session may run on from it."""
    logs_of = grouped((log for log in logs if log.session_id), attrgetter("session_id"))
    # A session's totals so far. A fork has a new session id, so it finds them by a copied request.
    totals_of: dict[str | Record, list[Counts]] = {}
    for total, log, own in sorted(stretches, key=lambda one: sum(u.size for u in one.total.sums)):
        earlier = totals_of.setdefault(total.session_id, totals_of.get(own[0], []) if own else [])
        other_logs = (other for other in logs_of.get(total.session_id, ()) if other is not log)
        elsewhere = [one for other in other_logs for one in other.requests if not one.covered]
        stated = _counts((usage.model, [usage]) for usage in total.sums)
        counted, covered = _already_counted(stated, earlier, own, _interrupted(total, own))
        others = _from_other_files(_size(stated) - _size(counted), own, elsewhere)
        counted, covered = counted + _billed(others), covered + others
        surplus = stated - counted
        earlier.append(stated)
        log.extras += _as_extras(surplus, total, own or log.requests or [Record("", Usage())])
        is_short = any(field == "output_tokens" for _, field in surplus)
        for request in covered:
            request.covered, totals_of[request] = True, earlier
            request.gaps = request.gaps if is_short else ()


def _already_counted(
    total: Counts, earlier: list[Counts], own: list[Record], interrupted: int
) -> tuple[Counts, list[Record]]:
    """How much of `total` is counted already, and the requests that it is the first to cover.

    A total starts from zero or runs on from an earlier one, and does not say which. It is taken
    to include all that it has room for, so that nothing counts twice. After a total of 1,000 and
    one more request of 2,000:

        next total   counted already   because
        3,300        1,000 + 2,000     it has room for both; the other 300 is its surplus
        2,300        2,000             it has no room for the 1,000, so it started from zero
        1,500        2,000             it is too small even for the request, so it covers nothing
    """
    new = [request for request in own if not request.covered]
    counted = _billed(new)
    room = _size(total) - _size(counted)
    for before in reversed(earlier):
        if before <= total and _size(before) <= room + interrupted:
            return counted + before, new
    if room < 0:
        return _billed(own), []
    with_copies = _billed(own)  # a fork's file repeats requests that its parent's total covered
    return with_copies if _size(with_copies) <= _size(total) else counted, new


def _interrupted(total: Total, own: list[Record]) -> int:
    """The tokens of requests that were logged but never ended, which a total leaves out."""
    new = [request for request in own if not request.covered]
    if total.main is None:
        return _size(_billed(request for request in new if not request.stop_reason))
    # A stream has no stop reasons, but its total states the main thread's share.
    return max(0, _size(_billed(one for one in new if not one.subagent)) - total.main.size)


def _from_other_files(room: int, own: list[Record], elsewhere: list[Record]) -> list[Record]:
    """The session's requests from before `own`, or else from among them, if they fit in `room`."""
    times = [request.time for request in own if request.time] or [inf]
    began, ended, known = min(times), max(times), set(own)
    before = [one for one in elsewhere if one not in known and (one.time or ended) <= ended]
    between = [one for one in before if (one.time or began) >= began]
    return next((some for some in (before, between) if _size(_billed(some)) <= room), [])


def _billed(requests: Iterable[Record]) -> Counts:
    usages: dict[str | None, list[Usage]] = {}
    for request in requests:
        for usage in request.usage.passes or [request.usage]:
            usages.setdefault(usage.model or request.model, []).append(usage)
    return _counts(usages.items())


def _counts(by_model: Iterable[tuple[str | None, list[Usage]]]) -> Counts:
    counts: Counts = Counter()
    for model, usages in by_model:
        total = add_up(usages, model)
        for field in PAYS_FOR.values():
            counts[_same_model(model), field] += getattr(total, field)
    return counts


def _size(counts: Counts) -> int:
    return sum(count for (_, field), count in counts.items() if field in INPUT_PARTS)


def _same_model(model: str | None) -> Hashable:
    """Equal for a model's alias, its dated id and its id on a cloud platform."""
    return models.known(model) or model


def _as_extras(surplus: Counts, total: Total, requests: list[Record]) -> Iterator[Record]:
    """The surplus for each model. What the main thread's own sum leaves is the subagents'."""
    main, time = [one for one in requests if not one.subagent], requests[-1].time
    stated = total.main if total.main and total.main.size == _size(_billed(main)) else None
    for key, stated_name in {_same_model(one.model): one.model or "" for one in total.sums}.items():
        alike = [request for request in requests if _same_model(request.model) == key]
        last = alike[-1] if alike else Record("", Usage(), stated_name.removesuffix("[1m]"))
        rates = Usage(fast=last.usage.fast, us_only=last.usage.us_only)
        usage = replace(rates, **{field: surplus[key, field] for field in PAYS_FOR.values()})
        # Input that no request explains could be anyone's, and then so could the output.
        if stated and not usage.size and any(request.subagent for request in alike):
            missing = stated.output_tokens - sum(request.usage.output_tokens for request in main)
            own = min(usage.output_tokens, max(0, missing)) if set(alike) & set(main) else 0
            if usage.output_tokens > own:
                theirs = replace(rates, output_tokens=usage.output_tokens - own)
                yield Record("", theirs, last.model, time, subagent=True)
            usage = replace(usage, output_tokens=own)
        if usage != rates:
            yield Record("", usage, last.model, time)
