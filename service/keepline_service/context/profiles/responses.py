"""OpenAI's Responses API."""

from collections.abc import Sequence

from keepline_service.context.profiles.base import Profile
from keepline_service.formats import OWN_KEYS
from keepline_service.model import Call, Image, Json, Message, Opaque, Part


class Responses(Profile):
    name = "openai-responses"
    api = "responses"
    images_in_results = True

    def unit(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        items = [item for message in messages for item in _items(message)]
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        calls = [item for item in items if "call_id" in item]
        return items + [_output(message, call) for message, call in zip(results, calls, strict=False)]

    def tool(self, schema: Json) -> Json:
        if "function" not in schema:
            return schema
        # Unlike Chat Completions, this API is strict unless it is told otherwise.
        return {"type": "function", "strict": False, "parameters": None, **schema["function"]}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        items = [{"role": "system", "content": system}] + ([self.user_text(memory)] if memory else [])
        seen = set()
        for item in wire:
            if isinstance(item_id := item.get("id"), str):
                if item_id in seen:
                    item = {key: value for key, value in item.items() if key != "id"}
                seen.add(item_id)
            items.append(item)
        return {"input": items, "tools": tools} if tools else {"input": items}


def _items(message: Message) -> list[Json]:
    items = [part.item for part in message.parts if isinstance(part, Opaque) and part.standalone]
    if message.parts and not items:
        original = (message.extras or {}).get("responses")
        if original and "type" in original:
            items.append(_own(original))
        elif message.role == "assistant":
            phase = {"phase": original["phase"]} if original and "phase" in original else {}
            items.append({"role": "assistant", "content": message.prose} | phase)
        elif len(message.parts) == 1 and isinstance(message.parts[0], str):
            items.append({"role": "user", "content": message.parts[0]})
        else:
            items.append({"role": "user", "content": [_part(part) for part in message.parts]})
    return items + [_call(call) for call in message.calls]


def _call(call: Call) -> Json:
    item = _own((call.extras or {}).get("responses") or {"type": "function_call"}) | {"call_id": call.id}
    return item | {"name": call.name, "arguments": call.arguments} if item["type"] == "function_call" else item


def _output(message: Message, call: Json) -> Json:
    (result,) = message.results
    item = _own(result.item or {"type": f"{call['type']}_output"}) | {"call_id": result.call_id}
    if result.item and result.media:
        return item
    parts = [_part(part) for part in (result.text, *result.media) if part]
    return item | {"output": parts if result.media else result.text}


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    return part.item


def _own(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in OWN_KEYS}
