"""What is kept for people to look at: builds that were refused, and replies that were flagged."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.store.database import Query, arg
from keepline_service.store.schema import sessions, verdicts
from keepline_service.store.sessions import NAMED

s = sessions.c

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
