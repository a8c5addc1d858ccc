"""Group commit: writes that are ready at the same moment share one round trip and one flush to disk."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import asyncpg

from keepline_service.store.database import TRANSIENT, Row

_Group = dict[int, tuple[list[Any], "asyncio.Future[Row | None]"]]


class Groups:
    """No write waits for company: a group is what has joined by the event loop's next round."""

    def __init__(self, fetch_many: Callable[[str, list[list[Any]]], Awaitable[list[Row]]]) -> None:
        self._fetch_many = fetch_many
        self._forming: dict[str, _Group] = {}
        self._sending: set[asyncio.Task[None]] = set()
        # The writes under way. One that has no other beside it needs no group.
        self.writes = 0

    def join(self, query: str, args: list[Any], key: int) -> "asyncio.Future[Row | None]":
        """The row whose first column is `key`, or None if this write stored nothing.

        A group is one transaction, so `query` must skip a locked row instead of waiting for it.
        """
        if query not in self._forming:
            self._forming[query] = {}
            task = asyncio.create_task(self._send(query))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        answer = asyncio.get_running_loop().create_future()
        self._forming[query][key] = (args, answer)
        return answer

    async def _send(self, query: str) -> None:
        group = self._forming.pop(query)
        rows: list[Row] = []
        failure = None
        try:
            rows = await self._fetch_many(query, [args for args, _ in group.values()])
        except Exception as error:  # noqa: BLE001
            # What Postgres refused is rolled back, and one write's fault must not fail the others.
            refused = isinstance(error, asyncpg.PostgresError) and not isinstance(error, TRANSIENT)
            failure = None if refused else error
        found = {row[0]: row for row in rows}
        for key, (_, answer) in group.items():
            if answer.cancelled():
                continue
            if failure:
                answer.set_exception(failure)
            else:
                answer.set_result(found.get(key))
