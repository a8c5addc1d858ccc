"""What takes an erased message's place: its role, time and call ids, in the form of the API it was written for."""

from typing import Any

from keepline_service.formats import from_json, to_json
from keepline_service.formats.frameworks import why_unreadable
from keepline_service.model import Json

ERASED = "[erased]"
_MARK = {"metadata": {"keepline_erased": True}}
# With its `id`, a history that is sent again cannot bring the message back.
_ENVELOPE = ("type", "role", "id", "call_id", "tool_call_id", "status", "phase", "author", "created_at")
# What ties a call or a result to a program or a group of tools.
_LINKS = ("caller", "namespace", "toolset_name")
# What a provider checks in the items of its own tools.
_STRUCTURE = frozenset(
    {"type", "id", "call_id", "name", "status", "button", "server_label", "approval_request_id", "execution"}
    | {"caller_id", "tool_id", "namespace", "toolset_name"}
)
_ONE_PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def stand_in(body: str) -> str:
    """The JSON to store in place of `body`. A stand-in is its own stand-in."""
    item = from_json(body, "the message")
    kind = item.get("type") or "message"
    kept = {key: item[key] for key in _ENVELOPE if key in item}
    if kind == "message":
        kept |= _message(item)
    elif why_unreadable(item):
        kept = {"role": "assistant", "content": ERASED}
    elif kind == "function_call":
        kept |= {"name": item["name"], "arguments": "{}"} | _links(item)
    elif kind == "function_call_output":
        kept |= {"output": ERASED} | _links(item)
    elif kind == "reasoning":
        kept["summary"] = []
    else:
        kept = _blanked({key: value for key, value in item.items() if key != "metadata"}) | kept
    return to_json(kept | _MARK)


def _message(item: Json) -> Json:
    role, content = item["role"], item.get("content")
    fields: Json = {"content": ERASED}
    if role in ("tool", "function"):
        return fields | {key: item[key] for key in ("name", "tool_name") if key in item}
    if role in ("system", "developer"):
        fields["pin"] = False
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    kinds = [block["type"] for block in blocks]
    results = [
        {"type": "tool_result", "tool_use_id": block["tool_use_id"], "content": ERASED} | _links(block)
        for block in blocks
        if block["type"] == "tool_result"
    ]
    uses = [
        {"type": "tool_use", "id": block["id"], "name": block["name"], "input": {}} | _links(block)
        for block in blocks
        if block["type"] == "tool_use"
    ]
    if results or uses:
        # Results with nothing beside them are a tool's message, which opens no turn.
        text = [] if len(results) == len(content or ()) else [{"type": "text", "text": ERASED}]
        fields["content"] = [*results, *text, *uses]
    elif item.get("type") and role == "assistant" and {"output_text", "refusal"}.intersection(kinds):
        fields["content"] = [{"type": "output_text", "text": ERASED, "annotations": []}]
    if item.get("tool_calls"):
        fields["tool_calls"] = list(map(_call, item["tool_calls"]))
    if item.get("function_call"):
        fields["function_call"] = {"name": item["function_call"]["name"], "arguments": "{}"}
    return fields


def _links(item: Json) -> Json:
    return {key: _blanked(item[key], key) for key in _LINKS if key in item}


def _call(call: Json) -> Json:
    kept = {key: call[key] for key in ("id", "type") if key in call}
    if call.get("type") == "custom":
        return kept | {"custom": {"name": call["custom"]["name"], "input": ERASED}}
    return kept | {"function": {"name": call["function"]["name"], "arguments": "{}"}}


def _blanked(value: Any, key: str = "") -> Any:
    """Keeps the shape of an item whose fields Keepline does not know, and none of its text."""
    if isinstance(value, dict):
        # The keys of these are the caller's text too.
        free_form = key in ("env", "arguments", "input", "attributes")
        return {} if free_form else {name: _blanked(child, name) for name, child in value.items()}
    if isinstance(value, list):
        return [_blanked(child) for child in value]
    if not isinstance(value, str) or key in _STRUCTURE:
        return value
    return f"data:image/png;base64,{_ONE_PIXEL_PNG}" if key == "image_url" else ERASED


def is_stand_in(body: str) -> bool:
    return to_json(_MARK)[1:-1] in body and from_json(body, "the message").get("metadata") == _MARK["metadata"]
