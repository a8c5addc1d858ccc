"""Keeps a record of each build for the inspector and the metrics, off the request path."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import asdict

from keepline_service import logs, metrics
from keepline_service.context.output import Built
from keepline_service.context.recipe import Recipe
from keepline_service.context.report import Report
from keepline_service.memory import recipes
from keepline_service.memory.recipes import Record
from keepline_service.memory.session import Session
from keepline_service.model import Ref
from keepline_service.store import audit, database, usage
from keepline_service.store.pool import Pool

_FLUSH_SECONDS = 0.25
_MAX_RECORDS, _MAX_REFUSALS = 10_000, 100
# Each record of a transaction may take a lock, and Postgres has room for a few thousand in all.
_STORED_AT_ONCE = 200


class Recorder:
    """Best effort: a crash or an outage loses the last records, never a message."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queue: deque[Record] = deque(maxlen=_MAX_RECORDS)
        # Counted already, but their lock was taken.
        self._waiting: list[Record] = []
        self._refused: deque[Ref] = deque(maxlen=_MAX_REFUSALS)

    def add(self, session: Session, built: Built) -> None:
        tail = built.layout.tail
        self._queue.append(
            Record(
                session_pk=session.pk,
                tenant=session.ref.tenant,
                user_id=session.user_id,
                rewinds=session.rewinds,
                user_revision=tail.user_revision,
                turn=tail.last_turn,
                built_at=datetime.now(UTC),
                report=built.report,
                recipe=Recipe.of(built),
                body=built.body,
            )
        )

    def add_refusal(self, ref: Ref) -> None:
        """Marks a session that ran out of budget, so that an alert can be traced to it."""
        self._refused.append(ref)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async def loop() -> None:
            while True:
                await asyncio.sleep(_FLUSH_SECONDS)
                try:
                    await self.flush()
                except Exception as error:  # noqa: BLE001
                    logs.fault(error, job="record builds")

        task = asyncio.create_task(loop())
        try:
            yield
        finally:
            task.cancel()
            await self.flush()

    async def flush(self) -> None:
        with suppress(*database.TRANSIENT):
            while self._refused:
                ref = self._refused.pop()
                await audit.note_refusal(self._pool, tenant=ref.tenant, id=ref.id)
        batch = list(self._queue)
        self._queue.clear()
        _observe([record.report for record in batch])
        records, self._waiting = self._waiting[-_MAX_RECORDS:] + batch, []
        with suppress(*database.TRANSIENT):
            if batch:
                await usage.add(self._pool, [usage.of_context(one.session_pk, one.report) for one in batch])
            for first in range(0, len(records), _STORED_AT_ONCE):
                self._waiting += await recipes.store(self._pool, records[first : first + _STORED_AT_ONCE])


def _observe(reports: list[Report]) -> None:
    zones: Counter[str] = Counter()
    omitted: Counter[tuple[str, str]] = Counter()
    for report in reports:
        tokens = report.tokens
        zones.update(asdict(tokens))
        omitted.update({(omission.subject, omission.effect) for omission in report.omissions})
        metrics.budget_pressure.observe((tokens.pinned + tokens.tools + tokens.facts + tokens.state) / report.budget)
    metrics.builds.inc(len(reports))
    metrics.steps.inc(sum(report.stepped for report in reports))
    metrics.uncovered.inc(sum(report.uncovered_messages > 0 for report in reports))
    for zone, count in zones.items():
        metrics.context_tokens.labels(zone).inc(max(count, 0))
    for labels, count in omitted.items():
        metrics.omissions.labels(*labels).inc(count)
