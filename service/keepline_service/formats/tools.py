"""Reads tool schemas into Chat Completions form, keeping beside each what only its own API takes."""

from typing import Any

from keepline_service.errors import InvalidError
from keepline_service.formats.values import other_fields, required
from keepline_service.model import Api, Json

# A schema's fields for one of these APIs are kept under that API's name.
APIS_WITH_OWN_FIELDS: tuple[Api, ...] = ("anthropic", "responses")

_FUNCTION_KEYS = ("name", "description", "parameters", "strict")
_CUSTOM_KEYS = ("name", "description", "format")


def read_tool(schema: Any) -> Json:
    """A provider's hosted tool is returned as it is, and so is a schema that has been read before."""
    if not isinstance(schema, dict):
        raise InvalidError("each tool must be a JSON object")
    tool: Json = schema
    kind = schema.get("type", "function")
    if "input_schema" in schema:
        function = _only(schema, ("name", "description", "strict")) | {"parameters": schema["input_schema"]}
        tool = _nested("function", function, "anthropic", other_fields(schema, ("name", "description", "input_schema")))
    elif kind == "function" and "function" not in schema:
        fields = other_fields(schema, ("type", *_FUNCTION_KEYS))
        tool = _nested("function", _only(schema, _FUNCTION_KEYS), "responses", fields)
    elif kind == "custom" and "name" in schema:
        custom = _only(schema, _CUSTOM_KEYS)
        if isinstance(form := custom.get("format"), dict) and form.get("type") == "grammar":
            custom["format"] = {"type": "grammar", "grammar": other_fields(form, ("type",))}
        tool = _nested("custom", custom, "responses", other_fields(schema, ("type", *_CUSTOM_KEYS)))
    if "function" in tool:
        required(required(tool, "function", dict), "name", str)
    return tool


def _only(schema: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in schema.items() if key in keys}


def _nested(kind: str, definition: Json, api: Api, fields: Json) -> Json:
    return {"type": kind, kind: definition} | ({api: fields} if fields else {})
