"""The stored search index."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.recall import postings as packing
from keepline_service.store.database import Db, Query, arg, sql
from keepline_service.store.schema import postings, sessions

p, s = postings.c, sessions.c
_OWN = p.session_pk == arg("pk")

_new = (
    sa.func.unnest(
        arg("buckets", sa.ARRAY(sa.SmallInteger)),
        arg("chunks", sa.ARRAY(sa.SmallInteger)),
        arg("data_rows", sa.ARRAY(sa.LargeBinary)),
    )
    .table_valued("bucket", "chunk", "data")
    .render_derived()
)
_won = (
    sa.update(sessions)
    .where(s.pk == arg("pk"), s.indexed_seq == arg("after"), s.rewinds == arg("known_rewinds"))
    .values(indexed_seq=arg("last"))
    .returning(s.pk)
    .cte("won")
)
_insert = insert(postings).from_select(list(postings.c), sa.select(_won.c.pk, *_new.c).join_from(_won, _new, sa.true()))
_extend = Query(
    _insert.on_conflict_do_update(
        index_elements=postings.primary_key, set_={"data": p.data.concat(_insert.excluded.data)}
    )
)
_data = sa.select(sa.func.string_agg(p.data, sql("''::bytea"))).where(
    _OWN, p.bucket == sa.any_(arg("buckets", sa.ARRAY(sa.SmallInteger)))
)
_read = Query(sa.select(s.indexed_seq, _data.scalar_subquery()).where(s.pk == arg("pk")))
_chunk = Query(sa.select(p.bucket, p.data).where(_OWN, p.chunk == arg("chunk")))
_delete_from = Query(sa.delete(postings).where(_OWN, p.chunk >= arg("chunk")))
_delete_chunk = Query(sa.delete(postings).where(_OWN, p.chunk == arg("chunk")).returning(p.data))
_restore = Query(insert(postings).from_select(list(postings.c), sa.select(arg("pk", sa.BigInteger), *_new.c)))
progress = Query(sa.select(s.indexed_seq, s.last_seq, s.rewinds).where(s.pk == arg("pk")))


def _columns(entries: packing.Entries) -> dict[str, object]:
    rows = list(packing.rows(entries))
    return {name: [row[i] for row in rows] for i, name in enumerate(("buckets", "chunks", "data_rows"))}


async def extend(db: Db, pk: int, rewinds: int, after: int, last: int, entries: packing.Entries) -> None:
    """Adds the entries of messages `after` + 1 to `last`, unless someone else did or the log was rewound."""
    await _extend(db, pk=pk, known_rewinds=rewinds, after=after, last=last, **_columns(entries))


async def read(db: Db, pk: int, buckets: Sequence[int]) -> tuple[int, packing.Entries]:
    """How far the index reaches, and its entries in those buckets."""
    row = await _read.one(db, pk=pk, buckets=buckets)
    indexed_seq, data = row or (0, None)
    return indexed_seq, packing.unpack(data or b"")


async def truncate(db: Db, pk: int, seq: int) -> None:
    chunk = seq // packing.CHUNK
    entries = packing.unpack(b"".join(row["data"] for row in await _chunk(db, pk=pk, chunk=chunk)))
    await _delete_from(db, pk=pk, chunk=chunk)
    await _restore(db, pk=pk, **_columns(entries[packing.seqs(entries) <= seq]))


async def remove(db: Db, pk: int, seq: int) -> None:
    """Takes out the entries of one message."""
    rows = await _delete_chunk(db, pk=pk, chunk=seq // packing.CHUNK)
    entries = packing.unpack(b"".join(row["data"] for row in rows))
    await _restore(db, pk=pk, **_columns(entries[packing.seqs(entries) != seq]))
