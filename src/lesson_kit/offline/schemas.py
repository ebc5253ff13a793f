"""What the real API refuses in the JSON schema of a tool or of an output format."""

from typing import Any, Literal

import msgspec

type _JsonType = Literal["string", "number", "integer", "boolean", "object", "array", "null"]


class _Schema(msgspec.Struct, rename="camel"):
    """The keywords that people get wrong. The jsonschema package takes over a second to load."""

    type: _JsonType | list[_JsonType] = "object"
    description: str = ""
    enum: list[Any] = []
    required: list[str] = []
    properties: "dict[str, _Schema | bool]" = {}
    additional_properties: "_Schema | bool" = True
    items: "_Schema | bool" = True
    any_of: "list[_Schema | bool]" = []
    one_of: "list[_Schema | bool]" = []
    all_of: "list[_Schema | bool]" = []
    definitions: "dict[str, _Schema | bool]" = msgspec.field(default={}, name="$defs")


def fault_in_schema(schema: dict[str, Any], *, strict: bool) -> str | None:
    try:
        msgspec.convert(schema, _Schema)
    except msgspec.ValidationError as problem:
        return f"JSON schema is invalid. It must match JSON Schema draft 2020-12: {problem}"
    if (
        strict
        and schema.get("type") == "object"
        and schema.get("additionalProperties") is not False
    ):
        return "For 'object' type, 'additionalProperties' must be explicitly set to false"
    return None
