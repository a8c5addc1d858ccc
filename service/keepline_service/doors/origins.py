"""Keeps other sites out. Without keys, this is all that stands between a web page and the conversations."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.requests import Request

from keepline_service.doors.errors import ForeignError

_LONGEST_NAME = 255
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]{1,5})?", re.A)


class Origins:
    def __init__(self, hosts: Iterable[str]) -> None:
        self._names = {"localhost"} | {_name(host) or host.lower() for host in hosts if host}

    def check_host(self, request: Request) -> None:
        # A site can point its own name at 127.0.0.1, but then that name is in the Host header.
        name = _name(request.headers.get("Host", ""))
        if name not in self._names and not _is_loopback(name):
            shown = name[:_LONGEST_NAME]
            raise ForeignError(
                f"Keepline does not answer to the host name “{shown}”. If that name is yours, add it to "
                f"the server's settings: KEEPLINE_HTTP_HOSTS='[\"{shown or 'keepline.example.com'}\"]'"
            )

    def check_site(self, request: Request) -> None:
        if not _is_ours(request, request.headers.get("Host", "")):
            raise ForeignError("This request was sent from another site.")


def _name(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_ours(request: Request, host: str) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS and on loopback. Other programs send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is None or origin.partition("://")[2].lower() == host.lower()
