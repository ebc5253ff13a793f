"""A table of counts with a row for each request, as a spreadsheet or the kit saves it."""

import re
from collections.abc import Iterator
from typing import get_args

import msgspec

from lesson_kit.core.errors import KitError
from lesson_kit.core.sheets import Sheet, read_sheet, read_times
from lesson_kit.core.text import csv_cell, read_count, read_number, shorten
from lesson_kit.core.turn import MAIN, Gap, Restart, thread_name
from lesson_kit.core.usage import Usage
from lesson_kit.extras.logs.plain import SOURCES, split_into_runs
from lesson_kit.extras.logs.reading import Log, Record, posix_time, unknown_count

# Each column's headings, without case, spaces, punctuation or the word "tokens".
_HEADINGS = {
    "turn": "turn step call turnnumber turnno requestnumber requestno request#",
    "run": "run runid session sessionid conversation conversationid",
    "date": "date day",
    "time": "time timeutc timestamp timestamputc datetime createdat startedat sentat",
    "model": "model modelid modelname",
    "size": "size requestsize context contextsize totalinput sent",
    "input": "input in uncached uncachedinput",
    "read": "cacheread cachereadinput cachereads inputcacheread",
    "written": "cachecreation cachecreationinput cachecreate cachewrite cachewriteinput "
    "cachewrites inputcachewrite",
    "5m": "cachecreation5m cachewrite5m ephemeral5minput",
    "1h": "cachecreation1h cachewrite1h ephemeral1hinput",
    "output": "output out reply replysize",
    "output_gap": "outputislowerbound",
    "size_gap": "sizeisupperbound",
} | {name: name for name in ("thread", "websearches", "cost", "seconds", "restart", "source")}
_COLUMNS = {heading: name for name, headings in _HEADINGS.items() for heading in headings.split()}
_BESIDE_TOKENS = {"prompt": "size", "request": "size", "completion": "output", "total": "total"}
_COUNTS = ("size", "input", "read", "written", "5m", "1h", "output")
_A_TIME = "2026-12-01 10:03"
_BLANK = ("", "-", "–", "—", "none", "null", "nan", "na", "n/a", "<na>")
_FALSE = ("false", "0", "no", "falsch", "faux", "falso", "onwaar")
_RESTARTS: dict[str, Restart] = {restart: restart for restart in get_args(Restart)}
_TOTAL = re.compile(r"(grand |sub)?totals?( tokens)?( \(.*\))?|summe|gesamt")
_STATISTIC = re.compile(r"sum|average|avg|mean|median|min|max|total .*")


def _column(heading: str) -> str | None:
    name = re.sub(r"[\s_()*./-]|tokens?", "", heading.lower())
    if name in _BESIDE_TOKENS and "token" in heading.lower():
        return _BESIDE_TOKENS[name]
    return _COLUMNS.get(name) or _COLUMNS.get(name.strip("#"))


def _is_size(heading: str) -> bool:
    """These two are the size only in a table that has no other heading for it."""
    return heading.lower() in ("tokens", "request")


def read(text: str, log: Log) -> bool:
    """Read a table with a row for each request. False if `text` is no such table."""
    sheet = read_sheet(text, log.file, lambda cell: _column(cell) in _COUNTS or _is_size(cell))
    columns = sheet and _columns(sheet.headings, log.file)
    if not sheet or not columns:
        return False
    log.source, log.by_hand, log.dated = "unknown", True, False
    rows: list[_Row] = []
    for line, cells in sheet.rows.items():
        named = zip(columns, cells, strict=True)
        filled = {column: cell for column, cell in named if cell.lower() not in _BLANK}
        # A row with no count is a rule, a footnote or the headings again.
        if any(re.search(r"\d", filled.get(column, "")) for column in _COUNTS):
            rows.append(_Row(line, log.file, filled, _summary_word(cells, filled.get("turn", ""))))
    rows = list(_without_summaries(rows, log))
    for row in rows:
        log.source = SOURCES.get(row.cells.get("source", "").lower(), log.source)
        log.stated_cost += row.decimal("cost", sheet.delimiter) or 0
    log.notes += _columns_left_out(sheet, columns)
    has_cache = bool({"read", "written", "5m", "1h"} & set(columns))
    requests = {row: row.request(has_cache, sheet.delimiter) for row in rows}
    _put_in_order(requests, log)
    _refuse_parts_of_sizes({request: row for row, request in requests.items()}, log)
    if not has_cache and "size" not in columns:
        log.notes.append("With no cache columns, the input count is taken as the whole size.")
    return True


