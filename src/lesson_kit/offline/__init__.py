"""A simulated Messages API behind the real SDK, answered by scripted models."""

import os
from typing import TYPE_CHECKING, Any

import httpx2

from lesson_kit.core.session import SIMULATED_HEADER
from lesson_kit.offline.api import SimulatedAPI
from lesson_kit.offline.rehearsal import ScriptOrSteps
from lesson_kit.offline.reply import Reply, Script, ToolCall
from lesson_kit.offline.validation import Refusal

if TYPE_CHECKING:
    import anthropic

__all__ = [
    "SIMULATED_HEADER",
    "Refusal",
    "Reply",
    "Script",
    "ScriptOrSteps",
    "SimulatedAPI",
    "ToolCall",
    "simulated_async_client",
    "simulated_client",
]


def simulated_client(script: SimulatedAPI | ScriptOrSteps | None = None) -> "anthropic.Anthropic":
    """A real SDK client that opens no socket. Give it a `SimulatedAPI`, or a script for one.

    >>> client = simulated_client(lambda request: Reply("Four."))
    >>> question = [{"role": "user", "content": "What is 2+2?"}]
    >>> client.messages.create(model=kit.MODEL, max_tokens=100, messages=question).content[-1].text
    'Four.'
    """
    import anthropic

    http_client = httpx2.Client(transport=_as_api(script), trust_env=False)
    return anthropic.Anthropic(http_client=http_client, **_settings())


def simulated_async_client(
    script: SimulatedAPI | ScriptOrSteps | None = None,
) -> "anthropic.AsyncAnthropic":
    """`simulated_client` for code that uses `await`.

    >>> type(simulated_async_client([("search", {"query": "refund"})])).__name__
    'AsyncAnthropic'
    """
    import anthropic

    http_client = httpx2.AsyncClient(transport=_as_api(script), trust_env=False)
    return anthropic.AsyncAnthropic(http_client=http_client, **_settings())


def _as_api(script: SimulatedAPI | ScriptOrSteps | None) -> SimulatedAPI:
    return script if isinstance(script, SimulatedAPI) else SimulatedAPI(script)


def _settings() -> dict[str, Any]:
    """Everything that the SDK would otherwise look for in the environment or on disk."""
    from anthropic import omit

    # The SDK always adds these headers, which may hold a credential, unless each is left out.
    custom_headers = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    return {
        "api_key": "simulated",
        "webhook_key": "simulated",
        "base_url": "https://simulated.invalid",
        "default_headers": {
            line.partition(":")[0].strip(): omit for line in custom_headers if line
        },
        "open_telemetry": False,
    }
