"""Copying a session, and telling the copies apart from what is new. Sessions related by forks are a family."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.recall.postings import MAX_SEQ
from keepline_service.store.database import Db, Query, arg, records, sql
from keepline_service.store.schema import SCHEMA, facts, forks, messages, sessions, summaries

s, k = sessions.c, forks.c
_PARENT, _BRANCH, _SEQ = arg("pk", sa.BigInteger), arg("branch_pk", sa.BigInteger), arg("seq", sa.Integer)
_doubled_facts = sa.table("doubled_facts", sa.column("session_pk"), sa.column("id"), schema=SCHEMA)


def is_doubled(session_pk: Any, fact_id: Any) -> sa.ColumnElement[bool]:
    """Whether a list across sessions leaves this fact out, because another copy of it counts."""
    same = sa.and_(_doubled_facts.c.session_pk == session_pk, _doubled_facts.c.id == fact_id)
    # As a scalar subquery it stays an index probe for each row.
    return sa.select(sa.true()).where(same).correlate_except(_doubled_facts).scalar_subquery().is_not(None)


_asker, _kin = sessions.alias("member").c, sessions.alias("kin").c
_FAMILY = sa.select(_asker.family).where(_asker.pk == _PARENT).scalar_subquery()
# The sessions in the family of session `pk`.
KIN = sa.select(_kin.pk).where(_kin.family == _FAMILY).correlate(None)


def restate_copies(name: str) -> sa.Update:
    """What session `pk` does to a fact of another session, in the JSON parameter `name`, happens to its copies too."""
    new, home, f = records(facts, name).c, sessions.alias("home").c, facts.c
    done_here = sa.or_(new.successor_session_pk == _PARENT, new.status == sql("'retracted'"))
    return (
        sa.update(facts)
        .where(new.session_pk != _PARENT, done_here, home.pk == new.session_pk)
        .where(_kin.family == home.family, _kin.user_id == home.user_id, _kin.takes, _kin.pk.not_in([home.pk, _PARENT]))
        .where(f.session_pk == _kin.pk, *(f[same] == new[same] for same in ("id", "origin_seq", "slot", "value")))
        .where(f.status == sql("'active'"), sa.or_(f.successor_id.is_(None), new.status != sql("'active'")))
        .values({column: new[column] for column in ("status", "successor_session_pk", "successor_id")})
        .returning(f.session_pk)
    )


_source = sessions.alias("source").c


def copied_from_a_giver(session_pk: Any) -> sa.ColumnElement[int]:
    """How many of that session's first messages are copies, which other sessions recall from their source."""
    copied = sa.select(k.seq).where(k.session_pk == session_pk, _source.pk == k.source_pk, _source.gives)
    return sa.func.coalesce(copied.correlate_except(forks, _source.pk.table).scalar_subquery(), sql("0"))


# For a row of `sessions`: those of the user's sessions whose first messages it does not recall, and how many.
NOT_RECALLED = (
    sa.select(_kin.pk, sa.case((_kin.family == s.family, sql(str(MAX_SEQ))), else_=copied_from_a_giver(_kin.pk)))
    .where(_kin.tenant == s.tenant, _kin.user_id == s.user_id, _kin.family.is_not(None))
    .correlate(sessions)
)

_INHERITED = (
    *(s.tenant, s.user_id, s.family, s.last_fact, s.documents, s.documents_turn),
    *(s.settings, s.template, s.due_tokens, s.gives, s.takes, s.ttl_seconds, s.expires_after),
)
_parent = (
    sa.update(sessions)
    .where(s.pk == _PARENT)
    .values(family=sa.func.coalesce(s.family, s.pk))
    .returning(*_INHERITED)
    .cte("parent")
)
# A session with the parent's settings and an empty log. Returns nothing if the id is taken.
create = Query(
    insert(sessions)
    .from_select([s.id, *_INHERITED], sa.select(arg("id", sa.Text), _parent), include_defaults=False)
    .on_conflict_do_nothing()
    .returning(s.pk)
    .add_cte(_parent)
)


def _copy(table: sa.Table, position: Any, **changed: Any) -> sa.CTE:
    values = {column.name: column for column in table.c} | {"session_pk": _BRANCH} | changed
    rows = sa.select(*values.values()).where(table.c.session_pk == _PARENT, position <= _SEQ)
    return insert(table).from_select(list(values), rows).cte(f"copied_{table.name}")


_successor_pk = facts.c.successor_session_pk
copy_rows = Query(
    insert(forks)
    .values(session_pk=_BRANCH, source_pk=_PARENT, seq=_SEQ)
    .add_cte(
        _copy(messages, messages.c.seq),
        _copy(summaries, summaries.c.last_seq),
        _copy(
            facts,
            facts.c.origin_seq,
            successor_session_pk=sa.case((_successor_pk == _PARENT, _BRANCH), else_=_successor_pk),
        ),
    )
)
# Where the summary starts that reaches past `seq`.
cut_summary = Query(
    sa.select(summaries.c.first_seq).where(
        summaries.c.session_pk == _PARENT, summaries.c.first_seq <= _SEQ, summaries.c.last_seq > _SEQ
    )
)

# Of the sessions `pks`, those that start with copies, and how many.
copied_in = Query(sa.select(k.session_pk, k.seq).where(k.session_pk == sa.any_(arg("pks", sa.ARRAY(sa.BigInteger)))))

_of_family = Query(sa.select(forks).where(k.session_pk.in_(KIN)).order_by(k.session_pk).with_for_update())
_repoint = Query(
    sa.update(forks).where(k.session_pk == _BRANCH).values(source_pk=arg("new_source"), seq=arg("new_seq"))
)


async def hand_over(db: Db, pk: int, seq: int) -> None:
    """Session `pk` loses its messages after `seq`. The fork that has most of them becomes their source."""
    family = await _of_family(db, pk=pk)
    source, copied = next(((row["source_pk"], row["seq"]) for row in family if row["session_pk"] == pk), (pk, 0))
    if copied > seq:
        await _repoint(db, branch_pk=pk, new_source=source, new_seq=seq)
    branches = [row for row in family if row["source_pk"] == pk and row["seq"] > seq]
    if not branches:
        return
    heir = max(branches, key=lambda row: row["seq"])
    for row in branches:
        if row is not heir:
            new_source, new_seq = heir["session_pk"], row["seq"]
        elif copied > seq:
            new_source, new_seq = source, min(copied, row["seq"])
        else:
            new_source, new_seq = pk, seq
        await _repoint(db, branch_pk=row["session_pk"], new_source=new_source, new_seq=new_seq)
