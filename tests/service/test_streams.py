"""Converse, and the Python clients' use of it."""

import asyncio
import gc
import math
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from queue import SimpleQueue

import asyncpg
import grpc
import pytest

from keepline import AsyncClient, Client, KeeplineError, NotFoundError, _streams
from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from tests.support import stack
from tests.support.stack import eventually
from tests.support.talk import user

TRACE = [("traceparent", f"00-{'1' * 32}-{'2' * 16}-01")]
WAITING = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


def appending(name, text="Hello"):
    return pb.ConverseRequest(
        append_messages={"session_id": name, "append": {"messages": [{"role": "ROLE_USER", "content": text}]}}
    )


@asynccontextmanager
async def locked(server, name):
    holder = await asyncpg.connect(server.url, statement_cache_size=0)
    try:
        async with holder.transaction():
            await holder.execute("SELECT FROM keepline.sessions WHERE id = $1 FOR UPDATE", name)
            yield
    finally:
        await holder.close()


@pytest.fixture(autouse=True)
def always_busy(monkeypatch):
    monkeypatch.setattr(_streams, "_BUSY_CALLS", 1)


@pytest.fixture
def converse(server):
    with grpc.insecure_channel(server.address) as channel:
        yield MemoryServiceStub(channel).Converse


@pytest.fixture
def relay(server):
    """A proxy that lists the RPCs that it is asked for, and carries the unary ones only."""
    asked = []

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            asked.append(details.method.rpartition("/")[2])
            forward = grpc.unary_unary_rpc_method_handler(lambda data, _: channel.unary_unary(details.method)(data))
            return None if asked[-1] == "Converse" else forward

    proxy = grpc.server(ThreadPoolExecutor(1), [Handler()])
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    proxy.start()
    with grpc.insecure_channel(server.address) as channel:
        yield address, asked
    proxy.stop(None)


def test_calls_are_answered_in_order_until_one_fails(converse, client, name):
    session = client.session(name)
    build = pb.ConverseRequest(build_context={"session_id": name})
    answers = converse(iter([appending(name), build, appending("unknown"), appending(name, "Never sent")]))
    assert next(answers).append_messages.appended.last_seq == 1
    assert [message.content for message in next(answers).build_context.messages][-1] == "Hello"
    with pytest.raises(grpc.RpcError) as failure:
        next(answers)
    assert failure.value.code() == grpc.StatusCode.NOT_FOUND and session.info().last_seq == 1


def test_a_request_without_a_call_is_refused(converse):
    with pytest.raises(grpc.RpcError, match="Set either build_context or append_messages"):
        list(converse(iter([pb.ConverseRequest()])))


def test_a_stream_of_one_trace_carries_one_call(converse, client, name):
    client.session(name)
    assert [answer.last for answer in converse(iter([appending(name)] * 2), metadata=TRACE)] == [True]
    assert [answer.last for answer in converse(iter([appending(name)] * 2))] == [False, False]


def test_a_traced_client_goes_back_to_an_rpc_for_each_call(server, name, monkeypatch):
    opened, plain = [], grpc.insecure_channel

    class Tracing(grpc.StreamStreamClientInterceptor):
        def intercept_stream_stream(self, proceed, details, requests):
            opened.append(details.method)
            yield from proceed(details._replace(metadata=TRACE), requests)

    monkeypatch.setattr(grpc, "insecure_channel", lambda *args: grpc.intercept_channel(plain(*args), Tracing()))
    with server.client(timeout=math.inf) as client:
        session = client.session(name)
        assert [session.append([user("Hello")]).last_seq for _ in range(3)] == [1, 2, 3]
    assert len(opened) == 1


@pytest.mark.slow
def test_an_open_stream_loses_access_with_its_key(database):
    with stack.Process(database) as server, grpc.insecure_channel(server.address) as channel:
        with server.client() as client:
            client.session("s")
        requests = SimpleQueue()
        answers = MemoryServiceStub(channel).Converse(iter(requests.get, None))
        requests.put(appending("s"))
        assert not next(answers).last
        assert stack.keepline("keys", "create", "--tenant", "acme", url=database).returncode == 0
        requests.put(appending("s"))
        with pytest.raises(grpc.RpcError, match="needs an API key"):
            next(answers)
        requests.put(None)


