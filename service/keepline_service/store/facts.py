"""The facts table, and the summaries that are read with it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace
from sqlalchemy.dialects.postgresql import insert

from keepline_service.facts.live import LIVE_PER_RANK
from keepline_service.formats import to_json
from keepline_service.model import MAX_LATER_WORDS, Fact, FactRef, Rank, Summary
from keepline_service.store.database import Db, Query, Row, arg, each, records, sql
from keepline_service.store.forks import KIN, is_doubled
from keepline_service.store.outdated import QUOTE_TO_SHOW, SUMMARY_MISLEADS
from keepline_service.store.schema import OPEN_PROMISE, URGENCY, facts, sessions, summaries, user_facts
from keepline_service.store.sessions import OF_USER

f, s = facts.c, sessions.c
ACTIVE = f.status == sql("'active'")
_OWN = f.session_pk == arg("pk")
_SHARED = sa.and_(ACTIVE, f.scope == sql("'user'"))
_TO_SHOW = [QUOTE_TO_SHOW if column is f.quote else column for column in f]


def read(rows: Iterable[Any]) -> list[Fact]:
    return [Fact(*row) for row in rows]


def restate(name: str) -> sa.Update:
    """Copies status and successor from the facts in the JSON parameter `name`."""
    new = records(facts, name)
    same = sa.and_(f.session_pk == new.c.session_pk, f.id == new.c.id)
    return (
        sa.update(facts).where(same).values({c: new.c[c] for c in ("status", "successor_session_pk", "successor_id")})
    )


in_slots = Query(each("slots", sa.BigInteger, lambda slot: sa.select(facts).where(_OWN, ACTIVE, f.slot == slot)))
slots = Query(sa.select(f.slot).where(_OWN, ACTIVE))
from_messages = Query(sa.select(facts).where(_OWN, f.origin_seq.between(arg("first"), arg("last"))).order_by(f.id))
by_id = Query(sa.select(facts).where(_OWN, f.id == arg("id")))
delete_after = Query(sa.delete(facts).where(_OWN, f.origin_seq > arg("seq")).returning(facts))
superseded_by = Query(
    each(
        "ids",
        sa.Integer,
        lambda id: sa.select(facts).where(f.successor_session_pk == arg("pk"), f.successor_id == id),
    )
)
_wanted = records(facts, "facts")
_reread = Query(
    sa.select(facts)
    .where(f.session_pk == _wanted.c.session_pk, f.id == _wanted.c.id)
    .order_by(f.session_pk, f.id)
    .with_for_update(of=facts, key_share=True)
)
_refs = (
    sa.func.unnest(arg("pks", sa.ARRAY(sa.BigInteger)), arg("ids", sa.ARRAY(sa.Integer)))
    .table_valued("pk", "id")
    .render_derived()
)
_at_ref = sa.select(facts).where(f.session_pk == _refs.c.pk, f.id == _refs.c.id).offset(sql("0")).lateral()
_by_refs = Query(sa.select(_at_ref).select_from(_refs.join(_at_ref, sa.true())))
_live = Query(
    sa.union_all(
        *(
            sa.select(facts)
            .where(_OWN, ACTIVE, f.rank == sql(str(rank)))
            .order_by(f.origin_seq.desc(), f.id.desc())
            .limit(sql(str(most)))
            for rank, most in LIVE_PER_RANK.items()
        )
    )
)


_listed = user_facts.c
_asker = sessions.alias("asker").c
TAKES = sa.select(_asker.takes).where(_asker.pk == arg("pk")).scalar_subquery()
# A session that gives nothing revises nothing elsewhere either, since its words would show there.
_MAY_READ = (
    sa.select(sa.and_(_asker.takes, sa.or_(_asker.gives, ~arg("to_revise", sa.Boolean))))
    .where(_asker.pk == arg("pk"))
    .scalar_subquery()
)


def _newest_shared(rank: sa.ColumnElement[Any]) -> sa.Select[Any]:
    of_user = sa.and_(_listed.tenant == arg("tenant"), _listed.user_id == arg("user_id"), _listed.rank == rank)
    newest = sa.select(_listed.session_pk, _listed.id).where(of_user, _listed.session_pk != arg("pk"), _MAY_READ)
    newest = newest.where(_listed.session_pk.not_in(KIN), ~is_doubled(_listed.session_pk, _listed.id))
    newest = newest.order_by(_listed.origin_date.desc(), _listed.session_pk.desc(), _listed.id.desc())
    refs = newest.limit(sql(str(Rank.SHARED))).correlate_except(user_facts).lateral()
    one = (
        sa.select(*_TO_SHOW)
        .where(f.session_pk == refs.c.session_pk, f.id == refs.c.id)
        .offset(sql("0"))
        .correlate_except(facts)
        .lateral()
    )
    return sa.select(one).select_from(refs.join(one, sa.true()))


_shared = Query(each("ranks", sa.SmallInteger, _newest_shared))


_wanted_ranks = (
    sa.func.unnest(arg("ranks", sa.ARRAY(sa.SmallInteger)), arg("limits", sa.ARRAY(sa.Integer)))
    .table_valued("rank", "most")
    .render_derived()
)
_own_active = sa.select(*_TO_SHOW).where(_OWN, ACTIVE)
_newest = _own_active.where(f.rank == _wanted_ranks.c.rank).order_by(f.origin_seq.desc(), f.id)
_newest_of_rank = _newest.limit(_wanted_ranks.c.most).correlate_except(facts).lateral()
_first_request = _own_active.where(f.rank == sql(str(Rank.INTENT))).order_by(f.origin_seq, f.id).limit(sql("1"))
# The last column is the rank whose limit a row counts against.
_ranked = Query(
    sa.union_all(
        # Age must not push out an operator's facts, nor the request that opened the conversation.
        sa.select(facts, sa.cast(sa.null(), sa.SmallInteger)).where(_OWN, ACTIVE, f.origin_seq == sql("0")),
        _first_request.add_columns(sa.cast(sa.null(), sa.SmallInteger)),
        sa.select(_newest_of_rank, _wanted_ranks.c.rank).select_from(_wanted_ranks.join(_newest_of_rank, sa.true())),
    )
)

_SUMMARY = [summaries.c[name] for name in Summary.__struct_fields__]
_newest_summaries = Query(
    sa.select(*_SUMMARY)
    .where(summaries.c.session_pk == arg("pk"), summaries.c.text != sql("''"), ~SUMMARY_MISLEADS)
    .order_by(summaries.c.first_seq.desc())
    .limit(arg("count", sa.Integer))
)

_heir = sessions.alias("heir")
_named = sa.select(facts, s.id.label("session_id"), _heir.c.id.label("successor_session_id")).select_from(
    facts.join(sessions, s.pk == f.session_pk).outerjoin(_heir, _heir.c.pk == f.successor_session_pk)
)
_own_page = Query(
    _named.where(
        _OWN,
        f.id > arg("after_id"),
        sa.or_(sa.and_(ACTIVE, f.rank != sql(str(Rank.REMARK))), arg("history", sa.Boolean)),
    )
    .order_by(f.id)
    .limit(arg("limit"))
)
_shared_page = Query(
    _named.where(OF_USER, s.pk != arg("pk"), _SHARED, s.gives, TAKES)
    .where(s.pk.not_in(KIN), ~is_doubled(f.session_pk, f.id))
    .where(sa.tuple_(f.session_pk, f.id) > sa.tuple_(arg("after_pk", sa.BigInteger), arg("after_id", sa.Integer)))
    .order_by(f.session_pk, f.id)
    .limit(arg("limit"))
)

_AFTER = (arg("after_pk", sa.BigInteger), arg("after_id", sa.Integer))
_PLACE = (sql(URGENCY), f.session_pk, f.id)
_IS_NEXT_PROMISE = sa.and_(
    sa.text(OPEN_PROMISE),
    sa.tuple_(*_PLACE) > sa.tuple_(arg("after_due", sa.Date), *_AFTER),
    sql(URGENCY) <= arg("due_by", sa.Date),
)


def _promises(wanted: sa.ColumnElement[bool]) -> Query:
    """Reads promises in order, and looks up the session of each. A join may read the whole index for each session."""
    home = sa.select(s.id.label("session_id")).where(s.pk == f.session_pk, s.tenant == arg("tenant"))
    home_id = home.correlate(facts).offset(sql("0")).lateral()
    # An active fact is listed without its successor's session.
    rows = sa.select(facts, home_id.c.session_id, sa.null().label("successor_session_id"))
    rows = rows.select_from(facts.join(home_id, sa.true())).where(wanted, ~is_doubled(f.session_pk, f.id))
    return Query(rows.order_by(*_PLACE).limit(arg("limit")))


promises_page = _promises(_IS_NEXT_PROMISE)
_in_users_sessions = f.session_pk == sa.any_(sa.func.array(sa.select(s.pk).where(OF_USER).scalar_subquery()))
# CASE hides the condition, so that the planner starts from the user's sessions and not from everyone's promises.
user_promises_page = _promises(sa.and_(_in_users_sessions, sa.case((_IS_NEXT_PROMISE, sa.true()), else_=sa.false())))
_FOLLOWS = sa.and_(_SHARED, s.gives, ~is_doubled(f.session_pk, f.id))
user_page = Query(
    _named.where(OF_USER, sa.or_(_FOLLOWS, arg("everything", sa.Boolean)))
    .where(sa.tuple_(f.session_pk, f.id) > sa.tuple_(*_AFTER))
    .order_by(f.session_pk, f.id)
    .limit(arg("limit"))
)

add_summaries = Query(insert(summaries).from_select(list(summaries.c), sa.select(records(summaries, "summaries"))))
delete_summaries = Query(
    sa.delete(summaries)
    .where(summaries.c.session_pk == arg("pk"), summaries.c.last_seq > arg("seq"))
    .returning(summaries.c.first_seq)
)


async def shared(db: Db, tenant: str, user_id: str, pk: int, *, to_revise: bool = False) -> list[Fact]:
    """The facts that follow a user into session `pk`, newest first."""
    found = read(await _shared(db, tenant=tenant, user_id=user_id, pk=pk, ranks=list(Rank.ALL), to_revise=to_revise))
    return await with_later_words(db, sorted(found, key=lambda fact: (fact.origin_date, *fact.ref), reverse=True))


async def live(db: Db, pk: int) -> list[Fact]:
    """The session's facts that a new message is compared with, oldest first."""
    return await with_later_words(db, sorted(read(await _live(db, pk=pk)), key=lambda fact: (fact.origin_seq, fact.id)))


