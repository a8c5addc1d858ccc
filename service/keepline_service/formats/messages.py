"""Reads Chat Completions messages, Responses items and Anthropic messages into one `Message`.

The three APIs use different type names, so the form needs no declaring and can change within a session. Whatever is
not read is kept with the name of its API. Stored messages are read again on every load, so a new rule must not raise:
it sets `Message.unread`.
"""

from collections.abc import Container
from typing import Any, get_args

from msgspec.structs import replace

from keepline_service.errors import InvalidError
from keepline_service.formats.frameworks import why_unreadable
from keepline_service.formats.parts import api_of, bare_images, blocks_of, read_part, without_attached
from keepline_service.formats.values import as_text, from_json, optional, other_fields, read_time, required, to_json
from keepline_service.model import EPOCH, Api, Call, Json, Message, Opaque, Part, Result, Role

# Ours, never sent to a provider. On a Responses item `id` is the provider's, and goes back.
OWN_KEYS = frozenset({"created_at", "pin", "metadata", "author"})

_ROLES: dict[str, Role] = {role: role for role in get_args(Role)} | {"function": "tool"}
# These describe a response, and have no place in a request.
_RESPONSE_KEYS = frozenset(
    {"model", "usage", "container", "diagnostics", "context_management", "annotations", "logprobs", "parsed", "index"}
    | {"finish_reason", "stop_reason", "stop_details", "stop_sequence"}
)
_MESSAGE_KEYS = OWN_KEYS | _RESPONSE_KEYS | {"type", "role", "id", "name", "content", "refusal"}
_MESSAGE_KEYS |= {"tool_calls", "function_call", "tool_call_id", "tool_name"}
_CALL_KEYS = frozenset({"type", "id", "index", "function", "custom"})
_ITEM_KEYS = OWN_KEYS | {"type", "id", "call_id", "name"}
_TEXT_KEYS = ("text", "message", "value", "body")
_NO_CONTENT = 'it has no "content"'


def parse(body: str) -> Message:
    item = from_json(body, "the message")
    if not isinstance(item, dict):
        raise InvalidError("a message must be a JSON object")
    # The commonest message, a role and a text, skips every other check.
    if len(item) == 2 and isinstance(text := item.get("content"), str):
        role = item.get("role")
        if role == "user" or role == "assistant":
            return Message(role, (text,), body=body)

    kind, unread = optional(item, "type", str, ""), why_unreadable(item)
    try:
        if kind in ("", "message"):
            message = _read_message(item, kind)
        elif unread:
            message = Message("assistant", (Opaque("other", item, standalone=True),))
        else:
            message = _read_item(item, kind)
    except InvalidError:
        if unread:
            raise InvalidError(unread) from None
        raise
    pin = optional(item, "pin", bool, message.role in ("system", "developer"))
    if pin and (message.calls or message.results or not message.parts):
        raise InvalidError("only a message with content, and without tool calls or results, can be pinned")
    if pin and message.role in ("system", "developer") and not all(isinstance(p, str) for p in message.parts):
        raise InvalidError('the system prompt holds only text; send this as a user message, or with "pin": false')
    if (author := optional(item, "author", str, "")) not in ("", "operator"):
        raise InvalidError('"author" must be "operator" or absent')
    written = optional(item, "created_at", str, "")
    created_at = read_time(written, '"created_at"') if written else EPOCH
    return replace(
        message, body=body, pin=pin, by_operator=bool(author), created_at=created_at, unread=unread or message.unread
    )


