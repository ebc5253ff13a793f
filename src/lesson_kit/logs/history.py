"""What each of a thread's requests added, from its reported size and the log's first guesses."""

from msgspec.structs import replace

from lesson_kit import growth, models
from lesson_kit.logs.record import Request
from lesson_kit.turn import Part, Parts, Restart, Turn, tokens_of

# A fall of more than this share of the history is a restart. A smaller one, such as a reminder
# that the agent stopped sending, leaves the earlier parts standing.
DROP = 0.2


class History:
    """Give it one thread's requests in order. Pass `prefix` if the first one holds old history."""

    def __init__(self, prefix: int | None = None) -> None:
        self.prefix = prefix
        self._last: Turn | None = None
        self._reply: Parts = ()
        self._thinking = 0

    def turn(self, request: Request, seconds: float | None) -> Turn:
        added, restart = self._explain(request)
        held = 0 if restart else self._thinking
        self._thinking = held + tokens_of([part for part in added if part.kind == "thinking"])
        if restart or self._last is None:
            self.prefix = tokens_of([part for part in added if part.kind == "prefix"])
        self._reply = request.reply
        self._last = Turn(
            request.usage,
            added,
            request.model,
            request.thread,
            seconds,
            request.stop_reason,
            restart,
            request.gaps,
        )
        return self._last

    def _explain(self, request: Request) -> tuple[Parts, Restart | None]:
        last, size = self._last, request.usage.size
        if last is None or request.restart:
            return self._afresh(size, request.arrivals), request.restart if last else None

        reply, arrivals = _by_kind(self._reply), request.arrivals
        if "output" in last.gaps:
            reply, arrivals = (), (*reply, *arrivals)
        else:
            last = _with_thinking(last, reply)
            reply = growth.reply_parts(last)
        thinking = self._thinking + tokens_of([p for p in reply if p.kind == "thinking"])
        missing = last.size + tokens_of(reply) + tokens_of(arrivals) - size
        dropped = thinking if missing > thinking / 2 and _drops_thinking(request) else 0

        if last.size - dropped - size > DROP * max(0, last.size - (self.prefix or 0)):
            return self._afresh(size, (*reply, *arrivals)), "drop"
        if "size" in last.gaps + request.gaps:
            # One of the sizes sums several passes, so their difference is no measure of anything.
            return (*reply, *growth.unexplained(size - last.size - tokens_of(reply))), None
        added = growth.step(last, size + dropped, arrivals)
        return ((*added, Part("thinking", -dropped)) if dropped else added), None

    def _afresh(self, size: int, arrivals: Parts) -> Parts:
        """The parts of a whole request. History that the log does not show is unexplained."""
        if self.prefix is None or tokens_of(arrivals) >= size - self.prefix:
            return growth.opening(size, arrivals)
        known = growth.opening(self.prefix + tokens_of(arrivals), arrivals, self.prefix)
        return (*known, *growth.unexplained(size - tokens_of(known)))


def _by_kind(reply: Parts) -> Parts:
    thinking = tokens_of([part for part in reply if part.kind == "thinking"])
    parts = Part("thinking", thinking), Part("model", tokens_of(reply) - thinking)
    return tuple(part for part in parts if part.tokens)


def _with_thinking(turn: Turn, reply: Parts) -> Turn:
    """`turn` with its output shared between thinking and the rest, if the API did not say."""
    if turn.usage.thinking_tokens is not None or not reply or reply[0].kind != "thinking":
        return turn
    share = growth.apportion(turn.usage.output_tokens, [part.tokens for part in reply])[0]
    return replace(turn, usage=replace(turn.usage, thinking_tokens=share))


def _drops_thinking(request: Request) -> bool:
    """Whether the model may have been shown none of its earlier thinking."""
    return models.drops_thinking(request.model) and any(
        part.kind == "user" for part in request.arrivals
    )
