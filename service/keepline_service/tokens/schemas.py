"""Prices tool schemas in the form that OpenAI's models read: TypeScript declarations.

Their JSON is usually longer, but is no bound: an enum's values, a description's lines and a
definition that is used many times all cost more once they are rewritten.
"""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from keepline_service.model import Json

# A schema that is nested deeper is priced as its JSON.
_MAX_DEPTH = 32
_UNSHOWN = {"required", "additionalProperties", "$defs", "definitions"}
_UNIONS = {"anyOf", "oneOf", "allOf", "prefixItems"}


def declarations_cost(tools: list[Json], count: Callable[[str], int]) -> int:
    total = 0
    for tool in tools:
        function = tool.get("function")
        if not isinstance(function, dict):
            total += count(_json(tool))
            continue
        uses: Counter[str] = Counter()
        parameters = function.get("parameters")
        body = _declare(parameters, uses)
        body = f"_: {body}" if body.startswith("{") else ""
        total += count(f"{_comment(function.get('description'))}type {function.get('name')} = ({body}) => any;\n\n")
        if isinstance(parameters, dict):
            groups = [parameters.get("$defs"), parameters.get("definitions")]
            shared = {k: v for group in groups if isinstance(group, dict) for k, v in group.items()}
            costs = {name: count(_declare(schema, uses)) for name, schema in shared.items()}
            total += sum(cost * uses[name] for name, cost in costs.items())
    return total


def _declare(schema: Any, uses: Counter[str], depth: int = 0) -> str:
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return _json(schema)
    shape, notes = "any", ""
    if isinstance(kind := schema.get("type"), str | list):
        shape = kind if isinstance(kind, str) else " | ".join(map(str, kind))
    for key, value in schema.items():
        if key == "properties" and isinstance(value, dict):
            required = schema.get("required")
            required = set(map(str, required)) if isinstance(required, list) else set()
            fields = [
                f"{name}{'' if name in required else '?'}: {_declare(field, uses, depth + 1)},\n"
                for name, field in value.items()
            ]
            shape = "{\n" + "".join(fields) + "}" if fields else shape
        elif key == "enum" and isinstance(value, list):
            shape = " | ".join(map(_json, value))
        elif key in _UNIONS and isinstance(value, list):
            notes += " | ".join(_declare(option, uses, depth + 1) for option in value)
        elif key == "items" or (key == "additionalProperties" and isinstance(value, dict)):
            notes += f" {_declare(value, uses, depth + 1)}[]"
        elif key == "$ref":
            uses[str(value).rpartition("/")[2]] += 1
        elif key == "description":
            notes += "\n" + _comment(value)
        elif key != "type" and key not in _UNSHOWN:
            notes += f" // {key}: {_json(value)}"
    return shape + notes


def _comment(text: object) -> str:
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
