"""A script's error on its way through the SDK. This file is apart because the SDK loads slowly."""

from anthropic import AnthropicError

from lesson_kit.core import errors


class ScriptError(errors.ScriptError, AnthropicError):
    """The SDK retries any error that is not its own, and then calls it a connection error."""
