"""The session row: creating, reading and erasing it."""

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepline_service.context.signing import Signing
from keepline_service.context.state import BuildState
from keepline_service.store.database import Query, arg, sql
from keepline_service.store.schema import facts, messages, sessions, users
from keepline_service.store.templates import LATEST_SETTINGS, LATEST_VERSION

s = sessions.c
NAMED = sa.and_(s.tenant == arg("tenant"), s.id == arg("id"))
# The literal condition lets a prepared statement use the partial index.
OF_USER = sa.and_(s.tenant == arg("tenant"), s.user_id == arg("user_id"), s.user_id != sql("''"))
# Joins a row of `sessions` to its user.
ITS_USER = sa.and_(users.c.tenant == s.tenant, users.c.user_id == s.user_id)
SHARED_REVISION = (
    sa.select(users.c.revision).where(ITS_USER).correlate(sessions).scalar_subquery().label("shared_revision")
)
# It starts from the clock, so that a user who is erased and returns never repeats a revision.
FIRST_USER_REVISION = sql("(extract(epoch FROM clock_timestamp()) * 1e6)::bigint")

DESCRIBED = [
    *(s.pk, s.id, s.user_id, s.revision, s.rewinds, s.last_seq, s.last_turn, s.history_tokens, s.pinned),
    *(s.consolidated_seq, s.indexed_seq, s.last_error, s.failures, s.created_at, s.updated_at),
    *(s.template, LATEST_VERSION),
]

create = Query(
    insert(sessions)
    .values(tenant=arg("tenant"), id=arg("id"), settings=sql("'{}'"))
    .on_conflict_do_nothing()
    .returning(s.pk)
)
_leased_for = sa.extract("epoch", s.leased_until - sa.func.now()).label("leased_for")
find = Query(sa.select(*DESCRIBED, s.settings, LATEST_SETTINGS, _leased_for).where(NAMED))
delete = Query(sa.delete(sessions).where(s.pk == arg("pk")))
any_of_user = Query(sa.select(s.pk).where(OF_USER).limit(sql("1")))
delete_of_user = Query(sa.delete(sessions).where(OF_USER).returning(s.id))

# No real prefix equals this one, so the next build leaves out reasoning that was signed over text which is gone.
AFTER_REMOVAL = BuildState(signings=(Signing(b"removed"),))
_emptied = sql(f"decode('{msgspec.msgpack.encode(AFTER_REMOVAL).hex()}', 'hex')")
# Their stored blocks may quote a fact that has changed or gone.
FORGET_CHECKPOINTS = sa.update(sessions).values(carry=_emptied, quotes=sql("'{}'"), version=s.version + sql("1"))
_QUOTED = arg("quoted", ARRAY(sa.BigInteger))
# A fact or a message of these sessions is shown with later words from one of the `quoted`.
_linked = sa.select(facts.c.session_pk).where(
    facts.c.successor_session_pk == sa.any_(_QUOTED), facts.c.successor_id.is_not(None)
)
_sources = sa.func.array_cat(_QUOTED, sa.func.array(_linked.distinct().scalar_subquery()))
# For those of a user's sessions, other than `pk`, that may hold words from one of the `quoted`.
forget_quotes = Query(
    FORGET_CHECKPOINTS.where(OF_USER, s.pk != arg("pk"), sa.func.array_append(s.quotes, s.pk).bool_op("&&")(_sources))
)
_THE_USER = sa.and_(users.c.tenant == arg("tenant"), users.c.user_id == arg("user_id"))
touch_user = Query(sa.update(users).where(_THE_USER).values(revision=users.c.revision + sql("1")))
delete_user = Query(sa.delete(users).where(_THE_USER))

_SECOND = sql("interval '1 second'")
_expiry = s.updated_at + s.ttl_seconds * _SECOND
_REVIEWED_AT_ONCE = 200
_looked_at = sa.select(s.pk).where(s.expires_after < sa.func.now()).limit(sql(str(_REVIEWED_AT_ONCE)))
# Writes do not move `expires_after`, which would touch an index each time. It catches up here instead.
review_expiry = Query(
    sa.update(sessions)
    .where(s.pk.in_(_looked_at.with_for_update(key_share=True, skip_locked=True).correlate(None)))
    .values(expires_after=_expiry)
    .returning(s.tenant, s.id, s.revision, (_expiry < sa.func.now()).label("expired"))
)

m = messages.c
_kept = sa.and_(m.session_pk == arg("pk"), m.seq <= arg("seq"))
_user_seq = sa.select(m.seq).where(_kept, m.role == sql("'user'")).order_by(m.seq.desc()).limit(sql("1"))
_after = sa.select(sa.func.coalesce(sa.func.sum(m.tokens), sql("0"))).where(
    m.session_pk == arg("pk"), m.seq > arg("seq")
)
# The counters of a log that ends at `seq`.
position = Query(
    sa.select(
        sa.select(m.turn).where(m.session_pk == arg("pk"), m.seq == arg("seq")).scalar_subquery().label("turn"),
        _user_seq.scalar_subquery().label("user_seq"),
        _after.scalar_subquery().label("tokens_after"),
    )
)
