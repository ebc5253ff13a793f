"""What one request used: three kinds of input, and the output."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from lesson_kit.core.content import Json, blocks
from lesson_kit.core.errors import KitError

Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
INPUT_PARTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
COUNTS = (*INPUT_PARTS, "output_tokens", "cache_creation_1h_tokens", "web_searches")


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The kit's own record of a usage, with nothing left as None that means zero."""

    input_tokens: Tokens = 0
    cache_read_input_tokens: Tokens = 0
    cache_creation_input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    # Shares of the figures above, not extra tokens.
    cache_creation_1h_tokens: Tokens = 0
    thinking_tokens: Tokens | None = None

    web_searches: Tokens = 0
    batch: bool = False
    fast: bool = False
    us_only: bool = False

    # When the server ran the model several times for one request, the figures above are the
    # context and these are the bill. A pass names its model if it is not the request's.
    passes: tuple["Usage", ...] = ()
    model: str | None = None
    # Set if the model refused before any output, which is seldom billed: the category, or "".
    refusal: str | None = None

    @property
    def size(self) -> int:
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens

    def with_input_of(self, other: "Usage") -> "Usage":
        return replace(
            self,
            input_tokens=other.input_tokens,
            cache_read_input_tokens=other.cache_read_input_tokens,
            cache_creation_input_tokens=other.cache_creation_input_tokens,
            cache_creation_1h_tokens=other.cache_creation_1h_tokens,
        )


class CacheCreation(msgspec.Struct, gc=False):
    ephemeral_5m_input_tokens: Tokens | None = None
    ephemeral_1h_input_tokens: Tokens | None = None


class _OutputDetails(msgspec.Struct, gc=False):
    thinking_tokens: Tokens | None = None


class _ServerToolUse(msgspec.Struct, gc=False):
    web_search_requests: Tokens | None = None


class ApiUsage(msgspec.Struct, gc=False):
    """A usage as the API writes it. Readers of logs decode straight into this."""

    input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None
    cache_read_input_tokens: Tokens | None = None
    cache_creation: CacheCreation | None = None
    output_tokens: Tokens | None = None
    output_tokens_details: _OutputDetails | None = None
    server_tool_use: _ServerToolUse | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list["ApiUsage"] | None = None
    # Only an entry of `iterations` has these two.
    type: str | None = None
    model: str | None = None

    def tidy(self) -> Usage:
        iterations = self.iterations
        if not iterations or (len(iterations) == 1 and iterations[0].type == "message"):
            return self._with_context(self)
        replies = [entry for entry in iterations if entry.type in ("message", "fallback_message")]
        passes = [entry._with_context(entry) for entry in iterations]
        if replies and replies[-1].type == "fallback_message":
            passes[:-1] = (_refused(one, "") for one in passes[:-1])
        return self._with_context(replies[-1] if replies else iterations[-1], tuple(passes))

    def _with_context(self, context: "ApiUsage", passes: tuple[Usage, ...] = ()) -> Usage:
        written = context.cache_creation_input_tokens or 0
        lifetimes, details = context.cache_creation, self.output_tokens_details
        return Usage(
            context.input_tokens or 0,
            context.cache_read_input_tokens or 0,
            written,
            self.output_tokens or 0,
            min(written, lifetimes.ephemeral_1h_input_tokens or 0) if lifetimes else 0,
            details.thinking_tokens if details else None,
            (self.server_tool_use.web_search_requests or 0) if self.server_tool_use else 0,
            self.service_tier == "batch",
            self.speed == "fast",
            self.inference_geo == "us",
            passes,
            self.model,
        )


def _refused(attempt: Usage, category: str | None) -> Usage:
    return attempt if attempt.output_tokens else replace(attempt, refusal=category or "")


def with_refusals(usage: Usage, response: Json) -> Usage:
    """`usage` with each refusal that its response names.

    This reads the response's `stop_reason`, `stop_details` and any `fallback` blocks in `content`.
    """
    if usage.passes:
        handovers = (one for one in blocks(response.get("content")) if one["type"] == "fallback")
        categories = {
            one["from"]["model"]: (one.get("trigger") or {}).get("category") for one in handovers
        }
        passes = (
            _refused(one, categories[one.model]) if one.model in categories else one
            for one in usage.passes
        )
        usage = replace(usage, passes=tuple(passes))
    if response.get("stop_reason") != "refusal":
        return usage
    category = (response.get("stop_details") or {}).get("category")
    if usage.passes:
        return replace(usage, passes=(*usage.passes[:-1], _refused(usage.passes[-1], category)))
    return _refused(usage, category)


def read_usage(usage: Any) -> Usage:
    """A `Usage` from the SDK's usage object, or from a dict of the same shape."""
    if isinstance(usage, Usage):
        return usage
    try:
        if hasattr(usage, "keys") and "cache_creation_1h_tokens" in (row := dict(usage)):
            # A row of `Session.frame()`, whose numbers are NumPy's.
            counts = {name: str(row.get(name, 0)) for name in COUNTS}
            return msgspec.convert(counts, Usage, strict=False)
        reported = msgspec.convert(usage, ApiUsage, from_attributes=True, strict=False)
    except msgspec.ValidationError as error:
        raise KitError(f"That is not a valid usage: {error}.") from None
    if unknown := _unknown_counts(usage):
        raise KitError(
            f"This usage has {', '.join(unknown)}, which the Anthropic API does not send. Other "
            "libraries count cached tokens in other ways, so pass the API's own usage, or a dict "
            f"with {', '.join(INPUT_PARTS)} and output_tokens. input_tokens must leave out the "
            "cached tokens."
        )
    if all(getattr(reported, name) is None for name in (*INPUT_PARTS, "output_tokens")):
        raise KitError(f"This {type(usage).__name__} has no token counts; pass response.usage.")
    return reported.tidy()


def _unknown_counts(usage: Any) -> list[str]:
    fields: Iterable[tuple[str, object]]
    if hasattr(usage, "keys") or hasattr(usage, "model_dump"):
        fields = dict(usage).items()
    else:
        fields = ((name, getattr(usage, name)) for name in dir(usage) if name[0] != "_")
    given = (name for name, value in fields if value is not None)
    return [
        name for name in given if name not in ApiUsage.__struct_fields__ and names_a_count(name)
    ]


def names_a_count(field: object) -> bool:
    name = str(field).lower()
    return "token" in name or "cache" in name


def request_size(usage: object) -> int:
    """The tokens a request put in the context: uncached, read from the cache and written to it.

    `usage` is a response's `usage`, or a dict with the same fields.

    >>> kit.request_size({"input_tokens": 3, "cache_read_input_tokens": 180_000})
    180003
    """
    return read_usage(usage).size
