"""The connection to the model's server. Nothing of a caller's headers goes there, and so never Keepline's key."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import aiohttp

from keepline_service import limits
from keepline_service.config import Config
from keepline_service.errors import ServiceError

_CONNECT_SECONDS = 10
_PASSED_HEADERS = ("content-type", "retry-after", "x-should-retry", "x-request-id", "x-ratelimit-", "openai-")


class UpstreamError(ServiceError):
    reason = "UPSTREAM_UNAVAILABLE"


@dataclass(frozen=True, slots=True)
class Answer:
    _response: aiohttp.ClientResponse

    @property
    def status(self) -> int:
        return self._response.status

    @property
    def is_stream(self) -> bool:
        return self.status == 200 and self._response.content_type == "text/event-stream"

    @property
    def headers(self) -> dict[str, str]:
        named = ((name.lower(), value) for name, value in self._response.headers.items())
        return {name: value for name, value in named if name.startswith(_PASSED_HEADERS) and value.isascii()}

    async def next_piece(self) -> bytes:
        """Empty at the end."""
        with _explained():
            piece = await self._response.content.readany()
        if self._response.content.total_bytes > limits.REQUEST_BYTES:
            raise UpstreamError(f"The upstream's reply is past {limits.REQUEST_BYTES:,} bytes.", http_status=502)
        return piece

    async def read(self) -> bytes:
        pieces = []
        while piece := await self.next_piece():
            pieces.append(piece)
        return b"".join(pieces)


class Upstream:
    def __init__(self, config: Config, client: aiohttp.ClientSession) -> None:
        self._client = client
        self._base_url = config.upstream_base_url.rstrip("/")
        key = config.upstream_api_key.get_secret_value()
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    @asynccontextmanager
    async def call(self, path: str, body: bytes | None = None) -> AsyncIterator[Answer]:
        """Leaving early closes the connection, which tells the model to stop."""
        method, url = "GET" if body is None else "POST", f"{self._base_url}/{path}"
        with _explained():
            # A redirect could take the conversation to a server that the settings do not name.
            response = await self._client.request(method, url, data=body, headers=self._headers, allow_redirects=False)
        try:
            if 300 <= response.status < 400:
                raise UpstreamError("The upstream redirects. Check KEEPLINE_UPSTREAM_BASE_URL.", http_status=502)
            yield Answer(response)
        finally:
            response.release()


@asynccontextmanager
async def connect(config: Config) -> AsyncIterator[Upstream]:
    async with aiohttp.ClientSession(
        # The server's own limit on calls is the only one. Cookies would pass from one tenant to another.
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=config.upstream_timeout),
    ) as client:
        yield Upstream(config, client)


@contextmanager
def _explained() -> Iterator[None]:
    """The library's own words would name the upstream's address."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
        message = "Keepline cannot connect to the upstream. Check KEEPLINE_UPSTREAM_BASE_URL."
        raise UpstreamError(message, http_status=502) from None
    except TimeoutError:
        raise UpstreamError("The upstream was silent for KEEPLINE_UPSTREAM_TIMEOUT seconds.", http_status=504) from None
    except (aiohttp.ClientError, OSError):
        raise UpstreamError("The upstream broke off its reply.", http_status=502) from None
