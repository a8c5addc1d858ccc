"""OpenAI's Responses API."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from keepline_service.context.profiles.base import Profile, blocks, with_fields
from keepline_service.formats import OWN_KEYS, to_json
from keepline_service.model import Call, Image, Json, Message, Opaque, Part, Result


class Responses(Profile):
    name = "openai-responses"
    api = "responses"
    call_id = re.compile(r"[A-Za-z0-9_-]{1,64}")
    images_in_results = True
    custom_tools = True

    def exchange(self, messages: Sequence[Message], results: Sequence[Message]) -> list[Json]:
        items, outputs, answers = [], [], iter(results)
        for message in messages:
            items += _items(message)
            for call in message.calls:
                made, output = _call_and_output(call, next(answers).results[0])
                items.append(made)
                outputs.append(output)
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        return items + outputs

    def tool(self, kind: str, definition: Json) -> Json:
        if kind == "function":
            # Unlike Chat Completions, this API is strict unless it is told otherwise.
            return {"type": kind, "strict": False, "parameters": None, **definition}
        form = definition.get("format")
        grammar = form.get("grammar") if isinstance(form, dict) else None
        flat = {"format": {"type": "grammar", **grammar}} if isinstance(grammar, dict) else {}
        return {"type": kind, **definition, **flat}

    def body(self, system: str, memory: str, wire: list[Json], tools: list[Json]) -> Json:
        items = [{"role": "system", "content": system}] + ([self.user_text(memory)] if memory else [])
        seen: dict[str, Json] = {}
        for item in wire:
            # A local shell's output has the id of its call.
            if isinstance(item_id := item.get("id"), str) and item["type"] != "local_shell_call_output":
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
        if message.role != "assistant":
            items.append(_user_item(message, original))
        elif original and "type" in original:
            items.append(_reply_item(message, original))
        else:
            items.append(with_fields({"role": "assistant", "content": message.prose}, message.fields))
    return items


def _user_item(message: Message, original: Json | None) -> Json:
    is_typed = bool(original and "type" in original)
    is_text = len(message.parts) == 1 and isinstance(message.parts[0], str)
    as_text = is_text and not (is_typed and "listed" in (message.extras or ()))
    item = {"role": "user", "content": message.parts[0] if as_text else blocks(message.parts, _part)}
    return with_fields({"type": "message"} | item if is_typed else item, message.fields)


def _reply_item(message: Message, original: Json) -> Json:
    if "shortened" not in (message.extras or {}):
        return _without_keepline_keys(original)
    text = {"type": "output_text", "text": message.prose, "annotations": []}
    return _without_keepline_keys(original) | {
        "content": message.prose if isinstance(original["content"], str) else [text]
    }


def _call_and_output(call: Call, result: Result) -> tuple[Json, Json]:
    extras = call.extras or {}
    made = _without_keepline_keys(
        extras.get("responses") or {"type": "custom_tool_call" if "custom" in extras else "function_call"}
    )
    if made["type"] not in ("function_call", "custom_tool_call"):
        if output := _output_as_it_came(call, result, made):
            return made | {"call_id": call.id}, output
        # Each other tool's output has a shape of its own, with no place for a cut or a stand-in.
        made, result = {"type": "function_call"}, replace(result, fields=None)
    made |= {"call_id": call.id, "name": call.name, "input" if "custom" in extras else "arguments": call.arguments}
    media: list[Part] = [part for part in result.media if isinstance(part, Image) or not part.standalone]
    parts = result.annotated or (media and [part for part in (result.text, *media) if part])
    content = blocks(parts, _part) if parts else result.text or "[see the log]"
    answer = (
        _without_keepline_keys(result.item) if result.item and result.item["type"] == f"{made['type']}_output" else {}
    )
    answer |= {"type": f"{made['type']}_output", "call_id": call.id, "output": content}
    return made, with_fields(answer, result.fields)


def _output_as_it_came(call: Call, result: Result, made: Json) -> Json | None:
    if not result.item:
        return None
    item, output = _without_keepline_keys(result.item), result.item.get("output")
    if "call_id" in item:
        item["call_id"] = call.id
    elif item["id"] == made["call_id"]:
        item["id"] = call.id
    if isinstance(output, str):
        return item | {"output": result.text}
    return item if result.media or result.text == to_json(output) else None


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    return part.item


def _without_keepline_keys(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in OWN_KEYS}
