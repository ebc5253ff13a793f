"""An error response, in the real API's shape."""

from collections.abc import Iterable
from typing import Any

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    """Raise one in a script, too, to see how a loop copes: `Refusal("Overloaded", 529)`."""

    def __init__(self, message: str, status: int = 400, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.error: dict[str, Any] = {"type": _TYPES.get(status, "api_error"), "message": message}
        if details:
            self.error["details"] = details


def refuse_first(faults: Iterable[str]) -> None:
    """The real API names one fault at a time. The rules after it may rely on there being none."""
    for fault in faults:
        raise Refusal(fault)
