"""Reads Chat Completions messages, Responses items and Anthropic messages into one `Message`.

The three APIs use different type names, so the form needs no declaring and can change within a session.
"""

from datetime import UTC, datetime
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from keepline_service.errors import InvalidError, LimitError
from keepline_service.model import EPOCH, Call, Image, Json, Message, Opaque, Part, Result, Role

T = TypeVar("T")

# Ours, never sent to a provider. On a Responses item `id` is the provider's, and goes back.
OWN_KEYS = frozenset({"created_at", "pin", "metadata", "author"})
MAX_DEPTH = 200

_ROLES: dict[str, Role] = {role: role for role in get_args(Role)} | {"function": "tool"}
_TEXT_FIELD = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_EXTRAS = ("reasoning_content", "extra_content")
_decode = msgspec.json.Decoder().decode
_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def from_json(text: str, what: str) -> Any:
    """Decodes a caller's JSON, shallow enough that it can always be encoded again."""
    try:
        value = _decode(text)
    except RecursionError:
        raise _too_deep(what) from None
    except msgspec.DecodeError as error:
        raise InvalidError(f"{what} is not valid JSON: {error}") from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH + 1):
            level = [
                child
                for node in level
                if isinstance(node, dict | list)
                for child in (node.values() if isinstance(node, dict) else node)
            ]
        if level:
            raise _too_deep(what)
    return value


def split(array: str) -> list[str]:
    """The elements of a JSON array, each exactly as it was written."""
    try:
        return [str(raw, "utf-8") for raw in _decode_list(array)]
    except RecursionError:
        raise _too_deep("messages_json") from None
    except msgspec.DecodeError as error:
        raise InvalidError(f"messages_json must be a JSON array of messages: {error}") from None


def parse(body: str) -> Message:
    item = from_json(body, "the message")
    if not isinstance(item, dict):
        raise InvalidError("a message must be a JSON object")
    if len(item) == 2 and isinstance(text := item.get("content"), str):
        role = item.get("role")
        if role == "user" or role == "assistant":
            return Message(role, (text,), body=body)

    kind = _get(item, "type", str, "")
    message = _read_message(item, kind) if kind in ("", "message") else _read_item(item, kind)
    pin = _get(item, "pin", bool, message.role in ("system", "developer"))
    if pin and (message.calls or message.results or not message.parts):
        raise InvalidError("only a message with content, and without tool calls or results, can be pinned")
    if pin and message.role in ("system", "developer") and not all(isinstance(p, str) for p in message.parts):
        raise InvalidError('the system prompt holds only text; send this as a user message, or with "pin": false')
    if (author := _get(item, "author", str, "")) not in ("", "operator"):
        raise InvalidError('"author" must be "operator" or absent')
    written = _get(item, "created_at", str, "")
    created_at = read_time(written, '"created_at"') if written else EPOCH
    return replace(message, body=body, pin=pin, by_operator=bool(author), created_at=created_at)


def read_tool(schema: Any) -> Json:
    """A tool schema in Chat Completions form. A provider's hosted tool is returned as it is."""
    if not isinstance(schema, dict):
        raise InvalidError("each tool must be a JSON object")
    if "input_schema" in schema:
        function = {key: schema[key] for key in ("name", "description", "strict") if key in schema}
        schema = {"type": "function", "function": function | {"parameters": schema["input_schema"]}}
    elif schema.get("type", "function") == "function" and "function" not in schema:
        schema = {"type": "function", "function": {k: v for k, v in schema.items() if k != "type"}}
    if "function" in schema:
        _need(_need(schema, "function", dict), "name", str)
    tool: Json = schema
    return tool


def _read_message(item: Json, kind: str) -> Message:
    stated = _need(item, "role", str)
    if (role := _ROLES.get(stated)) is None:
        raise InvalidError(f'"role" must be one of {", ".join(get_args(Role))}')
    message = Message(role, name=_get(item, "name", str, ""), id="" if kind else _get(item, "id", str, ""))
    content = item.get("content")
    if "content" not in item and role != "assistant":
        raise InvalidError('it has no "content"')
    if role == "tool":
        call_id = "" if stated == "function" else _need(item, "tool_call_id", str)
        return replace(message, results=(_read_result(call_id, content),))

    extras = {key: item[key] for key in _EXTRAS if item.get(key) is not None}
    parts: list[Part] = []
    calls = [_read_call(call) for call in _get(item, "tool_calls", list, [])]
    results = []
    if function := _get(item, "function_call", dict, {}):
        calls.append(_read_call({"function": function}))
    for block in _blocks(content):
        block_type = block.get("type")
        if block_type == "tool_use":
            arguments = to_json(_get(block, "input", dict, {}))
            calls.append(Call(_need(block, "id", str), _need(block, "name", str), arguments))
        elif block_type == "tool_result":
            result = _read_result(_need(block, "tool_use_id", str), block.get("content"))
            results.append(replace(result, is_error=_get(block, "is_error", bool, False)))
        else:
            parts.append(_read_part(block))
            if block_type == "output_text" and kind and role == "assistant":
                extras["responses"] = item
    if refusal := _get(item, "refusal", str, ""):
        parts.append(refusal)
    if isinstance(content, list) and not results:
        extras["listed"] = True
    if "phase" in item:
        extras["responses"] = item
    if (calls and role != "assistant") or (results and role != "user"):
        raise InvalidError("tool calls belong in an assistant message, and tool_result blocks in a user message")
    role = "tool" if results and not parts else role
    return replace(
        message, role=role, parts=tuple(parts), calls=tuple(calls), results=tuple(results), extras=extras or None
    )


