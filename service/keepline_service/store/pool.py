"""Connections to Postgres."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import asyncpg

from keepline_service.errors import SetupError
from keepline_service.store.database import TRANSIENT, Db, Row
from keepline_service.store.grouping import Groups

# Every statement is an index probe. A plan that was cached while a table was small would go on scanning it.
_PLANNER = {"enable_seqscan": "off", "jit": "off"}
_AT_HAND_SECONDS = 5


class Pool:
    """asyncpg's pool, with idle connections kept at hand: giving one back costs half as much as a statement."""

    def __init__(self, pool: "asyncpg.Pool[Row]") -> None:
        self._pool = pool
        self._at_hand: list[tuple[Any, float]] = []
        self._waiting = 0
        self.groups = Groups(partial(self._run, "fetchmany"))

    def fetch(self, query: str, *args: Any) -> Awaitable[list[Row]]:
        return self._run("fetch", query, *args)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        connection = self._take() or await self._acquire()
        try:
            async with connection.transaction():
                yield connection
        finally:
            await self._pool.release(connection)

    async def close(self) -> None:
        """A database that has stopped answering must not hold up a shutdown."""
        self._waiting += 1
        with suppress(*TRANSIENT):
            while connection := self._take():
                await self._pool.release(connection)
            await asyncio.wait_for(self._pool.close(), 5)

    async def _run(self, method: str, *args: Any) -> list[Row]:
        connection = self._take() or await self._acquire()
        try:
            rows: list[Row] = await getattr(connection, method)(*args)
            if not self._waiting:
                self._at_hand.append((connection, now := time.monotonic()))
                # One that is not needed goes back, so that the pool closes it before a firewall forgets it.
                connection = self._take(0) if self._at_hand[0][1] < now - _AT_HAND_SECONDS else None
            return rows
        finally:
            if connection:
                await self._pool.release(connection)

    async def _acquire(self) -> Any:
        self._waiting += 1
        try:
            return await self._pool.acquire()
        finally:
            self._waiting -= 1

    def _take(self, position: int = -1) -> Any:
        while self._at_hand:
            connection, _ = self._at_hand.pop(position)
            try:
                if not connection.is_closed():
                    return connection
                connection.terminate()
            except asyncpg.InterfaceError:
                pass  # The pool has already taken it back.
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
