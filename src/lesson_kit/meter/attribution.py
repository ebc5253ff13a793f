"""Place each turn in its thread, and say what it added."""

from pathlib import Path

from msgspec.structs import replace

from lesson_kit import growth, models
from lesson_kit.errors import KitError
from lesson_kit.meter import arrivals
from lesson_kit.meter.arrivals import Calls, counted
from lesson_kit.meter.conversation import Conversation, reply_digest, thinking_blocks
from lesson_kit.meter.threads import Threads, Tip
from lesson_kit.stream import Json, is_server_result
from lesson_kit.turn import Part, Restart, Turn

type Parts = tuple[Part, ...]

# Above this, an error of a few percent in the messages' guess would swamp a small prefix.
LONG_OPENING_TOKENS = 1500


class Attribution:
    def __init__(self, project: Path, *, text: bool) -> None:
        self._project, self._text = project, text
        self._threads = Threads()

    def place(self, body: Json, turn: Turn, message: Json) -> tuple[Turn, int]:
        """`turn` with its thread and parts, and its number in that thread."""
        request, content = Conversation.of(body), arrivals.blocks(message.get("content"))
        last, added, restart = self._explain(request, turn, message)
        if not self._text:
            added = tuple(replace(part, text=None) for part in added)
        thread = last.turn.thread if last else self._threads.new_name()
        turn = replace(turn, added=added, thread=thread, restart=restart)

        prefix = sum(part.tokens for part in added if part.kind == "prefix")
        calls = arrivals.calls_in(content, self._project)
        results = {"role": "assistant", "content": list(filter(is_server_result, content))}
        tip = Tip(
            turn,
            number=last.number + 1 if last else 1,
            prefix=last.prefix if last and request.held_after else request.prefix,
            prefix_tokens=last.prefix_tokens if last else {request.prefix: prefix},
            asked=request.asked,
            reply=reply_digest(content),
            reply_id=str(message.get("id")),
            thinking_blocks=thinking_blocks(content),
            calls=calls,
            # A size that sums the server's passes holds these already.
            server_results=[] if turn.gaps else list(arrivals.arrivals([results], calls)),
        )
        self._threads.advance(last, tip, message)
        return turn, tip.number

    def _explain(
        self, request: Conversation, turn: Turn, message: Json
    ) -> tuple[Tip | None, Parts, Restart | None]:
        last = self._threads.continued_by(request)
        if summary := _server_summary(message):
            prefix = last.prefix_tokens.get(request.prefix) if last else None
            parts = growth.opening(turn.size, counted([summary], turn.model), prefix)
            return last, parts, "compaction" if last else None
        if last:
            edited = _edited(last, request, turn, message)
            if edited and turn.size < last.turn.size:
                return last, self._opening(request, turn, last), "drop"
            return last, _step(last, request, turn, edited=edited), None
        if last := self._threads.repeated_by(request):
            return last, _rest(turn.size - last.turn.size), None
        if found := self._threads.summarised_by(request, turn.size):
            return found[0], self._opening(request, turn, *found), "summary"
        return None, self._opening(request, turn), None

    def _opening(
        self, request: Conversation, turn: Turn, last: Tip | None = None, summary: str = ""
    ) -> Parts:
        messages = request.body["messages"]
        calls: Calls = dict(last.calls) if last else {}
        for message in messages:
            calls |= arrivals.calls_in(message["content"], self._project)
        parts = list(arrivals.arrivals(messages, calls))
        if summary:
            parts = [piece for part in parts for piece in _split_out(summary, part)]
        parts = counted(parts, turn.model)
        prefix = last.prefix_tokens.get(request.prefix) if last else None
        if request.held_after or "size" in turn.gaps:
            # The size holds more than this request shows, and none of that is the user's.
            prefix = prefix or _counted_prefix(request.body, turn.model) or 0
            known = growth.opening(prefix + _total(parts), parts, prefix)
            return (*known, *_rest(turn.size - _total(known)))
        if prefix is None and not (request.body.get("system") or request.body.get("tools")):
            prefix = 0
        elif prefix is None and _total(parts) > LONG_OPENING_TOKENS:
            prefix = _counted_prefix(request.body, turn.model)
        return growth.opening(turn.size, parts, prefix)


def _step(last: Tip, request: Conversation, turn: Turn, *, edited: bool) -> Parts:
    parts = [*last.server_results, *arrivals.arrivals(request.since, last.calls)]
    before = last.turn
    if request.reply and not request.held_after and not _carries_whole_reply(last, request):
        before = replace(before, gaps=("output",))  # its count is not that of what came back
    if "output" in before.gaps and request.reply:
        parts = [
            *arrivals.arrivals([request.reply], last.calls),
            *parts[len(last.server_results) :],
        ]
    new_prefix = not request.held_after and request.prefix != last.prefix
    if not (edited or new_prefix or "size" in before.gaps + turn.gaps):
        parts = counted(parts, turn.model) if len(parts) > 1 else parts
        return growth.step(before, turn.size, parts)
    # Something else changed too, so the growth is no measure of what arrived: count that instead.
    parts = counted(parts, turn.model)
    reply = 0 if "output" in before.gaps else before.usage.output_tokens
    expected = before.size + reply + _total(parts) + growth.FRAMING * len(parts)
    rest = _rest(turn.size - expected)
    if new_prefix and not edited:
        rest = tuple(replace(part, kind="prefix") for part in rest)
    return (*growth.step(before, expected, parts), *rest)


def _carries_whole_reply(last: Tip, request: Conversation) -> bool:
    content = request.reply and request.reply["content"]
    return reply_digest(content) == last.reply and thinking_blocks(content) == last.thinking_blocks


def _edited(last: Tip, request: Conversation, turn: Turn, message: Json) -> bool:
    """Whether the history that the model saw differs from the last request's."""
    if (message.get("context_management") or {}).get("applied_edits"):
        return True
    if turn.model != last.turn.model or _drops_thinking(last, request, turn.model):
        return True
    return not request.held_after and request.history != last.asked


def _drops_thinking(last: Tip, request: Conversation, model: str | None) -> bool:
    try:
        if models.claude(model or "").keeps_old_thinking:
            return False
    except KitError:
        return False
    earlier = (thinking_blocks(message["content"]) for message in request.body["messages"])
    user_spoke = any(arrivals.text_of(message["content"]) for message in request.since)
    return user_spoke and bool(last.thinking_blocks or any(earlier))


def _server_summary(message: Json) -> Part | None:
    """The summary, if the server compacted the history before it replied."""
    content = arrivals.blocks(message.get("content"))
    summaries = [block.get("content") for block in content if block["type"] == "compaction"]
    if not any(summaries) or message.get("stop_reason") == "compaction":
        return None
    return arrivals.part("model", summaries[-1], target="summary")


def _split_out(summary: str, part: Part) -> list[Part]:
    if part.kind != "user" or summary not in (part.text or ""):
        return [part]
    rest = (part.text or "").replace(summary, "", 1)
    summary_part = arrivals.part("model", summary, target="summary")
    return [arrivals.part("user", rest), summary_part] if rest.strip() else [summary_part]


def _counted_prefix(body: Json, model: str | None) -> int | None:
    from lesson_kit.counting import count_request

    settings = {name: body[name] for name in ("system", "tools", "tool_choice") if body.get(name)}
    try:
        return count_request(model=model, messages=[{"role": "user", "content": "."}], **settings)
    except KitError:
        return None


def _total(parts: list[Part] | Parts) -> int:
    return sum(part.tokens for part in parts)


def _rest(tokens: int) -> Parts:
    return (Part("unexplained", tokens),) if tokens else ()
