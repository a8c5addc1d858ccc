"""Judges a request body without using Keepline's own counting or shaping."""

import json
import re
from itertools import pairwise

from keepline_service.tokens.vocabulary import bundled

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
IMAGE_TOKENS = 85


def tokens(text):
    return len(bundled("o200k_base")(text))


def texts(value):
    """Every piece of text that the model reads in a body, a message or a part."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    if not isinstance(value, dict):
        return []
    if value.get("type") == "tool_use":
        return [value["name"], json.dumps(value["input"], ensure_ascii=False, separators=(",", ":"))]
    keys = ["system", "messages", "input", "content", "text", "thinking", "reasoning_content", "output"]
    return [text for key in [*keys, "tool_calls", "function", "name", "arguments"] for text in texts(value.get(key))]


def text_of(value):
    return "\n".join(texts(value))


def count(body):
    """OpenAI's published formula, with tool schemas as compact JSON and each image at its least."""
    if isinstance(body, list):
        body = {"messages": body}
    items = body.get("messages") or body.get("input") or []
    total = 3 + sum(map(tokens, texts(body))) + 4 * (len(items) + ("system" in body))
    total += sum("name" in item and "role" in item for item in items)
    total += IMAGE_TOKENS * len(re.findall(r'"type": "(?:image_url|input_image|image)"', json.dumps(items)))
    tools = body.get("tools")
    return total + (tokens(json.dumps(tools, ensure_ascii=False, separators=(",", ":"))) if tools else 0)


def check(body, profile="openai"):
    """Raises AssertionError if the provider would refuse the body."""
    {"openai-responses": _responses, "anthropic": _anthropic}.get(profile, _chat)(body, profile)


def _chat(body, profile):
    system, *messages = body["messages"]
    assert system["role"] == "system"
    assert messages[0]["role"] == "user"
    assert messages[-1]["role"] in ("user", "tool")
    waiting, seen = [], set()
    # Servers of open models speak the `openai` profile, and take their reasoning back.
    extras = {"mistral": set(), "gemini": {"extra_content"}}.get(profile, {"reasoning_content"})
    for previous, message in pairwise([system, *messages]):
        role, content = message["role"], message["content"]
        assert role in ("user", "assistant", "tool")
        assert set(message) <= {"role", "content", "name", "tool_calls", "tool_call_id"} | extras
        assert "name" not in message or NAME.fullmatch(message["name"])
        assert content or (content is None and message["tool_calls"])
        assert all(text.strip() for text in texts(content))
        if role == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting
        if "tool_calls" in message:
            waiting = [call["id"] for call in message["tool_calls"]]
            assert waiting and len(set(waiting) - seen) == len(waiting)
            assert all(0 < len(call_id) <= 40 for call_id in waiting)
            seen.update(waiting)
            for call in message["tool_calls"]:
                assert NAME.fullmatch(call["function"]["name"])
                assert isinstance(json.loads(call["function"]["arguments"]), dict)
                assert set(call) <= {"id", "type", "function"} | extras
            if profile == "gemini":
                assert previous["role"] in ("user", "tool")
                assert message["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
        if profile == "deepseek" and role == "assistant":
            assert message["reasoning_content"]
        if profile == "mistral":
            assert role != previous["role"] and (previous["role"], role) != ("tool", "user")
    assert not waiting
    if profile == "mistral":
        _mistral(body)


def _mistral(body):
    from mistral_common.protocol.instruct.request import ChatCompletionRequest
    from mistral_common.protocol.instruct.validator import MistralRequestValidatorV13, ValidationMode

    request = ChatCompletionRequest.from_openai(body["messages"], body.get("tools"), model="mistral-large")
    MistralRequestValidatorV13(ValidationMode.serving).validate_request(request)


def _anthropic(body, _):
    messages = body["messages"]
    assert body["system"] and json.dumps(body).count('"cache_control"') <= 4
    assert [m["role"] for m in messages] == [("user", "assistant")[i % 2] for i in range(len(messages))]
    assert messages[-1]["role"] == "user"
    waiting, seen = [], set()
    for message in messages:
        blocks = message["content"]
        assert blocks and set(message) == {"role", "content"}
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert {block["type"] for block in blocks} <= {"text", "image", "tool_use", "tool_result", "thinking"}
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
        assert not any(block["type"] == "tool_result" for block in blocks[len(waiting) :])
        assert blocks[-1]["type"] != "thinking"
        calls = [block for block in blocks if block["type"] == "tool_use"]
        waiting = [call["id"] for call in calls]
        assert len(set(waiting) - seen) == len(waiting) and all(map(NAME.fullmatch, waiting))
        assert all(isinstance(call["input"], dict) for call in calls)
        seen.update(waiting)
    assert all("input_schema" in tool for tool in body.get("tools", []))


def _responses(body, _):
    system, *items = body["input"]
    assert system["role"] == "system" and items[0]["role"] == "user"
    assert items[-1].get("role") == "user" or items[-1]["type"].endswith("_output")
    ids = [item["id"] for item in items if "id" in item]
    assert len(ids) == len(set(ids))
    waiting, seen = [], set()
    for item, following in pairwise([*items, {}]):
        kind = item.get("type", "message")
        assert not {"pin", "metadata", "created_at", "author", "tool_calls"} & set(item)
        if kind == "reasoning":
            assert following.get("role") != "user" and not following[
                "type" if "type" in following else "role"
            ].endswith("_output")
        elif kind == "function_call":
            assert item["call_id"] not in seen
            seen.add(item["call_id"])
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            waiting.remove(item["call_id"])
        elif kind == "message":
            assert item["content"] and item["role"] in ("user", "assistant")
            assert not waiting or item["role"] == "assistant"
    assert not waiting
    assert all("name" in tool for tool in body.get("tools", []))
