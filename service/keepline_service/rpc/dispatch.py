"""What happens around every RPC: load shedding, the key check, tracing, metrics and errors."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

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
_MAX_BYTES_IN_FLIGHT = 4 * limits.REQUEST_BYTES

Context = grpc.aio.ServicerContext[Any, Any]


def api_key(context: Context) -> str:
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            return str(value).rpartition(" ")[2]
    return ""


async def refuse(context: Context, error: Exception, method: str) -> None:
    told = explain(error, method)
    metrics.call_errors.labels(method, told.reason).inc()
    status = to_status(told)
    await context.abort(status.code, status.details, status.trailing_metadata)


class Dispatcher:
    def __init__(self, memory: Memory, gate: Gate) -> None:
        self._servicer = Servicer(memory)
        self._gate = gate
        self._recorder = memory.recorder
        self._most_calls = memory.config.max_concurrent_calls
        self._calls = self._bytes = 0
        self._trace = tracer(memory.config.otlp_endpoint)

    def handlers(self) -> "dict[str, grpc.RpcMethodHandler[Any, Any]]":
        """One for each method in the proto, so that none can be served without the key check."""
        return {method.name: grpc.unary_unary_rpc_method_handler(self._handler(method)) for method in SERVICE.methods}

    def _handler(self, method: MethodDescriptor) -> Callable[[bytes, Context], Awaitable[bytes | None]]:
        name = method.name
        parse = message_factory.GetMessageClass(method.input_type).FromString
        serve = getattr(self._servicer, name)
        for reason in metrics.ALERTED_REASONS:
            metrics.call_errors.labels(name, reason)
        observe = metrics.call_seconds.labels(name).observe

        async def handle(data: bytes, context: Context) -> bytes | None:
            started = time.perf_counter()
            self._calls += 1
            self._bytes += len(data)
            try:
                with self._trace(SERVICE.full_name, name, context):
                    if self._calls > self._most_calls or self._bytes > _MAX_BYTES_IN_FLIGHT:
                        raise UnavailableError("The server is busy. Retry with backoff.", reason="OVERLOADED")
                    tenant = await self._gate.tenant(api_key(context))
                    request: Any = parse(data)
                    try:
                        response: bytes = (await serve(request, tenant)).SerializeToString()
                    except BudgetError:
                        self._recorder.add_refusal(Ref(tenant, request.session_id))
                        raise
                    return response
            except Exception as error:  # noqa: BLE001
                await refuse(context, error, name)
                return None
            finally:
                self._calls -= 1
                self._bytes -= len(data)
                observe(time.perf_counter() - started)

        return handle
