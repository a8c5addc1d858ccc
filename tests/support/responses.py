"""Replies for the scripted model in the form of OpenAI's Responses API."""

import json
from uuid import uuid4

from tests.support.model import completion


def message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed", "content": content}


def function_call(name, **arguments):
    call = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "status": "completed"}
    return call | {"name": name, "arguments": json.dumps(arguments)}


def response(*output):
    """A response body. A string in `output` becomes a message."""
    usage = {
        "input_tokens": 10,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 5,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 15,
    }
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": 0,
        "model": "m",
        "status": "completed",
        "output": [message(item) if isinstance(item, str) else item for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
    }


def reply(request, *output):
    """Says `output` (strings and `function_call`s) in the API that was asked, as a stream if one was asked for."""
    if "input" in request:
        body = response(*output)
        events = [{"type": "response.completed", "sequence_number": 0, "response": body}]
    else:
        text = "".join(item for item in output if isinstance(item, str)) or None
        calls = [
            {"id": call["call_id"], "type": "function", "function": {key: call[key] for key in ("name", "arguments")}}
            for call in output
            if not isinstance(call, str)
        ]
        body = completion(text, "tool_calls", tool_calls=calls) if calls else completion(text)
        # Frameworks take the completion's id as the message's, so each needs its own.
        body["id"] = _id("chatcmpl")
        (choice,) = body["choices"]
        delta = choice["message"] | {"tool_calls": [call | {"index": index} for index, call in enumerate(calls)]}
        chunk = {"index": 0, "delta": delta, "finish_reason": choice["finish_reason"]}
        events = [body | {"object": "chat.completion.chunk", "choices": [chunk]}]
    if not request.get("stream"):
        return body
    return 200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), {"Content-Type": "text/event-stream"}


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:20]}"
