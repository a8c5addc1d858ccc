"""Everything on the HTTP port. A door adds its routes here."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from prometheus_client import make_asgi_app
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from keepline_service.doors.calls import Calls
from keepline_service.doors.http import Port
from keepline_service.doors.origins import Origins
from keepline_service.gateway import routes as gateway
from keepline_service.mcp import http as mcp
from keepline_service.rpc import connect
from keepline_service.web.inspector import Inspector


@asynccontextmanager
async def application(calls: Calls | None, host: str) -> AsyncIterator[ASGIApp]:
    """Without `calls`, as in a worker, it serves only the metrics."""
    routes: list[BaseRoute] = [Route("/metrics", _Metrics(), methods=["GET"])]
    if calls is None:
        yield Router(routes)
        return
    port = Port(calls, Origins([host, *calls.memory.config.http_hosts]))
    # A door with something to close enters it on this stack, which unwinds after the last request has ended.
    async with AsyncExitStack() as stack:
        routes += connect.routes(port)
        routes += mcp.routes(port)
        routes += await stack.enter_async_context(gateway.routes(port))
        yield Router(routes, redirect_slashes=False, default=Inspector(port))


class _Metrics:
    """A class, because Starlette takes a function for a handler and not for an application."""

    def __init__(self) -> None:
        self._application = make_asgi_app()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._application(scope, receive, send)
