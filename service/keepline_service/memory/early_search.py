"""Starts a turn's search while its message is being stored, which is time that the process would spend waiting."""

import asyncio

from keepline_service.memory.core import Memory
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.recalling import Matches, find_matches
from keepline_service.memory.session import Overrides


class EarlySearch:
    """The search uses the cached session, so it is stopped before the session's lock is released."""

    def __init__(self, memory: Memory, overrides: Overrides) -> None:
        self._memory, self._overrides = memory, overrides
        self.task: asyncio.Task[Matches | None] | None = None

    def start(self, pending: PendingWrite) -> None:
        """Does nothing unless the build is likely to ask for recall. The task runs once the write has been sent."""
        session, new = pending.session, pending.rows.messages
        if not new or new[-1].role != "user":
            return
        config = session.config(self._overrides)
        hides_something = pending.tail.history_tokens > config.room or pending.tail.floor > 1
        if config.recalls and (hides_something or session.takes_from_others):
            self.task = asyncio.create_task(find_matches(self._memory, session, pending.tail))

    async def stop(self) -> None:
        task, self.task = self.task, None
        if task and task.cancel():
            await asyncio.wait([task])
        if task and not task.cancelled():
            # If it failed, the build has raised that already, or had no use for the result.
            task.exception()

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
