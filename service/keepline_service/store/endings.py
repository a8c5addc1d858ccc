"""Where each of the gateway's calls left its session, so that a history with no session id can find it again.

If a crash undoes one of these writes, the history starts a new session. That is not worth a wait for the disk.
"""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.store.database import NO_FLUSH, Query, arg, each, sql
from keepline_service.store.schema import endings, sessions

e, s = endings.c, sessions.c
_SESSION_ID = sa.select(s.id).where(s.pk == e.session_pk).correlate(endings).scalar_subquery().label("session_id")

_keys = {name: arg(name, sa.LargeBinary) for name in ("whole", "recent")}
_row = (
    sa.select(s.pk, arg("seq", sa.Integer), *_keys.values())
    .where(s.pk == arg("pk"))
    .with_for_update(read=True, key_share=True)
)
_new = insert(endings).from_select(["session_pk", "seq", *_keys], _row)
add = Query(
    _new.on_conflict_do_update(
        index_elements=endings.primary_key, set_={name: _new.excluded[name] for name in (*_keys, "free")}
    ).returning(NO_FLUSH)
)

_free = sa.select(e.session_pk, e.seq).where(e.whole == arg("whole"), e.free).limit(sql("1"))
# Callers with the same history each get a session of their own.
claim = Query(
    sa.update(endings)
    .where(sa.tuple_(e.session_pk, e.seq).in_(_free.with_for_update(skip_locked=True).correlate(None)))
    .values(free=sa.false())
    .returning(_SESSION_ID, NO_FLUSH)
)
_latest = sa.select(sa.func.max(e.seq)).where(e.session_pk == arg("pk")).correlate(None).scalar_subquery()
claim_latest = Query(
    sa.update(endings)
    .where(e.session_pk == arg("pk"), e.seq == _latest, e.free)
    .values(free=sa.false())
    .returning(NO_FLUSH)
)
# Those of the keys that `claim` may find.
free_among = Query(
    each("wholes", sa.LargeBinary, lambda key: sa.select(e.whole).where(e.whole == key, e.free).limit(sql("1")))
)
_having = sa.select(e.session_pk, _SESSION_ID).where(e.recent == arg("recent")).limit(sql("1"))
# Of the sessions that have the key. The two are the same if only one does.
first_and_last = Query(sa.union_all(_having.order_by(e.session_pk), _having.order_by(e.session_pk.desc())))
