"""The Messages API as an HTTP transport: it checks, counts and caches, and a script replies."""

import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator

import httpx2
import msgspec

from lesson_kit.core import models
from lesson_kit.core.cache import Block, PromptCache, lifetime_asked
from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError, whole_number
from lesson_kit.core.session import CLOCK_HEADER, PROGRESS_HEADER, SIMULATED_HEADER, STAND_IN_HEADER
from lesson_kit.core.settings import LONGEST_REPLY
from lesson_kit.core.usage import Usage
from lesson_kit.counting.layout import Layout
from lesson_kit.counting.request import MAX_BODY_BYTES, Request, Unreadable, betas_in, read_request
from lesson_kit.offline import scripts
from lesson_kit.offline.rehearsal import ListScript, ScriptOrSteps, check_fit
from lesson_kit.offline.reply import Reply, Script, Written, events, write
from lesson_kit.offline.validation import Refusal, Seal, accept, check_history


def fresh_id(kind: str) -> str:
    return f"{kind}_sim{secrets.token_hex(10)}"


class SimulatedAPI(httpx2.MockTransport):
    """A stand-in for the Messages API, and a transport for any httpx2 client, sync or async.

    `script` says what the model says. It is a function from the request's body to a `Reply`, or
    a list with one step for each turn: a (tool, arguments) pair, or a reply in words. `clock` gives
    the seconds for the cache's lifetimes. `window` and `longest_reply` replace the model's limits,
    and `new_id` makes the id of each "msg", "toolu" and "req".

    >>> import anthropic
    >>> api = SimulatedAPI([("search", {"query": "refund"})])
    >>> client = anthropic.Anthropic(api_key="none", http_client=httpx2.Client(transport=api))
    >>> tools = [{"name": "search", "input_schema": {"type": "object"}}]
    >>> task = [{"role": "user", "content": "Find the refund policy."}]
    >>> reply = client.messages.create(model=kit.MODEL, max_tokens=500, tools=tools, messages=task)
    >>> [block.input for block in reply.content if block.type == "tool_use"]
    [{'query': 'refund'}]
    """

    def __init__(
        self,
        script: ScriptOrSteps | None = None,
        *,
        clock: Callable[[], float] = time.monotonic,
        window: int | None = None,
        longest_reply: int | None = None,
        new_id: Callable[[str], str] = fresh_id,
    ) -> None:
        super().__init__(self.handle)
        script = scripts.respond if script is None else script
        self._script: Script = script if callable(script) else ListScript(script)
        self._clock, self._new_id = clock, new_id
        self._window, self._longest_reply = window, longest_reply or LONGEST_REPLY
        self._cache, self._lock = PromptCache(), threading.Lock()
        self._threads: dict[str, Json] = {}  # by the id of the last reply
        self._paused: set[str] = set()  # each history that ends in a paused reply

    def handle(self, request: httpx2.Request) -> httpx2.Response:
        request_id = self._new_id("req")
        try:
            response = self._route(request)
        except (Refusal, Unreadable) as fault:
            refusal = fault if isinstance(fault, Refusal) else Refusal(str(fault))
            error = {"type": "error", "error": refusal.error, "request_id": request_id}
            response = httpx2.Response(refusal.status, json=error)
        except Exception as failure:
            from lesson_kit.offline.failure import ScriptError

            if isinstance(failure, KitError):
                raise ScriptError(str(failure)) from None
            raise ScriptError(f"The simulated model failed: {failure!r}") from failure
        response.headers.update({"request-id": request_id, SIMULATED_HEADER: "1"})
        return response

    def _route(self, sent: httpx2.Request) -> httpx2.Response:
        endpoint = sent.url.path.rpartition("/v1/")[2]
        if endpoint not in ("messages", "messages/count_tokens"):
            raise Refusal(f"Only messages and count_tokens are simulated, not {endpoint}.", 404)
        if len(sent.read()) > MAX_BODY_BYTES:
            raise Refusal("Request exceeds the maximum allowed number of bytes.", 413)
        try:
            body = msgspec.json.decode(sent.content, type=dict)
        except (ValueError, RecursionError) as error:
            raise Refusal(f"The request body is not valid JSON: {error}") from None
        body = self._with_its_thread(body)
        layout, seals = accept(read_request({**body, "betas": betas_in(sent.headers)}))
        if endpoint == "messages":
            return self._create(body, layout, seals)
        return httpx2.Response(200, json={"input_tokens": layout.size})

    def _create(self, body: Json, layout: Layout, seals: list[Seal]) -> httpx2.Response:
        now, request = self._clock(), layout.request
        room = self._room_for_reply(request, layout.size, seals[-1])
        reply = self._script(body)
        if not isinstance(reply, Reply):
            raise KitError(f"A script must return a lesson_kit.offline.Reply, not {reply!r}.")
        chunk = whole_number("chunk_characters", reply.chunk_characters, most=10**9)
        written = write(reply, layout, seal=seals[-1], room=room, new_id=self._new_id)
        check_fit(reply, written)
        said = [{"role": "assistant", "content": written.content}] if written.content else []
        after = {**body, "messages": body["messages"] + said}
        if written.stop_reason == "pause_turn":
            self._paused.add(check_history(Layout(read_request(after)))[0][-1].history)

        blocks, smallest = list(_cache_blocks(layout, seals)), layout.model.smallest_cacheable
        with self._lock:
            usage = self._cache.send(blocks, size=layout.size, smallest=smallest, now=now)
            message = _message(self._new_id("msg"), layout, written, usage)
            self._keep_thread(after, message["id"])
        headers = {STAND_IN_HEADER: "1"} if reply.stand_in and request.tools else {}
        headers[CLOCK_HEADER] = str(float(now))
        if reply.progress:
            headers[PROGRESS_HEADER] = reply.progress
        if not request.stream:
            return httpx2.Response(200, headers=headers, json=message)
        headers["content-type"] = "text/event-stream"
        stream = _EventStream(events(message, chunk, written.unfinished_input))
        return httpx2.Response(200, headers=headers, stream=stream)

    def _room_for_reply(self, request: Request, size: int, seal: Seal) -> int:
        if request.max_tokens is None:
            raise Refusal("max_tokens: Field required")
        if request.max_tokens > self._longest_reply:
            raise Refusal(
                f"max_tokens: {request.max_tokens} > {self._longest_reply}, which is the maximum "
                f"allowed number of output tokens for {request.model}"
            )
        # A paused reply is sent back to be carried on, which looks the same as a prefill.
        is_prefill = request.messages[-1].role == "assistant" and seal.history not in self._paused
        if is_prefill and models.claude(request.model).version >= (4, 6):
            raise Refusal(
                "This model does not support assistant message prefill. "
                "The conversation must end with a user message."
            )
        window = self._window or models.window(request.model)
        if size > window:
            raise Refusal(f"prompt is too long: {size} tokens > {window} maximum")
        return window - size

    def _with_its_thread(self, body: Json) -> Json:
        """The SDK's tool runner leaves the history on the server, and sends only what is new."""
        match body:
            case {"thread": {"previous_message_id": str(previous)}, "messages": list(new)}:
                if (held := self._threads.get(previous)) is None:
                    # The SDK then sends the whole history again.
                    raise Refusal(
                        f"No thread ends at {previous}.", 404, error_code="thread_not_found"
                    )
                return {**body, **held, "messages": held["messages"] + new}
        return body

    def _keep_thread(self, body: Json, reply_id: str) -> None:
        if thread := body.get("thread"):
            self._threads.pop(thread.get("previous_message_id"), None)
            held = body.keys() & {"system", "tools", "messages"}
            self._threads[reply_id] = {field: body[field] for field in held}


