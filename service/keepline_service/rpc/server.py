"""The gRPC server, with the standard health and reflection services."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from keepline_service import limits
from keepline_service.config import Config
from keepline_service.doors.calls import Calls
from keepline_service.doors.errors import report
from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.rpc.dispatch import Context, Dispatcher, abort, api_key
from keepline_service.rpc.errors import to_status
from keepline_service.rpc.methods import SERVICE
from keepline_service.rpc.streams import Streams

_GRACE_SECONDS = 10
_HEALTH_SECONDS = 1
_LEAST_PING_INTERVAL_MS = 5000


@asynccontextmanager
async def serving(calls: Calls, address: str, *, shared_port: bool = False) -> AsyncIterator[int]:
    """Yields the port. On the way out, calls that have begun are allowed to finish."""
    memory, gate = calls.memory, calls.gate
    options = {
        "grpc.max_receive_message_length": limits.REQUEST_BYTES,
        # Otherwise a second server on the port would silently take half of the connections.
        "grpc.so_reuseport": int(shared_port),
        # Clients ping to notice a dead connection. By default gRPC hangs up on those that ping this often.
        "grpc.http2.min_ping_interval_without_data_ms": _LEAST_PING_INTERVAL_MS,
        "grpc.keepalive_permit_without_calls": 1,
    }
    server = grpc.aio.server(options=list(options.items()))
    dispatcher = Dispatcher(calls)
    streams = Streams(dispatcher, gate, memory.config.max_concurrent_calls)
    converse: Any = grpc.stream_stream_rpc_method_handler(streams.converse)
    server.add_registered_method_handlers(SERVICE.full_name, dispatcher.handlers() | {"Converse": converse})
    checker = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Reflection(gate), server)  # type: ignore[no-untyped-call]
    port = _listen(server, address, memory.config)

    await _report_health(memory, checker)
    watch = asyncio.create_task(_watch(memory, checker))
    await server.start()
    try:
        yield port
    finally:
        watch.cancel()
        await checker.enter_graceful_shutdown()
        await asyncio.gather(server.stop(_GRACE_SECONDS), streams.close())


def _listen(server: grpc.aio.Server, address: str, config: Config) -> int:
    try:
        if not (config.tls_cert and config.tls_key):
            return server.add_insecure_port(address)
        clients = config.tls_client_ca.read_bytes() if config.tls_client_ca else None
        pair = (config.tls_key.read_bytes(), config.tls_cert.read_bytes())
        return server.add_secure_port(address, grpc.ssl_server_credentials([pair], clients, clients is not None))
    except RuntimeError:
        cause = "the port is in use" + (", or the TLS key does not fit its certificate" if config.tls_cert else "")
        raise SetupError(f"cannot listen on {address}: {cause}. Choose another with --port.") from None


async def _watch(memory: Memory, checker: Any) -> None:
    while True:
        await asyncio.sleep(_HEALTH_SECONDS)
        await _report_health(memory, checker)


async def _report_health(memory: Memory, checker: Any) -> None:
    up = memory.pool.up
    status = health_pb2.HealthCheckResponse.SERVING if up else health_pb2.HealthCheckResponse.NOT_SERVING
    for name in ("", SERVICE.full_name):
        await checker.set(name, status)


class _Reflection(reflection.aio.ReflectionServicer):
    """Like every call but health, reflection needs a key once there is one."""

    def __init__(self, gate: Gate) -> None:
        super().__init__([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME])
        self._gate = gate

    async def ServerReflectionInfo(self, requests: Any, context: Context) -> AsyncIterator[Any]:  # type: ignore[override]
        try:
            await self._gate.tenant(api_key(context))
        except Exception as error:  # noqa: BLE001
            await abort(context, to_status(report(error, "Reflection")))
        async for response in super().ServerReflectionInfo(requests, context):  # type: ignore[attr-defined]
            yield response
