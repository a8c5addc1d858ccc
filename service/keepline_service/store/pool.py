"""Connections to Postgres."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from keepline_service.errors import SetupError
from keepline_service.store.database import TRANSIENT, Db, Row

# Every statement is an index probe. A plan that was cached while a table was small would go on scanning it.
_PLANNER = {"enable_seqscan": "off", "jit": "off"}


class Pool:
    """asyncpg's pool, with one connection kept at hand: giving one back costs half as much as a statement."""

    def __init__(self, pool: "asyncpg.Pool[Row]") -> None:
        self._pool = pool
        self._at_hand: Any = None

    async def fetch(self, query: str, *args: Any) -> list[Row]:
        connection = self._take() or await self._pool.acquire()
        try:
            rows: list[Row] = await connection.fetch(query, *args)
            if self._at_hand is None:
                self._at_hand, connection = connection, None
            return rows
        finally:
            if connection:
                await self._pool.release(connection)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        connection = self._take() or await self._pool.acquire()
        try:
            async with connection.transaction():
                yield connection
        finally:
            await self._pool.release(connection)

    async def close(self) -> None:
        """A database that has stopped answering must not hold up a shutdown."""
        with suppress(*TRANSIENT):
            if connection := self._take():
                await self._pool.release(connection)
            await asyncio.wait_for(self._pool.close(), 5)

    def _take(self) -> Any:
        connection, self._at_hand = self._at_hand, None
        try:
            return connection if connection and not connection.is_closed() else None
        except asyncpg.InterfaceError:
            # The pool takes back a connection that the server has closed.
            return None


@asynccontextmanager
async def connect(url: str, size: int) -> AsyncIterator[Pool]:
    try:
        try:
            pool = await _open(url, size, statement_cache_size=256, server_settings=_PLANNER)
        except asyncpg.ProtocolViolationError:
            # PgBouncer refuses the settings. It plans each statement anew, so it does not need them.
            pool = await _open(url, size, statement_cache_size=0)
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        cause = str(error) or "timed out"
        raise SetupError(f"cannot connect to Postgres; check KEEPLINE_DATABASE_URL: {cause}") from None
    try:
        yield pool
    finally:
        await pool.close()


async def _open(url: str, size: int, **options: Any) -> Pool:
    async def keep_state(_: object) -> None:
        """Keepline changes nothing on a connection, so it skips the pool's reset statement."""

    limits: dict[str, Any] = {"timeout": 5, "command_timeout": 120, "max_cached_statement_lifetime": 0}
    return Pool(await asyncpg.create_pool(url, min_size=1, max_size=size, reset=keep_state, **limits, **options))
