"""Real SDK clients whose transport is the simulated API."""

from typing import TYPE_CHECKING, Any

from lesson_kit.offline.api import SimulatedAPI

if TYPE_CHECKING:
    import anthropic

# With these given, the SDK looks for no credentials or address in the environment or on disk.
_SETTINGS: dict[str, Any] = {
    "api_key": "simulated",
    "webhook_key": "simulated",
    "base_url": "https://simulated.invalid",
    "open_telemetry": False,
}


def simulated_client(api: SimulatedAPI | None = None) -> "anthropic.Anthropic":
    """A client that never opens a socket. Each `api` has its own prompt cache."""
    import anthropic
    import httpx2

    transport = httpx2.MockTransport((api or SimulatedAPI()).handle)
    http_client = httpx2.Client(transport=transport, trust_env=False)
    return anthropic.Anthropic(http_client=http_client, **_SETTINGS)


def simulated_async_client(api: SimulatedAPI | None = None) -> "anthropic.AsyncAnthropic":
    import anthropic
    import httpx2

    transport = httpx2.MockTransport((api or SimulatedAPI()).handle)
    http_client = httpx2.AsyncClient(transport=transport, trust_env=False)
    return anthropic.AsyncAnthropic(http_client=http_client, **_SETTINGS)
