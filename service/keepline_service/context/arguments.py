"""A call's arguments. Short ones, such as a path, an id or a command, say what the call did and are never cut."""

from collections.abc import Callable

from keepline_service.errors import InvalidError
from keepline_service.formats import from_json, to_json
from keepline_service.model import Call, Json

SHORT_CHARS = 240
_SHORTEST_NAME = 4


def as_object(arguments: str) -> Json | None:
    try:
        parsed = from_json(arguments, "arguments")
    except InvalidError:
        return None
    return parsed if isinstance(parsed, dict) else None


def arguments_of(call: Call) -> dict[str, str]:
    """Each argument as text."""
    parsed = as_object(call.arguments)
    if parsed is None:
        return {"input": call.arguments} if call.arguments.strip() else {}
    return {name: value if isinstance(value, str) else to_json(value) for name, value in parsed.items()}


def names_something(value: str) -> bool:
    """Whether an argument is a path, an id, a query or the like, and not a plain word such as "view" or a text."""
    plain = value.replace("_", "").isalpha() and value.isascii() and value.islower()
    return _SHORTEST_NAME <= len(value) <= SHORT_CHARS and not plain and "\n" not in value and value[0] not in "[{"


def with_long_values_cut(arguments: Json, limit: int, shorten: Callable[[str, int], str]) -> Json:
    """The long values share `limit` tokens. One that is a list or an object stays one."""
    texts = {name: to_json(value) for name, value in arguments.items()}
    long = [name for name, text in texts.items() if len(text) > SHORT_CHARS]
    return arguments | {name: from_json(shorten(texts[name], limit // len(long)), "arguments") for name in long}
