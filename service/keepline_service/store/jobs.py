"""Leases on pending work. The session row is the queue."""

from datetime import datetime

import sqlalchemy as sa

from keepline_service.context.state import EARLIER
from keepline_service.store.database import Query, arg, sql
from keepline_service.store.schema import messages, sessions

s = sessions.c
LEASE_SECONDS = 15
DUE_TURNS = 40
_now = sa.func.now()


def _from_now(seconds: sa.ColumnElement[float]) -> sa.ColumnElement[datetime]:
    return _now + seconds * sql("interval '1 second'")


_LEASE = _from_now(sql(str(LEASE_SECONDS)))
_FREE = sa.and_(s.pending, s.leased_until <= _now)
_DUE = sa.or_(
    s.history_tokens - s.consolidated_tokens > s.due_tokens,
    s.last_turn - s.consolidated_turn > sql(str(DUE_TURNS)),
    # Part of the backlog has left the window. With no checkpoint the floor trails the log's end, which does not count.
    sa.and_(s.floor > s.consolidated_seq + sql("1"), s.floor <= s.last_seq - sql(str(EARLIER))),
    s.failures > sql("0"),
    s.updated_at <= _from_now(-arg("idle", sa.Float)),
)
_HELD = sa.and_(s.pk == arg("pk"), s.lease_epoch == arg("epoch"))
_JOB = (
    s.pk,
    s.tenant,
    s.id,
    s.user_id,
    s.lease_epoch,
    s.last_seq,
    s.consolidated_seq,
    s.failures,
    s.strikes,
    s.batch_limit,
)


def _claim(candidates: sa.Select[tuple[int]]) -> Query:
    free = candidates.with_for_update(key_share=True, skip_locked=True).correlate(None)
    claim = sa.update(sessions).where(s.pk == sa.any_(sa.func.array(free.scalar_subquery())))
    return Query(claim.values(lease_epoch=s.lease_epoch + sql("1"), leased_until=_LEASE).returning(*_JOB))


claim_due = _claim(sa.select(s.pk).where(_FREE, s.retry_at <= _now, _DUE).order_by(s.retry_at).limit(arg("limit")))
claim_one = _claim(sa.select(s.pk).where(_FREE, s.pk == arg("pk")))
renew = Query(sa.update(sessions).where(_HELD).values(leased_until=_LEASE))
# Locks the row for the transaction that stores a job's results.
hold = Query(sa.select(s.pk).where(_HELD).with_for_update(key_share=True))
release = Query(
    sa.update(sessions).where(_HELD).values(leased_until=_now, retry_at=_now, lease_epoch=s.lease_epoch + sql("1"))
)
advance = Query(
    sa.update(sessions)
    .where(_HELD)
    .values(
        consolidated_seq=arg("seq"),
        consolidated_turn=arg("turn"),
        consolidated_tokens=s.consolidated_tokens + arg("tokens"),
        failures=sql("0"),
        strikes=sql("0"),
        batch_limit=arg("next_limit"),
        last_error=sql("''"),
    )
)
# A provider's Retry-After extends the lease, so that an explicit Consolidate honours it too.
fail = Query(
    sa.update(sessions)
    .where(_HELD)
    .values(
        lease_epoch=s.lease_epoch + sql("1"),
        leased_until=_from_now(arg("retry_after", sa.Float)),
        retry_at=_from_now(arg("backoff", sa.Float)),
        failures=s.failures + sql("1"),
        strikes=arg("next_strikes"),
        batch_limit=arg("next_limit"),
        last_error=arg("error"),
    )
)
_WATERMARKS = (s.consolidated_seq, s.consolidated_tokens, s.indexed_seq, s.embedded_seq)
progress = Query(sa.select(*_WATERMARKS, s.lease_epoch).where(s.pk == arg("pk")))

# A caller may date a message in the past, so the session's own age bounds the wait.
_oldest = sa.select(messages.c.created_at).where(
    messages.c.session_pk == s.pk, messages.c.seq == s.consolidated_seq + sql("1")
)
_waited = sa.extract("epoch", _now - sa.func.greatest(_oldest.scalar_subquery(), s.created_at))
backlog = Query(
    sa.select(sa.func.count(), sa.func.coalesce(sa.func.max(_waited), sql("0")))
    .select_from(sessions)
    .where(s.pending, _DUE)
)
