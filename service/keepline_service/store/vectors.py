"""Embeddings in pgvector. The table is made only when semantic recall is switched on."""

from collections.abc import Sequence
from math import isnan

import asyncpg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.errors import SetupError
from keepline_service.formats import to_json
from keepline_service.store.database import Db, Query, arg, sql
from keepline_service.store.migrate import LOCK
from keepline_service.store.schema import SCHEMA, sessions

s = sessions.c
vectors = sa.table("vectors", *map(sa.column, ("session_pk", "seq", "model", "embedding")), schema=SCHEMA)
v = vectors.c

_HOME = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
# pgvector's schema, {home}, may be outside the search path. The functions spare other statements from naming it.
_CREATE = (
    # A vector goes with its message, so a rewind or a deletion needs no step of its own.
    """CREATE TABLE IF NOT EXISTS keepline.vectors (
    session_pk bigint, seq integer, model text NOT NULL, embedding {home}.vector NOT NULL,
    PRIMARY KEY (session_pk, seq),
    FOREIGN KEY (session_pk, seq) REFERENCES keepline.messages ON DELETE CASCADE)""",
    """CREATE OR REPLACE FUNCTION keepline.to_vector(text) RETURNS {home}.vector
    LANGUAGE sql STABLE AS $$ SELECT $1::{home}.vector $$""",
    """CREATE OR REPLACE FUNCTION keepline.distance({home}.vector, {home}.vector) RETURNS float8
    LANGUAGE sql IMMUTABLE AS $$ SELECT $1 OPERATOR({home}.<=>) $2 $$""",
)
_to_vector = sa.func.keepline.to_vector

_MODEL = arg("model_name", sa.Text)
_requeue = Query(
    sa.update(sessions).where(s.embedded_model != _MODEL, s.embedded_seq > sql("0")).values(embedded_seq=sql("0"))
)
_due = sa.select(s.pk).where(s.unembedded, s.embed_after <= sa.func.now()).order_by(s.embed_after).limit(arg("limit"))
_due = _due.with_for_update(key_share=True, skip_locked=True).correlate(None)
claim = Query(
    sa.update(sessions)
    .where(s.pk == sa.any_(sa.func.array(_due.scalar_subquery())))
    .values(embed_after=sa.func.now() + sql("interval '30 seconds'"))
    .returning(s.pk)
)
_done = sa.case((s.embedded_model == _MODEL, s.embedded_seq), else_=sql("0"))
progress = Query(sa.select(_done, s.last_seq, s.rewinds).where(s.pk == arg("pk")))

_new = sa.func.unnest(arg("seqs", sa.ARRAY(sa.Integer)), arg("embeddings", sa.ARRAY(sa.Text)))
_rows = _new.table_valued("seq", "embedding").render_derived()
_won = (
    sa.update(sessions)
    .where(s.pk == arg("pk"), _done == arg("after"), s.rewinds == arg("known_rewinds"))
    .values(
        embedded_seq=arg("last"),
        embedded_model=_MODEL,
        embed_after=sa.func.now() + sql("interval '2 seconds'"),
    )
    .returning(s.pk)
    .cte("won")
)
_insert = insert(vectors).from_select(
    list(v),
    sa.select(_won.c.pk, _rows.c.seq, _MODEL, _to_vector(_rows.c.embedding)).join_from(_won, _rows, sa.true()),
)
_extend = Query(
    _insert.on_conflict_do_update(
        index_elements=["session_pk", "seq"],
        set_={"model": _insert.excluded.model, "embedding": _insert.excluded.embedding},
    )
)
_target = sa.select(_to_vector(arg("vector", sa.Text))).scalar_subquery()
_distance = sa.func.keepline.distance(v.embedding, _target).label("distance")
_nearest = Query(
    sa.select(v.seq, _distance)
    .where(v.session_pk == arg("pk"), v.model == _MODEL)
    .order_by(_distance)
    .limit(arg("limit"))
)
_table_exists = Query(sa.select(sa.func.to_regclass(sql("'keepline.vectors'")).is_not(None)))
_remove = Query(sa.delete(vectors).where(v.session_pk == arg("pk"), v.seq == arg("seq")))


async def prepare(db: Db, model: str) -> None:
    """Makes the table, and queues again whatever another model embedded. Needs a transaction."""
    await db.fetch(LOCK)
    try:
        await db.fetch("CREATE EXTENSION IF NOT EXISTS vector")
        ((home,),) = await db.fetch(_HOME)
        for statement in _CREATE:
            await db.fetch(statement.format(home=home))
    except asyncpg.PostgresError as error:
        raise SetupError(
            f"KEEPLINE_EMBEDDING_MODEL needs the pgvector extension in Postgres: {error.args[0]}"
        ) from None
    await _requeue(db, model_name=model)


async def extend(
    db: Db, pk: int, rewinds: int, after: int, last: int, model: str, found: dict[int, list[float]]
) -> None:
    """Stores the vectors of messages `after` + 1 to `last`, unless someone else did or the log was rewound."""
    new = {"seqs": list(found), "embeddings": list(map(to_json, found.values()))}
    await _extend(db, pk=pk, known_rewinds=rewinds, after=after, last=last, model_name=model, **new)


async def nearest(db: Db, pk: int, model: str, vector: Sequence[float], limit: int) -> list[tuple[int, float]]:
    """The (seq, cosine) of the closest messages. A zero vector has no cosine, and is passed over."""
    rows = await _nearest(db, pk=pk, model_name=model, vector=to_json(vector), limit=limit)
    return [(seq, 1 - distance) for seq, distance in rows if not isnan(distance)]


async def remove(db: Db, pk: int, seq: int) -> None:
    """Another replica, or an earlier configuration, may have embedded the message even if this one would not."""
    ((exists,),) = await _table_exists(db)
    if exists:
        await _remove(db, pk=pk, seq=seq)
