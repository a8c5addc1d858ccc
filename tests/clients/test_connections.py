"""Dead connections, event loops, and text that UTF-8 cannot hold."""

import asyncio
import subprocess
import sys

import grpc
import pytest

from keepline import AsyncClient, Client, KeeplineError
from keepline._transport import _OPTIONS
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from tests.support.silent_proxy import SilentProxy

LAST_WORDS = [{"role": "user", "content": "go silent"}]

MODULE_LEVEL = """
import asyncio, gc, sys
from keepline import AsyncClient
client = AsyncClient(sys.argv[1])
async def main():
    session = await client.session(sys.argv[2])
    for _ in range(6):
        appended = await session.append([{"role": "user", "content": "Hi."}])
    return appended.last_seq
for _ in range(3):
    print(asyncio.run(main()))
    gc.collect()
asyncio.run(client.close())
"""


@pytest.mark.slow
@pytest.mark.parametrize("calls_before", [0, 6], ids=["unary", "stream"])
async def test_a_connection_that_goes_silent_is_replaced(server, name, calls_before):
    said = [[{"role": "user", "content": "Hi."}]] * calls_before + [LAST_WORDS]

    def blocking(address):
        with Client(address, timeout=40) as client:
            session = client.session(name + "b")
            return [session.append(messages).last_seq for messages in said][-1]

    async def awaiting(address):
        async with AsyncClient(address, timeout=40) as client:
            session = await client.session(name + "a")
            return [(await session.append(messages)).last_seq for messages in said][-1]

    with SilentProxy(server.address, b"go silent") as one, SilentProxy(server.address, b"go silent") as other:
        seqs = await asyncio.gather(asyncio.to_thread(blocking, one.address), awaiting(other.address))
    assert seqs == [len(said)] * 2
    assert (one.connections, other.connections) == (2, 2)


@pytest.mark.slow
@pytest.mark.timeout(120)
async def test_the_server_lets_a_waiting_client_ping(server):
    """At gRPC's defaults, a server hangs up at the fourth ping or so."""
    async with grpc.aio.insecure_channel(server.address, _OPTIONS) as channel:
        waiting = MemoryServiceStub(channel).Converse()
        await asyncio.sleep(55)
        assert not waiting.done()
        assert channel.get_state() == grpc.ChannelConnectivity.READY


def test_a_client_made_outside_any_loop_serves_one_after_another(server, name):
    done = subprocess.run([sys.executable, "-c", MODULE_LEVEL, server.address, name], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr, done.returncode) == (["6", "12", "18"], "", 0)


async def test_a_closed_client_does_not_connect_again(server, name):
    client = AsyncClient(server.address)
    await client.close()
    with pytest.raises(KeeplineError, match="closed"):
        await client.session(name)


@pytest.mark.parametrize(
    "call",
    [
        lambda client, bad: client.session(bad),
        lambda client, bad: client.session("s", user_id=bad),
        lambda client, bad: client.session("s", blocks={bad: "text"}),
        lambda client, bad: client.get_session(bad).info(),
        lambda client, bad: client.get_session(bad).delete(),
        lambda client, bad: client.get_session(bad).facts(),
        lambda client, bad: client.get_session(bad).append(LAST_WORDS),
        lambda client, bad: client.get_session("s").build_context(LAST_WORDS, request_id=bad),
        lambda client, bad: client.get_session("s").build_context(system=bad),
        lambda client, bad: client.get_session("s").build_context(documents=[{"id": bad}]),
        lambda client, bad: client.get_session("s").check_reply(bad),
        lambda client, bad: client.search_user(bad, "lamp"),
        lambda client, bad: client.delete_user(bad),
    ],
)
def test_a_lone_surrogate_is_named(client, call):
    with pytest.raises(KeeplineError, match="surrogate"):
        call(client, "ticket-\ud83d")
