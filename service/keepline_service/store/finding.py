"""Lists a tenant's sessions, and finds them by a part of their names or by a value in their facts.

The SQL functions come from a migration, so that the indexes, the views and these queries agree on what matches.
"""

import re
from functools import cache
from typing import Any

import sqlalchemy as sa

from keepline_service.store.database import PAST_ANY_ID, Db, Query, Row, arg, each, sql
from keepline_service.store.schema import SEARCHED_BY_VALUE, facts, session_names, sessions
from keepline_service.store.sessions import DESCRIBED, OF_USER

s, f, n = sessions.c, facts.c, session_names.c
_QUERY, _BEFORE = arg("query", sa.Text), arg("before", sa.BigInteger)
# As in `keepline.pieces`.
_PIECE_CHARS = 5
_CODE = re.compile("[0-9@]")

_HAS_VALUE = sa.and_(
    sa.text(SEARCHED_BY_VALUE),
    sa.func.keepline.search_key(f.value) == sa.func.keepline.search_key(_QUERY),
    sa.func.keepline.spells(_QUERY, f.key, f.value, type_=sa.Boolean),
    f.status != sql("'retracted'"),
)
_IN_NAME = sa.or_(
    *(sa.func.strpos(sa.func.lower(name), sa.func.lower(_QUERY)) > sql("0") for name in (s.id, s.user_id))
)

_matched = sa.select(f.session_pk, f.id, f.key, f.value, f.status).where(_HAS_VALUE).order_by(f.id.desc())
# For each session, the latest fact that the query matches.
matched_facts = Query(each("pks", sa.BigInteger, lambda pk: _matched.where(f.session_pk == pk).limit(sql("1"))))


async def page(db: Db, tenant: str, user_id: str, query: str, before: int, limit: int) -> list[Row]:
    """Sessions older than the pk `before`, newest first."""
    # A word such as "ticket" may be in every id, and reading the newest sessions then fills a page sooner.
    is_code = len(query) >= _PIECE_CHARS and bool(_CODE.search(query))
    statement = _statement(of_user=bool(user_id), searches=bool(query), is_code=is_code)
    return await statement(db, tenant=tenant, user_id=user_id, query=query, before=before or PAST_ANY_ID, limit=limit)


@cache
def _statement(*, of_user: bool, searches: bool, is_code: bool) -> Query:
    allowed = sa.select(*DESCRIBED).where(OF_USER if of_user else s.tenant == arg("tenant"))
    older = allowed.where(s.pk < _BEFORE)
    if not searches:
        return Query(_newest(older))
    by_value = sa.select(f.session_pk).where(_HAS_VALUE, f.session_pk < _BEFORE).distinct()
    by_name = _newest(older.where(_IN_NAME))
    if is_code and not of_user:
        has_pieces = n.pieces.bool_op("@>")(sa.func.keepline.pieces(_QUERY))
        # OFFSET 0 keeps the planner from reading the table in the order of its primary key.
        named = sa.select(n.session_pk).where(has_pieces).offset(sql("0")).subquery()
        by_name = _among(sa.select(named).where(named.c.session_pk < _BEFORE).distinct(), allowed, _IN_NAME)
    return Query(_newest(sa.select(sa.union(by_name, _among(by_value, allowed)).subquery())))


def _newest(rows: sa.Select[Any]) -> sa.Select[Any]:
    return rows.order_by(rows.selected_columns.pk.desc()).limit(arg("limit", sa.Integer))


def _among(pks: sa.Select[Any], allowed: sa.Select[Any], *conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """The newest allowed sessions among `pks`. Each is looked up by itself, whatever the planner expects."""
    wanted = pks.order_by(pks.selected_columns.session_pk.desc()).subquery()
    one = allowed.where(s.pk == wanted.c.session_pk, *conditions).offset(sql("0")).lateral()
    found = sa.select(one).select_from(wanted.join(one, sa.true()))
    return found.order_by(wanted.c.session_pk.desc()).limit(arg("limit", sa.Integer))
