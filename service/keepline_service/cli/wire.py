"""Protobuf messages as plain JSON values, named as the Python client names them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from keepline import Fact
from keepline.v1 import memory_pb2 as pb
from keepline_service.formats import from_json
from keepline_service.model import Json


def plain(message: Message) -> Json:
    """Protobuf's own JSON would make strings of 64-bit counts, and write "hybrid" as "MODE_HYBRID"."""
    return {
        field.name: _value(getattr(message, field.name), field.enum_type)
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }


def settings_of(session: pb.Session) -> Json:
    """Every setting, as the keywords of `Client.session`."""
    settings = plain(session.settings)
    for name in ("tools", "state"):
        settings[name] = from_json(settings.pop(f"{name}_json"), name)
    for name in ("guards", "fact_rules", "fact_types"):
        settings[name] = settings.get(name, {}).get("items", [])
    return settings


def plain_fact(fact: Fact) -> Json:
    """The client's ids are a subclass of int, which the JSON encoder refuses."""
    return asdict(fact) | {"id": int(fact.id), "successor_id": int(fact.successor_id)}


def _value(value: Any, enum: Any) -> Any:
    if enum:
        name = enum.values_by_number[value].name.removeprefix(enum.values[0].name.removesuffix("UNSPECIFIED")).lower()
        return None if not value else name.replace("_", "-") if enum.name == "Profile" else name
    if isinstance(value, Timestamp):
        return value.ToJsonString()
    if isinstance(value, Message):
        return plain(value)
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_value(item, None) for item in value]
    return value
