"""Dollars for a usage. The rates come from genai-prices, or from the user."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from lesson_kit.core import models
from lesson_kit.core.errors import KitError, UnknownModel, whole_number
from lesson_kit.core.text import read_number
from lesson_kit.core.usage import Usage, read_usage

MILLION = 1_000_000
# genai-prices has no US-only rate, and its batch rates start only in October 2026.
BATCH_FACTOR = Decimal("0.5")
US_ONLY_FACTOR = Decimal("1.1")
# A refusal before any output is free, except in these categories from this day on.
BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
REFUSALS_BILLED_SINCE = date(2026, 9, 24)
# No listed price changes inside a half hour, so one look-up serves all of its requests.
_PERIOD_SECONDS = 1800

type Amount = Decimal | int | float | str
type Billed = tuple[Usage, str, float | None]  # a request's usage, model and POSIX time
type _Steps = tuple[tuple[int, Any], ...]  # one kind of token's price above each size


class Rates(NamedTuple):
    """Dollars per million tokens, and per thousand searches. None where no rate is known."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    web_search: Decimal | None = None


class Cost(msgspec.Struct, frozen=True, gc=False):
    """Dollars, by what they paid for."""

    input: Decimal = Decimal(0)
    cache_read: Decimal = Decimal(0)
    cache_write: Decimal = Decimal(0)
    output: Decimal = Decimal(0)
    web_search: Decimal = Decimal(0)

    @property
    def total(self) -> Decimal:
        return self.input + self.cache_read + self.cache_write + self.output + self.web_search

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
            self.web_search + other.web_search,
        )


# The field of `Usage` that each field of `Cost` pays for.
PAYS_FOR = {
    "input": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "output": "output_tokens",
    "web_search": "web_searches",
}
_own_rates: dict[str, Rates] = {}


def set_price(
    model: str,
    *,
    input: Amount,
    output: Amount,
    cache_read: Amount | None = None,
    cache_write: Amount | None = None,
    cache_write_1h: Amount | None = None,
    web_search: Amount | None = None,
    window: int | None = None,
) -> None:
    """Price `model` yourself, in dollars per million tokens (per thousand searches).

    The price lasts until Python stops, and applies at every size and speed. A rate that you
    leave out is unknown.

    >>> kit.set_price("house-model", input=1, output=5, cache_read="0.10", window=200_000)
    >>> kit.cost({"input_tokens": 500_000}, "house-model")
    Decimal('0.50')
    """
    optional = zip(
        Rates._fields[2:], (cache_read, cache_write, cache_write_1h, web_search), strict=True
    )
    own = Rates(
        read_amount("input", input),
        read_amount("output", output),
        **{name: read_amount(name, value) for name, value in optional if value is not None},
    )
    if window is not None:
        models.own_windows[model] = whole_number("window", window, most=10**9)
    _own_rates[model] = own


def read_amount(name: str, value: Amount) -> Decimal:
    amount = read_number(str(value).strip().removeprefix("$"))
    if amount is not None and 0 <= amount <= MILLION:
        return amount
    raise KitError(f"{name} must be an amount in dollars from 0 to {MILLION:,}, such as 5 or 0.50.")


def rates(model: str, *, size: int = 0, at: date | None = None, fast: bool = False) -> Rates:
    """The rates for one request of `size` tokens, as they stood at `at` (by default, now).

    They are in dollars per million tokens.

    >>> print(kit.rates("claude-opus-5-5").input)
    4
    """
    return next(tier for above, tier in _tiers(model, _period(at), fast) if size > above)


