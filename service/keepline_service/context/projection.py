"""Keeps the fields of a tool result that the session's JMESPath expression selects."""

import json
from json.encoder import encode_basestring as quote
from typing import Any

import jmespath
from jmespath.functions import Functions

from keepline_service import limits
from keepline_service.context.marks import encodable, free_key, origin_of
from keepline_service.context.projection_cost import Allowance, children, evaluate, most_copies
from keepline_service.errors import InvalidError

# For each character of a result and its expression: the steps of work, and the characters that may be written.
_STEPS_PER_CHAR = 4
_GROWTH = 4
# Room for the mark, and for long names on a few short values.
_SPARE_CHARS = 1_000
# Python can be set to refuse an integer of more than 640 digits.
_INTEGER_DIGITS = 600


def validate_projection(expression: str) -> None:
    """Also checks function calls, which JMESPath leaves until it meets data."""
    limits.at_most(len(expression), limits.PROJECTION_CHARS, "characters in a projection")
    try:
        pending: list[Any] = [jmespath.compile(expression).parsed]
        copies = most_copies(pending[0])
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"The projection is not valid JMESPath: {error}") from None
    limits.at_most(copies, limits.PROJECTION_COPIES, "copies of a value in a projection")
    while pending:
        node = pending.pop()
        pending += children(node)
        if node["type"] != "function_expression":
            continue
        name, given = node["value"], len(node["children"])
        if name not in Functions.FUNCTION_TABLE:
            raise InvalidError(f"The projection calls {name}(), which JMESPath does not have.")
        signature: Any = Functions.FUNCTION_TABLE[name]["signature"]
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise InvalidError(f"The projection gives {name}() {given} arguments; it takes {len(signature)}.")


def project(text: str, expression: str, seq: int) -> str:
    """The part of a JSON result that `expression` selects, or all of `text` if it selects nothing or costs too much."""
    size = len(text) + len(expression)
    room = Allowance(_GROWTH * size + _SPARE_CHARS)
    # JMESPath computes with plain floats, which drop digits. Each is written back as it was spelled.
    spelling: dict[int, tuple[float, str]] = {}

    def real(digits: str) -> float:
        number = float(digits)
        spelling[id(number)] = number, digits
        return number

    def write(value: Any) -> str:
        room.spend(1)
        if isinstance(value, dict):
            return "{" + ",".join([f"{write(key)}:{write(item)}" for key, item in value.items()]) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(write, value)) + "]"
        if isinstance(value, float) and id(value) in spelling:
            written = spelling[id(value)][1]
        else:
            written = quote(value) if isinstance(value, str) else json.dumps(value, allow_nan=False)
        room.spend(len(written))
        return written

    try:
        source = json.loads(
            text,
            parse_float=real,
            parse_int=lambda digits: int(digits) if len(digits) < _INTEGER_DIGITS else real(digits),
            parse_constant=str,
            strict=False,
        )
        found = evaluate(jmespath.compile(expression).parsed, source, _STEPS_PER_CHAR * size)
        if _is_nothing(found):
            return text
        fields = found if isinstance(found, dict) else {"result": found}
        return encodable(write({**fields, free_key("_projected", fields): origin_of(text, seq)}))
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return text


def _is_nothing(found: Any) -> bool:
    """A multi-select that matches no field still builds its shape, out of nulls."""
    if isinstance(found, dict):
        # An empty list under a key is an answer: there are no orders.
        return all(item is None for item in found.values())
    return all(map(_is_nothing, found)) if isinstance(found, list) else found is None
