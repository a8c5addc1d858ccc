"""The HTTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory


@asynccontextmanager
async def serving(memory: Memory, gate: Gate | None, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port. Without a gate, as in a worker, it serves only the metrics."""
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise SetupError(
                f"cannot listen on {host}:{port}: {error.strerror}. Choose another with --http-port."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
