"""The gateway's two routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from keepline_service.doors.calls import Call
from keepline_service.doors.http import Endpoint, Handler, Port
from keepline_service.errors import ServiceError
from keepline_service.gateway.errors import error_body
from keepline_service.gateway.turn import METHOD, Turns


@asynccontextmanager
async def routes(port: Port) -> AsyncIterator[list[Route]]:
    def served_by(chat: Handler, models: Handler) -> list[Route]:
        endpoint = partial(Endpoint, port, ignore_other_keys=True)
        return [
            Route("/v1/chat/completions", endpoint(METHOD, chat, _refusal), methods=["POST"]),
            Route("/v1/models", endpoint("Models", models, _refusal), methods=["GET"]),
        ]

    memory = port.calls.memory
    if not memory.config.upstream_base_url:
        yield served_by(_no_upstream, _no_upstream)
        return
    # The HTTP client is slow to import, and a server without an upstream never needs it.
    from keepline_service.gateway import handlers
    from keepline_service.gateway.upstream import connect

    async with connect(memory.config) as upstream:
        yield served_by(partial(handlers.chat_completions, upstream, Turns(memory)), partial(handlers.models, upstream))


async def _no_upstream(call: Call, request: Request, body: bytes) -> Response:
    raise ServiceError(
        "The gateway has no upstream. Start the server with KEEPLINE_UPSTREAM_BASE_URL, such as "
        "https://api.openai.com/v1, and KEEPLINE_UPSTREAM_API_KEY.",
        reason="UPSTREAM_NOT_SET",
        # OpenAI's clients would retry a 5xx, which cannot help.
        http_status=400,
    )


def _refusal(error: ServiceError, status: int) -> Response:
    return JSONResponse(error_body(error, status), status)
