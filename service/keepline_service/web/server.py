"""The HTTP server: its socket, its TLS and its log."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client.aiohttp import make_aiohttp_handler

from keepline_service import logs
from keepline_service.config import Config
from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.web.inspector import Inspector

# Room for the longest session id and search, at twelve bytes a character once they are percent-encoded.
_LINE_BYTES = 32 * 1024
_FORM_BYTES = 256 * 1024


@asynccontextmanager
async def serving(memory: Memory, gate: Gate | None, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port. Without a gate, as in a worker, it serves only the metrics."""
    tls = _tls(memory.config)
    app = web.Application(client_max_size=_FORM_BYTES)
    app.router.add_get("/metrics", make_aiohttp_handler())
    if gate:
        app.router.add_route("*", "/{path:(?s:.*)}", Inspector(memory, gate, host).handle)
    logger = logging.Logger("keepline.http", logging.WARNING)
    logger.addHandler(_Discreet())
    runner = web.AppRunner(app, access_log=None, logger=logger, shutdown_timeout=5, max_line_size=_LINE_BYTES)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise SetupError(
                f"cannot listen on {host}:{port}: {error.strerror}. Choose another with --http-port."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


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
    """aiohttp's own records quote the request that it could not read, key and all."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if error is None or isinstance(error, HttpProcessingError | web.RequestPayloadError | OSError):
            logs.log.debug("unreadable http request", cause=type(error).__name__)
        else:
            logs.fault(error, method="http")
