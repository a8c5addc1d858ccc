"""The gRPC door: runs each RPC as a call, and ends a failed one with its status."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NoReturn

import grpc
from google.protobuf.message import Message

from keepline_service.doors.calls import Calls
from keepline_service.errors import ServiceError
from keepline_service.rpc.errors import to_status
from keepline_service.rpc.methods import Method, unary_methods

Context = grpc.aio.ServicerContext[Any, Any]


def api_key(context: Context) -> str:
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            return str(value).rpartition(" ")[2]
    return ""


async def abort(context: Context, status: grpc.Status) -> NoReturn:
    """If a request was read, call this outside any `except`, from a function that no longer holds it.

    gRPC keeps its exception in a reference cycle, so all that the traceback reaches stays until a garbage collection.
    """
    await context.abort(status.code, status.details, status.trailing_metadata)


class Dispatcher:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._methods = {method.name: method for method in unary_methods(calls.memory)}
        for name in self._methods:
            calls.declare(name)

    def handlers(self) -> "dict[str, grpc.RpcMethodHandler[Any, Any]]":
        """One for each method in the proto, so that none can be served without the key check."""
        return {name: grpc.unary_unary_rpc_method_handler(self._handler(one)) for name, one in self._methods.items()}

    def _handler(self, method: Method) -> Callable[[bytes, Context], Awaitable[bytes]]:
        parse = method.request_type.FromString

        async def handle(data: bytes, context: Context) -> bytes:
            try:
                response = await self.call(method.name, api_key(context), len(data), partial(parse, data), context)
                return response.SerializeToString()
            except ServiceError as error:
                status = to_status(error)
            del data
            await abort(context, status)

        return handle

    async def call(self, name: str, key: str, size: int, read: Callable[[], Any], context: Context) -> Message:
        """Serves the request that `read` returns. Any failure is a `ServiceError`."""
        async with self._calls.run(name, key, "grpc", lambda: context.invocation_metadata() or ()) as call:
            call.hold(size)
            return await self._methods[name].serve(call, read())
