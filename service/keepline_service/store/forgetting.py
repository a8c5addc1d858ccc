"""The statements that take one message's text out of each table that holds it."""

import sqlalchemy as sa

from keepline_service.store.database import Query, arg, sql
from keepline_service.store.schema import facts, messages, summaries

m, f, u = messages.c, facts.c, summaries.c
_IDS = sa.and_(f.session_pk == arg("pk"), f.id == sa.any_(arg("ids", sa.ARRAY(sa.Integer))))

overwrite_message = Query(
    sa.update(messages)
    .where(m.session_pk == arg("session_pk"), m.seq == arg("seq"))
    .values({name: arg(name) for name in ("tokens", "meter", "name", "body", "text")} | {"shared_text": sql("''")})
)
delete_facts = Query(sa.delete(facts).where(_IDS))
clear_subjects = Query(sa.update(facts).where(_IDS).values(subject_key=sql("''"), subject_value=sql("''")))

_COVERS = sa.and_(u.session_pk == arg("pk"), u.first_seq <= arg("seq"), u.last_seq >= arg("seq"))
summary_covering = Query(sa.select(u.first_seq, u.last_seq).where(_COVERS))
rewrite_summary = Query(sa.update(summaries).where(_COVERS).values(text=arg("text"), extractor=sql("'rules'")))
