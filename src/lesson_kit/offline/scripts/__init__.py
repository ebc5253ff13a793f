"""The scripted models. Each sees only the request, as a real model does."""

from typing import Any

from lesson_kit.offline.reply import Reply

STAND_IN = "This is a stand-in reply from the simulated API. No model read your request."


def respond(request: dict[str, Any]) -> Reply:
    return Reply(text=STAND_IN)
