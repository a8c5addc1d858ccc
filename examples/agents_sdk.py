"""A support agent on the OpenAI Agents SDK.

echo "Where is order 20240518001?" | python examples/agents_sdk.py
"""

import os
import sys

from agents import Agent, Runner, function_tool

from keepline import Client
from keepline.openai_agents import KeeplineSession


@function_tool
def track_order(order: str) -> str:
    """Look up where an order is."""
    return f"Order {order} is in transit."


client = Client(os.environ.get("KEEPLINE_ADDRESS", "127.0.0.1:50051"))
memory = KeeplineSession(client, "example-agents-sdk", max_input_tokens=4000)
agent = Agent(
    "Support",
    instructions="You are a shop's support agent. Never promise a refund.",
    tools=[track_order, *memory.tools()],
    model=os.environ.get("OPENAI_MODEL", "gpt-4o"),
)

for line in sys.stdin:
    result = Runner.run_sync(agent, line.strip(), session=memory, run_config=memory.run_config())
    print(result.final_output, flush=True)
