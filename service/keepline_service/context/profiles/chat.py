"""Chat Completions, and the providers that speak it with rules of their own."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from keepline_service.context.profiles.base import SIGNATURE_IN_ID, Profile, blocks, with_fields
from keepline_service.formats.parts import CACHE_MARK
from keepline_service.model import Call, Image, Json, Message, Opaque, Part, ProfileName
from keepline_service.tokens.families import OPEN_REASONING

# Fields that only some providers have. Any other field goes back, since the provider itself put it there.
_PARTICULAR_FIELDS = OPEN_REASONING | {"extra_content", "thinking_blocks", "audio", "prefix"}
# Frameworks put these on a reply, and also names in camel case.
_FRAMEWORK_FIELDS = frozenset({"parts", "additional_kwargs", "response_metadata", "usage_metadata", "timestamp"})
_SIGNING_VENDORS = ("openai", "anthropic", "google")
# Google's documented stand-in for a call that Gemini did not sign.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class OpenAI(Profile):
    name: ProfileName = "openai"
    api = "chat"
    custom_tools = True
    takes_names = True

    @property
    def particular_fields(self) -> frozenset[str]:
        return self.family.fields

    @property
    def vendor(self) -> str:
        return self.family.vendor

    def own_fields(self, fields: Opaque) -> Json:
        return {key: value for key, value in fields.item.items() if self.takes(fields) and self._is_own(key, value)}

    def _is_own(self, key: str, value: Any) -> bool:
        if key == "reasoning_details":
            return self._is_by_this_vendor(value)
        if key == "provider_specific_fields" and isinstance(value, dict) and any("thought_" in one for one in value):
            return self.vendor == "google"
        if key in _PARTICULAR_FIELDS:
            return key in self.particular_fields
        return key != CACHE_MARK and key not in _FRAMEWORK_FIELDS and key.islower()

    def _is_by_this_vendor(self, details: Any) -> bool:
        """Whether a gateway's `reasoning_details` can be this model's. OpenAI's always say so."""
        first = details[0] if isinstance(details, list) and details else None
        form = str(first.get("format")) if isinstance(first, dict) else ""
        maker = next((vendor for vendor in _SIGNING_VENDORS if vendor in form), None)
        return maker == self.vendor if maker else self.vendor != "openai"

    def takes_id(self, call_id: str) -> bool:
        if self.vendor == "google":
            return super().takes_id(call_id.partition(SIGNATURE_IN_ID)[0])
        is_native = self.name == "openai" and self.family.call_id and re.fullmatch(self.family.call_id, call_id)
        return bool(is_native) or super().takes_id(call_id)

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        first = messages[0]
        parts = first.parts if len(messages) == 1 else [part for m in messages for part in m.parts]
        wire: Json = {"role": first.role, "content": _content(parts, first)}
        if first.name:
            wire["name"] = first.name
        if first.fields:
            wire |= first.fields.item
        if not results:
            return [wire]
        wire["tool_calls"] = [self._call(call) for message in messages for call in message.calls]
        if self.name == "openai" and self.family.no_reasoning and not wire.get("reasoning_content"):
            wire["reasoning_content"] = self.family.no_reasoning
        return [wire, *map(_result, results)]

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        opening = [self.user_text(memory)] if memory else []
        messages = [{"role": "system", "content": system}, *self._join(opening + wire)]
        return {"messages": messages, "tools": tools} if tools else {"messages": messages}

    def _join(self, wire: list[Json]) -> list[Json]:
        return wire

    def _call(self, call: Call) -> Json:
        if call.extras and "custom" in call.extras and self.custom_tools:
            wire = {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}}
        else:
            wire = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        return with_fields(wire, call.fields)


class DeepSeek(OpenAI):
    name = "deepseek"
    custom_tools = False
    particular_fields = OPEN_REASONING
    vendor = ""

    # In thinking mode the field is required, and V4 Pro has been seen to refuse an empty one.
    empty_reasoning = " "

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        if wire[0]["role"] == "assistant" and not wire[0].get("reasoning_content"):
            wire[0]["reasoning_content"] = self.empty_reasoning
        return wire


class Gemini(OpenAI):
    name = "gemini"
    custom_tools = False
    particular_fields = frozenset({"extra_content", "thinking_blocks"})
    vendor = "google"

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        if results and not _is_signed(wire[0]):
            wire[0]["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
        return wire

    def _join(self, wire: list[Json]) -> list[Json]:
        return _merge(wire, lambda role: role == "assistant")


class Mistral(OpenAI):
    name = "mistral"
    call_id = re.compile(r"[A-Za-z0-9]{9}")
    bridge = "[results received]"
    takes_names = False
    custom_tools = False
    vendor = ""

    def takes(self, part: Opaque) -> bool:
        """Its API refuses any field that it does not know, and has a `file` of another shape."""
        return part.api == "mistral" or (part.api == "chat" and part.item.get("type") in ("input_audio", "audio_url"))

    def own_fields(self, fields: Opaque) -> Json:
        return {}

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        wire[0].pop("name", None)
        return wire

    def _join(self, wire: list[Json]) -> list[Json]:
        joined: list[Json] = []
        for message in _merge(wire, lambda role: role != "tool"):
            if message["role"] == "user" and joined and joined[-1]["role"] == "tool":
                joined.append({"role": "assistant", "content": self.bridge})
            if message["role"] == "assistant" and isinstance(content := message["content"], list):
                # Thinking must come first, even in two replies that were made one.
                message = message | {"content": sorted(content, key=lambda chunk: chunk["type"] != "thinking")}
            joined.append(message)
        return joined


def _is_signed(step: Json) -> bool:
    """Whether it has Gemini's signature in one of the places where gateways put it."""
    call, details = step["tool_calls"][0], step.get("reasoning_details")
    specific = call.get("provider_specific_fields")
    return (
        SIGNATURE_IN_ID in call["id"]
        or (isinstance(specific, dict) and "thought_signature" in specific)
        or (isinstance(details, list) and any(isinstance(one, dict) and one.get("data") for one in details))
    )


def _merge(wire: list[Json], merges: Callable[[str], bool]) -> list[Json]:
    """Makes one message of neighbours that have the same role."""
    merged: list[Json] = []
    for message in wire:
        if merged and merged[-1]["role"] == message["role"] and merges(message["role"]):
            merged[-1] = merged[-1] | message | {"content": _joined_content(merged[-1]["content"], message["content"])}
        else:
            merged.append(message)
    return merged


def _joined_content(first: Any, second: Any) -> Any:
    if second is None:
        return first
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [part for side in (first, second) for part in ([_part(side)] if isinstance(side, str) else side)]


def _content(parts: Sequence[Part], message: Message) -> Any:
    if not parts:
        return None
    if message.role == "assistant" and all(isinstance(part, str) for part in parts):
        return "\n".join(map(str, parts))
    if len(parts) == 1 and isinstance(parts[0], str) and not (message.extras and "listed" in message.extras):
        return parts[0]
    return blocks(parts, _part)


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        detail = {"detail": part.detail} if part.detail else {}
        return {"type": "image_url", "image_url": {"url": part.url} | detail}
    return part.item


def _result(message: Message) -> Json:
    (result,) = message.results
    name = {"name": message.name} if message.name else {}
    # Many servers take only a string here, so a list goes back only if it holds more than text.
    has_more = any(isinstance(part, Opaque) for part in result.annotated)
    content = blocks(result.annotated, _part) if has_more else result.text
    return {"role": "tool", "tool_call_id": result.call_id, **name, "content": content}
