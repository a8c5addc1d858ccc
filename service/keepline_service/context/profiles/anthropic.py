"""Anthropic's Messages API."""

from collections.abc import Sequence

import msgspec

from keepline_service.context.profiles.base import Profile
from keepline_service.model import Image, Json, Message, Part

_CACHE = {"cache_control": {"type": "ephemeral"}}


class Anthropic(Profile):
    name = "anthropic"
    api = "anthropic"
    images_in_results = True
    binds_reasoning = True

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        content = [_block(part) for message in messages for part in message.parts]
        content += [
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.name,
                "input": msgspec.json.decode(call.arguments),
            }
            for message in messages
            for call in message.calls
        ]
        wire = [{"role": messages[0].role, "content": content}]
        if results:
            wire.append({"role": "user", "content": [_result(message) for message in results]})
        return wire

    def tool(self, schema: Json) -> Json:
        if "function" not in schema:
            return schema
        function = schema["function"]
        tool = {key: function[key] for key in ("name", "description") if function.get(key)}
        return tool | {"input_schema": function.get("parameters") or {"type": "object", "properties": {}}}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        messages: list[Json] = [{"role": "user", "content": [_block(memory) | _CACHE]}] if memory else []
        for message in wire:
            if messages and messages[-1]["role"] == message["role"]:
                messages[-1]["content"] += message["content"]
            else:
                messages.append({"role": message["role"], "content": list(message["content"])})
        # The top-level mark follows the last block by itself, so no message changes as the window grows.
        body: Json = {"system": [_block(system) | _CACHE], "messages": messages, **_CACHE}
        return body | {"tools": tools} if tools else body

    def user_text(self, text: str) -> Json:
        return {"role": "user", "content": [_block(text)]}

    def without_reasoning(self, wire: list[Json]) -> list[Json]:
        content = [b for b in wire[0]["content"] if b["type"] not in ("thinking", "redacted_thinking")]
        return [wire[0] | {"content": content}, *wire[1:]]


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, Image):
        return part.item
    if not part.url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": part.url}}
    header, _, data = part.url.partition(",")
    media_type = header.removeprefix("data:").partition(";")[0]
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _result(message: Message) -> Json:
    (result,) = message.results
    content = [_block(part) for part in (result.text, *result.media) if part] if result.media else result.text
    block = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
    return block | {"is_error": True} if result.is_error else block
