"""Past a limit, the refusal names it and stores nothing."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from keepline import KeeplineError
from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from tests.support import stack
from tests.support.model import Model
from tests.support.stack import eventually
from tests.support.talk import call, picture, result, user


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("act", "named"),
    [
        (lambda s: s.append([user("x")] * 10_001), "messages in an append"),
        (lambda s: s.append([user("x" * 2**26)]), "64 MiB"),
        (lambda s: s.append([user("x", metadata=nested(250))]), "nests deeper"),
        (lambda s: s.append([user(["x"] * 2001)]), "parts"),
        (lambda s: s.append([user("x", id="i" * 257)]), "id"),
        (lambda s: s.build_context([user("x")], documents=[{"text": "d"}] * 1001), "documents"),
        (lambda s: s.put_fact("entity", "k", "v" * 2001), "value"),
        (lambda s: s.search("q" * 10_001), "query"),
        (lambda s: s.check_reply("d" * 100_001), "draft"),
    ],
)
def test_a_limit_is_named(client, name, act, named):
    session = client.session(name)
    with pytest.raises(KeeplineError, match=named) as refusal:
        act(session)
    assert refusal.value.reason == "LIMIT_EXCEEDED" and session.info().revision == 0


def test_json_too_deep_to_parse_is_refused_or_treated_as_text(server, client, name):
    deep = "[" * 200_000 + "]" * 200_000
    session = client.session(name)
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError, match="nests deeper"):
        MemoryServiceStub(channel).AppendMessages(
            pb.AppendMessagesRequest(session_id=name, append={"messages_json": deep})
        )
    context = session.build_context([user("x"), call("c", arguments=deep), result("c", deep)], profile="anthropic")
    assert context.input_tokens <= 8000


def test_ids_are_text(client, name):
    odd = f"{name}/../'; DROP TABLE 会话 %_\\"
    assert client.session(odd).info().id == odd and [s.id for s in client.sessions(query=odd)] == [odd]
    with pytest.raises(KeeplineError, match="control characters"):
        client.session("a\0b")


@pytest.mark.slow
def test_overload_is_shed_with_a_retryable_status(database):
    with Model() as model:
        model.script = model.hang
        settings = {"max_concurrent_calls": 1, "extractor_model": "m", "extractor_base_url": model.url}
        with stack.Process(database, "--no-worker", **settings) as server, server.client() as client:
            session = client.session("s")
            session.append([user("Hi")])
            with grpc.insecure_channel(server.address) as channel:
                waiting = MemoryServiceStub(channel).Consolidate.future(pb.ConsolidateRequest(session_id="s"))
                eventually(lambda: model.requests)
                with pytest.raises(KeeplineError) as shed:
                    session.info()
                assert (shed.value.code, shed.value.reason) == (grpc.StatusCode.UNAVAILABLE, "OVERLOADED")
                # A shutdown lets the call that has begun finish.
                server.process.terminate()
                eventually(lambda: "stopping" in server.log)
                model.released.set()
                assert waiting.result().consolidated_seq == 1 and server.process.wait(20) == 0


def rows(count):
    return json.dumps([{"sku": f"SK{n:06}", "note": "in stock"} for n in range(count)])


# Each takes a session and a multiple of its limit.
EXTREMES = {
    "an inline image": lambda s, n: s.build_context([user([picture(15_000_000 * n)])]),
    "a tool result": lambda s, n: s.build_context([user("x"), call("c"), result("c", rows(1_300_000) * n)]),
    "white space": lambda s, n: s.build_context([user("x"), call("c"), result("c", " " * 60_000_000 * n)]),
    "messages": lambda s, n: s.build_context([user(f"Order number {10**9 + i}.") for i in range(10_000 * n)]),
    "parallel calls": lambda s, n: s.build_context(
        [user("x"), call(*(ids := [f"c{i}" for i in range(2000 * n)])), *(result(i, rows(5)) for i in ids[:2000])],
        max_input_tokens=128_000,
    ),
    "depth": lambda s, n: s.build_context([user("x", metadata=nested(198 * n))]),
    "documents": lambda s, n: s.build_context(
        [user("x")], documents=[{"id": str(i), "text": f"{i} " + "policy " * 230} for i in range(1000 * n)]
    ),
    "a query": lambda s, n: s.search("订单 a1-" * 1600 * n),
    "a draft": lambda s, n: s.check_reply("Refunded $5 for order AB12345. " * 3200 * n),
}


@pytest.mark.slow
@pytest.mark.parametrize("extreme", EXTREMES)
def test_the_limit_is_served_and_ten_times_it_is_refused(database, extreme):
    """Under a cap of 2 GB on the server's data, the client's 60 s deadline, and 2 s for a bystander's calls."""
    with stack.Process(database) as server, server.client() as client, server.client(timeout=2) as bystander:
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (2 * 2**30,) * 2)
        session, other = client.session("s"), bystander.session("other")
        served = ThreadPoolExecutor(1).submit(EXTREMES[extreme], session, 1)
        while not served.done():
            other.build_context([user("Still there?")])
        served.result()
        before = session.info().revision
        with pytest.raises(KeeplineError) as refusal:
            EXTREMES[extreme](session, 10)
        assert session.info().revision == before
        assert refusal.value.reason == "LIMIT_EXCEEDED" or extreme == "depth"
        assert session.consolidate() == session.info().last_seq


@pytest.mark.slow
@pytest.mark.parametrize("streams", [True, False])
def test_refused_requests_do_not_pile_up_in_memory(database, streams):
    times, chars = 150, 900_000
    with stack.Process(database) as server, server.client(streams=streams) as client:
        session, process = client.session("careless"), psutil.Process(server.process.pid)
        before = process.memory_info().rss
        for _ in range(times):
            with pytest.raises(KeeplineError, match='"role" must be'):
                session.append([{"role": "nobody", "content": "x" * chars}])
        assert process.memory_info().rss - before < times * chars / 2
