"""One turn in Keepline and in each in-process peer: store the question, get a context, store the reply."""

import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from subprocess import PIPE

import asyncpg
import grpc

from bench.common import new_id
from keepline import AsyncClient
from tests.support.providers import tokens

BUDGET = 4000
POOL = 10


class Keepline:
    name = "Keepline, async client"

    def __init__(self, client):
        self.client = client

    async def start(self, history):
        session = await self.client.session(new_id(), max_input_tokens=BUDGET)
        for first in range(0, len(history), 5000):
            await session.append(history[first : first + 5000])
        return session

    async def turn(self, session, question, reply):
        context = await session.build_context(append=[question])
        await session.append([reply])
        return context.messages


class BlockingKeepline(Keepline):
    name = "Keepline"

    def __init__(self, client, blocking):
        super().__init__(client)
        self.blocking = blocking

    async def start(self, history):
        return self.blocking.get_session((await super().start(history)).id)

    async def turn(self, session, question, reply):
        context = session.build_context(append=[question])
        session.append([reply])
        return context.messages


class Floor:
    name = "Two bare calls"

    def __init__(self, channel):
        self.store = channel.unary_unary("/Floor/Store", _registered_method=True)

    async def start(self, history):
        return history

    async def turn(self, history, question, reply):
        for message in (question, reply):
            self.store(message["content"].encode(), timeout=60)
        return history


@contextmanager
def floor(url):
    with subprocess.Popen([sys.executable, "-m", "bench.floor"], stdin=PIPE, stdout=PIPE, text=True) as process:
        print(url, file=process.stdin, flush=True)
        with grpc.insecure_channel(f"127.0.0.1:{int(process.stdout.readline())}") as channel:
            yield Floor(channel)
        process.stdin.close()


class AgentsSdk:
    name = "Agents SDK"

    def __init__(self, engine):
        self.engine = engine
        self.has_tables = False

    async def start(self, history):
        from agents.extensions.memory import SQLAlchemySession

        session = SQLAlchemySession(new_id(), engine=self.engine, create_tables=not self.has_tables)
        await session.add_items(history)
        self.has_tables = True
        return session

    async def turn(self, session, question, reply):
        await session.add_items([question])
        context, room = [], BUDGET
        for item in reversed(await session.get_items(limit=100)):
            if (room := room - 4 - tokens(item["content"])) < 0:
                break
            context.append(item)
        await session.add_items([reply])
        return context[::-1]


class LlamaIndex:
    name = "LlamaIndex"

    def __init__(self, engine):
        from llama_index.core.llms import ChatMessage

        self.engine = engine
        self.message = lambda message: ChatMessage(**message)

    async def start(self, history):
        from llama_index.core.memory import Memory

        memory = Memory.from_defaults(session_id=new_id(), token_limit=BUDGET, async_engine=self.engine)
        await memory.aput_messages(list(map(self.message, history)))
        return memory

    async def turn(self, memory, question, reply):
        await memory.aput(self.message(question))
        context = await memory.aget()
        await memory.aput(self.message(reply))
        return context


class LangGraph:
    name = "LangGraph"

    def __init__(self, checkpointer):
        from langchain_core.messages import trim_messages
        from langgraph.graph import START, MessagesState, StateGraph

        async def answer(state, config):
            config["configurable"]["seen"][:] = trim_messages(
                state["messages"], max_tokens=BUDGET, token_counter=size, start_on="human"
            )
            return {"messages": [config["configurable"]["reply"]]}

        def size(messages):
            return sum(4 + tokens(message.content) for message in messages)

        self.graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(checkpointer)

    async def start(self, history):
        thread = {"thread_id": new_id()}
        await self.graph.aupdate_state({"configurable": thread}, {"messages": history}, as_node="answer")
        return thread

    async def turn(self, thread, question, reply):
        seen = []
        config = {"configurable": thread | {"reply": reply, "seen": seen}}
        await self.graph.ainvoke({"messages": [question]}, config)
        return seen


@asynccontextmanager
async def everyone(server):
    """All on the server's own database, each with a pool of the same size."""
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg_pool import AsyncConnectionPool
    from sqlalchemy.ext.asyncio import create_async_engine

    async def connect():
        return await asyncpg.connect(server.url)

    engine = create_async_engine("postgresql+asyncpg://", async_creator=connect, pool_size=POOL, max_overflow=0)
    pool = AsyncConnectionPool(server.url, min_size=POOL, open=False, kwargs={"autocommit": True})
    async with pool, AsyncClient(server.address) as client:
        await (checkpointer := AsyncPostgresSaver(pool)).setup()
        with server.client() as blocking, floor(server.url) as least:
            ours = [BlockingKeepline(client, blocking), Keepline(client), least]
            yield ours, [AgentsSdk(engine), LlamaIndex(engine), LangGraph(checkpointer)]
    await engine.dispose()
