"""The stored search indexes: one for each session, and one for what was said in all of a user's sessions."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.recall import postings as packing
from keepline_service.recall.postings import Entries
from keepline_service.store import locks
from keepline_service.store.database import NO_FLUSH, Db, Query, Row, arg, nested, sql
from keepline_service.store.forks import NOT_RECALLED
from keepline_service.store.schema import messages, postings, sessions, user_postings, users
from keepline_service.store.sessions import FIRST_USER_REVISION, ITS_USER

p, q, s, u = postings.c, user_postings.c, sessions.c, users.c
_OWN = p.session_pk == arg("pk")
_OF_USER = sa.and_(q.tenant == arg("tenant"), q.user_id == arg("user_id"))
_BUCKETS = arg("buckets", sa.ARRAY(sa.SmallInteger))
_SHARES = sa.and_(s.gives, s.user_id != sql("''"))


def _rows(prefix: str) -> sa.TableValuedAlias:
    kinds = {"buckets": sa.SmallInteger, "chunks": sa.Integer, "data_rows": sa.LargeBinary}
    arrays = (arg(f"{prefix}{name}", sa.ARRAY(kind)) for name, kind in kinds.items())
    return sa.func.unnest(*arrays).table_valued("bucket", "chunk", "data").render_derived()


def _values(prefix: str, rows: Sequence[tuple[int, int, bytes]]) -> dict[str, object]:
    return {f"{prefix}{name}": [row[i] for row in rows] for i, name in enumerate(("buckets", "chunks", "data_rows"))}


def _append(table: sa.Table, owner: sa.CTE, rows: sa.TableValuedAlias, *key: Any) -> sa.Insert:
    new = insert(table).from_select(list(table.c), sa.select(*key, *rows.c).join_from(owner, rows, sa.true()))
    return new.on_conflict_do_update(
        index_elements=table.primary_key, set_={"data": table.c.data.concat(new.excluded.data)}
    )


def _extending(*, shares: bool) -> Query:
    """Everything hangs on the session's row, so nothing is written unless its watermark moves."""
    unchanged = sa.and_(s.pk == arg("pk"), s.indexed_seq == arg("after"), s.rewinds == arg("known_rewinds"))
    moved: dict[str, Any] = {"indexed_seq": arg("last")}
    if shares:
        chunk = arg("user_chunk", sa.Integer)
        moved["user_chunks"] = sa.func.array_append(sa.func.array_remove(s.user_chunks, chunk), chunk)
        # Any revision will do. It is read for the lock, which has to come before the session's.
        unchanged = sa.and_(unchanged, locks.user_revision(exclusive=True) >= sql("0"))
    won = (
        sa.update(sessions)
        .where(unchanged, _SHARES if shares else ~_SHARES)
        .values(moved)
        .returning(s.pk, s.tenant, s.user_id)
        .cte("won")
    )
    writes = [_append(postings, won, _rows(""), won.c.pk).cte("own")]
    if shares:
        count = arg("count", sa.BigInteger)
        first = insert(users).from_select(
            [u.tenant, u.user_id, u.revision, u.indexed],
            sa.select(won.c.tenant, won.c.user_id, FIRST_USER_REVISION, count),
        )
        counted = first.on_conflict_do_update(index_elements=users.primary_key, set_={"indexed": u.indexed + count})
        user = counted.returning(u.tenant, u.user_id).cte("owner")
        writes.append(_append(user_postings, user, _rows("user_"), user.c.tenant, user.c.user_id).cte("shared"))
        texts = (
            sa.func.unnest(arg("seqs", sa.ARRAY(sa.Integer)), arg("texts", sa.ARRAY(sa.Text)))
            .table_valued("seq", "text")
            .render_derived()
        )
        said = sa.update(messages).where(messages.c.session_pk == won.c.pk, messages.c.seq == texts.c.seq)
        writes.append(said.values(shared_text=texts.c.text).cte("said"))
    # An index is made from the log, and can be made again, so nobody waits for it to reach the disk.
    return Query(sa.select(NO_FLUSH).select_from(won).add_cte(*writes))


_extend, _extend_both = _extending(shares=False), _extending(shares=True)


