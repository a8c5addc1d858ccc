"""Links between facts, which may cross from one session of a user to another."""

import sqlalchemy as sa

from keepline_service.store.database import Query, arg, each, records, sql
from keepline_service.store.facts import ACTIVE, restate
from keepline_service.store.schema import facts, sessions
from keepline_service.store.sessions import OF_USER

f, s = facts.c, sessions.c

# The facts with one id that follow, or once followed, a user into session `pk`.
followed = Query(
    sa.select(facts, s.id.label("session_id"))
    .join(sessions, s.pk == f.session_pk)
    .where(OF_USER, s.pk != arg("pk"), f.id == arg("id"), f.scope == sql("'user'"))
)
session_ids = Query(each("pks", sa.BigInteger, lambda pk: sa.select(s.pk, s.id).where(s.pk == pk)))

_given = records(facts, "facts")
_successor = sa.select(facts).where(f.session_pk == _given.c.successor_session_pk, f.id == _given.c.successor_id)
# OFFSET 0 keeps it to an index probe for each fact, as in `each`.
_probe = _successor.offset(sql("0")).lateral()
successors = Query(sa.select(_probe).select_from(_given.join(_probe, sa.true())))

# The active facts whose later words are in session `pk`.
qualified_from = Query(
    sa.select(facts)
    .where(ACTIVE, f.successor_session_pk == arg("pk"), f.successor_id.is_not(None))
    .order_by(f.session_pk, f.id)
    .with_for_update(key_share=True)
)
of_session = Query(sa.select(facts).where(f.session_pk == arg("pk")))
relink = Query(restate("changed"))