def _columns_left_out(sheet: Sheet, columns: list[str | None]) -> Iterator[str]:
    """A note on each unknown column that may hold counts, or the only times."""
    has_times = bool({"time", "seconds"} & set(columns))
    for index, (heading, column) in enumerate(zip(sheet.headings, columns, strict=True)):
        cells = (row[index] for row in sheet.rows.values())
        if not column and re.search(r"\w.?tokens", heading, re.IGNORECASE):
            yield unknown_count(heading)
        elif not column and not has_times and any(re.search(r"\d:\d\d", cell) for cell in cells):
            yield (
                f"The column {shorten(heading, 40)!r} was not read, so the pauses between requests "
                "are unknown. If it says when each request was sent, head it time."
            )


def _summary_word(cells: list[str], turn: str) -> str:
    """Any cell may say Total. Words such as max and sum count only as the row's label."""
    turn, *words = (" ".join(one.lower().split()).strip("*:") for one in (turn, *cells))
    labels = filter(_STATISTIC.fullmatch, (next(filter(None, words), ""), turn))
    return next(filter(_TOTAL.fullmatch, words), "") or next(labels, "")


def _without_summaries(rows: list["_Row"], log: Log) -> Iterator["_Row"]:
    """A label such as Max may be a tool's name too, so the row's place in the table decides."""
    is_numbered = any(row.number is not None for row in rows)
    plain = [row.line for row in rows if not row.label]
    for row in rows:
        if not row.label or row.number is not None:
            yield row
        elif is_numbered or _TOTAL.fullmatch(row.label):
            log.notes.append(f"Left out line {row.line}, whose label says that it is a summary.")
        elif plain and plain[0] < row.line < plain[-1]:
            log.notes.append(f"Line {row.line} is labelled {row.label}, and counts as a request.")
            yield row
        else:
            raise row.fault(
                f"the label {row.label!r}, which may mean a total; remove the row, or number the "
                "requests in a column headed turn"
            )


def _columns(headings: list[str], file: str) -> list[str | None] | None:
    columns, words = list(map(_column, headings)), [heading.lower() for heading in headings]
    for word in ("tokens", "request"):
        if word in words and not {"size", "input"} & set(columns):
            columns[words.index(word)] = "size"
    # A list of files has a size too, so one plain word among other headings is not enough.
    is_lone = sum(map(bool, columns)) == 1 < len(words) and "token" not in "".join(words)
    if not {"size", "input"} & set(columns) or is_lone:
        return None
    if "requests" in words:
        raise KitError(f"{file} has a column of requests, so its rows are sums, not requests.")
    for heading, column in zip(headings, columns, strict=True):
        if column in _COUNTS and (rival := headings[columns.index(column)]) != heading:
            raise KitError(f"{file} has columns {rival!r} and {heading!r}, which mean the same.")
        if not column and "cache" in heading.lower() and not {"read", "written"} <= set(columns):
            raise KitError(f"{file} has a column {heading!r}; name it cache_read or cache_write.")
    return columns


class _Row(msgspec.Struct, eq=False):
    line: int
    file: str
    cells: dict[str | None, str]
    label: str  # a word that may mark a summary, or ""

    @property
    def number(self) -> int | None:
        return read_count(self.cells.get("turn", "").lower().removeprefix("turn"))

    @property
    def time(self) -> str:
        date, time = self.cells.get("date", ""), self.cells.get("time", "")
        return time if date in time else f"{date} {time}".strip()

    def fault(self, what: str) -> KitError:
        return KitError(f"Line {self.line} of {self.file} has {what}.")

    def count(self, column: str) -> int | None:
        if (cell := self.cells.get(column)) is None:
            return None
        count = read_count(cell.lower().removesuffix("tokens"))
        if count is None or not 0 <= count < 10**15:
            raise self.fault(f"{shorten(cell, 40)!r} where a whole number should be")
        return count

    def decimal(self, column: str, delimiter: str) -> float | None:
        cell = self.cells.get(column, "").strip("$ ")
        number = read_number(cell)
        if number is None and delimiter != ",":  # 1,125 from a sheet that writes decimal commas
            number = read_number(cell.replace(",", "."))
        return float(number) if number is not None and 0 <= number < 10**9 else None

    def text(self, column: str) -> str | None:
        """Without the quote that kept a spreadsheet from running it."""
        cell = self.cells.get(column)
        return cell[1:] if cell and csv_cell(cell[1:]) == cell else cell

    def request(self, has_cache: bool, delimiter: str) -> Record:
        size, fresh, read, written, briefly, for_an_hour, output = map(self.count, _COUNTS)
        if size is None and fresh is None:
            raise self.fault("neither a size nor an input count")
        by_lifetime = (briefly or 0) + (for_an_hour or 0)
        if written is not None and by_lifetime > written:
            raise self.fault(f"{written:,} written to the cache, but {by_lifetime:,} by lifetime")
        if written is None and by_lifetime:
            written = by_lifetime
        cached, has_cache_counts = (read or 0) + (written or 0), (read, written) != (None, None)
        parts, has_all_parts = (fresh or 0) + cached, has_cache_counts and fresh is not None
        if size is not None and (size != parts if has_all_parts else size < parts):
            raise self.fault(f"a size of {size:,}, but input and cache counts of {parts:,}")
        if 0 < cached <= (fresh or 0) and self.count("total") == (fresh or 0) + (output or 0):
            raise self.fault(
                "a total of only its input and output, so the input may include the cached tokens, "
                "as in LangChain. If it does, head it size; if not, remove the total"
            )
        # Blank cache cells mean zero beside an input count, unless a size says there was more.
        has_split = has_cache_counts or size == fresh or (has_cache and size is None)
        counts = (size or parts) - cached, read or 0, written or 0, output or 0, for_an_hour or 0
        usage = Usage(*counts, web_searches=self.count("websearches") or 0)
        lacks: dict[Gap, bool] = {
            "cache_split": not has_split,
            "output": output is None or self.cells.get("output_gap", "0").lower() not in _FALSE,
            "size": self.cells.get("size_gap", "0").lower() not in _FALSE,
        }
        return Record(
            "",
            usage,
            self.text("model"),
            self.decimal("seconds", delimiter),
            tuple(gap for gap, is_lacking in lacks.items() if is_lacking),
            self.text("thread") or MAIN,
            restart=_RESTARTS.get(self.cells.get("restart", "").lower()),
        )


