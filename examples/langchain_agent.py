"""A support agent on LangChain. It needs no checkpointer: Keepline holds the thread.

echo "Where is order 20240518001?" | python examples/langchain_agent.py
"""

import os
import sys

from langchain.agents import create_agent
from langchain.messages import HumanMessage

from keepline import Client
from keepline.langchain import KeeplineMiddleware


def track_order(order: str) -> str:
    """Look up where an order is."""
    return f"Order {order} is in transit."


client = Client(os.environ.get("KEEPLINE_ADDRESS", "127.0.0.1:50051"))
agent = create_agent(
    f"openai:{os.environ.get('OPENAI_MODEL', 'gpt-4o')}",
    [track_order],
    system_prompt="You are a shop's support agent. Never promise a refund.",
    middleware=[KeeplineMiddleware(client, memory_tools=True, max_input_tokens=4000)],
)

for line in sys.stdin:
    state = agent.invoke(
        {"messages": [HumanMessage(line.strip())]}, {"configurable": {"thread_id": "example-langchain"}}
    )
    print(state["messages"][-1].text, flush=True)
