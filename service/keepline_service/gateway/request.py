"""Reads a Chat Completions request into its pins, its history and the fields that only pass through."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.formats import from_json, parse, to_json
from keepline_service.gateway.fingerprints import Fingerprint, fingerprint_of
from keepline_service.model import Json, Message

# A chat program may pass on what its user typed. These would give it an operator's authority, or drop it as a repeat.
_NOT_FROM_A_CHAT = ("author", "pin", "id")
_FINGERPRINTS_KEPT = 200_000

_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
# Nearly all of a request was in the one before. A message is known here by its hash, so no erased text stays.
_fingerprints: dict[int, Fingerprint] = {}


class History(NamedTuple):
    """The messages other than the system prompt, each as JSON and as its fingerprint."""

    bodies: list[bytes]
    fingerprints: list[Fingerprint]

    def with_reply(self, reply: Json) -> "History":
        """Unchanged if the reply says nothing."""
        body = msgspec.json.encode(reply)
        fingerprint = fingerprint_of(parse(body.decode()))
        return History([*self.bodies, body], [*self.fingerprints, fingerprint]) if fingerprint else self

    def to_store(self, first: int, end: int) -> list[str]:
        return list(map(_as_stored, self.bodies[first:end]))


@dataclass(frozen=True, slots=True)
class ChatRequest:
    # Every field as it was written.
    fields: dict[str, msgspec.Raw]
    model: str
    stream: bool
    choices: int
    # None if the request has no system message.
    system: str | None
    tools_json: str
    history: History

    @classmethod
    def read(cls, body: bytes) -> "ChatRequest":
        try:
            fields = _read_fields(body)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InvalidError(f"The body must be a JSON object: {error}") from None
        try:
            messages = _read_list(fields.get("messages", b"null"))
        except msgspec.DecodeError:
            raise InvalidError('"messages" must be a list of messages') from None
        system, history = _read_messages(messages)
        tools_json = to_json(_field(fields, "tools", list[msgspec.Raw], []))
        limits.at_most(len(system or "") + len(tools_json), limits.SETTINGS_CHARS, "characters in system and tools")
        model = limits.check_id(_field(fields, "model", str, ""), '"model"', required=False)
        stream, choices = _field(fields, "stream", bool, False), _field(fields, "n", int, 1)
        return cls(fields, model, stream, choices, system, tools_json, history)

    def with_messages(self, messages: list[Json]) -> bytes:
        return msgspec.json.encode({**self.fields, "messages": messages})


def _field(fields: dict[str, msgspec.Raw], name: str, kind: Any, default: Any) -> Any:
    try:
        value = msgspec.json.decode(fields[name], type=kind | None) if name in fields else None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidError(f'"{name}": {error}') from None
    return default if value is None else value


def _read_messages(messages: list[msgspec.Raw]) -> tuple[str | None, History]:
    if len(_fingerprints) > _FINGERPRINTS_KEPT:
        _fingerprints.clear()
    prompts, history = [], History([], [])
    for position, body in enumerate(map(bytes, messages), 1):
        if (fingerprint := _fingerprints.get(hash(body))) is None:
            try:
                message = _parse(body.decode())
                limits.check_message(message)
            except UnicodeError:
                raise InvalidError(f"message {position} is not UTF-8") from None
            except InvalidError as error:
                raise error.reworded(f"message {position}: {error}") from None
            if message.unread:
                raise InvalidError(f"message {position}: {message.unread}")
            if message.role in ("system", "developer"):
                if not all(isinstance(part, str) for part in message.parts):
                    raise InvalidError(f"message {position}: a system message holds only text")
                prompts.append(message.prose)
                continue
            if (fingerprint := fingerprint_of(message)) is None:
                continue
            _fingerprints[hash(body)] = fingerprint
        history.bodies.append(body)
        history.fingerprints.append(fingerprint)
    if not history.fingerprints:
        raise InvalidError('"messages" needs a message with content, other than the system prompt')
    return "\n\n".join(prompts) if prompts else None, history


def _parse(body: str) -> Message:
    item = from_json(body, "the message")
    # Unpinned, since an empty system message is common, and cannot be a pin.
    return parse(to_json(_without_authority(item) | {"pin": False}) if isinstance(item, dict) else body)


def _without_authority(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in _NOT_FROM_A_CHAT}


def _as_stored(body: bytes) -> str:
    item = msgspec.json.decode(body)
    return to_json(_without_authority(item)) if any(key in item for key in _NOT_FROM_A_CHAT) else body.decode()
