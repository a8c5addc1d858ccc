"""Connections to Postgres."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import asyncpg

from keepline_service.errors import SetupError
from keepline_service.store.database import TRANSIENT, Db, Row
from keepline_service.store.pulse import Pulse
from keepline_service.store.url import connect_options

# Every statement is an index probe. A plan that was cached while a table was small would go on scanning it.
# Left to choose, Postgres plans a statement anew for its first five calls on a connection, and some for every call.
_PLANNER = {"enable_seqscan": "off", "jit": "off", "plan_cache_mode": "force_generic_plan"}
_SOURCE_OF_SETTINGS = "SELECT source FROM pg_settings WHERE name = 'enable_seqscan'"
# By default asyncpg prepares a statement of over 15 KB anew for each call, and those take the longest to plan.
_NAMED: dict[str, Any] = {"statement_cache_size": 256, "max_cacheable_statement_size": 0, "server_settings": _PLANNER}
_UNNAMED: dict[str, Any] = {"statement_cache_size": 0}
_STATEMENT_SECONDS, _CLOSE_SECONDS = 120, 5


class Pool:
    """asyncpg's pool, which also tells the pulse whenever Postgres has answered."""

    def __init__(self, pool: "asyncpg.Pool[Row]", pulse: Pulse) -> None:
        self._pool, self._pulse = pool, pulse

    @property
    def up(self) -> bool:
        """Whether Postgres has answered in the last few seconds."""
        return self._pulse.up

    async def fetch(self, query: str, *args: Any) -> list[Row]:
        rows: list[Row] = await self._pool.fetch(query, *args)
        self._pulse.heard = True
        return rows

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        async with self._pool.acquire() as connection, connection.transaction():
            yield connection
        self._pulse.heard = True

    async def close(self) -> None:
        """A database that has stopped answering must not hold up a shutdown."""
        with suppress(*TRANSIENT):
            await asyncio.wait_for(self._pool.close(), _CLOSE_SECONDS)


@asynccontextmanager
async def connect(url: str, size: int) -> AsyncIterator[Pool]:
    async with AsyncExitStack() as stack:
        try:
            options = connect_options(url)
            first, direct = await _first_connection(options)
            stack.callback(first.terminate)
            pulse = Pulse(first, options)
            # Behind a pooler a named statement is lost. Each is planned anew there, so it needs no settings.
            tuning = _NAMED if direct else _UNNAMED
            pool = Pool(await _open(size, connect=pulse.connect, **options, **tuning), pulse)
        except (OSError, ValueError, asyncpg.PostgresError) as error:
            cause = str(error) or "timed out"
            if isinstance(error, ssl.SSLCertVerificationError):
                cause += ". Name the authority that signed the server's certificate with sslrootcert"
            raise SetupError(f"cannot connect to Postgres; check KEEPLINE_DATABASE_URL: {cause}") from None
        stack.push_async_callback(pool.close)
        stack.callback(asyncio.create_task(pulse.run()).cancel)
        yield pool


async def _first_connection(options: dict[str, Any]) -> tuple[Any, bool]:
    """A connection, and whether it leads straight to Postgres. A pooler refuses the settings, or drops them."""
    try:
        connection = await asyncpg.connect(**options, **_UNNAMED, server_settings=_PLANNER)
    except asyncpg.ProtocolViolationError:
        return await asyncpg.connect(**options), False
    try:
        source = await connection.fetchval(_SOURCE_OF_SETTINGS, timeout=options["timeout"])
    except BaseException:
        connection.terminate()
        raise
    return connection, source == "client"


async def _open(size: int, **options: Any) -> "asyncpg.Pool[Row]":
    async def keep_state(_: object) -> None:
        """Keepline changes nothing on a connection, so it skips the pool's reset statement."""

    limits: dict[str, Any] = {"command_timeout": _STATEMENT_SECONDS, "max_cached_statement_lifetime": 0}
    return await asyncpg.create_pool(min_size=1, max_size=size, reset=keep_state, **limits, **options)
