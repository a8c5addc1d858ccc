"""Reads a stream of server-sent events, and puts its chunks together as one reply. Pure."""

from typing import Any

import msgspec

from keepline_service.model import Json

DONE = b"[DONE]"
# These name something. Every other string of a delta is a piece of a longer one.
_GIVEN_WHOLE = frozenset({"role", "id", "type", "format"})


class EventReader:
    """Splits bytes, however they were cut, into the data of each event."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        """A comment, which servers send to keep a connection open, is given as an event with no data."""
        *ended, rest = piece.split(b"\n")
        events = []
        for end in ended:
            line = bytes(self._line + end).removesuffix(b"\r")
            self._line.clear()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:").strip())
            elif line.startswith(b":"):
                events.append(b"")
            elif not line and self._data:
                events.append(b" ".join(self._data))
                self._data = []
        self._line += rest
        return events


def event(data: bytes | Json) -> bytes:
    if not data:
        return b":\n\n"
    return b"data: %b\n\n" % (data if isinstance(data, bytes) else msgspec.json.encode(data))


def json_object(data: bytes) -> Json:
    """Empty if the upstream sent anything else."""
    try:
        return msgspec.json.decode(data, type=dict)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return {}


def choices_of(body: Json) -> list[Json]:
    choices = body.get("choices")
    return [choice for choice in choices if isinstance(choice, dict)] if isinstance(choices, list) else []


def delta_of(chunk: Json) -> Json:
    """That of the first choice, which is the one that is stored."""
    delta = next((choice.get("delta") for choice in choices_of(chunk) if not choice.get("index")), None)
    return delta if isinstance(delta, dict) else {}


def is_finish(chunk: Json) -> bool:
    return any(choice.get("finish_reason") and not choice.get("index") for choice in choices_of(chunk))


class Reply:
    """Fields that it does not know, such as reasoning and signatures, are put together by the same rules."""

    def __init__(self) -> None:
        self._fields: Json = {}

    def add(self, chunk: Json) -> None:
        _merge(self._fields, delta_of(chunk))

    @property
    def message(self) -> Json:
        message: Json = {"content": None} | _joined(self._fields) | {"role": "assistant"}
        # A stream can be cut before a call has its name.
        calls = [_without_index(call) for call in message.pop("tool_calls", ()) if _is_named(call)]
        return message | {"tool_calls": calls} if calls else message


class _Pieces(list[str]):
    """Joined only at the end, so that a long reply costs no more than its length."""


def _merge(into: Json, delta: Json) -> None:
    for key, value in delta.items():
        old = into.get(key)
        if isinstance(value, str) and key not in _GIVEN_WHOLE:
            if not isinstance(old, _Pieces):
                into[key] = _Pieces([value])
            # Some servers repeat a tool's name in each chunk.
            elif key != "name" or old != [value]:
                old.append(value)
        elif isinstance(value, dict):
            into[key] = old if isinstance(old, dict) else {}
            _merge(into[key], value)
        elif isinstance(value, list):
            into[key] = old if type(old) is list else []
            _merge_items(into[key], value)
        elif value is not None and not old:
            into[key] = value


def _merge_items(items: list[Any], deltas: list[Any]) -> None:
    for delta in deltas:
        if not isinstance(delta, dict):
            items.append(delta)
            continue
        item = next((one for one in reversed(items) if isinstance(one, dict) and _continues(one, delta)), None)
        if item is None:
            items.append(item := {})
        _merge(item, delta)


def _continues(item: Json, delta: Json) -> bool:
    """Some servers give every call the index 0, or none, so a new id also starts a new one."""
    if any(delta.get(key) and item.get(key) and delta[key] != item[key] for key in ("id", "type")):
        return False
    return item.get("index") == delta.get("index") and ("index" in delta or "function" in delta)


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _joined(one) for key, one in value.items()}
    return list(map(_joined, value)) if isinstance(value, list) else value


def _is_named(call: Any) -> bool:
    tool = (call.get("function") or call.get("custom")) if isinstance(call, dict) else None
    return isinstance(tool, dict) and bool(tool.get("name"))


def _without_index(call: Json) -> Json:
    return {key: value for key, value in call.items() if key != "index"}