def _read_message(item: Json, kind: str) -> Message:
    stated = required(item, "role", str)
    if (role := _ROLES.get(stated)) is None:
        raise InvalidError(f'"role" must be one of {", ".join(get_args(Role))}')
    message = Message(role, name=optional(item, "name", str, ""), id="" if kind else optional(item, "id", str, ""))
    if "content" not in item and role != "assistant":
        raise InvalidError(_NO_CONTENT)
    if role == "tool":
        return _read_tool_message(item, message)

    blocks = blocks_of(item.get("content"))
    api = "anthropic" if kind and "stop_reason" in item else api_of(blocks)
    message = _with_content(message, item, blocks, api)
    if (message.calls and role != "assistant") or (message.results and role != "user"):
        raise InvalidError("tool calls belong in an assistant message, and tool_result blocks in a user message")

    extras: Json = {}
    if isinstance(item.get("content"), list) and not message.results:
        extras["listed"] = True
    is_output = role == "assistant" and any(block["type"] in ("output_text", "refusal") for block in blocks)
    if "phase" in item or (kind and (is_output or (role == "user" and api == "responses"))):
        extras["responses"], api = item, "responses"
    if item.get("stop_reason") == "pause_turn":
        extras["paused"] = True
    is_empty = not message.parts and not message.calls and not message.results
    return replace(
        message,
        role="tool" if message.results and not message.parts else role,
        extras=extras or None,
        fields=_message_fields(item, message, api or ("responses" if kind else "chat")),
        unread=_NO_CONTENT if is_empty and any(item.get(key) for key in _TEXT_KEYS) else "",
    )


def _with_content(message: Message, item: Json, blocks: list[Json], api: Api | None) -> Message:
    calls = [_read_call(call) for call in optional(item, "tool_calls", list, [])]
    if function := optional(item, "function_call", dict, {}):
        calls.append(_read_call({"function": function}))
    parts: list[Part] = []
    results = []
    # Each `tool_use`, with how many parts that can be sent came before it.
    uses: list[tuple[Call, int]] = []
    shown = 0
    for block in blocks:
        if block.get("type") == "tool_use":
            uses.append((_read_tool_use(block), shown))
        elif block.get("type") == "tool_result":
            results.append(_read_tool_result(block))
        else:
            new = read_part(block, api, from_model=message.role == "assistant")
            parts += new
            if not isinstance(new[0], str) or new[0].strip():
                shown += 1
    calls += [replace(call, parts_after=shown - before) for call, before in uses]
    if refusal := optional(item, "refusal", str, ""):
        parts.append(refusal)
    if transcript := _transcript(item):
        # The provider keeps a recording only for a while, so its transcript goes in its place.
        parts += [transcript, Opaque("other", {"audio": item["audio"]}, attached=True)]
    if message.role == "user":
        parts += bare_images(item.get("images"))
    bare = without_attached(parts)
    annotated = tuple(parts) if len(parts) > len(bare) else ()
    return replace(message, parts=bare, annotated=annotated, calls=tuple(calls), results=tuple(results))


def _transcript(item: Json) -> str:
    audio = item.get("audio")
    text = audio.get("transcript") if isinstance(audio, dict) else None
    return text if isinstance(text, str) and text != item.get("content") else ""


def _message_fields(item: Json, message: Message, api: Api) -> Opaque | None:
    fields = {key: value for key, value in other_fields(item, _MESSAGE_KEYS).items() if value is not False}
    if message.role == "user" and bare_images(fields.get("images")):
        del fields["images"]
    if isinstance(audio := fields.get("audio"), dict) and "transcript" in audio:
        del fields["audio"]
    # Only a reply was made by a provider. What is on any other message is the application's.
    is_providers = message.role == "assistant" or api == "responses"
    return Opaque(api if is_providers else "other", fields) if fields else None


def _read_tool_message(item: Json, message: Message) -> Message:
    """Ollama's results, like those of the old `function` role, have no id. They are paired by name and position."""
    call_id = "" if item["role"] == "function" else optional(item, "tool_call_id", str, "")
    tool_name = item.get("tool_name")
    name = message.name or (tool_name if isinstance(tool_name, str) and not call_id else "")
    result = _read_result(call_id, item["content"], "chat", _fields("other", item, _MESSAGE_KEYS))
    return replace(message, name=name, results=(result,))


