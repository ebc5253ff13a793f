"""stream-json's `result` lines: true totals, beside requests whose output is a placeholder."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import msgspec
from msgspec.structs import replace

from lesson_kit import models
from lesson_kit.errors import UnknownModel
from lesson_kit.logs.record import Log, Request
from lesson_kit.usage import ApiUsage, Tokens, Usage

_COUNTS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
    "web_searches",
)


class ModelTotal(msgspec.Struct, rename="camel", gc=False):
    input_tokens: Tokens = 0
    cache_read_input_tokens: Tokens = 0
    cache_creation_input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    web_searches: Tokens = msgspec.field(default=0, name="webSearchRequests")


class StatedTotals:
    def __init__(self) -> None:
        # Each result's sums, and how many requests came before it.
        self._results: list[tuple[list[Usage], int]] = []

    def add(
        self, by_model: dict[str, ModelTotal] | None, main: ApiUsage | None, requests: int
    ) -> None:
        sums = [
            # `claude-opus-5[1m]` is the same model with a longer window.
            Usage(model=model.partition("[")[0], **msgspec.structs.asdict(total))
            for model, total in (by_model or {}).items()
        ]
        if not sums and main:
            sums = [replace(main, iterations=None).tidy()]
        if _size(sums):
            self._results.append((sums, requests))

    def settle(self, log: Log) -> None:
        """Keep the surplus over the requests as `log.unattributed`, and mark their outputs."""
        if self._results and not log.requests:
            log.notes.append("A result alone is only a sum: use --output-format stream-json.")
            return
        covered = self._results[-1][1] if self._results else 0
        log.unattributed = tuple(self._surplus(log.requests[:covered]))
        is_short = any(usage.output_tokens for usage in log.unattributed)
        for request in log.requests[0 if is_short else covered :]:
            request.gaps = ("output",)
        log.total_is_stated = covered == len(log.requests)
        if later := len(log.requests) - covered:
            log.notes.append(
                f"No result line covers the last {later:,} of the requests, so their output "
                "and the cost are lower bounds."
            )

    def _surplus(self, requests: list[Request]) -> Iterator[Usage]:
        left: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
        examples: dict[Hashable, Usage] = {}
        main_model = requests[0].model if requests else None
        for stated in self._sums(requests):
            model = stated.model or main_model
            left[_identity(model)].update(_counts(stated))
            examples[_identity(model)] = Usage(model=model)
        for request in requests:
            for billed in request.usage.passes or [request.usage]:
                model = billed.model or request.model
                left[_identity(model)].subtract(_counts(billed))
                examples[_identity(model)] = Usage(
                    model=model, fast=request.usage.fast, us_only=request.usage.us_only
                )
        for identity, counts in left.items():
            if +counts:
                yield replace(examples[identity], **+counts)

    def _sums(self, requests: list[Request]) -> list[Usage]:
        """One process restates its running total in each result; a new one starts from zero."""
        finished: list[Usage] = []
        running: list[Usage] = []
        start = 0
        for sums, end in self._results:
            since = _size([request.usage for request in requests[start:end]])
            if _size(sums) < _size(running) + since:
                finished += running
            running, start = sums, end
        return finished + running


def _size(usages: list[Usage]) -> int:
    return sum(usage.size for usage in usages)


def _counts(usage: Usage) -> dict[str, int]:
    return {name: getattr(usage, name) for name in _COUNTS}


def _identity(model: str | None) -> Hashable:
    """Equal for a model's alias, its dated id and its id on a cloud platform."""
    try:
        return models.claude(model or "")
    except UnknownModel:
        return model
