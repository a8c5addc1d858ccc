"""What is kept for people to look at: the report of each build, and the replies that were flagged."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.store.database import Query, arg
from keepline_service.store.schema import builds, sessions, verdicts
from keepline_service.store.sessions import NAMED

s, b = sessions.c, builds.c

_COLUMNS = [*(sa.column(column.name, column.type) for column in builds.c), sa.column("rewinds", sa.Integer)]
_new = (
    sa.func.json_to_recordset(sa.cast(arg("builds", sa.Text), sa.JSON))
    .table_valued(*_COLUMNS)
    .render_derived(with_types=True)
)
# A record that arrives after its session was erased or rewound finds no row here.
_standing = sa.select(*list(_new.c)[:-1]).join_from(
    _new, sessions, sa.and_(s.pk == _new.c.session_pk, s.rewinds == _new.c.rewinds)
)
# Two replicas may record the same builds, and must lock them in the same order.
_in_order = _standing.order_by(_new.c.session_pk, _new.c.last_seq)
_insert = insert(builds).from_select(
    list(builds.c), _in_order.with_for_update(of=sessions, read=True, key_share=True, skip_locked=True)
)
add_builds = Query(
    _insert.on_conflict_do_update(
        index_elements=builds.primary_key,
        set_={c.name: _insert.excluded[c.name] for c in builds.c if not c.primary_key},
    )
)
delete_builds_after = Query(sa.delete(builds).where(b.session_pk == arg("pk"), b.last_seq > arg("seq")))

note_refusal = Query(sa.update(sessions).where(NAMED).values(refused_at=sa.func.now()))

_verdict = sa.select(
    s.pk,
    s.last_turn,
    s.last_seq,
    arg("action", sa.Text),
    arg("draft", sa.Text),
    sa.cast(arg("findings", sa.Text), sa.JSON),
).where(s.pk == arg("pk"))
add_verdict = Query(
    insert(verdicts).from_select(
        ["session_pk", "turn", "last_seq", "action", "draft", "findings"],
        _verdict.with_for_update(read=True, key_share=True),
    )
)

v = verdicts.c
mark_verdicts_after = Query(
    sa.update(verdicts).where(v.session_pk == arg("pk"), v.last_seq > arg("seq"), ~v.rewound).values(rewound=sa.true())
)
_pieces = sa.func.unnest(arg("pieces", sa.ARRAY(sa.Text))).table_valued("piece").render_derived()
_quotes = sa.exists().where(sa.func.strpos(sa.func.lower(v.draft), sa.func.lower(_pieces.c.piece)) > 0)
# A streamed reply is checked a sentence at a time, so a draft may also be a part of the message.
_is_part = sa.func.strpos(arg("whole", sa.Text), v.draft) > 0
delete_verdicts_quoting = Query(sa.delete(verdicts).where(v.session_pk == arg("pk"), sa.or_(_quotes, _is_part)))
