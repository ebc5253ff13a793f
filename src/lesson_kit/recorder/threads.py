"""Which thread a request belongs to, and what it added there.

A request that carries a thread's last reply extends that thread. It restarts the thread if it
goes back to an earlier reply, leaves out old messages, or starts again from a summary. Any other
request opens a new thread.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lesson_kit.core.attribution import Calls, History, content_part, target_of
from lesson_kit.core.content import Json, blocks, text_of
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import smallest_cacheable
from lesson_kit.core.turn import MAIN, Part, Parts, Passage, PrefixPart, Turn
from lesson_kit.counting import prefix_parts
from lesson_kit.counting.framing import AFTER_TOOLS
from lesson_kit.recorder.texts import SETTINGS, Digests, Passages, counted, marked, shape_of


class Threads:
    def __init__(self, project: Path, *, keep_text: bool) -> None:
        self._project, self._keep_text, self._count = project, keep_text, 0
        self._replies: dict[object, tuple[Thread, int]] = {}  # each one's turn, by id and by mark
        self._passages = Passages()
        self._newest: dict[object, Thread] = {}  # for each pair of tools and system prompt
        self._unsteady: Thread | None = None  # the last one used, if it has changed that pair

    def place(self, body: Json, turn: Turn, message: Json) -> tuple[Turn, int]:
        """`turn` with its thread and its parts, and its number in that thread."""
        request, messages = Digests(body), body["messages"]
        thread, turn = self._find(request, messages, turn)
        turn = thread.add(request, body, turn, message)
        if (thread.turns == 1 or turn.changed or turn.restart) and not request.held_after:
            turn = replace(turn, opening=tuple(thread.opening(body, self._passages)))
        if turn.usage.input_tokens == turn.size < smallest_cacheable(turn.model):
            turn = replace(turn, wanted_cache=marked([body, *blocks(messages[-1]["content"])]))
        for mark in (message.get("id"), *request.marks(message.get("content"))):
            self._replies[mark] = thread, thread.turns
        self._newest[thread.agent] = thread
        is_unsteady = request.agent != thread.agent or thread is self._unsteady
        self._unsteady = thread if is_unsteady else None
        return turn if self._keep_text else turn.without_text(), thread.turns

    def _find(self, request: Digests, messages: list[Json], turn: Turn) -> tuple["Thread", Turn]:
        """The request's thread, and `turn` marked as a restart if it is one."""
        if request.held_after:
            marks = [request.held_after]
        elif "assistant" in request.roles:
            marks = request.marks(messages[request.reply_at]["content"], request.reply_at)
        else:
            marks = []
        thread, number = next(filter(None, map(self._replies.get, marks)), (None, 0))
        if thread and (number == thread.turns or request.messages == thread.request.messages):
            return thread, turn
        if thread and marks[0] in self._replies:
            # It kept all the history up to an earlier reply, and the cache may still hold that.
            return thread, replace(turn, restart="drop", builds_on=thread.turns + 1 - number)

        if newest := self._newest.get(request.agent) or self._unsteady:
            before = newest.request.messages
            if "output" in newest.last.gaps and request.messages == before:
                return newest, turn  # a second try, after the first reply broke off
            apart_from_reply = turn.size - newest.last.usage.output_tokens
            shorter = len(request.messages) < len(before) and apart_from_reply < newest.last.size
            if shorter and _text_around(newest.said, messages) is not None:
                return newest, replace(turn, restart="summary")
        if thread:
            return thread, replace(turn, restart="drop")
        self._count += 1
        name = MAIN if self._count == 1 else f"thread {self._count}"
        return Thread(name, request, turn, self._project), turn