def _period(at: date | None) -> int:
    if at is None:
        return int(time.time() // _PERIOD_SECONDS)
    if not isinstance(at, date):
        raise KitError(f"at must be a date or a datetime, not {at!r}.")
    moment = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
    in_utc = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return int(in_utc.timestamp() // _PERIOD_SECONDS)


def _tiers(model: str, period: int, fast: bool) -> list[tuple[int, Rates]]:
    """Each tier's rates with the size they apply above, most expensive first."""
    return [(-1, _own_rates[model])] if model in _own_rates else _listed_tiers(model, period, fast)


@lru_cache(maxsize=4096)
def _listed_tiers(model: str, period: int, fast: bool) -> list[tuple[int, Rates]]:
    entry = models.listing(model) if isinstance(model, str) else None
    if entry is None:
        raise UnknownModel(
            f"No price is known for {model!r}; check its id, or give one with kit.set_price."
        )
    moment = datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC)
    listed = entry.get_prices(moment, {"speed": "fast"} if fast else None)
    if listed.input_mtok is None or (fast and listed == entry.get_prices(moment)):
        mode = " in fast mode" if fast else ""
        raise UnknownModel(f"No price is known for {model!r}{mode}; give one with kit.set_price.")
    prices: list[Any] = [
        listed.input_mtok,
        listed.output_mtok or Decimal(0),
        # In genai-prices, tokens without a rate of their own are charged as plain input.
        listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok,
        listed.input_mtok if listed.cache_write_mtok is None else listed.cache_write_mtok,
        listed.cache_write_1h_mtok,
        listed.web_searches_kcount,
    ]
    return _by_size(*map(_steps, prices))


def _steps(price: Any) -> _Steps:
    if hasattr(price, "tiers"):
        return (-1, price.base), *[(tier.start, tier.price) for tier in price.tiers]
    return ((-1, price),)


@cache  # most periods have the same prices
def _by_size(*prices: _Steps) -> list[tuple[int, Rates]]:
    def above(size: int, steps: _Steps) -> Any:
        return [price for start, price in steps if start <= size][-1]

    starts = sorted({start for steps in prices for start, _ in steps}, reverse=True)
    return [(start, Rates(*(above(start, steps) for steps in prices))) for start in starts]


def charge(usage: Usage, at_rates: Rates) -> Cost:
    """`usage` at the given rates. It may be a sum over requests that share those rates."""
    factor = (BATCH_FACTOR if usage.batch else 1) * (US_ONLY_FACTOR if usage.us_only else 1)
    per_token = Decimal(factor) / MILLION
    for_an_hour = usage.cache_creation_1h_tokens
    writes = _times(usage.cache_creation_input_tokens - for_an_hour, at_rates, "cache_write")
    return Cost(
        usage.input_tokens * at_rates.input * per_token,
        _times(usage.cache_read_input_tokens, at_rates, "cache_read") * per_token,
        (writes + _times(for_an_hour, at_rates, "cache_write_1h")) * per_token,
        usage.output_tokens * at_rates.output * per_token,
        _times(usage.web_searches, at_rates, "web_search") / 1000,
    )


def _times(count: int, at_rates: Rates, name: str) -> Decimal:
    rate: Decimal | None = getattr(at_rates, name)
    if count and rate is None:
        raise UnknownModel(f"This model has no {name} price; give one with kit.set_price.")
    return count * (rate or Decimal(0))


def cost_parts(usage: object, model: str = models.MODEL, *, at: date | None = None) -> Cost:
    """What one request cost, by what it paid for: input, cache reads and writes, and output.

    >>> parts = kit.cost_parts({"input_tokens": 1_000, "output_tokens": 1_000}, "claude-opus-5-5")
    >>> print(f"{parts.input:.3f} + {parts.output:.3f} = {parts.total:.3f}")
    0.004 + 0.020 = 0.024
    """
    used = read_usage(usage)
    if not used.passes and used.refusal is None:
        return charge(used, rates(model, size=used.size, at=at, fast=used.fast))
    return bill([(used, model, _period(at) * _PERIOD_SECONDS)])


def cost(usage: object, model: str = models.MODEL, *, at: date | None = None) -> Decimal:
    """What one request cost, in dollars, at the prices of the day `at` (by default, today).

    Raises LookupError when the price is unknown. A usage does not show that the model refused,
    so an unbilled refusal is free only in a session, from `kit.watch` or `kit.load`.

    >>> kit.cost({"input_tokens": 600_000}, "claude-opus-5-5")
    Decimal('2.40')
    """
    return tidy_amount(cost_parts(usage, model, at=at).total)


def bill(requests: Iterable[Billed]) -> Cost:
    """What many requests cost. One with no time is priced at today's rates."""
    return sum((charge(usage, at_rates) for usage, at_rates in sums_by_rate(requests)), Cost())


def sums_by_rate(requests: Iterable[Billed]) -> Iterator[tuple[Usage, Rates]]:
    """What `requests` are charged for, as sums that share their rates. Each names its model."""
    alike: defaultdict[tuple[str, int, bool, bool, bool], list[Usage]] = defaultdict(list)
    now = time.time()
    for usage, model, moment in requests:
        period = int(moment or now) // _PERIOD_SECONDS
        if usage.passes:
            yield from sums_by_rate((one, name, moment) for one, name in _passes(usage, model))
        elif usage.refusal is None or _is_billed(usage.refusal, period):
            alike[model, period, usage.fast, usage.batch, usage.us_only].append(usage)
    for (model, period, fast, _, _), usages in alike.items():
        *higher, (_, lowest) = _tiers(model, period, fast)
        for above, tier in higher:
            if large := [usage for usage in usages if usage.size > above]:
                yield add_up(large, model), tier
                usages = [usage for usage in usages if usage.size <= above]
        if usages:
            yield add_up(usages, model), lowest


def _passes(usage: Usage, model: str) -> Iterator[tuple[Usage, str]]:
    """Each time that the server ran a model for one request, and the request's searches."""
    yield Usage(web_searches=usage.web_searches), model
    for one in usage.passes:
        fast = usage.fast and one.model in (None, model)
        billed = replace(one, web_searches=0, batch=usage.batch, us_only=usage.us_only, fast=fast)
        yield billed, one.model or model


def _is_billed(refusal: str, period: int) -> bool:
    return refusal in BILLED_REFUSALS and period >= _period(REFUSALS_BILLED_SINCE)


def add_up(usages: Sequence[Usage], model: str | None) -> Usage:
    """The sum of the counts. The rest, such as the speed, is taken from the first usage."""
    fresh = read = written = output = for_an_hour = searches = 0
    for usage in usages:
        fresh += usage.input_tokens
        read += usage.cache_read_input_tokens
        written += usage.cache_creation_input_tokens
        output += usage.output_tokens
        for_an_hour += usage.cache_creation_1h_tokens
        searches += usage.web_searches
    first = usages[0] if usages else Usage()
    counts = fresh, read, written, output, for_an_hour, None, searches
    return Usage(*counts, batch=first.batch, fast=first.fast, us_only=first.us_only, model=model)


def tidy_amount(amount: Decimal) -> Decimal:
    """The same amount without the zeros that arithmetic leaves: 2.400000 becomes 2.40."""
    cents = round(amount, 2)
    return cents if cents == amount else amount.normalize()
