"""OpenAI's Responses API."""

from collections.abc import Sequence

from keepline_service.context.profiles.base import Profile
from keepline_service.formats import OWN_KEYS, to_json
from keepline_service.model import Call, Image, Json, Message, Opaque, Part, Result


class Responses(Profile):
    name = "openai-responses"
    api = "responses"
    images_in_results = True

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        items, outputs, answers = [], [], iter(results)
        for message in messages:
            items += _items(message)
            for call in message.calls:
                made, output = _exchange(call, next(answers).results[0])
                items.append(made)
                outputs.append(output)
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        return items + outputs

    def tool(self, schema: Json) -> Json:
        if "function" not in schema:
            return schema
        # Unlike Chat Completions, this API is strict unless it is told otherwise.
        return {"type": "function", "strict": False, "parameters": None, **schema["function"]}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        items = [{"role": "system", "content": system}] + ([self.user_text(memory)] if memory else [])
        seen: dict[str, Json] = {}
        for item in wire:
            if isinstance(item_id := item.get("id"), str):
                if item["type"] == "reasoning" and seen.get(item_id) == item:
                    continue
                if seen.setdefault(item_id, item) is not item:
                    item = {key: value for key, value in item.items() if key != "id"}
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
    return items


def _exchange(call: Call, result: Result) -> tuple[Json, Json]:
    made = _own((call.extras or {}).get("responses") or {"type": "function_call"}) | {"call_id": call.id}
    if made["type"] != "function_call":
        if result.item and isinstance(output := result.item.get("output"), str):
            return made, _own(result.item) | {"call_id": call.id, "output": result.text}
        if result.item and (result.media or result.text == to_json(output)):
            return made, _own(result.item) | {"call_id": call.id}
        # Each other tool's output has a shape of its own, with no place for a cut or a stand-in.
        made = {"type": "function_call", "call_id": call.id}
    media = [part for part in result.media if isinstance(part, Image) or not part.standalone]
    text = [_part(part) for part in (result.text, *media) if part] if media else result.text or "[see the log]"
    answer = {"type": "function_call_output", "call_id": call.id, "output": text}
    return made | {"name": call.name, "arguments": call.arguments}, answer


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    return part.item


def _own(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in OWN_KEYS}
