"""Anthropic's Messages API."""

import re
from collections.abc import Sequence

import msgspec

from keepline_service.context.profiles.base import Profile, blocks, with_fields
from keepline_service.model import Call, Image, Json, Message, Part

_CACHE = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")


class Anthropic(Profile):
    name = "anthropic"
    api = "anthropic"
    call_id = re.compile(r"[A-Za-z0-9_-]{1,64}")
    images_in_results = True
    binds_reasoning = True

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        content = [block for message in messages for block in _content(message)]
        wire = [with_fields({"role": messages[0].role, "content": content}, messages[0].fields)]
        if results:
            wire.append({"role": "user", "content": [_result(message) for message in results]})
        return wire

    def tool(self, kind: str, definition: Json) -> Json:
        tool = {key: definition[key] for key in ("name", "description") if definition.get(key)}
        return tool | {"input_schema": definition.get("parameters") or {"type": "object", "properties": {}}}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        messages: list[Json] = [{"role": "user", "content": [_block(memory) | _CACHE]}] if memory else []
        for message in wire:
            if messages and messages[-1]["role"] == message["role"]:
                messages[-1]["content"] += message["content"]
            else:
                messages.append(message | {"content": list(message["content"])})
        body: Json = {"system": [_block(system) | _CACHE], "messages": messages}
        if self.family.marks_request:
            # This mark follows the last block by itself, so no message changes as the window grows.
            body |= _CACHE
        elif (last := messages[-1]["content"])[-1]["type"] not in _THINKING:
            last[-1] = last[-1] | _CACHE
        return body | {"tools": tools} if tools else body

    def user_text(self, text: str) -> Json:
        return {"role": "user", "content": [_block(text)]}

    def without_reasoning(self, wire: list[Json]) -> list[Json]:
        bare = [one | {"content": [b for b in one["content"] if b["type"] not in _THINKING]} for one in wire]
        return [message for message in bare if message["content"]]


def _content(message: Message) -> list[Json]:
    """Its parts and calls in the order in which they came, which their signatures depend on."""
    parts, content, taken = blocks(message.parts, _block), [], 0
    for call in message.calls:
        until = max(len(parts) - call.parts_after, taken)
        content += [*parts[taken:until], _tool_use(call)]
        taken = until
    return content + parts[taken:]


def _tool_use(call: Call) -> Json:
    block = {"type": "tool_use", "id": call.id, "name": call.name, "input": msgspec.json.decode(call.arguments)}
    return with_fields(block, call.fields)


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
    parts = result.annotated or (result.media and [part for part in (result.text, *result.media) if part])
    content = blocks(parts, _block) if parts else result.text
    block = with_fields({"type": "tool_result", "tool_use_id": result.call_id, "content": content}, result.fields)
    # The API refuses the two together.
    return block | {"is_error": True} if result.is_error and "status" not in block else block
