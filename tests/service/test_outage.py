"""A Postgres that accepts connections and answers nothing."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from keepline_service.store.embedded import embedded_postgres
from keepline_service.store.pool import connect
from tests.deploy.scraping import scrape
from tests.support import stack
from tests.support.stack import eventually
from tests.support.talk import user

pytestmark = pytest.mark.slow


@contextmanager
def paused(folder):
    (pid_file,) = folder.rglob("postmaster.pid")
    postmaster = psutil.Process(int(pid_file.read_text().split()[0]))
    postmaster.suspend()
    children = postmaster.children()
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in (*children, postmaster):
            with suppress(psutil.NoSuchProcess):
                process.resume()


def signs(server, channel):
    """What health and the gauge say."""
    status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5).status
    (gauge,) = [sample.value for sample in scrape(server) if sample.name == "keepline_database_up"]
    return status == health_pb2.HealthCheckResponse.SERVING, gauge


def failure(call, request):
    with pytest.raises(grpc.RpcError) as error:
        call(request, timeout=30)
    return error.value.code()


def test_a_hung_database_shows_ends_calls_and_is_survived(tmp_path):
    with (
        embedded_postgres(tmp_path) as url,
        stack.Process(url, pool_size=3) as server,
        server.client() as client,
        grpc.insecure_channel(server.address) as channel,
        ThreadPoolExecutor(24) as threads,
    ):
        stub = MemoryServiceStub(channel)
        session = client.session("s")
        session.append([user("before")])
        assert signs(server, channel) == (True, 1)
        # More calls than connections, with and without a transaction.
        calls = [(stub.GetSession, pb.GetSessionRequest), (stub.OpenSession, pb.OpenSessionRequest)] * 12
        with paused(tmp_path):
            started = time.monotonic()
            waiting = [threads.submit(failure, call, request(session_id="s")) for call, request in calls]
            eventually(lambda: signs(server, channel) == (False, 0), 10)
            assert {call.result() for call in waiting} == {grpc.StatusCode.UNAVAILABLE}
            assert time.monotonic() - started < 12
            started = time.monotonic()
            assert failure(stub.GetSession, pb.GetSessionRequest(session_id="s")) == grpc.StatusCode.UNAVAILABLE
            assert time.monotonic() - started < 1
        eventually(lambda: signs(server, channel) == (True, 1), 10)
        session.append([user("after")])
        session.consolidate()
        assert [message.to_dict() for message in session.messages()] == [user("before"), user("after")]


async def test_a_slow_statement_that_fills_the_pool_is_no_outage(database):
    async with connect(database, 1) as pool:
        await pool.fetch("SELECT pg_sleep(8)")
        assert pool.up
