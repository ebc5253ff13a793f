"""A request decoded, checked and counted, unless the real API would refuse it."""

from typing import NamedTuple

import httpx2
import msgspec

from lesson_kit.counting.body import Body, Malformed, Uncountable, read_body
from lesson_kit.counting.layout import Counter, Layout
from lesson_kit.offline import abilities, history, message_rules, rules, signatures
from lesson_kit.offline.refusal import Refusal, refuse_first
from lesson_kit.stream import Json

MOST_BODY_BYTES = 32_000_000


class Accepted(NamedTuple):
    body: Body
    layout: Layout
    digests: list[bytes]  # see history.digests


def decode(request: httpx2.Request) -> Json:
    if len(request.read()) > MOST_BODY_BYTES:
        raise Refusal("Request exceeds the maximum allowed number of bytes.", 413)
    try:
        return msgspec.json.decode(request.content, type=dict)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None


def accept(raw: Json) -> Accepted:
    try:
        body = read_body(raw)
    except (Malformed, Uncountable) as error:
        raise Refusal(str(error)) from None
    if not abilities.exists(body.model):
        raise Refusal(f"model: {body.model}", 404)
    refuse_first(rules.faults(raw, body))
    refuse_first(message_rules.faults(body))
    layout = Counter(body.model).layout(body)
    digests = history.digests(layout.positions)
    refuse_first(signatures.faults(body, layout.positions, digests))
    return Accepted(body, layout, digests)