def _read_item(item: Json, kind: str) -> Message:
    """A Responses item other than a message."""
    call_id = optional(item, "call_id", str, "")
    if kind == "local_shell_call_output" and not call_id and isinstance(item.get("id"), str) and not item.get("pin"):
        call_id = item["id"]
    if kind == "function_call_output":
        fields = _fields("responses", item, OWN_KEYS | {"type", "call_id", "output"})
        result = _read_result(required(item, "call_id", str), item.get("output"), "responses", fields)
        return Message("tool", results=(result,))
    # The provider runs a program itself, so its output is part of the reply.
    if call_id and kind.endswith("_output") and kind != "program_output":
        return Message("tool", results=(_read_output(call_id, item),))
    if kind == "function_call":
        call_id, name = required(item, "call_id", str), required(item, "name", str)
        arguments, fields = item.get("arguments"), _fields("responses", item, _ITEM_KEYS | {"arguments"})
    elif call_id and kind.endswith("_call"):
        name = optional(item, "name", str, kind)
        arguments, fields = {key: value for key, value in item.items() if key not in _ITEM_KEYS}, None
    else:
        own = {key: value for key, value in item.items() if key not in OWN_KEYS}
        return Message("assistant", (Opaque("responses", own, kind == "reasoning", standalone=True),))
    return Message("assistant", calls=(Call(call_id, name, as_text(arguments), {"responses": item}, fields),))


def _read_output(call_id: str, item: Json) -> Result:
    """The output of a Responses tool that is not a function."""
    output, fields = item.get("output"), _fields("responses", item, _ITEM_KEYS | {"output"})
    # A shell's output is a list of plain records, which can be cut like any other JSON.
    if isinstance(output, str) or item["type"] == "shell_call_output":
        return Result(call_id, as_text(output), item=item, fields=fields)
    if item["type"] == "custom_tool_call_output":
        try:
            return replace(_read_result(call_id, output, "responses", fields), item=item)
        except InvalidError:
            pass
    return Result(call_id, "", media=(Opaque("responses", item, standalone=True),), item=item)


def _read_call(call: Any) -> Call:
    if not isinstance(call, dict):
        raise InvalidError('each of "tool_calls" must be an object')
    is_custom = call.get("type") == "custom"
    function = required(call, "custom" if is_custom else "function", dict)
    return Call(
        optional(call, "id", str, ""),
        required(function, "name", str),
        as_text(function.get("input" if is_custom else "arguments")),
        {"custom": True} if is_custom else None,
        _fields("chat", call, _CALL_KEYS),
    )


def _read_tool_use(block: Json) -> Call:
    arguments = to_json(optional(block, "input", dict, {}))
    fields = _fields("anthropic", block, ("type", "id", "name", "input"))
    return Call(required(block, "id", str), required(block, "name", str), arguments, fields=fields)


def _read_tool_result(block: Json) -> Result:
    fields = _fields("anthropic", block, ("type", "tool_use_id", "content"))
    result = _read_result(required(block, "tool_use_id", str), block.get("content"), "anthropic", fields)
    return replace(result, is_error=optional(block, "is_error", bool, False) or block.get("status") == "failed")


def _read_result(call_id: str, content: Any, api: Api, fields: Opaque | None) -> Result:
    if isinstance(content, str):
        return Result(call_id, content, fields=fields)
    annotated = [part for block in blocks_of(content) for part in read_part(block, api)]
    parts = without_attached(annotated)
    text = "\n".join(part for part in parts if isinstance(part, str))
    media = tuple(part for part in parts if not isinstance(part, str))
    return Result(call_id, text, media=media, fields=fields, annotated=tuple(annotated))


def _fields(api: Api, item: Json, known: Container[str]) -> Opaque | None:
    fields = other_fields(item, known)
    return Opaque(api, fields) if fields else None