def _of_user(count: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    return sa.func.coalesce(sa.select(count).where(ITS_USER).scalar_subquery(), sql("0"))


_USER_INDEXED = _of_user(u.indexed).label("user_indexed")
progress = Query(
    sa.select(s.indexed_seq, s.last_seq, s.rewinds, _SHARES.label("shares"), _USER_INDEXED).where(s.pk == arg("pk"))
)
# Pending sessions are indexed by their job. These others have an index that was dropped, as by an upgrade.
to_rebuild = Query(sa.select(s.pk).where(s.unindexed, ~s.pending).limit(arg("limit")))


def _data(column: Any, *where: Any) -> Any:
    return sa.select(sa.func.string_agg(column, sql("''::bytea"))).where(*where).scalar_subquery()


_own_data = _data(p.data, _OWN, p.bucket == sa.any_(_BUCKETS)).label("own")
_read = Query(sa.select(s.indexed_seq, _own_data).where(s.pk == arg("pk")))
_read_whole = Query(
    sa.select(s.indexed_seq, p.bucket, p.data)
    .select_from(sessions.outerjoin(postings, p.session_pk == s.pk))
    .where(s.pk == arg("pk"))
)
_other = sessions.alias("other").c
_behind = sa.select(_other.pk).where(
    _other.tenant == s.tenant, _other.user_id == s.user_id, _other.unindexed, _other.gives, _other.pk != s.pk
)
_read_others = Query(
    sa.select(
        _data(q.data, q.tenant == s.tenant, q.user_id == s.user_id, q.bucket == sa.any_(_BUCKETS)).label("shared"),
        (_of_user(u.indexed - u.removed) - sa.case((s.gives, s.indexed_seq), else_=sql("0"))).label("elsewhere"),
        sa.func.array(_behind.scalar_subquery()).label("behind"),
        nested(NOT_RECALLED).label("not_recalled"),
    ).where(s.pk == arg("pk"))
)

_CHUNK = arg("chunk", sa.Integer)
_take_chunks = Query(
    sa.delete(postings)
    .where(_OWN, p.chunk.between(arg("first", sa.Integer), arg("last", sa.Integer)))
    .returning(p.data)
)
_new = _rows("")
_restore = Query(insert(postings).from_select(list(postings.c), sa.select(arg("pk", sa.BigInteger), *_new.c)))
_chunks_of = Query(sa.select(s.tenant, s.user_id, s.user_chunks).where(s.pk == arg("pk")))
_user_chunk = Query(sa.select(q.bucket, q.data).where(_OF_USER, q.bucket == sa.any_(_BUCKETS), q.chunk == _CHUNK))
_FIRST = arg("first", sa.Integer)
_count_removed = Query(
    sa.update(users)
    .where(ITS_USER, s.pk == arg("pk"), _SHARES, s.indexed_seq >= _FIRST)
    .values(removed=u.removed + s.indexed_seq - _FIRST + sql("1"))
)
_rewrite = Query(
    sa.update(user_postings)
    .where(_OF_USER, q.bucket == _new.c.bucket, q.chunk == _new.c.chunk)
    .values(data=_new.c.data)
)


async def extend(
    db: Db, pk: int, at: Row, last: int, entries: Entries, shared: Entries | None, shared_texts: Mapping[int, str]
) -> None:
    """Adds the messages after `at`, a row of `progress`, up to `last`, unless someone else did or the log was rewound.

    `shared` goes into the user's index, and `shared_texts` is what other sessions see in place of a message's text.
    """
    values = {"pk": pk, "known_rewinds": at["rewinds"], "after": at["indexed_seq"], "last": last}
    values |= _values("", list(packing.rows(entries)))
    if shared is None:
        await _extend(db, **values)
        return
    chunk = at["user_indexed"] // packing.CHUNK
    values |= _values("user_", list(packing.rows(shared, chunk)))
    values |= {"user_chunk": chunk, "count": last - at["indexed_seq"]}
    await _extend_both(db, **values, seqs=list(shared_texts), texts=list(shared_texts.values()))


async def read(db: Db, pk: int, buckets: Sequence[int]) -> tuple[int, Entries]:
    """How far the session's index reaches, and its entries in those buckets."""
    indexed_seq, data = await _read.one(db, pk=pk, buckets=buckets) or (0, None)
    return indexed_seq, packing.unpack(data)


async def read_whole(db: Db, pk: int) -> tuple[int, list[tuple[int, bytes]]]:
    """How far the session's index reaches, and all of its rows as (bucket, data)."""
    rows = await _read_whole(db, pk=pk)
    return rows[0]["indexed_seq"] if rows else 0, [(bucket, data) for _, bucket, data in rows if data]


async def read_others(db: Db, pk: int, buckets: Sequence[int]) -> tuple[Entries, int, list[int]]:
    """Of the user's other sessions: the entries in those buckets, the number of messages, and those not yet indexed."""
    data, count, behind, not_recalled = await _read_others.one(db, pk=pk, buckets=buckets) or (b"", 0, [], [])
    shared = packing.without_openings(packing.unpack(data), not_recalled)
    return shared.take((packing.session_pks(shared["place"]) != pk).nonzero()[0]), max(count, 0), behind


async def remove(db: Db, pk: int, first: int, last: int = packing.MAX_SEQ) -> None:
    """Takes those messages out of both indexes."""
    rows = await _take_chunks(db, pk=pk, first=first // packing.CHUNK, last=last // packing.CHUNK)
    entries = packing.unpack(b"".join(row["data"] for row in rows))
    kept = entries[~packing.between(entries["place"], pk, first, last)]
    await _restore(db, pk=pk, **_values("", list(packing.rows(kept))))
    await unshare(db, pk, first, last)


async def unshare(db: Db, pk: int, first: int = 1, last: int = packing.MAX_SEQ) -> None:
    """Takes those messages out of the user's index, under the user's lock. It reads only this session's chunks."""
    ((tenant, user_id, chunks),) = await _chunks_of(db, pk=pk)
    # A single message that is erased keeps its place in the log, and so still counts.
    if last == packing.MAX_SEQ:
        await _count_removed(db, pk=pk, first=first)
    user = {"tenant": tenant, "user_id": user_id}
    for chunk in reversed(chunks):
        changed, reached_first = [], False
        for bucket, data in await _user_chunk(db, chunk=chunk, buckets=list(range(packing.BUCKETS)), **user):
            entries = packing.unpack(data)
            if (gone := packing.between(entries["place"], pk, first, last)).any():
                changed.append((bucket, chunk, entries[~gone].tobytes()))
            reached_first = reached_first or bool(packing.between(entries["place"], pk, 0, first - 1).any())
        await _rewrite(db, **user, **_values("", changed))
        if reached_first:
            return