class Thread:
    """One conversation, and what its next request must be compared with."""

    def __init__(self, name: str, request: Digests, turn: Turn, project: Path) -> None:
        self.name, self.agent, self.turns = name, request.agent, 0
        self.request, self.last, self.said = request, turn, ""
        self._project, self._history, self._reply_shape = project, History(), 0
        self._prefix: tuple[PrefixPart, ...] = ()
        self._calls: Calls = {}

    def add(self, request: Digests, body: Json, turn: Turn, message: Json) -> Turn:
        """`turn` with the parts that it added to this thread.

        Say the last request was 1,000 tokens, and its reply 50. This one is 1,850, and ends with
        that reply and two results. The reply keeps its 50, and the results share the other 800
        by their counts. Had the loop changed the reply, all three would share the 850.
        """
        messages, reply = body["messages"], blocks(message.get("content"))
        turn, edited = self._compare(request, body, turn)
        edited |= bool((message.get("context_management") or {}).get("applied_edits"))
        with_reply = self._has_last_reply(request, messages)

        summaries = [block.get("content") for block in reply if block["type"] == "compaction"]
        if any(summaries) and turn.stop_reason != "compaction":  # the server compacted
            turn = replace(turn, restart="compaction")
            arrivals = [content_part("model", summaries[-1], target="summary")]
        else:
            arrivals = self._arrivals(request, messages, turn, with_reply=with_reply)
        if edited or len(arrivals) > 1 or not self.turns:  # else the growth gives the one's size
            arrivals = counted(arrivals, turn.model)

        turn = self._history.add(
            turn,
            tuple(arrivals),
            self._read_reply(reply),
            counted_prefix=sum(part.tokens for part in self._prefix) if self._prefix else None,
            edited=edited,
            with_reply=with_reply,
        )
        added = (
            replace(p, text=p.text or self.said) if p.kind == "model" else p for p in turn.added
        )
        called = tuple(tool for tool, _ in self._calls.values())
        self.request, self.last, self.turns = request, turn, self.turns + 1
        turn = replace(turn, added=tuple(added), called=called)
        self.said, self._reply_shape = text_of(reply).strip(), shape_of(reply)
        return turn

    def opening(self, body: Json, passages: Passages) -> Iterator[Passage]:
        """The passages of the request just added. Only a first one has those of its messages."""
        prefix, first, tools = self._history.prefix or 0, self.turns == 1, 0
        if body.get("tools"):
            guess = content_part("user", body.get("system")).tokens
            system = next((part.tokens for part in self._prefix if part.kind == "system"), guess)
            tools = max(0, prefix - system - AFTER_TOOLS)
        so_far = prefix if body.get("system") else tools
        yield from passages.of(body, "tools", tools, first=first)
        yield from passages.of(body, "system", so_far - tools, first=first)
        if first:
            yield from passages.of(body, "messages", self.last.size - so_far, first=True)

    def _has_last_reply(self, request: Digests, messages: list[Json]) -> bool:
        """Whether the last reply was sent back as it came, so that its own count stands for it."""
        if "output" in self.last.gaps:
            return False
        if request.held_after:
            return True
        is_new = request.messages != self.request.messages
        return is_new and shape_of(messages[request.reply_at]["content"]) == self._reply_shape

    def _read_reply(self, reply: list[Json]) -> Parts:
        """First guesses at a reply's parts. Its calls take the place of those remembered."""
        self._calls = {}
        parts = self._parts([{"role": "assistant", "content": reply}])
        return tuple(Part(part.kind, part.tokens) for part in parts if part.kind != "tool_result")

    def _compare(self, request: Digests, body: Json, turn: Turn) -> tuple[Turn, bool]:
        """`turn` with what changed since the last request, and whether old history counts anew."""
        before, restart = self.request, turn.restart
        if request.held_after:
            request.top["tools"], request.top["system"] = before.top["tools"], before.top["system"]
        changes = [name for name, digest in request.top.items() if digest != before.top[name]]
        if not request.held_after and (changes or not self.turns):
            self._prefix = _prefix_of(msgspec.json.encode(before_messages(body), enc_hook=str))
            turn = replace(turn, prefix=self._prefix)

        kept = request.held_after or request.messages[: len(before.messages)] == before.messages
        if not kept and restart != "summary" and turn.builds_on == 1:
            changes.append("history")
            if turn.size < self.last.size or len(request.messages) <= len(before.messages):
                restart = "drop"
        changed = changes[0] if changes else None
        earlier = before.messages[:-1]
        reworded = changes == ["history"] and request.messages[: len(earlier)] == earlier
        turn = replace(turn, thread=self.name, restart=restart, changed=changed, reworded=reworded)
        return turn, not kept or changed == "model"

    def _arrivals(
        self, request: Digests, messages: list[Json], turn: Turn, *, with_reply: bool
    ) -> list[Part]:
        """What is new in a request. On a first turn or a restart, all of it is."""
        if turn.restart == "summary":
            rest = _text_around(self.said, messages)
            results = (part for part in self._parts(messages) if part.kind == "tool_result")
            summary = content_part("model", self.said, target="summary")
            return [content_part("user", rest), summary, *results]
        if turn.restart or not self.turns:
            return list(self._parts(messages))
        if request.messages == self.request.messages and not request.held_after:
            return []
        new = self._parts(messages[request.reply_at :])
        return [part for part in new if not (with_reply and part.kind in ("model", "thinking"))]

    def _parts(self, messages: list[Json]) -> Iterator[Part]:
        """One part for each block. Calls are remembered, to name their results."""
        for message in messages:
            for block in blocks(message["content"]):
                if block["type"].endswith("tool_use"):
                    target = target_of(block.get("input"), self._project)
                    self._calls[block["id"]] = block["name"], target
                if block["type"].endswith("tool_result"):
                    tool, target = self._calls.get(block.get("tool_use_id", ""), ("", ""))
                    result = block.get("content")
                    yield content_part("tool_result", result, tool=tool, target=target)
                elif block["type"].endswith("thinking"):
                    yield content_part("thinking", block.get("thinking", ""))
                else:
                    yield content_part("model" if message["role"] == "assistant" else "user", block)


def _text_around(reply: str, messages: list[Json]) -> str | None:
    """The rest of the messages' text, if they quote all of `reply`: as it is, or inside JSON."""
    text = " ".join(word for one in messages for word in text_of(one["content"]).split())
    in_json = (json.dumps(reply, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    quotes = (" ".join(form.split()) for form in (reply, *in_json))
    return next((text.replace(quote, "", 1) for quote in quotes if quote and quote in text), None)


def before_messages(body: Json) -> Json:
    """The arguments that decide which tokens stand before the messages."""
    return {name: body[name] for name in ("model", "system", "tools", *SETTINGS) if body.get(name)}


@lru_cache(maxsize=16)  # many threads share one prefix
def _prefix_of(arguments: bytes) -> tuple[PrefixPart, ...]:
    """Nothing, if the counter does not know the model or one of the tools."""
    with suppress(KitError):
        return prefix_parts(msgspec.json.decode(arguments))
    return ()
