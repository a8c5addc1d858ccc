"""Reads JSON, and the typed values in it, with errors that name the cause."""

from collections.abc import Container
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from keepline_service.errors import InvalidError, LimitError
from keepline_service.model import Json

T = TypeVar("T")

_MAX_DEPTH = 200

_decode = msgspec.json.Decoder().decode
_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def from_json(text: str, what: str) -> Any:
    """Decodes a caller's JSON, shallow enough that it can always be encoded again."""
    try:
        value = _decode(text)
    except RecursionError:
        raise _too_deep(what) from None
    except msgspec.DecodeError as error:
        raise InvalidError(f"{what} is not valid JSON: {error}") from None
    # Only a text with enough brackets can be too deep, which is far cheaper to see than the depth itself.
    if len(text) > 2 * _MAX_DEPTH and text.count("[") + text.count("{") > _MAX_DEPTH and _is_too_deep(value):
        raise _too_deep(what)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        containers = (node for node in level if isinstance(node, dict | list))
        level = [child for node in containers for child in (node.values() if isinstance(node, dict) else node)]
    return bool(level)


def split(array: str) -> list[str]:
    """The elements of a JSON array, each exactly as it was written."""
    try:
        return [str(raw, "utf-8") for raw in _decode_list(array)]
    except RecursionError:
        raise _too_deep("messages_json") from None
    except msgspec.DecodeError as error:
        raise InvalidError(f"messages_json must be a JSON array of messages: {error}") from None


def read_time(text: str, what: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidError(f"{what} must be in ISO 8601, such as 2025-05-18 or 2025-05-18T09:30:00+08:00") from None
    if not 1 < time.year < 9999:
        raise InvalidError(f"{what} must lie between the years 2 and 9998")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def as_text(arguments: Any) -> str:
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else to_json(arguments)


def optional(item: Json, key: str, kind: type[T], default: T) -> T:
    return default if item.get(key) is None else required(item, key, kind)


def required(item: Json, key: str, kind: type[T]) -> T:
    value = item.get(key)
    if not isinstance(value, kind):
        names = {"str": "a string", "dict": "an object", "list": "a list", "bool": "true or false"}
        raise InvalidError(f'"{key}" must be {names[kind.__name__]}')
    return value


def other_fields(item: Json, known: Container[str]) -> Json:
    """The fields that are not in `known`. SDKs write null or an empty list for those that are absent."""
    return {key: value for key, value in item.items() if key not in known and value is not None and value != []}


def _too_deep(what: str) -> LimitError:
    return LimitError(f"{what} nests deeper than {_MAX_DEPTH} levels; send deep JSON as a string", limit="depth")
