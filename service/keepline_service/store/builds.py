"""The record of each build, and the parts of recipes that the records refer to.

Records are written after the call, so one may arrive while its words are being removed. Each owner, which is a user or
a session without one, therefore has an advisory lock. A removal waits for it. The recorder and the worker only try it
and come back later, so they wait for nobody, and no append waits for them.
"""

from collections.abc import Collection
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepline_service.store.database import Db, Query, arg, each, records, sql
from keepline_service.store.schema import build_parts, builds, sessions, users
from keepline_service.store.sessions import ITS_USER, OF_USER

s, b, p, u = sessions.c, builds.c, build_parts.c, users.c
_PK, _SEQ = arg("pk", sa.BigInteger), arg("seq", sa.Integer)
_PKS, _DIGESTS = arg("pks", ARRAY(sa.BigInteger)), arg("digests", ARRAY(sa.LargeBinary))

_SESSION_LOCK = sa.func.hashtextextended(sa.cast(s.pk, sa.Text), sql("0"))
_OWNER_LOCK = sa.case(
    (s.user_id == sql("''"), _SESSION_LOCK), else_=sa.func.hashtextextended(s.tenant + sql("'/'") + s.user_id, sql("0"))
)
_tried = sa.select(s.pk, sa.func.pg_try_advisory_xact_lock(_OWNER_LOCK).label("is_free"))
_try_lock = Query(
    each(
        "pks",
        sa.BigInteger,
        lambda pk: _tried.where(s.pk == pk).with_for_update(read=True, key_share=True, skip_locked=True),
    )
)
# Both, because the session may have gained its user since the recorder took the lock.
_lock = Query(sa.select(*map(sa.func.pg_advisory_xact_lock_shared, (_SESSION_LOCK, _OWNER_LOCK))).where(s.pk == _PK))

_erased_at = sa.select(u.erased_revision).where(ITS_USER).scalar_subquery()
_standing = sa.select(s.pk, s.rewinds, s.last_seq, sa.func.coalesce(_erased_at, sql("0")).label("erased_revision"))
standing = Query(each("pks", sa.BigInteger, lambda pk: _standing.where(s.pk == pk)))
sessions_with_facts = Query(sa.select(s.pk).where(OF_USER, s.last_fact > sql("0")))

_asked = sa.func.unnest(_PKS, _DIGESTS).table_valued("pk", "digest").render_derived()
_is_stored = sa.select(sa.true()).where(p.session_pk == _asked.c.pk, p.digest == _asked.c.digest).scalar_subquery()
missing_parts = Query(sa.select(_asked.c.pk, _asked.c.digest).where(_is_stored.is_(None)))
_given = sa.func.unnest(_PKS, _DIGESTS, arg("data", ARRAY(sa.LargeBinary))).table_valued(*p.keys()).render_derived()
add_parts = Query(insert(build_parts).from_select(list(p), sa.select(_given)).on_conflict_do_nothing())
parts = Query(
    each(
        "digests",
        sa.LargeBinary,
        lambda digest: sa.select(p.digest, p.data).where(p.session_pk == _PK, p.digest == digest),
    )
)

_new, _GIVEN = records(builds, "builds"), [column.name for column in b if column is not b.id]
add = Query(insert(builds).from_select(_GIVEN, sa.select(*(_new.c[name] for name in _GIVEN))))

_in_use = sa.select(b.session_pk, sa.func.unnest(b.parts)).where(b.session_pk == sa.any_(_PKS))
_all_parts = sa.select(p.session_pk, p.digest).where(p.session_pk == sa.any_(_PKS)).correlate(None)
_delete_unused_parts = Query(
    sa.delete(build_parts).where(sa.tuple_(p.session_pk, p.digest).in_(sa.except_(_all_parts, _in_use)))
)

_FROM_SEQ = sa.and_(b.session_pk == _PK, b.last_seq >= _SEQ)
_QUOTED = b.quotes != sql("'{}'")
_QUOTING = sa.and_(
    _QUOTED,
    b.quotes.contains(sa.func.array_fill(_PK, sql("ARRAY[1]"))),
    b.quoted_seqs[sa.func.array_position(b.quotes, _PK)] >= _SEQ,
)
_EMPTY = sql("'{}'")
_erase = (
    sa.update(builds)
    .values(erased=sa.true(), checksum=sql("0"), parts=_EMPTY, quotes=_EMPTY, quoted_seqs=_EMPTY)
    .returning(b.session_pk)
)
_erase_own, _erase_quoting = Query(_erase.where(_FROM_SEQ, b.parts != _EMPTY)), Query(_erase.where(_QUOTING))
_delete_own = Query(sa.delete(builds).where(_FROM_SEQ).returning(b.session_pk))
_raised = u.revision + sql("1")
_note_erasure = Query(sa.update(users).where(ITS_USER, s.pk == _PK).values(revision=_raised, erased_revision=_raised))

_OLDER = b.built_at < sa.func.now() - arg("age", sa.Interval)
with_older = Query(sa.select(b.session_pk).where(_OLDER).order_by(b.built_at).limit(arg("limit")))
_delete_older = Query(sa.delete(builds).where(b.session_pk == sa.any_(_PKS), _OLDER))


async def try_lock(db: Db, pks: Collection[int]) -> dict[int, bool]:
    """For each session that still exists, whether its owner's lock was free and is now held."""
    return {row["pk"]: row["is_free"] for row in await _try_lock(db, pks=list(pks))}


async def forget_message(db: Db, pk: int, seq: int) -> None:
    """Any build since may have had its words in a fact or a summary, so those keep only their reports."""
    await _forget(db, pk, seq, _erase_own)


async def forget_from(db: Db, pk: int, seq: int) -> None:
    """The log is about to lose `seq` and all after it. With 0, the session is about to be deleted."""
    await _forget(db, pk, seq, _delete_own)


async def _forget(db: Db, pk: int, seq: int, own: Query) -> None:
    await _note_erasure(db, pk=pk)
    await _lock(db, pk=pk)
    if changed := [*await own(db, pk=pk, seq=seq), *await _erase_quoting(db, pk=pk, seq=seq)]:
        await _delete_unused_parts(db, pks=list({row["session_pk"] for row in changed}))


async def delete_older(db: Db, pks: Collection[int], age: timedelta) -> None:
    """The caller holds the sessions' locks."""
    await _delete_older(db, pks=list(pks), age=age)
    await _delete_unused_parts(db, pks=list(pks))
