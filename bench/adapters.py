"""Times a turn through each adapter and client: python -m bench.adapters

The cases take their turns in rotation, so that a busy machine slows them all alike. The model is in process and
answers at once. The TypeScript client must have been built.
"""

import asyncio
import itertools
import json
import statistics
import subprocess
import time

import agents
from agents.testing import ScriptedModel
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import convert_to_messages
from langgraph.checkpoint.memory import InMemorySaver
from openai.types.responses import ResponseOutputMessage

from keepline import AsyncClient
from keepline.langchain import KeeplineMiddleware
from keepline.openai_agents import KeeplineSession
from tests.clients.programs import ROOT
from tests.clients.shop import BUDGET, INSTRUCTIONS
from tests.support import responses, stack

ROUNDS = 6
# Turns in a row, since a process that has been idle is slow on its first.
BURST = 8
QUESTION, ANSWER = "Thanks, go on.", "It is made of linen and comes in three colours, all of which suit a small room."
NODE = """
import { createInterface } from "node:readline";
import { Client } from "keepline";
const [address, id, question, answer] = JSON.parse(process.argv[1]);
const session = new Client(address).getSession(id);
for await (const _ of createInterface({ input: process.stdin })) {
  await session.buildContext({ append: { role: "user", content: question } });
  await session.append({ role: "assistant", content: answer });
  console.log();
}
"""


def python_client(client, name, address, history):
    session = client.get_session(name)

    async def turn():
        await session.build_context([{"role": "user", "content": QUESTION}])
        await session.append([{"role": "assistant", "content": ANSWER}])

    return turn


def typescript_client(client, name, address, history):
    command = ["node", "--input-type=module", "-e", NODE, json.dumps([address, name, QUESTION, ANSWER])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    node = subprocess.Popen(command, cwd=ROOT / "clients/typescript", **pipes)

    async def turn():
        node.stdin.write(b"\n")
        assert node.stdout.readline()

    return turn


def agents_sdk(client, name, address, history, keepline=True):
    replies = [[ResponseOutputMessage(**responses.message(ANSWER))] for _ in range(ROUNDS * BURST)]
    agent = agents.Agent("clerk", instructions=INSTRUCTIONS, model=ScriptedModel(replies))
    memory = KeeplineSession(client, name, model="gpt-4o")
    options = {"session": memory, "run_config": memory.run_config()} if keepline else {}
    return lambda: agents.Runner.run(agent, QUESTION, **options)


def langchain(client, name, address, history, keepline=True, saver=None, prune=False):
    agent = create_agent(
        GenericFakeChatModel(messages=itertools.repeat(ANSWER)),
        system_prompt=INSTRUCTIONS,
        middleware=[KeeplineMiddleware(client, prune=prune)] if keepline else [],
        checkpointer=saver and saver(),
    )
    earlier = iter([convert_to_messages(history)] if saver else [])
    return lambda: agent.ainvoke({"messages": [*next(earlier, []), QUESTION]}, {"configurable": {"thread_id": name}})


CASES = {
    "Python client": (python_client, {}),
    "TypeScript client": (typescript_client, {}),
    "Agents SDK, no memory": (agents_sdk, {"keepline": False}),
    "Agents SDK, Keepline": (agents_sdk, {}),
    "LangChain, no memory": (langchain, {"keepline": False}),
    "LangChain, Keepline": (langchain, {}),
    "LangChain, checkpointer alone": (langchain, {"keepline": False, "saver": InMemorySaver}),
    "LangChain, checkpointer and Keepline": (langchain, {"saver": InMemorySaver}),
    "LangChain, checkpointer and Keepline with prune": (langchain, {"saver": InMemorySaver, "prune": True}),
}


async def measure(address):
    turns, seconds = {}, {}
    async with AsyncClient(address) as client:
        for (label, (make, options)), size in itertools.product(CASES.items(), (10, 1000)):
            said = [("user", QUESTION), ("assistant", ANSWER)] * size
            history = [{"role": role, "content": text, "id": f"m{n}"} for n, (role, text) in enumerate(said)]
            session = await client.session(f"{label} {size}", system=INSTRUCTIONS, max_input_tokens=BUDGET)
            await session.append(history)
            await session.consolidate()
            turns[label, size] = make(client, session.id, address, history, **options)
        for _, (case, turn), _ in itertools.product(range(ROUNDS), turns.items(), range(BURST)):
            start = time.perf_counter()
            await turn()
            seconds.setdefault(case, []).append(time.perf_counter() - start)
    print(f"{'Median ms a turn, after':50} {'10 turns':>10} {'1,000 turns':>12}")
    for label in CASES:
        early, late = (1000 * statistics.median(seconds[label, size]) for size in (10, 1000))
        print(f"{label:50} {early:10.1f} {late:12.1f}")


if __name__ == "__main__":
    agents.set_tracing_disabled(True)
    with stack.postgres() as url, stack.database(url) as database, stack.Process(database) as server:
        asyncio.run(measure(server.address))
