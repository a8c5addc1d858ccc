"""What the reply check reads to tell whether a payout stands: the operator's facts, and staff and tool messages."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from keepline_service.model import Fact, Message
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db, Query, arg, sql
from keepline_service.store.schema import facts, messages, sessions
from keepline_service.store.sessions import OF_USER

f, m, s = facts.c, messages.c, sessions.c
_OTHER_SESSIONS = sa.select(s.pk).where(OF_USER, s.pk != arg("pk")).correlate(None)


def _newest_facts(*where: Any) -> sa.Select[Any]:
    # Numbers and names that the rules took from a staff message say nothing of a payout.
    can_decide = sa.or_(f.extractor != sql("'rules'"), f.kind != sql("'entity'"))
    found = sa.select(facts).where(f.source == sql("'operator'"), can_decide, *where)
    return found.order_by(f.session_pk.desc(), f.id.desc()).limit(arg("limit"))


_first = sa.union_all(
    _newest_facts(f.session_pk == arg("pk")),
    _newest_facts(f.session_pk.in_(_OTHER_SESSIONS), f.scope == sql("'user'")),
).subquery()
_found = sa.select(_first).cte("found", recursive=True)
_found = _found.union(
    sa.select(facts).where(f.session_pk == _found.c.successor_session_pk, f.id == _found.c.successor_id)
)
# PutFact writes no message, but ids rise: such a fact came after the message of every fact before it.
_latest_before = sa.select(sa.func.max(f.origin_seq)).where(f.session_pk == _found.c.session_pk, f.id <= _found.c.id)
_seq = sa.case((_found.c.extractor == sql("'operator'"), _latest_before.scalar_subquery()), else_=_found.c.origin_seq)
_placed = sa.select(_found, _seq.label("seq")).subquery()
_said_at = sa.select(m.created_at).where(m.session_pk == _placed.c.session_pk, m.seq == _placed.c.seq)
_opened_at = sa.select(s.created_at).where(s.pk == _placed.c.session_pk)
_facts = Query(sa.select(_placed, sa.func.coalesce(_said_at.scalar_subquery(), _opened_at.scalar_subquery())))

# In every format, a message by staff or with a call or a result has one of these words in its JSON.
_NOT_CHAT = sa.or_(m.role.not_in([sql("'user'"), sql("'assistant'")]), m.body.op("~")(sql("'operator|tool|call'")))


def _newest_messages(where: Any, *newest_first: Any) -> Query:
    """The rows up to the one that passes `size` bytes, each with the bytes up to its own end."""
    length = sa.func.octet_length(m.body)
    total = sa.func.sum(length).over(order_by=newest_first)
    columns = (m.session_pk, total.label("total"), length.label("length"), *message_store.COLUMNS)
    rows = sa.select(*columns).where(where, _NOT_CHAT).subquery()
    within = rows.c.total - rows.c.length < arg("size", sa.BigInteger)
    return Query(sa.select(rows).where(within).order_by(rows.c.session_pk, rows.c.seq))


_own = _newest_messages(sa.and_(m.session_pk == arg("pk"), m.seq < arg("before")), m.seq.desc())
_others = _newest_messages(
    sa.and_(m.session_pk.in_(_OTHER_SESSIONS), m.created_at >= arg("since")), m.created_at.desc(), m.seq.desc()
)

# Messages by session, and the time of the oldest if they filled their room, so that older ones are left out.
Logs = tuple[dict[int, list[Message]], datetime | None]


async def operator_facts(db: Db, tenant: str, user_id: str, pk: int, limit: int) -> list[tuple[Fact, int, datetime]]:
    """Those of a session or that follow its user, in any state, and their successors. Each has its seq and time."""
    rows = await _facts(db, tenant=tenant, user_id=user_id, pk=pk, limit=limit)
    return [(Fact(*values), seq, time) for *values, seq, time in rows]


async def messages_before(db: Db, pk: int, seq: int, size: int) -> Logs:
    return _logs(await _own(db, pk=pk, before=seq, size=size), size)


async def messages_elsewhere(db: Db, tenant: str, user_id: str, pk: int, since: datetime, size: int) -> Logs:
    return _logs(await _others(db, tenant=tenant, user_id=user_id, pk=pk, since=since, size=size), size)


def _logs(rows: list[Any], size: int) -> Logs:
    logs: dict[int, list[Message]] = {}
    for pk, _, _, *columns in rows:
        logs.setdefault(pk, []).extend(message_store.read([columns]))
    is_full = any(row["total"] >= size for row in rows)
    return logs, min(row["created_at"] for row in rows) if is_full else None
