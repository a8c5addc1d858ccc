"""Claude's signed thinking and cache marks, through both adapters."""

import json
from typing import Any
from uuid import uuid4

import agents
import pytest
from agents.models.chatcmpl_converter import Converter
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from openai.types.chat import ChatCompletionMessage

from keepline.langchain import KeeplineMiddleware
from keepline.openai_agents import KeeplineSession
from tests.clients import shop
from tests.support.claude import Claude

agents.set_tracing_disabled(True)
MODEL, BUDGET, TURNS, STEPS = "claude-sonnet-4-5", 4000, 20, 3
MARK = {"cache_control": {"type": "ephemeral"}}


def question(turn):
    return "Which order number did I give you earlier?" if turn % 7 == 0 else shop.question(turn)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def next_item(claude):
    """What to look up next, or None when it is time to answer."""
    return f"lamp {len(claude.requests)}" if len(claude.requests) % (STEPS + 1) else None


class ClaudeForAgents(agents.Model):
    """Uses the SDK's converter as its LiteLLM model does."""

    model = f"anthropic/{MODEL}"

    def __init__(self, claude):
        self.claude = claude

    async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
        messages = []
        for message in Converter.items_to_messages(input, model=self.model, preserve_thinking_blocks=True):
            calls = [{"type": "tool_use", **call} for call in message.get("tool_calls", ())]
            content = [*message.get("thinking_blocks", ()), *blocks(message["content"]), *calls]
            messages.append({"role": message["role"], "content": content})
        thinking = self.claude.think(system_instructions, [tool.name for tool in tools], messages)
        said = {"content": "We have plenty."}
        if item := next_item(self.claude):
            function = {"name": "stock", "arguments": json.dumps({"item": item})}
            said = {"tool_calls": [{"id": f"toolu_{uuid4().hex}", "type": "function", "function": function}]}
        reply = ChatCompletionMessage(role="assistant", thinking_blocks=[thinking], **said)
        return agents.ModelResponse(
            Converter.message_to_output_items(reply, {"model": self.model}), agents.Usage(), None
        )

    def stream_response(self, *_, **__):
        raise NotImplementedError


class ClaudeForLangChain(BaseChatModel):
    """Takes and gives messages as ChatAnthropic does."""

    claude: Any
    model: str = MODEL

    @property
    def _llm_type(self):
        return "anthropic-chat"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[tool.name for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        system, *rest = messages
        wire = []
        for message in rest:
            content = [block for block in blocks(message.content or None) if block["type"] != "tool_use"]
            calls = [call | {"type": "tool_use"} for call in getattr(message, "tool_calls", ())]
            wire.append({"role": message.type, "content": content + calls})
        thinking = self.claude.think(system.content, tools, wire)
        reply = AIMessage([thinking, *blocks("We have plenty.")])
        if item := next_item(self.claude):
            call = {"id": f"toolu_{uuid4().hex}", "name": "stock"}
            use = {"type": "tool_use", "input": {"item": item}, **call}
            reply = AIMessage([thinking, use], tool_calls=[call | {"args": {"item": item}}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.fixture
def claude():
    return Claude()


def check(claude):
    assert (len(claude.requests), claude.invalid) == (TURNS * (STEPS + 1), 0)
    # Leaving all thinking out would be valid too.
    assert claude.replayed >= TURNS / 2
    assert claude.requests[-1]["messages"][0] != claude.requests[0]["messages"][0], "the window never moved"


@pytest.mark.parametrize("agent_count", [1, 2])
async def test_the_agents_sdk_makes_no_invalid_request(claude, client, name, agent_count):
    tools = [agents.function_tool(shop.stock)]
    team = [
        agents.Agent("a", instructions=f"Desk {n}.", tools=tools, model=ClaudeForAgents(claude))
        for n in range(agent_count)
    ]
    for turn in range(1, TURNS + 1):
        memory = KeeplineSession(client, name, max_input_tokens=BUDGET)
        await agents.Runner.run(
            team[turn % agent_count], question(turn), session=memory, run_config=memory.run_config()
        )
    check(claude)


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()], ids=["stateless", "checkpointed"])
def test_langchain_makes_no_invalid_request(claude, client, name, checkpointer):
    for turn in range(1, TURNS + 1):
        middleware = [KeeplineMiddleware(client, max_input_tokens=BUDGET)]
        agent = create_agent(
            ClaudeForLangChain(claude=claude), [shop.stock], middleware=middleware, checkpointer=checkpointer
        )
        agent.invoke({"messages": [question(turn)]}, {"configurable": {"thread_id": name}})
    check(claude)


def test_langchain_keeps_cache_marks(claude, client, name):
    prompt = [{"type": "text", "text": shop.INSTRUCTIONS, **MARK}, {"type": "text", "text": "It is Monday."}]
    agent = create_agent(
        ClaudeForLangChain(claude=claude),
        [shop.stock],
        system_prompt=SystemMessage(prompt),
        middleware=[KeeplineMiddleware(client, name, blocks={"returns": "Within 30 days."})],
    )
    agent.invoke({"messages": [HumanMessage([{"type": "text", "text": "Any lamps?", **MARK}])]})
    for request in claude.requests:
        *own, pinned = request["system"]
        assert own == prompt and pinned["text"].startswith("## returns\nWithin 30 days.")
        assert json.dumps(request["messages"]).count("cache_control") == 1
        assert "cache_control" in request["messages"][-1]["content"][-1]
    assert (claude.invalid, claude.replayed) == (0, 1 + 2 + 3)
