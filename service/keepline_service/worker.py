"""The background worker. Any number of them share the work through Postgres."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

import asyncpg

from keepline_service import logs, metrics
from keepline_service.errors import ConflictError
from keepline_service.llm.failures import ModelError
from keepline_service.memory import embedding, erasure, indexing, recipes
from keepline_service.memory.consolidation import Job
from keepline_service.memory.core import Memory
from keepline_service.model import Ref
from keepline_service.store import jobs, postings, sessions, vectors
from keepline_service.store.database import TRANSIENT

_POLL_SECONDS = 0.5
_MEASURE_SECONDS = 10
# A long backlog goes back in the queue after this many batches, so that other sessions get their turn.
_BATCHES = 10
_REBUILT_AT_ONCE = 500


class Worker:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._tasks: set[asyncio.Task[None]] = set()
        self._rebuilding = False

    async def run(self) -> None:
        """Works until it is cancelled."""
        try:
            while True:
                await _survive("poll", self._poll())
                if len(self._tasks) >= self._memory.config.worker_concurrency:
                    await asyncio.wait(self._tasks, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _poll(self) -> None:
        memory, config = self._memory, self._memory.config
        free = config.worker_concurrency - len(self._tasks)
        if free > 0:
            for claim in await jobs.claim_due(memory.pool, idle=config.idle_seconds, limit=free):
                self._start("consolidate", Job(memory, claim).run(_BATCHES))
        if not self._rebuilding and (stale := await postings.to_rebuild(memory.pool, limit=_REBUILT_AT_ONCE)):
            self._start("index", self._rebuild([pk for (pk,) in stale]))
        # Embedding has room of its own, so that a hung extractor does not hold it up.
        free = 2 * config.worker_concurrency - len(self._tasks)
        if memory.embedder and free > 0:
            for (pk,) in await vectors.claim(memory.pool, limit=min(free, config.worker_concurrency)):
                self._start("embed", embedding.embed(memory, memory.embedder, pk, batches=_BATCHES))
        await recipes.expire(memory.pool, timedelta(days=config.record_days))
        for tenant, session_id, revision, expired in await sessions.review_expiry(memory.pool):
            if expired:
                with suppress(ConflictError):
                    await erasure.delete_session(memory, Ref(tenant, session_id), revision)

    async def _rebuild(self, pks: list[int]) -> None:
        self._rebuilding = True
        try:
            for pk in pks:
                await indexing.index(self._memory, pk)
        finally:
            self._rebuilding = False

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(_survive(name, work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _survive(name: str, work: Awaitable[None]) -> None:
    """The work stays pending in Postgres, so after any failure the worker has only to go on."""
    try:
        await work
    except ModelError as error:
        if name == "embed":
            metrics.worker_failures.labels("embedding").inc()
        logs.log.warning("model call failed", job=name, cause=str(error))
    except TRANSIENT as error:
        logs.log.warning("database unavailable", job=name, cause=type(error).__name__)
    except Exception as error:  # noqa: BLE001
        logs.fault(error, job=name)


async def measure(memory: Memory) -> None:
    """Keeps the gauges current. Servers run this too, so that the lag still shows when every worker is dead."""
    metrics.database_up.set_function(lambda: memory.pool.up)
    while True:
        with suppress(*TRANSIENT, asyncpg.PostgresError):
            ((count, lag),) = await jobs.backlog(memory.pool, idle=memory.config.idle_seconds)
            metrics.worker_backlog.set(count)
            metrics.worker_lag.set(float(lag))
        await asyncio.sleep(_MEASURE_SECONDS)
