"""Sends calls: the channel, the key, deadlines and retries."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

import grpc

from keepline._errors import KeeplineError, from_rpc
from keepline._streams import Streams
from keepline.v1.memory_pb2_grpc import MemoryServiceStub

T = TypeVar("T")

_MAX_REQUEST_BYTES = 64 * 2**20
_ATTEMPTS = 6
_YEAR = 365 * 24 * 3600
_PING_MS = 10_000
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # Retries are made here, where the request id is known.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A connection of its own, so that several clients spread over a server's processes.
    ("grpc.use_local_subchannel_pool", 1),
    # A connection that drops its traffic without closing is noticed only by a ping that gets no answer.
    ("grpc.keepalive_time_ms", _PING_MS),
    ("grpc.keepalive_timeout_ms", _PING_MS),
    ("grpc.http2.ping_timeout_ms", _PING_MS),
    ("grpc.http2.max_pings_without_data", 0),
)


@dataclass(frozen=True, slots=True)
class TLS:
    """PEM files. With no `ca`, the public authorities are trusted. `cert` and `key` are for mutual TLS."""

    ca: str | PathLike[str] | None = None
    cert: str | PathLike[str] | None = None
    key: str | PathLike[str] | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        ca, key, cert = (Path(path).read_bytes() if path else None for path in (self.ca, self.key, self.cert))
        return grpc.ssl_channel_credentials(ca, key, cert)


@dataclass(slots=True)
class Call(Generic[T]):
    """One RPC, described apart from how it is sent, so that both clients share every operation."""

    method: str
    request: Any
    read: Callable[[Any], T]
    timeout: float | None = None


@dataclass(frozen=True, slots=True)
class _Connection:
    channel: Any
    stub: Any
    streams: Streams

    def close(self) -> Any:
        self.streams.close()
        return self.channel.close()


class _Transport:
    def __init__(self, address: str, api_key: str | None, tls: TLS | None, timeout: float, streams: bool) -> None:
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise KeeplineError("The API key has characters that no key has.")
        self._metadata = (("authorization", f"Bearer {key}"),) if key else None
        self._credentials = tls.credentials() if tls else None
        self._address, self._wants_streams = address, streams
        # gRPC takes a deadline that is too far away for one that has passed.
        self._timeout = min(timeout, _YEAR)

    def _connect(self, module: Any) -> _Connection:
        channel = (
            module.secure_channel(self._address, self._credentials, _OPTIONS)
            if self._credentials
            else module.insecure_channel(self._address, _OPTIONS)
        )
        stub = MemoryServiceStub(channel)
        converse = partial(stub.Converse, metadata=self._metadata)
        return _Connection(channel, stub, Streams(converse, self._timeout, wanted=self._wants_streams))

    def _unary(self, connection: _Connection, call: Call[Any], deadline: float) -> Any:
        return getattr(connection.stub, call.method)(
            call.request, timeout=deadline - time.monotonic(), metadata=self._metadata
        )

    def _deadline(self, call: Call[Any]) -> float:
        if (size := call.request.ByteSize()) > _MAX_REQUEST_BYTES:
            message = f"{size:,} bytes in a request is past the limit of 64 MiB. Nothing was stored."
            raise KeeplineError(message, reason="LIMIT_EXCEEDED")
        return time.monotonic() + min(call.timeout or self._timeout, _YEAR)

    def _pause(self, failure: grpc.RpcError, call: Call[Any], attempt: int, deadline: float) -> float:
        """How long to wait before the next attempt. Raises if there is to be none."""
        error = from_rpc(failure, self._address)
        error.request_id = getattr(call.request, "request_id", "")
        pause: float = 0.05 * 2**attempt * random.uniform(0.8, 1.2)
        retry = error.code == grpc.StatusCode.UNAVAILABLE and error.reason != "EXTRACTOR_FAILED"
        if not retry or attempt == _ATTEMPTS or time.monotonic() + 2 * pause > deadline:
            raise error from None
        return pause


class Blocking(_Transport):
    def __init__(self, address: str, api_key: str | None, tls: TLS | None, timeout: float, streams: bool) -> None:
        super().__init__(address, api_key, tls, timeout, streams)
        self._connection = self._connect(grpc)

    def close(self) -> None:
        self._connection.close()

    def run(self, call: Call[T]) -> T:
        deadline, attempt = self._deadline(call), 0
        while True:
            try:
                response = None if attempt else self._connection.streams.call(call.request)
                return call.read(self._unary(self._connection, call, deadline) if response is None else response)
            except grpc.RpcError as failure:
                time.sleep(self._pause(failure, call, attempt := attempt + 1, deadline))

    def pages(self, call: Call[Iterable[T]]) -> Iterator[T]:
        while True:
            page = self.run(Call(call.method, call.request, lambda page: page))
            yield from call.read(page)
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token


class Awaiting(_Transport):
    """An async channel serves only the event loop that made it, so each loop gets one at its first call."""

    def __init__(self, address: str, api_key: str | None, tls: TLS | None, timeout: float, streams: bool) -> None:
        super().__init__(address, api_key, tls, timeout, streams)
        self._connections: dict[asyncio.AbstractEventLoop, _Connection] = {}
        self._closed = False

    async def close(self) -> None:
        """The connections of other loops close once their calls have ended."""
        self._closed = True
        connection = self._connections.get(asyncio.get_running_loop())
        self._connections.clear()
        if connection:
            await connection.close()

    def _connection(self) -> _Connection:
        if self._closed:
            raise KeeplineError("The client is closed.", grpc.StatusCode.CANCELLED, "")
        loop = asyncio.get_running_loop()
        if (connection := self._connections.get(loop)) is None:
            for other in list(self._connections):
                if other.is_closed():
                    self._connections.pop(other, None)
            connection = self._connections[loop] = self._connect(grpc.aio)
        return connection

    async def run(self, call: Call[T]) -> T:
        deadline, attempt = self._deadline(call), 0
        while True:
            try:
                connection = self._connection()
                response = None if attempt else await connection.streams.call_async(call.request)
                return call.read(await self._unary(connection, call, deadline) if response is None else response)
            except grpc.RpcError as failure:
                await asyncio.sleep(self._pause(failure, call, attempt := attempt + 1, deadline))

    async def pages(self, call: Call[Iterable[T]]) -> AsyncIterator[T]:
        while True:
            page = await self.run(Call(call.method, call.request, lambda page: page))
            for item in call.read(page):
                yield item
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token
