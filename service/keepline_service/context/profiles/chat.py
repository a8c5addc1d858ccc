"""Chat Completions, and the providers that speak it with rules of their own."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from keepline_service.context.profiles.base import Profile
from keepline_service.model import Call, Image, Json, Message, Part, ProfileName


class OpenAI(Profile):
    name: ProfileName = "openai"
    api = "chat"
    # Provider extras that go back on messages and calls.
    extras: tuple[str, ...] = ()

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        first = messages[0]
        parts = first.parts if len(messages) == 1 else [part for m in messages for part in m.parts]
        wire: Json = {"role": first.role, "content": _content(parts, first)}
        if first.name:
            wire["name"] = first.name
        if first.extras:
            wire |= {key: first.extras[key] for key in self.extras if key in first.extras}
        if not results:
            return [wire]
        wire["tool_calls"] = [self._call(call) for message in messages for call in message.calls]
        return [wire, *map(_result, results)]

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        opening = [self.user_text(memory)] if memory else []
        messages = [{"role": "system", "content": system}, *self._join(opening + wire)]
        return {"messages": messages, "tools": tools} if tools else {"messages": messages}

    def _join(self, wire: list[Json]) -> list[Json]:
        return wire

    def _call(self, call: Call) -> Json:
        extras = call.extras or {}
        if "custom" in extras and self.name == "openai":
            return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}}
        wire = {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        return wire | {key: extras[key] for key in self.extras if key in extras}


class DeepSeek(OpenAI):
    name = "deepseek"
    extras = ("reasoning_content",)

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        if results:
            wire[0].setdefault("reasoning_content", "")
        return wire


class Gemini(OpenAI):
    name = "gemini"
    extras = ("extra_content",)

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        if results:
            # Google's documented stand-in for a call that Gemini did not sign.
            unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
            wire[0]["tool_calls"][0].setdefault("extra_content", unsigned)
        return wire

    def _join(self, wire: list[Json]) -> list[Json]:
        return _merge(wire, lambda role: role == "assistant")


class Mistral(OpenAI):
    name = "mistral"
    call_id = re.compile(r"[A-Za-z0-9]{9}")
    bridge = "[results received]"

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        wire = super().exchange(messages, results)
        wire[0].pop("name", None)
        return wire

    def _join(self, wire: list[Json]) -> list[Json]:
        joined: list[Json] = []
        for message in _merge(wire, lambda role: role != "tool"):
            if message["role"] == "user" and joined and joined[-1]["role"] == "tool":
                joined.append({"role": "assistant", "content": self.bridge})
            joined.append(message)
        return joined


def _merge(wire: list[Json], merges: Callable[[str], bool]) -> list[Json]:
    """Makes one message of neighbours that have the same role."""
    merged: list[Json] = []
    for message in wire:
        if merged and merged[-1]["role"] == message["role"] and merges(message["role"]):
            merged[-1] = merged[-1] | message | {"content": _add(merged[-1]["content"], message["content"])}
        else:
            merged.append(message)
    return merged


def _add(first: Any, second: Any) -> Any:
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
    return [_part(part) for part in parts]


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
    return {"role": "tool", "tool_call_id": result.call_id, **name, "content": result.text}
