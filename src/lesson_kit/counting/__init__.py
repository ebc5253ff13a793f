"""Token counts with no API call: of a message or a whole request."""

from typing import TYPE_CHECKING, Any

from lesson_kit.core.content import Json
from lesson_kit.core.errors import KitError
from lesson_kit.core.models import MODEL
from lesson_kit.core.turn import PrefixPart
from lesson_kit.counting.layout import Layout
from lesson_kit.counting.request import read_arguments, read_request

if TYPE_CHECKING:
    import anthropic
    import pandas as pd


def tokens_in(text: str, client: "anthropic.Anthropic | None" = None, *, model: str = MODEL) -> int:
    """The size of a request that holds only `text`: offline, or by the client's count_tokens.

    >>> kit.tokens_in("What is 2+2?")
    15
    """
    if not isinstance(text, str):
        raise KitError(
            f"text must be a str, not {type(text).__name__}; read a file with read_text() first."
        )
    if not text.strip():
        raise KitError("The text is empty, and the API refuses an empty message.")
    messages: list[Any] = [{"role": "user", "content": text}]
    if client is None:
        return count_request(model=model, messages=messages)
    return client.messages.count_tokens(model=model, messages=messages).input_tokens


def count_request(**arguments: Any) -> int:
    """The size of the request that `client.messages.create(**arguments)` would send.

    It counts text, tools, thinking, text documents and base64 images. What only the real API can
    count (a PDF, an image given by URL, a server tool) is an error, never 0.

    >>> kit.count_request(system="Be brief.", messages=[{"role": "user", "content": "Hello"}])
    17
    """
    return Layout(read_arguments(arguments)).size


def request_parts(**arguments: Any) -> "pd.DataFrame":
    """A request taken apart: the system prompt, each tool by name, the messages and the framing.

    The tokens sum to `count_request`. The framing is what the API adds, such as its instructions
    on using tools. `messages` may be left out, and tools may have MCP's `inputSchema`.

    >>> search = {"name": "search", "inputSchema": {"type": "object"}}
    >>> parts = kit.request_parts(system="Be brief.", tools=[search])
    >>> dict(zip(parts.part, parts.tokens))
    {'system prompt': 5, 'search': 28, 'messages': 0, 'framing': 295}
    """
    import pandas as pd

    from lesson_kit.core.frames import table

    parts = Layout(read_arguments({"messages": [], **arguments})).parts()
    return table(pd.DataFrame(parts, columns=["part", "tokens"]), "counted offline")


def prefix_parts(body: Json) -> tuple[PrefixPart, ...]:
    """What stands before the messages of a request's body: system prompt, tools and framing."""
    return Layout(read_request({**body, "messages": [], "context_management": None})).prefix
