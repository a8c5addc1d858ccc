"""The HTTP server: its socket, its TLS and its log."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

import uvicorn

from keepline_service import logs
from keepline_service.config import Config
from keepline_service.doors.calls import Calls
from keepline_service.errors import SetupError
from keepline_service.web.routes import application

# Room for the longest session id and search, at twelve bytes a character once they are percent-encoded.
_HEAD_BYTES = 64 * 1024
_GRACE_SECONDS = 10
# Longer than clients and load balancers keep an idle connection, so that none is closed under a new request.
_IDLE_SECONDS = 620


@asynccontextmanager
async def serving(config: Config, calls: Calls | None, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port. On the way out, requests that have begun are allowed to finish."""
    tls = _tls(config)
    logger = logging.getLogger("uvicorn.error")
    logger.handlers, logger.propagate = [_Discreet()], False
    async with application(calls, host) as app:
        settings = uvicorn.Config(
            app,
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.WARNING,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            h11_max_incomplete_event_size=_HEAD_BYTES,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        settings.load()
        settings.ssl = tls
        server, sockets = _Server(settings), _listen(host, port)
        running = asyncio.create_task(server.serve(sockets))
        try:
            yield sockets[0].getsockname()[1]
        finally:
            server.should_exit = True
            await running
            # Requests that outlasted the grace have been cancelled, and may still have something to store.
            if cancelled := server.server_state.tasks:
                await asyncio.wait(cancelled, timeout=_GRACE_SECONDS)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process handles signals itself, since it has more than this server to stop."""
        yield


def _listen(host: str, port: int) -> list[socket.socket]:
    """A socket for each address of the host, all on one port."""
    sockets = []
    try:
        with ExitStack() as on_failure:
            for family, *_, address in dict.fromkeys(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)):
                listener = on_failure.enter_context(socket.create_server((address[0], port), family=family))
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                port = listener.getsockname()[1]
                sockets.append(listener)
            on_failure.pop_all()
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0].lower()
        raise SetupError(f"cannot listen on {host}:{port}: {cause}. Choose another with --http-port.") from None
    return sockets


def _tls(config: Config) -> ssl.SSLContext | None:
    if not (config.tls_cert and config.tls_key):
        return None
    # Not `create_default_context`, which could let the system's authorities vouch for clients.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password given, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError:
        raise SetupError("KEEPLINE_TLS_CERT and KEEPLINE_TLS_KEY must be a matching, unencrypted PEM pair") from None
    if config.tls_client_ca:
        try:
            context.load_verify_locations(config.tls_client_ca)
        except OSError:
            raise SetupError("KEEPLINE_TLS_CLIENT_CA must be a PEM file of certificates") from None
        context.verify_mode = ssl.CERT_REQUIRED
    return context


class _Discreet(logging.Handler):
    """An exception in uvicorn's own records may quote the request, key and all."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if error is None or isinstance(error, OSError | asyncio.CancelledError):
            logs.log.debug("unreadable http request", cause=type(error).__name__)
        else:
            logs.fault(error, method="http")
