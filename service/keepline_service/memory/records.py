"""Keeps each build's report for the inspector and the metrics, off the request path."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import asdict

from keepline_service import logs, metrics
from keepline_service.context.report import Report
from keepline_service.formats import to_json
from keepline_service.model import Ref
from keepline_service.store import audit, database, usage
from keepline_service.store.pool import Pool

_INTERVAL = 0.25
_QUEUE = 10_000


class Recorder:
    """Best effort: a crash or an outage loses the last records, never a message."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queue: deque[tuple[int, int, int, Report]] = deque(maxlen=_QUEUE)
        self._refused: deque[Ref] = deque(maxlen=100)

    def add(self, session_pk: int, rewinds: int, turn: int, report: Report) -> None:
        self._queue.append((session_pk, rewinds, turn, report))

    def add_refusal(self, ref: Ref) -> None:
        """Marks a session that ran out of budget, so that an alert can be traced to it."""
        self._refused.append(ref)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async def loop() -> None:
            while True:
                await asyncio.sleep(_INTERVAL)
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
        if not self._queue:
            return
        batch = list(self._queue)
        self._queue.clear()
        _observe([report for *_, report in batch])
        now = datetime.now(UTC)
        rows = {
            (pk, report.last_seq): {
                "session_pk": pk,
                "last_seq": report.last_seq,
                "turn": turn,
                "input_tokens": report.tokens.total,
                "history_tokens": report.history_tokens,
                "built_at": now,
                "report": report,
                "rewinds": rewinds,
            }
            for pk, rewinds, turn, report in batch
        }
        with suppress(*database.TRANSIENT):
            await usage.add(self._pool, [usage.of_context(pk, report) for pk, _, _, report in batch])
            await audit.add_builds(self._pool, builds=to_json([rows[key] for key in sorted(rows)]))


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
