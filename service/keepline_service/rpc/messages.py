"""Typed messages to and from Chat Completions JSON, which is how the service holds them."""

from datetime import UTC
from typing import Any

from keepline.v1 import memory_pb2 as pb
from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.formats import from_json, split, to_json
from keepline_service.memory.appending import Batch
from keepline_service.model import Json, Message, Opaque
from keepline_service.rpc.enums import ROLE

_TYPED_KEYS = {"role", "content", "tool_calls", "tool_call_id", "name", "id", "created_at", "pin", "author"}


def read_batch(batch: pb.Batch) -> Batch:
    read = _read_batch(batch)
    previous = None
    for position, message in enumerate(read.messages, 1):
        if cause := message.unread or (previous and _why_unpaired(message, previous)):
            raise InvalidError(f"message {position}: {cause}", position=position)
        previous = message
    return read


def _why_unpaired(message: Message, previous: Message) -> str:
    """A result with neither an id nor a name is paired by its position, so it must follow a call or a result."""
    if not message.results or message.results[0].call_id or message.name or previous.calls or previous.results:
        return ""
    return 'it has no "tool_call_id", and does not follow a call'


def _read_batch(batch: pb.Batch) -> Batch:
    if text := batch.messages_json:
        if batch.messages:
            raise InvalidError("Set either messages or messages_json, not both.")
        return Batch.read(split(text))
    limits.at_most(len(batch.messages), limits.MESSAGES_PER_APPEND, "messages in an append")
    return Batch.read([to_json(_to_chat(message)) for message in batch.messages])


def json_object(text: str, what: str) -> Json:
    value = from_json(text, what) if text else {}
    if not isinstance(value, dict):
        raise InvalidError(f"{what} must be a JSON object")
    return value


def _to_chat(message: pb.Message) -> Json:
    if message.parts and message.HasField("content"):
        raise InvalidError("Set either content or parts in a message, not both.")
    content = message.content if message.HasField("content") else [_part(part) for part in message.parts] or None
    chat: Json = {"role": ROLE.name(message.role), "content": content}
    if message.tool_calls:
        chat["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | json_object(call.extra_json, "extra_json")
            for call in message.tool_calls
        ]
    chat |= {key: value for key in ("tool_call_id", "name", "id") if (value := getattr(message, key))}
    if message.HasField("created_at"):
        try:
            chat["created_at"] = message.created_at.ToDatetime(UTC).isoformat()
        except (ValueError, OverflowError):
            raise InvalidError("created_at is out of range") from None
    if message.HasField("pin"):
        chat["pin"] = message.pin
    if message.by_operator:
        chat["author"] = "operator"
    extra = json_object(message.extra_json, "extra_json")
    return chat | {key: value for key, value in extra.items() if key not in chat}


def _part(part: pb.Part) -> Json:
    if part.HasField("image"):
        detail = {"detail": part.image.detail} if part.image.detail else {}
        return {"type": "image_url", "image_url": {"url": part.image.url} | detail}
    return json_object(part.json, "a part's json") if part.HasField("json") else {"type": "text", "text": part.text}


def typed(chat: Json) -> pb.Message:
    """From a Chat Completions message that has already been checked."""
    message = pb.Message(role=ROLE.number.get(chat["role"], pb.ROLE_TOOL))
    content = chat.get("content")
    if isinstance(content, str):
        message.content = content
    elif content:
        message.parts.extend(map(_typed_part, content))
    for call in chat.get("tool_calls") or ():
        function = call.get("function") or {}
        arguments = function.get("arguments") or ""
        extra = {k: v for k, v in call.items() if k not in ("id", "function") and (k, v) != ("type", "function")}
        message.tool_calls.add(
            id=call.get("id"),
            name=function.get("name"),
            arguments=arguments if isinstance(arguments, str) else to_json(arguments),
            extra_json=to_json(extra) if extra else "",
        )
    for key in ("tool_call_id", "name", "id"):
        if isinstance(value := chat.get(key), str):
            setattr(message, key, value)
    if extra := {key: value for key, value in chat.items() if key not in _TYPED_KEYS}:
        message.extra_json = to_json(extra)
    return message


def typed_stored(stored: Message) -> pb.Message:
    """A message of the log. What came in another API's form is given as near as this one allows."""
    chat = from_json(stored.body, "the message")
    if "role" not in chat or (stored.results and chat["role"] == "user"):
        if len(stored.results) == 1 and not stored.parts:
            chat = {
                "role": "tool",
                "tool_call_id": stored.results[0].call_id,
                "content": stored.results[0].text,
            }
        elif "role" not in chat:
            chat = {"role": stored.role, "content": [p.item for p in stored.parts if isinstance(p, Opaque)]}
            chat["tool_calls"] = [
                {"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in stored.calls
            ]
    message = typed(chat)
    if chat.get("created_at"):
        message.created_at.FromDatetime(stored.created_at)
    if chat.get("pin") is not None:
        message.pin = stored.pin
    message.by_operator = stored.by_operator
    return message


def _typed_part(part: Any) -> pb.Part:
    if isinstance(part, str):
        return pb.Part(text=part)
    if part["type"] == "text" and len(part) == 2:
        return pb.Part(text=part["text"])
    image = part.get("image_url")
    if part["type"] == "image_url" and len(part) == 2 and isinstance(image, dict):
        return pb.Part(image=pb.Image(url=image["url"], detail=image.get("detail") or ""))
    return pb.Part(json=to_json(part))