def _put_in_order(requests: dict[_Row, Record], log: Log) -> None:
    """By turn number if every row has one, or else by time, or else as the rows stand."""
    rows, sizes = list(requests), [request.usage.size for request in requests.values()]
    numbers = {row: row.number for row in rows}
    unnumbered = [row for row in rows if numbers[row] is None]
    written = [row.time for row in rows]
    if any(written) and (times := _times(written, log)):
        for row, time in zip(rows, times, strict=True):
            requests[row].time = time
        is_newest_first = times[0] > times[-1]
        rows = sorted(rows[::-1] if is_newest_first else rows, key=lambda r: requests[r].time or 0)
    # A session grows, so only a table that shrinks may have its newest row first.
    elif any(written) and unnumbered and sizes[0] > sizes[-1]:
        raise rows[0].fault(f"no time such as {_A_TIME}; write it so, or add a column headed turn")
    runs: dict[str | None, int] = {}
    for row in rows:
        request = requests[row]
        request.run = runs.setdefault(row.cells.get("run"), len(runs) + 1)
        request.thread = thread_name(request.run, request.thread)
    if not unnumbered and len({(requests[row].thread, numbers[row]) for row in rows}) == len(rows):
        threads = list(dict.fromkeys(requests[row].thread for row in rows))
        rank = {thread: index for index, thread in enumerate(threads)}
        rows.sort(key=lambda row: (rank[requests[row].thread], numbers[row]))
    log.requests = [requests[row] for row in rows]
    if not unnumbered:
        split_into_runs(log, [numbers[row] or 0 for row in rows])
    elif len(unnumbered) < len(rows):
        log.notes.append(
            "Some rows have no turn number. Each counts as a request, unless it is labelled Total."
        )


def _times(cells: list[str], log: Log) -> list[float]:
    """POSIX times if the dates are sure, or seconds from the start if only the pauses are."""
    dated = [one for one in read_times(cells) if all(map(posix_time, one))]
    # A clock with no date will do unless it goes back, as a column of durations would.
    clocks = [] if dated else read_times([f"2001/1/1 {cell}" for cell in cells])
    readings = dated or [one for one in clocks if one == sorted(one) and all(cells)]
    posix = [[time.timestamp() for time in one] for one in readings]
    pauses = {tuple(time - one[0] for time in one) for one in posix}
    if len(pauses) != 1 or not re.search(r"\d[:T]\d", cells[0]):
        cause = "may put the day or the month first" if dated[1:] else "could not all be read"
        log.notes.append(
            f"The times, such as {shorten(max(cells), 30)!r}, {cause}, so the pauses between "
            f"requests are unknown. To have them read, write each time as {_A_TIME}."
        )
    if len(pauses) != 1:
        return []
    log.dated = len(dated) == 1
    start = 0 if log.dated else min(posix[0])
    return [time - start for time in posix[0]]


def _refuse_parts_of_sizes(rows: dict[Record, _Row], log: Log) -> None:
    """A request holds the reply before it, so a smaller figure is only a part of its size."""
    replies: dict[str, int] = {}
    for request in log.requests:
        size, reply = request.usage.size, replies.get(request.thread, 0)
        if size < reply and "cache_split" in request.gaps and not request.restart:
            raise rows[request].fault(
                f"a size of {size:,}, which is less than the reply before it ({reply:,}), so these "
                "cannot be whole sizes. Add the columns cache_read and cache_write if tokens were "
                'cached, put quotes around numbers such as "12,345", or give unrelated requests '
                "different names in a column headed run"
            )
        replies[request.thread] = request.usage.output_tokens
