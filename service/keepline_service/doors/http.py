"""Runs an HTTP door's handler as a call.

    async def handle(call: Call, request: Request, body: bytes) -> Response: ...

    Route("/v1/things", Endpoint(port, "Things", handle, refusal), methods=["POST"])

The call lasts until the response has been sent, so the body of a StreamingResponse runs inside it. A handler that is
about to wait for long calls `call.start_waiting()` first.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from keepline_service import limits
from keepline_service.doors.calls import Call, Calls
from keepline_service.doors.errors import code_of
from keepline_service.doors.origins import Origins
from keepline_service.errors import InvalidError, ServiceError, UnauthenticatedError, UnavailableError

JSON = "application/json"
# A caller that sends its body more slowly than this would hold a place among the concurrent calls for nothing.
_BODY_SECONDS = 60
_RETRY_SECONDS = 1
_KEY_PREFIX = "kl_"

Handler = Callable[[Call, Request, bytes], Awaitable[Response]]
# Writes an error in the door's own shape, given its HTTP status.
Refusal = Callable[[ServiceError, int], Response]


@dataclass(frozen=True, slots=True)
class Port:
    """What the doors on the HTTP port are given."""

    calls: Calls
    origins: Origins


@dataclass(eq=False, slots=True)
class Endpoint:
    """An ASGI application. `method` names the call in metrics, logs and traces."""

    port: Port
    method: str
    handler: Handler
    refusal: Refusal
    # None of these may be a type that a web page can post without the server's consent.
    content_types: tuple[str, ...] = (JSON,)
    # OpenAI's clients must send some key. With this, one that is not Keepline's counts as none.
    ignore_other_keys: bool = False

    def __post_init__(self) -> None:
        self.port.calls.declare(self.method)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, begun = Request(scope, receive), False

        async def sending(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        key = bearer(request)
        if self.ignore_other_keys and not key.startswith(_KEY_PREFIX):
            key = ""
        try:
            async with self.port.calls.run(self.method, key, "http", request.headers.items) as call:
                if not key:
                    self.port.origins.check_host(request)
                    self.port.origins.check_site(request)
                response = await self.handler(call, request, await self._body(call, request))
                await response(scope, receive, sending)
        except ServiceError as error:
            # A response that has begun is left unfinished, which closes the connection: the caller sees it fail.
            if not begun:
                await self._refuse(error)(scope, receive, send)

    async def _body(self, call: Call, request: Request) -> bytes:
        if request.method != "POST":
            return b""
        if content_type(request) not in self.content_types:
            raise InvalidError(f"Send the header Content-Type: {self.content_types[0]}.", http_status=415)
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise InvalidError("Send the body without compression.", http_status=415)
        return await read_body(request, limits.REQUEST_BYTES, "a request", call.hold)

    def _refuse(self, error: ServiceError) -> Response:
        status = error.details.pop("http_status", None)
        response = self.refusal(error, status if isinstance(status, int) else code_of(error).http_status)
        if isinstance(error, UnavailableError):
            response.headers.setdefault("Retry-After", str(_RETRY_SECONDS))
        if isinstance(error, UnauthenticatedError):
            response.headers["WWW-Authenticate"] = 'Bearer realm="keepline"'
        return response


def bearer(request: Request) -> str:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def content_type(request: Request) -> str:
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


def id_header(request: Request, name: str) -> str:
    """An id such as X-Session-Id, or "". It is read as UTF-8, so that it names the same session at every door."""
    try:
        value = request.headers.get(name, "").encode("latin-1").decode()
    except UnicodeError:
        raise InvalidError(f"{name} must be UTF-8 text") from None
    return limits.check_id(value, name, required=False)


async def read_body(request: Request, most: int, what: str, hold: Callable[[int], None] = lambda size: None) -> bytes:
    """`hold` is told the size of each piece as it arrives."""
    declared = request.headers.get("Content-Length", "")
    limits.at_most(int(declared) if declared.isdecimal() else 0, most, f"bytes in {what}")
    pieces, size = [], 0
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for piece in request.stream():
                size += len(piece)
                limits.at_most(size, most, f"bytes in {what}")
                hold(len(piece))
                pieces.append(piece)
    except (ClientDisconnect, TimeoutError):
        raise InvalidError("The request's body was cut short, or came too slowly.") from None
    return b"".join(pieces)