def _read_item(item: Json, kind: str) -> Message:
    """A Responses item other than a message."""
    call_id = _get(item, "call_id", str, "")
    if kind == "function_call_output":
        return Message("tool", results=(_read_result(_need(item, "call_id", str), item.get("output")),))
    if call_id and kind.endswith("_output"):
        output = item.get("output")
        # A shell's output is a list of plain records, which can be cut like any other JSON.
        if isinstance(output, str) or kind == "shell_call_output":
            return Message("tool", results=(Result(call_id, _as_text(output), item=item),))
        whole = Opaque("responses", item, standalone=True)
        return Message("tool", results=(Result(call_id, "", media=(whole,), item=item),))
    if kind == "function_call":
        call_id, name, arguments = (
            _need(item, "call_id", str),
            _need(item, "name", str),
            item.get("arguments"),
        )
    elif call_id and kind.endswith("_call"):
        name = _get(item, "name", str, kind)
        arguments = {k: v for k, v in item.items() if k not in OWN_KEYS | {"type", "id", "call_id", "name"}}
    else:
        own = {key: value for key, value in item.items() if key not in OWN_KEYS}
        return Message("assistant", (Opaque("responses", own, kind == "reasoning", standalone=True),))
    return Message("assistant", calls=(Call(call_id, name, _as_text(arguments), {"responses": item}),))


def _read_call(call: Any) -> Call:
    if not isinstance(call, dict):
        raise InvalidError('each of "tool_calls" must be an object')
    extras = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    if call.get("type") == "custom":
        function = _need(call, "custom", dict)
        arguments, extras["custom"] = function.get("input"), True
    else:
        function = _need(call, "function", dict)
        arguments = function.get("arguments")
    return Call(_get(call, "id", str, ""), _need(function, "name", str), _as_text(arguments), extras or None)


def _read_result(call_id: str, content: Any) -> Result:
    parts = [_read_part(block) for block in _blocks(content)]
    text = "\n".join(part for part in parts if isinstance(part, str))
    return Result(call_id, text, media=tuple(part for part in parts if not isinstance(part, str)))


def _blocks(content: Any) -> list[Json]:
    if content is None:
        return []
    blocks = [content] if isinstance(content, str) else content
    if not isinstance(blocks, list) or not all(isinstance(block, dict | str) for block in blocks):
        raise InvalidError('"content" must be a string, null or a list of parts; send other JSON as a string')
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]


def _read_part(block: Json) -> Part:
    kind = _need(block, "type", str)
    if kind in _TEXT_FIELD:
        return _need(block, _TEXT_FIELD[kind], str)
    if kind in ("image_url", "input_image"):
        image = block.get("image_url")
        if isinstance(image, dict):
            return Image(_need(image, "url", str), _get(image, "detail", str, ""))
        if isinstance(image, str):
            return Image(image, _get(block, "detail", str, ""))
    source = _get(block, "source", dict, {}) if kind == "image" else {}
    if source.get("type") == "base64":
        return Image(f"data:{_need(source, 'media_type', str)};base64,{_need(source, 'data', str)}")
    if source.get("type") == "url":
        return Image(_need(source, "url", str))
    api: Literal["chat", "responses", "anthropic"] = "chat"
    reasoning = kind in ("thinking", "redacted_thinking")
    if reasoning or "source" in block or kind.endswith(("tool_use", "tool_result", "_upload")):
        api = "anthropic"
    elif kind.startswith("input_") and kind != "input_audio":
        api = "responses"
    return Opaque(api, {key: value for key, value in block.items() if key != "cache_control"}, reasoning)


def read_time(text: str, what: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidError(f"{what} must be in ISO 8601, such as 2025-05-18 or 2025-05-18T09:30:00+08:00") from None
    if not 1 < time.year < 9999:
        raise InvalidError(f"{what} must lie between the years 2 and 9998")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _as_text(arguments: Any) -> str:
    return "" if arguments is None else arguments if isinstance(arguments, str) else to_json(arguments)


def _get(item: Json, key: str, kind: type[T], default: T) -> T:
    return default if item.get(key) is None else _need(item, key, kind)


def _need(item: Json, key: str, kind: type[T]) -> T:
    value = item.get(key)
    if not isinstance(value, kind):
        names = {"str": "a string", "dict": "an object", "list": "a list", "bool": "true or false"}
        raise InvalidError(f'"{key}" must be {names[kind.__name__]}')
    return value


def _too_deep(what: str) -> LimitError:
    return LimitError(f"{what} nests deeper than {MAX_DEPTH} levels; send deep JSON as a string", limit="depth")
