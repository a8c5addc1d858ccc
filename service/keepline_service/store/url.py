"""Reads the options of a libpq URL that asyncpg would pass on to Postgres, which refuses them."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from keepline_service.errors import SetupError

_CONNECT_SECONDS = 5
# The pool finds a dead link by itself, and sooner than TCP would.
_NOT_NEEDED = ("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count")
_DEMANDS = ("disable", "prefer", "require")


def connect_options(url: str) -> dict[str, Any]:
    """The keywords of `asyncpg.connect`. A safeguard that the URL requires is met or refused, never dropped."""
    place, _, query = url.partition("?")
    options = dict(parse_qsl(query, strict_parsing=bool(query)))
    for name in _NOT_NEEDED:
        options.pop(name, None)
    timeout = options.pop("connect_timeout", "0")
    if not timeout.isdecimal():
        raise _refusal("connect_timeout must be a whole number of seconds")
    if _take_demand(options, "gssencmode") == "require":
        raise _refusal("Keepline has no GSSAPI encryption. Replace gssencmode=require with sslmode=verify-full")
    if _take_demand(options, "channel_binding") == "require":
        _verify_the_server(place, options)
    if options.get("sslrootcert") == "system":
        _trust_the_system(options)
    dsn = f"{place}?{urlencode(options, quote_via=quote)}" if options else place
    return {"dsn": dsn, "timeout": int(timeout) or _CONNECT_SECONDS}


def _take_demand(options: dict[str, str], name: str) -> str:
    if (demand := options.pop(name, "prefer")) not in _DEMANDS:
        raise _refusal(f"{name} must be one of {', '.join(_DEMANDS)}")
    return demand


def _verify_the_server(place: str, options: dict[str, str]) -> None:
    """asyncpg has no channel binding. Checking the server's certificate and name shuts out the same impostor."""
    hosts = unquote(urlsplit(place).netloc.rpartition("@")[2]) or options.get("host") or os.environ.get("PGHOST", "")
    if options.get("sslmode") == "disable" or any(host[:1] in "/:" for host in hosts.split(",")):
        raise _refusal("channel_binding=require needs TLS, which a local socket and sslmode=disable do not have")
    options["sslmode"] = "verify-full"
    if not os.environ.get("PGSSLROOTCERT") and not Path("~/.postgresql/root.crt").expanduser().exists():
        options.setdefault("sslrootcert", "system")


def _trust_the_system(options: dict[str, str]) -> None:
    # Anyone can get some certificate from a public authority, so libpq too insists on checking the name.
    if options.setdefault("sslmode", "verify-full") != "verify-full":
        raise _refusal("sslrootcert=system needs sslmode=verify-full")
    if not (authorities := ssl.get_default_verify_paths().cafile):
        raise _refusal("this system has no file of trusted authorities; name one with sslrootcert")
    options["sslrootcert"] = authorities


def _refusal(problem: str) -> SetupError:
    return SetupError(f"KEEPLINE_DATABASE_URL: {problem}")
