"""What happens around every page: the checks, the key, the headers and the errors."""

import asyncio
from http import HTTPStatus
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from keepline_service.doors.errors import code_of, explain
from keepline_service.doors.http import Port
from keepline_service.errors import NotFoundError, UnauthenticatedError
from keepline_service.web.pages import PAGES
from keepline_service.web.params import Params
from keepline_service.web.questions import Questions
from keepline_service.web.rendering import render
from keepline_service.web.signin import Keyring
from keepline_service.web.visit import Visit

_PAGE_SECONDS = 20
_RETRY_SECONDS = 5
# In place of the words that a program is told.
_FAILURES = {
    500: "Keepline failed on this page. The server's log says where; please report it.",
    503: "Postgres is not answering. Reload this page in a moment.",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under "no-referrer", browsers would blank the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_STATIC = {
    f"/{name}": (kind, files("keepline_service.web").joinpath("static", name).read_bytes())
    for name, kind in (("style.css", "text/css"), ("icon.svg", "image/svg+xml"))
}
_READ = ("GET", "HEAD")
_METHODS = dict.fromkeys([*PAGES, *_STATIC], _READ) | {
    # A key or a trial question is posted, so that it stays out of histories and proxies' logs.
    "/trial": (*_READ, "POST"),
    "/sign-in": (*_READ, "POST"),
    "/sign-out": ("POST",),
}


class Inspector:
    """An ASGI application, which gets every path that no door has."""

    def __init__(self, port: Port) -> None:
        self._memory = port.calls.memory
        self._origins = port.origins
        self._keyring = Keyring(port.calls.gate)
        self._questions = Questions()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            async with asyncio.timeout(_PAGE_SECONDS):
                response = await self._respond(request)
        except Exception as error:  # noqa: BLE001
            response = _error_page(error, request)
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        path = request.scope["path"]
        if path not in _STATIC:
            self._origins.check_host(request)
            if request.method == "POST":
                self._origins.check_site(request)
        if path not in _METHODS:
            raise NotFoundError("There is no such page.")
        if request.method not in _METHODS[path]:
            response = _refusal(405, f"The inspector only reads. This page takes {', '.join(_METHODS[path])}.")
            response.headers["Allow"] = ", ".join(_METHODS[path])
            return response
        if path in _STATIC:
            return Response(_STATIC[path][1], media_type=_STATIC[path][0])
        if path == "/sign-in":
            return await self._keyring.sign_in(request)
        if path == "/sign-out":
            return self._keyring.sign_out(request)
        try:
            tenant, signed_in = await self._keyring.tenant(request)
        except UnauthenticatedError as error:
            return self._keyring.ask(request, error)
        params, posted = await Params.of(request), request.method == "POST"
        return await PAGES[path](Visit(self._memory, tenant, signed_in, params, posted, self._questions))


def _error_page(error: Exception, request: Request) -> Response:
    page = request.scope["path"] if request.scope["path"] in _METHODS else "http"
    told = explain(error, page)
    status = code_of(told).http_status
    response = _refusal(status, _FAILURES.get(status) or str(told).removesuffix(" Nothing was stored."))
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    return response


def _refusal(status: int, message: str) -> Response:
    return render("error", status, code=status, phrase=HTTPStatus(status).phrase, message=message)
