"""The course's client: simulated, unless asked for the real API, which has a spending limit."""

import getpass
import json
import math
import os
import sys
import threading
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

import anthropic
import httpx2
from msgspec.structs import replace

from lesson_kit.core import models, prices
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.terminal import in_notebook
from lesson_kit.core.text import dollars
from lesson_kit.core.turn import Turn
from lesson_kit.core.usage import Usage
from lesson_kit.counting import count_request
from lesson_kit.recorder.capture import capture, is_message_request
from lesson_kit.recorder.threads import before_messages

if TYPE_CHECKING:
    from lesson_kit.offline import ScriptOrSteps

DEFAULT_LIMIT = Decimal(2)
# The offline count can fall short of the API's, so a little more is set aside.
COUNT_MARGIN = 1.1
# Tools of these types run in the caller's own code, so the model runs once for each request.
_CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_")
_MORE_PASSES = ("mcp_servers", "container", "fallbacks", "compaction")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


def connect(
    live: bool | None = None,
    *,
    limit: prices.Amount | None = None,
    script: "ScriptOrSteps | None" = None,
) -> anthropic.Anthropic:
    """Return a real SDK client. It is offline unless `live=True` or LESSON_KIT_LIVE=1.

    Offline, `script` plays the model. It is a list with a `(tool, arguments)` pair or a reply in
    words for each turn, or a function from a request's body to an `offline.Reply`. Live, it is
    ignored, and `limit` is the most dollars that this process's clients may spend together.
    LESSON_KIT_OFFLINE=1 keeps the client offline whatever else is asked.

    >>> client = kit.connect(script=[("weather", {"city": "Oslo"})])
    >>> reply = client.messages.create(
    ...     model=kit.MODEL,
    ...     max_tokens=500,
    ...     tools=[{"name": "weather", "input_schema": {"type": "object"}}],
    ...     messages=[{"role": "user", "content": "Is it raining?"}],
    ... )
    >>> [block.input for block in reply.content if block.type == "tool_use"]
    [{'city': 'Oslo'}]
    """
    if live is not None and not isinstance(live, bool):
        raise KitError(f"live must be True or False, not a {type(live).__name__}.")
    if _switch("LESSON_KIT_OFFLINE") or not (_switch("LESSON_KIT_LIVE") if live is None else live):
        from lesson_kit.offline import simulated_client

        return simulated_client(script)

    if limit is not None:
        LEDGER.limit = prices.read_amount("limit", limit)
    elif LEDGER.limit is None:
        setting = os.environ.get("LESSON_KIT_LIMIT") or DEFAULT_LIMIT
        LEDGER.limit = prices.read_amount("LESSON_KIT_LIMIT", setting)
    client = anthropic.Anthropic()
    if not (client.api_key or client.auth_token or client.credentials):
        client = anthropic.Anthropic(api_key=_asked_key())
    _check_characters(client.api_key or client.auth_token or "")
    announcement = "Live mode: requests go to the real API and cost money."
    print(f"{announcement} This process has {LEDGER}.", file=sys.stderr)
    return _limited(client)


def _switch(name: str) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise KitError(f"{name} must be 1 or 0.")
    return value in ("1", "true", "yes", "on")


@cache
def _asked_key() -> str:
    key = ""
    if in_notebook() or (sys.stdin and sys.stdin.isatty()):
        # A notebook run with nobody at the keyboard raises NotImplementedError.
        with suppress(EOFError, NotImplementedError):
            key = getpass.getpass("Anthropic API key (not shown, not saved): ").strip()
    if not key:
        raise KitError("Live mode needs an API key; set ANTHROPIC_API_KEY, or stay offline.")
    _check_characters(key)
    return key


def _check_characters(key: str) -> None:
    # Left to the HTTP library, this would be an error that carries the key.
    if not (key.isascii() and key.strip().isprintable()):
        raise KitError("The API key holds a character that no key has; copy it again.")


def _limited(client: anthropic.Anthropic, **options: Any) -> anthropic.Anthropic:
    """A copy with the limit as its last middleware, where it sees what is really sent."""
    wanted = options.pop("middleware", client.middleware) or ()
    others = [entry for entry in wanted if not isinstance(entry, _SpendingLimit)]
    unlimited = anthropic.Anthropic.copy(client, **options, middleware=())
    copy: Any = unlimited.copy(middleware=[*others, _SpendingLimit(unlimited)])
    # Not a subclass: the SDK looks up and passes on stored credentials only for its own class.
    copy.copy = copy.with_options = lambda **options: _limited(copy, **options)
    limited: anthropic.Anthropic = copy
    return limited


class LimitReached(KitError):
    """The request was not sent, because it could have passed the spending limit."""


