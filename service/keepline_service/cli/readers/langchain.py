"""LangChain's messages, as `messages_to_dict`, `dumps` and `model_dump` write them."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from keepline_service.cli.located import Located
from keepline_service.cli.readers.common import Chat, role_of, shaped, tool_call
from keepline_service.formats.parts import REASONING_TYPES
from keepline_service.model import Json

_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["ai", "assistant"], "assistant"),
    **{role: role for role in ("system", "developer", "tool", "function")},
}
# These give their speaker in "role".
_GENERIC = ("chat", "generic")
# Blocks that say again what is in "tool_calls".
_CALLS = ("tool_use", "tool_call", "function_call")


class _Call(Struct):
    name: str
    args: Any = None
    id: str | None = None


class _Message(Struct):
    content: str | list[str | dict[str, Any]]
    role: str = ""
    name: str | None = None
    tool_call_id: str | None = None
    tool_calls: list[_Call] | None = None
    invalid_tool_calls: list[_Call] | None = None
    additional_kwargs: dict[str, Any] | None = None


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind, fields = _unwrapped(value)
    return kind in _GENERIC or (kind in _ROLES and (fields is not value or "role" not in value))


def read(places: Sequence[Located]) -> Chat:
    chat = Chat()
    for place in places:
        kind, fields = _unwrapped(shaped(place, dict[str, Any], "a LangChain message"))
        message = shaped(place.rewritten(fields), _Message, "a LangChain message")
        role = role_of(place, message.role if kind in _GENERIC else kind, _ROLES)
        listed = (message.tool_calls or []) + (message.invalid_tool_calls or [])
        calls = [tool_call(call.id or "", call.name, call.args) for call in listed]
        content = message.content
        if isinstance(content, list):
            blocks = list(map(_plain, content))
            chat.left_out["reasoning blocks"] += sum(block.get("type") in REASONING_TYPES for block in blocks)
            unwanted = REASONING_TYPES + _CALLS if calls else REASONING_TYPES
            content = [block for block in blocks if block.get("type") not in unwanted] or ""
        # Older versions kept calls only as the provider gave them.
        raw = message.additional_kwargs or {}
        optional = {
            "name": message.name,
            "tool_call_id": message.tool_call_id,
            "tool_calls": calls or raw.get("tool_calls"),
            "function_call": None if calls else raw.get("function_call"),
        }
        given = {key: value for key, value in optional.items() if value}
        chat.messages.append(place.rewritten({"role": role, "content": content} | given))
    return chat


def _plain(block: str | Json) -> Json:
    """Streaming leaves keys such as "index" on a text block, which providers refuse."""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    return {"type": "text", "text": block.get("text")} if block.get("type") == "text" else block


def _unwrapped(value: Json) -> tuple[str, Any]:
    """The kind of message, such as "human", and its fields."""
    kind, fields = value.get("type"), value.get("data", value)
    if "lc" in value and isinstance(path := value.get("id"), list) and path:
        kind, fields = path[-1], value.get("kwargs")
    return str(kind).strip().lower().removesuffix("chunk").removesuffix("message"), fields
