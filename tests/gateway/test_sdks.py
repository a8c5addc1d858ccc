"""200 turns with tools and streaming from each SDK, given nothing but the base URL. One of them needs Node 20."""

import asyncio
import json
import re
import shutil
from pathlib import Path

import openai
import pytest

from tests.clients.programs import run
from tests.support import providers
from tests.support.upstream import calling

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TURNS, ORDER = 200, "20240518001"
SYSTEM = "You work at a parcel desk."
TRACKING = "left the depot and waits at the next one. " * 20
PARAMETERS = {"type": "object", "properties": {"parcel": {"type": "string"}}, "required": ["parcel"]}


def track(parcel: str) -> str:
    """Tracks a parcel."""
    return f"{parcel} {TRACKING}"


def answer(turn):
    return f"Answer {turn}. " + "Thank you for waiting while I look into that for you. " * 10 + "Anything else?"


def script(body):
    said = [one["content"] for one in body["messages"] if one["role"] == "user"][-1]
    turn = int(re.search(r"Turn (\d+)", providers.text_of(said))[1])
    wants_tool = turn % 4 == 2 and body["messages"][-1]["role"] == "user"
    return calling("track", parcel=f"box {turn}") if wants_tool else answer(turn)


def with_openai(url, texts, _):
    sdk, messages = openai.OpenAI(base_url=url, api_key="any"), [{"role": "system", "content": SYSTEM}]
    tools = [{"type": "function", "function": {"name": "track", "parameters": PARAMETERS}}]
    for text in texts:
        messages.append({"role": "user", "content": text})
        while messages[-1]["role"] != "assistant":
            with sdk.chat.completions.stream(model="gpt-4o", messages=messages, tools=tools) as stream:
                reply = stream.get_final_completion().choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls or ():
                result = track(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        yield reply.content


def with_langchain(url, texts, _):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="any", streaming=True)
    agent, messages = create_agent(model, [track], system_prompt=SYSTEM), []
    for text in texts:
        messages = agent.invoke({"messages": [*messages, {"role": "user", "content": text}]})["messages"]
        yield messages[-1].content


def with_pydantic_ai(url, texts, _):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def converse():
        model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="any"))
        agent, messages, answers = Agent(model, instructions=SYSTEM, tools=[track]), [], []
        for text in texts:
            async with agent.run_stream(text, message_history=messages) as result:
                answers.append(await result.get_output())
            messages = result.all_messages()
        return answers

    return asyncio.run(converse())


def with_vercel(url, texts, folder):
    shutil.copytree(Path(__file__).parent / "vercel", folder, ignore=shutil.ignore_patterns("node_modules"))
    run("npm", "ci", "--no-audit", cwd=folder)
    settings = {"BASE_URL": url, "SYSTEM": SYSTEM, "TRACKING": TRACKING}
    return run("node", "talk.js", cwd=folder, input="\n".join(texts), **settings).splitlines()


@pytest.mark.parametrize("converse", [with_openai, with_langchain, with_pydantic_ai, with_vercel])
def test_200_turns(gateway, upstream, client, converse, tmp_path):
    upstream.script, before = script, {one.id for one in client.sessions()}
    texts = [f"Turn 1: my order number is {ORDER}.", *(f"Turn {n}: any news?" for n in range(2, TURNS + 1))]
    answers = list(converse(str(gateway.http.base_url), texts, tmp_path / "project"))
    assert answers == [answer(turn) for turn in range(1, TURNS + 1)]

    (session_id,) = {one.id for one in client.sessions()} - before
    log, expected = gateway.log(session_id), []
    for turn, text in enumerate(texts, 1):
        expected += [text, *(["track", track(f"box {turn}")] if turn % 4 == 2 else []), answer(turn)]
    assert [
        one["tool_calls"][0]["function"]["name"] if "tool_calls" in one else one["content"] for one in log
    ] == expected

    last = upstream.requests[-1]
    budget = providers.count(last | {"messages": last["messages"][:1]}) + 24_000
    assert providers.count(log) > 1.3 * budget
    assert all(body["stream"] and providers.count(body) <= budget for body in upstream.requests)
    assert ORDER in gateway.seen and answer(2) not in gateway.seen and SYSTEM in gateway.seen
