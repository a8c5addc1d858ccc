"""The layer under the doors, through a door of the test's own that streams for as long as it is told to."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from starlette.responses import PlainTextResponse, StreamingResponse

from keepline_service import limits
from keepline_service.config import Config
from keepline_service.doors.calls import Calls
from keepline_service.doors.http import Endpoint, Port
from keepline_service.doors.origins import Origins
from keepline_service.errors import UnavailableError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.store.pool import connect


@pytest.fixture
async def calls(server):
    async with connect(server.url, 2) as pool:
        calls = Calls(Memory(Config(max_concurrent_calls=1), pool), Gate(pool, may_be_open=True))
        calls.declare("Quick")
        yield calls


@asynccontextmanager
async def door(calls, handler):
    def refusal(error, status):
        return PlainTextResponse(error.reason, status)

    endpoint = Endpoint(Port(calls, Origins([])), "Slow", handler, refusal)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(endpoint), base_url="http://localhost") as http:
        yield http


async def test_long_streams_have_an_allowance_of_their_own(calls):
    begun, finish = asyncio.Event(), asyncio.Event()

    async def pieces(tenant):
        begun.set()
        await finish.wait()
        yield tenant

    async def handler(call, request, body):
        call.start_waiting()
        return StreamingResponse(pieces(call.tenant))

    async with door(calls, handler) as http:
        first = asyncio.create_task(http.post("/", json={}))
        await begun.wait()
        second = await http.post("/", json={})
        assert (second.status_code, second.text, second.headers["Retry-After"]) == (503, "OVERLOADED", "1")
        async with calls.run("Quick", "") as quick:
            assert quick.tenant == "default"
        finish.set()
        assert (await first).text == (await http.post("/", json={})).text == "default"


async def test_doors_share_one_limit_and_a_refused_call_frees_its_place(calls, monkeypatch):
    async def handler(call, request, body):
        return PlainTextResponse(body)

    async with door(calls, handler) as http:
        async with calls.run("Quick", ""):
            assert (await http.post("/", json={})).text == "OVERLOADED"
        with pytest.raises(UnavailableError):
            async with calls.run("Quick", "") as call:
                call.hold(5 * limits.REQUEST_BYTES)
        monkeypatch.setattr(limits, "REQUEST_BYTES", 10)
        assert (await http.post("/", json="x" * 10)).text == "LIMIT_EXCEEDED"
        assert (await http.post("/", json={}, headers={"Authorization": "Bearer wrong"})).status_code == 401
        assert (await http.post("/", json={})).text == "{}"
