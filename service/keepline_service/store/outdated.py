"""SQL that keeps what was taken back from coming back through a summary, a recalled message or a quote."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import array

from keepline_service.facts.secrets import MASK
from keepline_service.store.database import arg, sql
from keepline_service.store.schema import facts, messages, summaries

# A fact may be said again in other messages. So many of the newest outdated facts are looked for in those.
_LOOKED_FOR = 100
# A shorter value may be part of another word or number.
_SHORTEST_VALUE = 5
_PAST_ANY_SEQ = sql(str(2**31 - 1))
_ACTIVE = sql("'active'")
# An upgrade or an import retracts a fact with this value. The rest of its message still holds.
_ONLY_A_SECRET = sql(f"'{MASK}'")


def _is_outdated(fact: Any) -> sa.ColumnElement[bool]:
    """The condition of the index `facts_outdated`."""
    return sa.or_(fact.status != _ACTIVE, fact.successor_id.is_not(None))


def _outdated() -> tuple[Any, Any, sa.Select[Any]]:
    """Aliases for a fact and its successor, and a query for the facts that have ended or have later words."""
    old, heir = facts.alias().c, facts.alias().c
    is_heir = sa.and_(heir.session_pk == old.successor_session_pk, heir.id == old.successor_id)
    # A successor with the same value only confirms the fact.
    confirms = sa.and_(
        heir.slot == old.slot, sa.func.lower(heir.value) == sa.func.lower(old.value), heir.status == _ACTIVE
    )
    # So does a closer reading of the same message, unless part of that has gone out of date, which then counts itself.
    rereads = sa.and_(
        heir.session_pk == old.session_pk, heir.origin_seq == old.origin_seq, heir.extractor != old.extractor
    )
    query = sa.select(sa.true()).select_from(old.id.table.outerjoin(heir.id.table, is_heir))
    return old, heir, query.where(_is_outdated(old), sa.or_(confirms, rereads).is_not(sa.true()))


def _exists(query: sa.Select[Any]) -> sa.ColumnElement[bool]:
    # As a scalar subquery it stays an index probe for each row, whatever the planner knows of the table.
    return query.limit(sql("1")).scalar_subquery().is_not(None)


def _repeatable(session_pks: Any) -> sa.CTE:
    """The ended facts whose values are looked for in other texts, each `until` the seq of the message that ended it."""
    old, heir, query = _outdated()
    own_heir = sa.case((heir.session_pk == old.session_pk, sa.func.nullif(heir.origin_seq, sql("0"))))
    columns = (
        old.session_pk,
        old.id,
        sa.func.lower(old.value).label("value"),
        old.origin_seq,
        sa.func.coalesce(own_heir, _PAST_ANY_SEQ).label("until"),
    )
    each_session = sa.func.unnest(session_pks).table_valued("pk").render_derived()
    # The ids alone come in order from an index, so the walk stops early. Asked for whole rows, a planner that expects
    # a short session reads and sorts them all. OFFSET 0 keeps the two steps apart.
    listed = facts.alias().c
    ids = sa.select(listed.id).where(listed.session_pk == each_session.c.pk, _is_outdated(listed))
    in_order = ids.order_by(listed.id.desc()).offset(sql("0")).correlate(each_session).lateral()
    ended = (
        query.with_only_columns(*columns)
        .where(
            old.session_pk == each_session.c.pk,
            old.id == in_order.c.id,
            old.status != _ACTIVE,
            old.source != sql("'tool'"),
            sa.func.length(old.value) >= sql(str(_SHORTEST_VALUE)),
        )
        .offset(sql("0"))
        .correlate(each_session, in_order)
        .lateral()
    )
    walk = sa.select(ended).select_from(in_order.join(ended, sa.true()))
    newest = walk.order_by(in_order.c.id.desc()).limit(sql(str(_LOOKED_FOR))).lateral()
    return (
        sa.select(newest)
        .select_from(each_session.join(newest, sa.true()))
        .order_by(newest.c.id.desc(), newest.c.session_pk.desc())
        .limit(sql(str(_LOOKED_FOR)))
        .cte("repeatable")
        .prefix_with("MATERIALIZED")
    )


def _repeats(ended: Any, session_pk: Any, text: Any, first_seq: Any, last_seq: Any) -> sa.ColumnElement[bool]:
    """Whether a text from between a fact and its end says that fact again."""
    between = sa.and_(session_pk == ended.session_pk, last_seq > ended.origin_seq, first_seq < ended.until)
    return _exists(sa.select(sa.true()).where(between, sa.func.strpos(sa.func.lower(text), ended.value) > sql("0")))


def _summary_misleads() -> sa.ColumnElement[bool]:
    summary = summaries.c
    old, heir, query = _outdated()
    in_range = query.where(
        old.session_pk == summary.session_pk,
        old.origin_seq.between(summary.first_seq, summary.last_seq),
        old.source != sql("'tool'"),
        # That something was asked for stays true once it has been done.
        sa.and_(old.kind == sql("'intent'"), heir.kind == sql("'completed_step'")).is_not(sa.true()),
    )
    return sa.or_(
        _exists(in_range),
        _repeats(
            _repeatable(array([arg("pk", sa.BigInteger)])).c,
            summary.session_pk,
            summary.text,
            summary.first_seq,
            summary.last_seq,
        ),
    )


def _outdated_and_later_words() -> tuple[sa.ColumnElement[bool], sa.ColumnElement[str]]:
    message = messages.c
    old, heir, query = _outdated()
    own = query.where(old.session_pk == message.session_pk, old.origin_seq == message.seq)
    ended = sa.or_(
        _exists(own.where(old.status != _ACTIVE, old.value != _ONLY_A_SECRET)),
        _repeats(
            _repeatable(arg("session_pks", sa.ARRAY(sa.BigInteger))).c,
            message.session_pk,
            message.text,
            message.seq,
            message.seq,
        ),
    )
    words = sa.func.string_agg(
        sa.distinct(sa.func.coalesce(sa.func.nullif(heir.quote, sql("''")), heir.value)), sql("' '")
    )
    later = own.with_only_columns(words).where(heir.status == _ACTIVE, heir.source != sql("'tool'"))
    return ended, sa.func.coalesce(later.scalar_subquery(), sql("''"))


def _states_a_retracted_fact() -> sa.ColumnElement[bool]:
    fact, message = facts.alias().c, messages.c
    retracted = (
        sa.select(fact.session_pk, fact.origin_seq, sa.func.lower(fact.value).label("value"))
        .where(fact.session_pk == sa.any_(arg("session_pks", sa.ARRAY(sa.BigInteger))), fact.source != sql("'tool'"))
        .where(fact.status == sql("'retracted'"), fact.value != _ONLY_A_SECRET)
        .cte("retracted")
        .prefix_with("MATERIALIZED")
        .c
    )
    repeats = sa.and_(
        sa.func.length(retracted.value) >= sql(str(_SHORTEST_VALUE)),
        sa.func.strpos(sa.func.lower(message.text), retracted.value) > sql("0"),
    )
    states = sa.or_(retracted.origin_seq == message.seq, repeats)
    return _exists(sa.select(sa.true()).where(retracted.session_pk == message.session_pk, states))


def _quote_to_show() -> sa.ColumnElement[str]:
    fact = facts.c
    old, _, query = _outdated()
    beside = query.where(
        old.session_pk == fact.session_pk, old.origin_seq == fact.origin_seq, old.id != fact.id, old.status != _ACTIVE
    )
    stale = _exists(beside.where(sa.func.strpos(fact.quote, old.value) > sql("0")).correlate(facts))
    has_more_words = sa.and_(fact.quote != fact.value, fact.source != sql("'tool'"))
    return sa.case((~has_more_words, fact.quote), (stale, sql("''")), else_=fact.quote).label("quote")


# For a row of `summaries`: it may repeat something that was later taken back.
SUMMARY_MISLEADS = _summary_misleads()
# For a row of `messages`: whether a fact that it states has ended, and the later words about its facts.
MESSAGE_IS_OUTDATED, LATER_WORDS = _outdated_and_later_words()
# For a row of `messages`: whether a retracted fact came from it, or it repeats the value of one in its session.
STATES_A_RETRACTED_FACT = _states_a_retracted_fact()
# For a row of `facts`: its quote, or nothing if that also holds a value which has since been replaced.
QUOTE_TO_SHOW = _quote_to_show()