@pytest.mark.slow
async def test_idle_streams_end_with_the_server_and_clients_go_on_with_the_next(server, name):
    with stack.Process(server.url, "--no-worker") as first, grpc.insecure_channel(first.address) as channel:
        blocking, awaiting = first.client(), AsyncClient(first.address)
        blocking.session(name).append([user("One")])
        await awaiting.get_session(name).append([user("Two")])
        requests = SimpleQueue()
        requests.put(appending(name))
        next(idle := MemoryServiceStub(channel).Converse(iter(requests.get, None)))
        assert first.stop() == 0
        assert (idle.code(), idle.details()) == (grpc.StatusCode.UNAVAILABLE, "The server is stopping. Retry.")
        requests.put(None)
    with stack.Process(server.url, "--no-worker", "--port", first.address.rpartition(":")[2]), blocking:
        async with awaiting:
            assert blocking.get_session(name).append([user("Four")]).first_seq == 4
            assert (await awaiting.get_session(name).append([user("Five")])).first_seq == 5


async def test_a_deadline_or_a_cancellation_stops_that_call_alone(server, client, name):
    client.session(name), client.session(f"{name}-free")
    async with locked(server, name), AsyncClient(server.address) as awaiting:
        with server.client(timeout=0.5) as hasty, pytest.raises(KeeplineError, match="did not answer in time"):
            hasty.get_session(name).append([user("Late")])
        eventually(lambda: not server.sql(WAITING))

        stuck = asyncio.create_task(awaiting.get_session(name).append([user("Cancelled")]))
        await asyncio.to_thread(eventually, lambda: server.sql(WAITING))
        assert (await awaiting.get_session(f"{name}-free").append([user("Free")])).last_seq == 1
        stuck.cancel()
        await asyncio.to_thread(eventually, lambda: not server.sql(WAITING))
    assert client.get_session(name).append([user("First")]).first_seq == 1


async def test_ctrl_c_stops_a_call(server, client, name):
    client.session(name)
    program = f"""
import keepline, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
keepline._streams._BUSY_CALLS = 1
session = keepline.Client({server.address!r}).get_session({name!r})
try:
    session.append({[user("Interrupted")]!r})
except KeyboardInterrupt:
    sys.stdin.read()
"""
    async with locked(server, name):
        with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as caller:
            eventually(lambda: server.sql(WAITING), 60)
            caller.send_signal(signal.SIGINT)
            eventually(lambda: not server.sql(WAITING))
    assert caller.returncode == 0 and client.get_session(name).info().last_seq == 0


async def test_closing_a_client_fails_its_call_with_the_request_id(server, name):
    with ThreadPoolExecutor(1) as thread, server.client() as client:
        session = client.session(name)
        async with locked(server, name):
            stuck = thread.submit(session.append, [user("Cut off")], request_id="r1")
            eventually(lambda: server.sql(WAITING))
            client.close()
            error = stuck.exception()
            eventually(lambda: not server.sql(WAITING))
    assert isinstance(error, KeeplineError) and error.request_id == "r1"


async def test_a_client_that_is_dropped_leaves_no_thread_or_task_behind(server, name):
    threads, tasks = set(threading.enumerate()), asyncio.all_tasks()
    server.client().session(name).append([user("One")])
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= threads)
    await AsyncClient(server.address).get_session(name).append([user("Two")])
    gc.collect()
    left = asyncio.all_tasks() - tasks
    await asyncio.to_thread(eventually, lambda: all(task.done() for task in left))


def test_threads_get_their_own_answers_and_leave_no_thread_behind(server, name):
    before = set(threading.enumerate())
    with server.client() as client:

        def talk(number):
            session = client.session(f"{name}-{number}")
            for turn in range(20):
                said = user(f"{number} {turn}")
                assert session.build_context(append=[said]).messages[-1] == said
                with pytest.raises(NotFoundError):
                    client.get_session("unknown").append([said])
            return session.info().last_seq

        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(talk, range(8))) == [20] * 8
    eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize(("streams", "busy", "tried"), [(True, 1, ["Converse"]), (True, 3, []), (False, 1, [])])
def test_without_a_stream_each_call_is_an_rpc(relay, name, monkeypatch, streams, busy, tried):
    monkeypatch.setattr(_streams, "_BUSY_CALLS", busy)
    address, asked = relay
    with Client(address, streams=streams) as client:
        session = client.session(name)
        session.append([user("One")])
        assert session.build_context(append=[user("Two")]).appended.last_seq == 2
    assert asked == ["OpenSession", *tried, "AppendMessages", "BuildContext"]


@pytest.mark.parametrize(
    "program",
    [
        "session = keepline.Client(address).session(name); session.append(said)",
        "async def main(): await (await keepline.AsyncClient(address).session(name)).append(said)\nasyncio.run(main())",
    ],
)
def test_a_program_may_end_without_closing_its_client(server, name, program):
    start = f"import asyncio, keepline; address, name, said = {(server.address, name, [user('Bye')])!r}\n"
    start += "keepline._streams._BUSY_CALLS = 1\n"
    done = subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True, timeout=50)
    assert (done.returncode, done.stderr) == (0, "")