async def with_later_words(db: Db, found: Sequence[Fact]) -> list[Fact]:
    """The facts with `later` filled in. It takes a statement only for later words that are not among them."""
    linked = [fact for fact in found if fact.successor_id and fact.status == "active"]
    if not linked:
        return list(found)
    known = {fact.ref: fact for fact in found}
    for _ in range(MAX_LATER_WORDS):
        wanted: set[FactRef] = {fact.successor for fact in linked if fact.successor}
        if missing := wanted - known.keys():
            pks, ids = zip(*missing, strict=True)
            known |= {fact.ref: fact for fact in read(await _by_refs(db, pks=pks, ids=ids))}
        linked = [known[ref] for ref in wanted if ref in known]
    return [replace(fact, later=fact.later_among(known)) if fact.successor_id else fact for fact in found]


async def reread(db: Db, known: Sequence[Fact]) -> list[Fact]:
    """Locks the facts, and returns them as they are now."""
    return read(await _reread(db, facts=to_json(known))) if known else []


async def ranked(db: Db, pk: int, limits: Mapping[int, int]) -> tuple[list[Fact], set[int]]:
    """So many of the newest active facts of each rank, and the ranks that may have more."""
    ranks = sorted(limits)
    rows = await _ranked(db, pk=pk, ranks=ranks, limits=[limits[rank] for rank in ranks])
    counts = Counter([row[-1] for row in rows])
    found = {row[1]: row[:-1] for row in rows}
    more = {rank for rank, limit in limits.items() if counts[rank] == limit}
    return await with_later_words(db, read(found.values())), more


async def newest_summaries(db: Db, pk: int, count: int) -> list[Summary]:
    return [Summary(*row) for row in await _newest_summaries(db, pk=pk, count=count)]


async def page(
    db: Db, tenant: str, user_id: str, pk: int, after: tuple[int, int], limit: int, *, history: bool
) -> list[Row]:
    """A session's own facts, then those that follow `user_id` into it. `after` is a (session_pk, id)."""
    rows: list[Row] = []
    if after[0] in (0, pk):
        rows = await _own_page(db, pk=pk, after_id=after[1], history=history, limit=limit)
        after = (0, 0)
    if user_id and len(rows) < limit:
        position = {"after_pk": after[0], "after_id": after[1], "limit": limit - len(rows)}
        rows += await _shared_page(db, tenant=tenant, user_id=user_id, pk=pk, **position)
    return rows