def _cache_blocks(layout: Layout, seals: list[Seal]) -> Iterator[Block]:
    """The request as the prompt cache sees it: each section also depends on some settings."""
    request = layout.request
    default_effort = "medium" if layout.model == ("opus", (5, 5)) else "high"
    settings = {
        "tools": (),
        "system prompt": (request.speed == "fast", str(request.output_schema)),
    }
    for_messages = (
        *settings["system prompt"],
        request.tool_choice,
        request.thinking_type,
        request.thinking.get("budget_tokens"),
        request.output_config.get("effort") or default_effort,
    )
    kinds = [position.block.get("type") for position in layout.positions] + [None]
    for index, position in enumerate(layout.positions):
        marker = layout.breakpoints.get(position.path)
        # A run of calls is one position, and so is a run of results.
        in_a_run = kinds[index] in ("tool_use", "tool_result") and kinds[index + 1] == kinds[index]
        if marker or not in_a_run:
            # A seal is the same when old thinking is dropped, but the block's number is not.
            depends_on = settings.get(position.section, for_messages)
            prefix = layout.model, seals[index + 1], index, depends_on
            yield Block(prefix, position.end, lifetime_asked(marker))


def _message(id: str, layout: Layout, written: Written, usage: Usage) -> Json:
    request, for_an_hour = layout.request, usage.cache_creation_1h_tokens
    thoughts = [block for block in written.content if block["type"] == "thinking"]
    return {
        "model": request.model,
        "id": id,
        "type": "message",
        "role": "assistant",
        "content": written.content,
        "stop_reason": written.stop_reason,
        "stop_sequence": written.stop_sequence,
        "stop_details": None,
        "usage": {
            "input_tokens": usage.input_tokens,
            "cache_creation_input_tokens": usage.cache_creation_input_tokens,
            "cache_read_input_tokens": usage.cache_read_input_tokens,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_creation_input_tokens - for_an_hour,
                "ephemeral_1h_input_tokens": for_an_hour,
            },
            "output_tokens": written.output_tokens,
            "output_tokens_details": {"thinking_tokens": sum(map(layout.thinking, thoughts))},
            "service_tier": "standard",
            "inference_geo": request.inference_geo,
            **({"speed": request.speed} if request.speed else {}),
        },
    }


class _EventStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, events: Iterator[Json]) -> None:
        self._events = events

    def __iter__(self) -> Iterator[bytes]:
        for event in self._events:
            yield b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk
