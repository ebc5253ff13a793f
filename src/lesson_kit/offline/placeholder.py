"""A value of the right shape, for a request that demands JSON which the script did not write."""

from typing import Any

_PLAINEST = {"string": "simulated", "integer": 0, "number": 0, "boolean": False, "null": None}
_FORMATTED = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "simulated@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_DEEPEST = 12


def placeholder(schema: dict[str, Any]) -> Any:
    """It has the schema's types and required fields; ranges and patterns are not followed."""
    definitions = {**schema.get("definitions", {}), **schema.get("$defs", {})}

    def value(part: Any, depth: int) -> Any:
        if not isinstance(part, dict) or depth > _DEEPEST:
            return None
        if "$ref" in part:
            return value(definitions.get(part["$ref"].rpartition("/")[2]), depth + 1)
        if "const" in part or part.get("enum"):
            return part["const"] if "const" in part else part["enum"][0]
        if choices := part.get("anyOf") or part.get("oneOf") or part.get("allOf"):
            return value(choices[-1], depth + 1)  # last is where `null` goes, which ends recursion
        kind = part.get("type", "object")
        match kind if isinstance(kind, str) else kind[-1]:
            case "object":
                fields = part.get("properties", {})
                return {
                    name: value(fields.get(name), depth + 1) for name in part.get("required", ())
                }
            case "array":
                return [value(part.get("items"), depth + 1)] if part.get("minItems") else []
            case plain:
                return _FORMATTED.get(part.get("format", ""), _PLAINEST[plain])

    return value(schema, 0)
