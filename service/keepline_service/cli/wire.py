"""Protobuf messages as plain JSON values, named as the Python client names them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from keepline import Fact
from keepline.v1 import memory_pb2 as pb
from keepline_service.formats import from_json
from keepline_service.model import Json, Settings


def plain(message: Message) -> Json:
    """Protobuf's own JSON would make strings of 64-bit counts, and write "hybrid" as "MODE_HYBRID"."""
    return {
        field.name: _value(getattr(message, field.name), field.enum_type)
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }


def settings_of(session: pb.Session) -> Json:
    """Every setting in force, as the keywords of `Client.session`."""
    return _unwrapped(session.settings)


def keywords(layer: pb.Settings) -> Json:
    """The same for a template's settings or a session's own, of which only some are set."""
    settings = {name: value for name, value in _unwrapped(layer).items() if value != {} or name == "state"}
    return {name: "unspecified" if value is None else value for name, value in settings.items()}


def checked_keywords(given: object) -> Json:
    """Settings from a file. Raises `ValueError` for an unknown name or a value of the wrong type."""
    if not isinstance(given, dict):
        raise ValueError('the settings must be an object, such as {"system": "Be brief."}')
    if unknown := [name for name in given if name not in Settings.__struct_fields__]:
        raise ValueError(f"{unknown[0]!r} is not a setting; they are {', '.join(Settings.__struct_fields__)}")
    try:
        msgspec.convert(given | {"profile": None} if given.get("profile") == "unspecified" else given, Settings)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return given


def _unwrapped(message: pb.Settings) -> Json:
    settings = plain(message)
    for name in sorted(settings.keys() & {"tools_json", "state_json"}):
        settings[name.removesuffix("_json")] = from_json(settings.pop(name), name)
    for name in settings.keys() & {"guards", "fact_rules", "fact_types"}:
        settings[name] = settings[name]["items"]
    return settings


def plain_fact(fact: Fact) -> Json:
    """The client's ids are a subclass of int, which the JSON encoder refuses."""
    return asdict(fact) | {"id": int(fact.id), "successor_id": int(fact.successor_id)}


def _value(value: Any, enum: Any) -> Any:
    if enum:
        return _enum_name(value, enum) if value else None
    if isinstance(value, Timestamp):
        return value.ToJsonString()
    if isinstance(value, Message):
        return plain(value)
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_value(item, None) for item in value]
    return value


def _enum_name(number: int, enum: Any) -> str:
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    name: str = enum.values_by_number[number].name.removeprefix(prefix).lower()
    return name.replace("_", "-") if enum.name == "Profile" else name
