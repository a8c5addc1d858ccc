"""Notices when Postgres stops answering, and ends the calls that wait for it."""

import asyncio
from typing import Any
from weakref import WeakSet

import asyncpg

from keepline_service.store.database import TRANSIENT

_BEAT_SECONDS = 1
# Counted in beats, so that a pause of this process is not taken for a silence of Postgres.
_SILENT_BEATS = 5


class Pulse:
    """Asks on a connection of its own, since a busy pool or a slow statement says nothing about the server."""

    def __init__(self, connection: Any, options: dict[str, Any]) -> None:
        self.up = True
        # The pool sets this whenever Postgres answers it.
        self.heard = False
        self._hung = False
        self._own, self._options = connection, options
        self._others: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **options: Any) -> Any:
        """A connection for the pool. While Postgres hangs, a caller is refused at once."""
        if self._hung:
            raise ConnectionError("Postgres is not answering")
        connection = await asyncpg.connect(*args, **options)
        self._others.add(connection)
        return connection

    async def run(self) -> None:
        """Watches until it is cancelled."""
        try:
            while True:
                await asyncio.sleep(_BEAT_SECONDS)
                await self._check()
        finally:
            self._own.terminate()

    async def _check(self) -> None:
        self.heard = False
        question = asyncio.create_task(self._ask())
        try:
            for _ in range(_SILENT_BEATS):
                await asyncio.wait([question], timeout=_BEAT_SECONDS)
            answer = question.result() if question.done() else None
        finally:
            question.cancel()
        self.up = bool(answer) or self.heard
        self._hung = answer is None and not self.heard
        if not answer:
            self._own.terminate()
        if self._hung:
            # Cancelling a statement needs the server's help, so only closing its connection ends the wait.
            for connection in list(self._others):
                connection.terminate()

    async def _ask(self) -> bool | None:
        """True for an answer, False for a refusal, and None for silence."""
        try:
            if self._own.is_closed():
                self._own = await asyncpg.connect(**self._options)
            await self._own.execute("SELECT 1")
        except TimeoutError:
            return None
        except (*TRANSIENT, asyncpg.PostgresError):
            return False
        return True
