"""Makes the calls of a turn on open `Converse` streams, which costs half as much as a new RPC for each.

A stream carries one call at a time, so a failure, a deadline or a cancellation ends that call alone.
"""

import asyncio
import math
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from keepline._errors import from_rpc
from keepline.v1 import memory_pb2 as pb

_FIELDS = {pb.BuildContextRequest: "build_context", pb.AppendMessagesRequest: "append_messages"}
# gRPC has one deadline for a whole stream. A stream takes calls for this share of the timeout and lives that much
# longer, so each call has the full timeout. Its short life also lets a load balancer spread the calls.
_OPEN_SHARE = 0.05
_MAX_OPEN_SECONDS = 3
# A larger request would gain nothing, and be copied once more.
_MAX_BYTES = 2**20
_MAX_IDLE = 64
# Opening a stream costs what it saves on a few calls, so a client that makes fewer in a stream's time uses none.
_BUSY_CALLS = 4
# After the server has ended a stream, it is likely to end the next one too.
_PAUSE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class _Stream:
    rpc: Any
    send: Callable[[pb.ConverseRequest], Any]
    end: Callable[[], object]
    opened: float = field(default_factory=time.monotonic)


class Streams:
    """A call returns None when it has to be made as an RPC of its own. Its request id makes that safe."""

    def __init__(self, converse: Callable[..., Any], timeout: float, *, wanted: bool) -> None:
        self._converse, self._wanted = converse, wanted
        self._open_for = min(timeout * _OPEN_SHARE, _MAX_OPEN_SECONDS)
        self._life = timeout + self._open_for
        self._idle: list[_Stream] = []
        self._latest = deque([-math.inf] * _BUSY_CALLS, _BUSY_CALLS)
        self._process = os.getpid()
        self._paused_until = -math.inf
        self._closed = False
        # An idle stream has a thread or a task, which would outlive a client that is dropped without being closed.
        weakref.finalize(self, _end_all, self._idle).atexit = False

    def call(self, request: Any) -> Any:
        if not (wrapped := self._wrap(request)):
            return None
        stream, response = self._take() or self._open(), None
        try:
            stream.send(wrapped)
            response = next(stream.rpc, None)
        except grpc.RpcError as failure:
            self._judge(failure)
        finally:
            self._give_back(stream, response)
        return _result(response)

    async def call_async(self, request: Any) -> Any:
        if not (wrapped := self._wrap(request)):
            return None
        stream, response = self._take() or self._open_async(), None
        try:
            await stream.send(wrapped)
            response = await stream.rpc.read()
        except asyncio.InvalidStateError:
            pass  # The stream ended while it was idle.
        except grpc.RpcError as failure:
            self._judge(failure)
        finally:
            self._give_back(stream, response)
        return _result(response)

    def close(self) -> None:
        self._closed = True
        _end_all(self._idle)

    def _open(self) -> _Stream:
        requests = SimpleQueue[pb.ConverseRequest | None]()
        rpc = self._converse(_drain(requests, self._life), timeout=self._life)

        def end() -> None:
            # An interrupted call must not run on. A tracing interceptor may have given a bare iterator, though.
            if isinstance(rpc, grpc.RpcContext):
                rpc.cancel()
            requests.put(None)

        return _Stream(rpc, requests.put, end)

    def _open_async(self) -> _Stream:
        rpc = self._converse(timeout=self._life)
        return _Stream(rpc, rpc.write, rpc.cancel)

    def _take(self) -> _Stream | None:
        oldest = time.monotonic() - self._open_for
        try:
            while (stream := self._idle.pop()).opened < oldest:
                stream.end()
        except IndexError:
            return None
        return stream

    def _give_back(self, stream: _Stream, response: Any) -> None:
        if response and response.last:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        if response and not response.last and len(self._idle) < _MAX_IDLE:
            self._idle.append(stream)
        else:
            stream.end()

    def _wrap(self, request: Any) -> pb.ConverseRequest | None:
        name = _FIELDS.get(type(request))
        # The threads that serve a stream do not exist in a forked child.
        if not (name and self._wanted and self._process == os.getpid()) or request.ByteSize() > _MAX_BYTES:
            return None
        self._latest.append(now := time.monotonic())
        worth_it = now - self._latest[0] < self._open_for and now > self._paused_until
        return pb.ConverseRequest(**{name: request}) if worth_it else None

    def _judge(self, failure: Any) -> None:
        """Raises what concerns the call. What may concern only the stream is left to a second try."""
        if self._closed or failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED or from_rpc(failure, "").reason:
            raise failure
        self._wanted &= failure.code() != grpc.StatusCode.UNIMPLEMENTED


def _end_all(streams: list[_Stream]) -> None:
    with suppress(IndexError):
        while True:
            streams.pop().end()


def _result(response: Any) -> Any:
    return getattr(response, response.WhichOneof("result")) if response else None


def _drain(requests: "SimpleQueue[pb.ConverseRequest | None]", seconds: float) -> Iterator[pb.ConverseRequest]:
    with suppress(Empty):
        while (request := requests.get(timeout=seconds)) is not None:
            yield request
