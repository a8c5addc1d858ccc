"""Finds a request's key: in its Authorization header, or behind the cookie that signing in gave it."""

import re
import secrets

from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import Response

from keepline_service.doors.http import bearer
from keepline_service.errors import UnauthenticatedError
from keepline_service.memory.access import Gate
from keepline_service.web.params import Params
from keepline_service.web.rendering import render

_LIFETIME_SECONDS = 12 * 3600
_TICKETS_KEPT = 10_000
_ADDRESS_CHARS = 40_000
_OWN_PAGE = re.compile(r"/(?!sign-)[a-z]*(?:\?[!-~]*)?")


class Keyring:
    """A browser sends a cookie to every port of a host, so the cookie is a ticket and the key stays here."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._keys: TTLCache[str, str] = TTLCache(_TICKETS_KEPT, _LIFETIME_SECONDS)

    async def tenant(self, request: Request) -> tuple[str, bool]:
        """The tenant, and whether it came from signing in. The gate is always asked, so revoking works."""
        given = bearer(request)
        held = "" if given else self._keys.get(_ticket(request), "")
        return await self._gate.tenant(given or held), bool(held)

    def ask(self, request: Request, error: UnauthenticatedError) -> Response:
        tried = bearer(request) or self._keys.pop(_ticket(request), "")
        return _form(_target(request), str(error) if tried else "")

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return _redirect("/")
        form = await Params.of_form(request)
        key, back = form.text("key").strip(), form.text("back", _ADDRESS_CHARS)
        try:
            await self._gate.tenant(key)
        except UnauthenticatedError as error:
            return _form(back, str(error))
        self._keys.pop(_ticket(request), None)
        ticket = secrets.token_urlsafe(32)
        self._keys[ticket] = key
        response = _redirect(back)
        # Behind a proxy that ends TLS, only the Origin tells that the browser uses it.
        secure = request.scope["scheme"] == "https" or request.headers.get("Origin", "").startswith("https://")
        response.set_cookie(_cookie(request), ticket, httponly=True, samesite="lax", secure=secure)
        return response

    def sign_out(self, request: Request) -> Response:
        self._keys.pop(_ticket(request), None)
        response = _redirect("/")
        response.delete_cookie(_cookie(request))
        return response


def _cookie(request: Request) -> str:
    """Named for the port, so that two servers on one host do not sign each other out."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"keepline-{port}" if port.isdecimal() else "keepline"


def _ticket(request: Request) -> str:
    return request.cookies.get(_cookie(request), "")


def _target(request: Request) -> str:
    return f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")


def _own(target: str) -> str:
    return target if _OWN_PAGE.fullmatch(target) else "/"


def _redirect(target: str) -> Response:
    return Response(status_code=303, headers={"Location": _own(target)})


def _form(back: str, problem: str) -> Response:
    response = render("sign_in", 401, back=_own(back), problem=problem)
    response.headers["WWW-Authenticate"] = 'Bearer realm="keepline"'
    return response
