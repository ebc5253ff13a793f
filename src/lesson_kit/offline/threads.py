"""Conversations held on the server, which the SDK's tool runner uses by default."""

from lesson_kit.offline.refusal import Refusal
from lesson_kit.stream import Json

_MOST_HELD = 64
_SET_AT_CREATION = ("system", "tools")


class Threads:
    def __init__(self) -> None:
        self._by_last_reply: dict[str, Json] = {}

    def whole(self, raw: Json, thread: object) -> Json:
        """The request with what the server holds put back in front of it."""
        match thread:
            case None | {"type": "create"}:
                return raw
            case {"type": "continue", "previous_message_id": str(previous)}:
                return self._continued(raw, previous)
        raise Refusal("thread: expected `create`, or `continue` with a previous_message_id")

    def _continued(self, raw: Json, previous: str) -> Json:
        if previous not in self._by_last_reply:
            raise Refusal(f"No thread ends at {previous}.", 404, error_code="thread_not_found")
        if repeated := [field for field in _SET_AT_CREATION if field in raw]:
            raise Refusal(f"{repeated[0]}: only the request that creates a thread may set this")
        if not isinstance(raw.get("messages"), list):
            raise Refusal("messages: Field required")
        held = self._by_last_reply[previous]
        return {**raw, **held, "messages": held["messages"] + raw["messages"]}

    def keep(self, raw: Json, thread: Json, reply: Json) -> None:
        self._by_last_reply.pop(thread.get("previous_message_id", ""), None)
        held = {field: raw[field] for field in _SET_AT_CREATION if field in raw}
        said = [{"role": "assistant", "content": reply["content"]}] if reply["content"] else []
        self._by_last_reply[reply["id"]] = {**held, "messages": raw["messages"] + said}
        if len(self._by_last_reply) > _MOST_HELD:
            # The SDK sends the whole history again when it finds a thread gone.
            del self._by_last_reply[next(iter(self._by_last_reply))]
