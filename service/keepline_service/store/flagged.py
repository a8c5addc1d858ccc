"""Reads the drafts that CheckReply did not allow."""

from datetime import datetime

import msgspec
import sqlalchemy as sa

from keepline_service.model import Action, Finding
from keepline_service.store.database import PAST_ANY_ID, Db, Query, arg, sql
from keepline_service.store.schema import sessions, verdicts
from keepline_service.store.sessions import NAMED

s, v = sessions.c, verdicts.c


class FlaggedReply(msgspec.Struct, frozen=True):
    id: int
    session_id: str
    user_id: str
    turn: int
    action: Action
    draft: str
    created_at: datetime
    # The messages that it answered were rewound, so its turn may now be another exchange.
    rewound: bool
    findings: list[Finding]


_ACTION = arg("action", sa.Text)
_page = (
    sa.select(v.id, s.id, s.user_id, v.turn, v.action, v.draft, v.created_at, v.rewound, v.findings)
    .join_from(verdicts, sessions, s.pk == v.session_pk)
    .where(v.id < arg("before", sa.BigInteger), sa.or_(sql("''") == _ACTION, v.action == _ACTION))
    .order_by(v.id.desc())
    .limit(arg("limit"))
)
_of_tenant, _of_session = Query(_page.where(s.tenant == arg("tenant"))), Query(_page.where(NAMED))
_read_findings = msgspec.json.Decoder(list[Finding]).decode


async def page(db: Db, tenant: str, session_id: str, action: str, before: int, limit: int) -> list[FlaggedReply]:
    """Those older than the id `before`, newest first. A blank `session_id` or `action` stands for any."""
    statement = _of_session if session_id else _of_tenant
    rows = await statement(db, tenant=tenant, id=session_id, action=action, before=before or PAST_ANY_ID, limit=limit)
    return [FlaggedReply(*fields, findings=_read_findings(findings)) for *fields, findings in rows]  # type: ignore[misc]
