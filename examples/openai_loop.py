"""A support agent on the plain OpenAI SDK, with a tool, the memory tools and the reply check.

echo "Where is order 20240518001?" | python examples/openai_loop.py
"""

import json
import os
import sys
from typing import Any

from openai import OpenAI

from keepline import Client
from keepline.tools import NAMES, SCHEMAS, MemoryTools

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4o")
TRACK_ORDER = {
    "name": "track_order",
    "description": "Look up where an order is.",
    "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
}

llm = OpenAI()
session = Client(os.environ.get("KEEPLINE_ADDRESS", "127.0.0.1:50051")).session(
    "example-openai-loop",
    system="You are a shop's support agent. Never promise a refund.",
    tools=[TRACK_ORDER, *SCHEMAS],
    model=MODEL,
    max_input_tokens=4000,
)
memory = MemoryTools(session)


def track_order(order: str) -> str:
    return json.dumps({"order": order, "status": "in transit"})


def run_tool(call: Any) -> dict[str, str]:
    name, arguments = call.function.name, call.function.arguments
    result = memory.call(name, arguments) if name in NAMES else track_order(**json.loads(arguments))
    return {"role": "tool", "tool_call_id": call.id, "content": result}


def answer(text: str) -> str:
    new: list[Any] = [{"role": "user", "content": text}]
    while True:
        context = session.build_context(append=new)
        reply = llm.chat.completions.create(model=MODEL, **context.body).choices[0].message
        if not reply.tool_calls:
            break
        new = [reply, *map(run_tool, reply.tool_calls)]

    said = reply.content or ""
    if session.check_reply(said).action != "allow":
        said = "Let me ask a colleague to confirm that."
    # The log gets what the user saw, so that a refused draft never becomes a promise.
    session.append([{"role": "assistant", "content": said}])
    return said


for line in sys.stdin:
    print(answer(line.strip()), flush=True)