class Ledger:
    """Set aside the most that a request can cost, then settle for what it did cost."""

    def __init__(self) -> None:
        self.limit: Decimal | None = None
        self.spent = Decimal(0)
        self.reserved = Decimal(0)  # for requests under way, and those whose bill never came
        self._lock = threading.RLock()

    def __str__(self) -> str:
        held = f" and holds {dollars(self.reserved)} for unfinished requests" * bool(self.reserved)
        return f"spent {dollars(self.spent)} of its {dollars(self.limit)} limit{held}"

    def reserve(self, amount: Decimal) -> None:
        with self._lock:
            needed = self.spent + self.reserved + amount
            if needed > (self.limit or 0):
                raise LimitReached(
                    f"This request could cost {dollars(amount)}, and this process has {self}; "
                    f"raise the limit with kit.connect(live=True, limit={math.ceil(needed)}), with "
                    "--limit in the terminal, or with LESSON_KIT_LIMIT."
                )
            self.reserved += amount

    def settle(self, reserved: Decimal, cost: Decimal = Decimal(0)) -> None:
        with self._lock:
            self.reserved -= reserved
            self.spent += cost


LEDGER = Ledger()
# The context that the server holds after each reply, for requests that send only what is new.
_held_tokens: dict[str, int] = {}


class _SpendingLimit(anthropic.Middleware):
    """Runs once for each attempt, so a retry is reserved like any other request."""

    def __init__(self, counter: anthropic.Anthropic) -> None:
        self._counter = counter

    def handle(self, request: anthropic.APIRequest, call_next: Any) -> Any:
        if is_message_request(request):
            response = self._send_reserved(request, call_next)
        elif request.method.lower() == "get" or request.path.endswith("/count_tokens"):
            response = call_next(request)
        else:
            raise _unpriced(request.path)
        if not response.http_response.is_success:
            response.http_response = _without_key(response.http_response)
        return response

    def _send_reserved(self, request: Any, call_next: Any) -> Any:
        body, reserved = request.json, self._most_it_can_cost(request.json)
        LEDGER.reserve(reserved)
        try:
            response = call_next(request)
        except anthropic.APIConnectionError as error:
            # Any other failure may have come after the model ran, so its reservation stays.
            if isinstance(error.__cause__, _NEVER_SENT):
                LEDGER.settle(reserved)
            raise

        def settle(turn: Turn, message: Json) -> None:
            usage = turn.usage
            if "output" in turn.gaps:  # nobody knows how much more the model wrote
                usage = replace(usage, output_tokens=body["max_tokens"])
            LEDGER.settle(reserved, prices.cost(usage, body["model"]))
            if body.get("thread"):
                _held_tokens[message["id"]] = usage.size + usage.output_tokens

        if response.http_response.is_success:
            capture(response.http_response, settle, streamed=request.stream)
        else:
            LEDGER.settle(reserved)
        return response

    def _most_it_can_cost(self, body: Json) -> Decimal:
        """The price of a request that misses the cache and writes all of `max_tokens`."""
        _refuse_extra_passes(body)
        model, fast = str(body.get("model")), body.get("speed") == "fast"
        prices.rates(model, fast=fast)  # refuse an unpriced model before asking for any count
        output = whole_number("max_tokens", body.get("max_tokens"), least=0, most=10**9)
        size = math.ceil(self._input_tokens(body) * COUNT_MARGIN)
        sent = json.dumps(body, default=str)
        written = size if '"cache_control": {' in sent else 0
        usage = Usage(
            input_tokens=size - written,
            cache_creation_input_tokens=written,
            cache_creation_1h_tokens=written if '"ttl": "1h"' in sent else 0,
            output_tokens=output,
            fast=fast,
            us_only=body.get("inference_geo") == "us",
        )
        return prices.cost(usage, model)

    def _input_tokens(self, body: Json) -> int:
        """Counted offline if possible, else by the API for free, else the whole window."""
        arguments = before_messages(body) | {"messages": body["messages"]}
        follows = (body.get("thread") or {}).get("previous_message_id")
        if follows is None or follows in _held_tokens:
            held = _held_tokens.get(follows or "", 0)
            with suppress(KitError):
                return held + count_request(**arguments)
            with suppress(anthropic.APIError, TypeError):  # it has no `output_format`
                return held + self._counter.messages.count_tokens(**arguments).input_tokens
        return models.window(body["model"])


def _refuse_extra_passes(body: Json) -> None:
    for tool in body.get("tools") or ():
        if not (tool.get("type") or "custom").startswith(_CLIENT_TOOLS):
            raise _unpriced(f"the server tool {tool['type']!r}")
    for setting in filter(body.get, _MORE_PASSES):
        raise _unpriced(f"{setting}=")
    for edit in (body.get("context_management") or {}).get("edits") or ():
        if not edit.get("type", "").startswith("clear_"):
            raise _unpriced("compaction on the server")


def _unpriced(what: str) -> KitError:
    return KitError(
        f"The spending limit cannot tell in advance what {what} would cost, so nothing was sent; "
        "to do without the limit, use kit.watch(anthropic.Anthropic())."
    )


def _without_key(response: httpx2.Response) -> httpx2.Response:
    """Some proxies quote the key they refuse, and the SDK puts an error's body in its message."""
    key = response.request.headers.get("authorization", "").removeprefix("Bearer ").encode()
    if not key or key not in response.read():
        return response
    headers = httpx2.Headers(response.headers)
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    content = response.content.replace(key, b"[key]")
    return httpx2.Response(
        response.status_code, headers=headers, content=content, request=response.request
    )
