"""What happens around every RPC: load shedding, the key check, tracing, metrics and errors."""

import time
from collections.abc import Awaitable, Callable
from itertools import product
from typing import Any, NoReturn

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from keepline.v1 import memory_pb2 as pb
from keepline_service import limits, metrics
from keepline_service.errors import BudgetError, UnavailableError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.model import Ref
from keepline_service.rpc.errors import explain, to_status
from keepline_service.rpc.servicer import Servicer
from keepline_service.rpc.tracing import tracer

SERVICE = pb.DESCRIPTOR.services_by_name["MemoryService"]
_UNARY = [method for method in SERVICE.methods if not method.client_streaming]
_MAX_BYTES_IN_FLIGHT = 4 * limits.REQUEST_BYTES

Context = grpc.aio.ServicerContext[Any, Any]


def api_key(context: Context) -> str:
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            return str(value).rpartition(" ")[2]
    return ""


async def refuse(context: Context, error: Exception, method: str) -> NoReturn:
    told = explain(error, method)
    metrics.call_errors.labels(method, told.reason).inc()
    status = to_status(told)
    await context.abort(status.code, status.details, status.trailing_metadata)


class Dispatcher:
    def __init__(self, memory: Memory, gate: Gate) -> None:
        servicer = Servicer(memory)
        self._gate = gate
        self._recorder = memory.recorder
        self._most_calls = memory.config.max_concurrent_calls
        self._calls = self._bytes = 0
        self._trace = tracer(memory.config.otlp_endpoint)
        self._methods = {m.name: (getattr(servicer, m.name), metrics.call_seconds.labels(m.name)) for m in _UNARY}
        for name, reason in product(self._methods, metrics.ALERTED_REASONS):
            metrics.call_errors.labels(name, reason)

    def handlers(self) -> "dict[str, grpc.RpcMethodHandler[Any, Any]]":
        """One for each method in the proto, so that none can be served without the key check."""
        return {method.name: grpc.unary_unary_rpc_method_handler(self._handler(method)) for method in _UNARY}

    def _handler(self, method: MethodDescriptor) -> Callable[[bytes, Context], Awaitable[bytes]]:
        parse = message_factory.GetMessageClass(method.input_type).FromString

        async def handle(data: bytes, context: Context) -> bytes:
            response = await self.call(method.name, api_key(context), len(data), lambda: parse(data), context)
            return response.SerializeToString()

        return handle

    async def call(self, name: str, key: str, size: int, read: Callable[[], Any], context: Context) -> Message:
        """Serves the request that `read` returns, or ends the RPC with the reason why not."""
        started = time.perf_counter()
        serve, seconds = self._methods[name]
        self._calls += 1
        self._bytes += size
        try:
            with self._trace(SERVICE.full_name, name, context):
                if self._calls > self._most_calls or self._bytes > _MAX_BYTES_IN_FLIGHT:
                    raise UnavailableError("The server is busy. Retry with backoff.", reason="OVERLOADED")
                tenant = await self._gate.tenant(key)
                request = read()
                try:
                    response: Message = await serve(request, tenant)
                except BudgetError:
                    self._recorder.add_refusal(Ref(tenant, request.session_id))
                    raise
                return response
        except Exception as error:  # noqa: BLE001
            await refuse(context, error, name)
        finally:
            self._calls -= 1
            self._bytes -= size
            seconds.observe(time.perf_counter() - started)
