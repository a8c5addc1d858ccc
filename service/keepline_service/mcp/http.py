"""MCP at /mcp. The key and the headers of each request say whose memory it is."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from keepline_service.doors.calls import Call
from keepline_service.doors.errors import report
from keepline_service.doors.http import Endpoint, Port, id_header
from keepline_service.errors import ServiceError
from keepline_service.mcp import session_for
from keepline_service.memory import opening, tools
from keepline_service.memory.core import Memory
from keepline_service.model import Ref

_METHOD = "Mcp"
# JSON-RPC's code for an error of the server's own.
_REFUSED = -32000


def routes(port: Port) -> list[Route]:
    endpoint = Endpoint(port, _METHOD, partial(_handle, port.calls.memory), _refusal)
    return [Route(path, endpoint, methods=["POST"]) for path in ("/mcp", "/mcp/")]


async def _handle(memory: Memory, call: Call, request: Request, body: bytes) -> Response:
    user_id = id_header(request, "X-User-Id")
    session_id = session_for(id_header(request, "X-Session-Id"), user_id, "send the header X-User-Id or X-Session-Id")
    ref = Ref(call.tenant, session_id)

    async def call_tool(name: str, arguments: str) -> str:
        try:
            await opening.open_session(memory, ref, user_id, {}, set(), None)
            return await tools.call(memory, ref, name, arguments, allow_writes=True)
        except Exception as error:  # noqa: BLE001
            raise report(error, _METHOD) from None

    # In a thread, so that other callers go on while the first request loads the SDK.
    sdk = await asyncio.to_thread(import_module, "keepline_service.mcp.server")
    return _Delegated(partial(sdk.answer_request, call_tool), body)


class _Delegated(Response):
    """A response that the SDK writes, from a request whose body has been read already."""

    def __init__(self, application: Callable[[Scope, Receive, Send], Awaitable[None]], request_body: bytes) -> None:
        super().__init__()
        self._application = application
        self._unread: list[Message] = [{"type": "http.request", "body": request_body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        await self._application(scope, replay, send)


def _refusal(error: ServiceError, status: int) -> Response:
    problem = {"code": _REFUSED, "message": str(error), "data": {"reason": error.reason}}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": problem}, status)
