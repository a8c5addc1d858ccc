"""Each tenant's tokens for each day. They are counts only, so they outlive sessions and the records of builds."""

from collections.abc import Mapping, Sequence
from datetime import date

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.context.report import Report
from keepline_service.formats import to_json
from keepline_service.store.database import Db, Query, Row, arg, sql
from keepline_service.store.schema import daily_totals, sessions

t, s = daily_totals.c, sessions.c
COUNTS = [column.name for column in t if not column.primary_key]

_new = (
    sa.func.json_to_recordset(sa.cast(arg("rows", sa.Text), sa.JSON))
    .table_valued(*(sa.column(name, sa.BigInteger) for name in ("pk", *COUNTS)))
    .render_derived(with_types=True)
)
_tenant = sa.select(s.tenant).where(s.pk == _new.c.pk).offset(sql("0")).lateral()
_sums = (
    sa.select(_tenant.c.tenant, sql("(now() AT TIME ZONE 'UTC')::date"))
    .add_columns(*(sa.func.coalesce(sa.func.sum(_new.c[name]), sql("0")) for name in COUNTS))
    .select_from(_new.join(_tenant, sa.true()))
    .group_by(_tenant.c.tenant)
    # Every replica locks the rows in the same order.
    .order_by(_tenant.c.tenant)
)
_insert = insert(daily_totals).from_select(list(t), _sums)
_add = Query(
    _insert.on_conflict_do_update(
        index_elements=daily_totals.primary_key, set_={name: t[name] + _insert.excluded[name] for name in COUNTS}
    )
)

_OF_TENANT = t.tenant == arg("tenant")
_days = sa.select(t.day, *(t[name] for name in COUNTS)).where(_OF_TENANT, t.day < arg("before"))
_page = Query(_days.order_by(t.day.desc()).limit(arg("limit")))
_summed = (sa.cast(sa.func.coalesce(sa.func.sum(t[name]), sql("0")), sa.BigInteger).label(name) for name in COUNTS)
totals = Query(sa.select(*_summed).where(_OF_TENANT))


async def add(db: Db, rows: Sequence[Mapping[str, int]]) -> None:
    """Adds to today's totals. Each row has a session's `pk` and some of `COUNTS`."""
    await _add(db, rows=to_json(rows))


def of_context(pk: int, report: Report) -> dict[str, int]:
    sent = report.tokens.total
    return {"pk": pk, "contexts": 1, "context_tokens": sent, "saved_tokens": max(report.history_tokens - sent, 0)}


async def page(db: Db, tenant: str, before: date | None, limit: int) -> list[Row]:
    """The days with any use, newest first."""
    return await _page(db, tenant=tenant, before=before or date.max, limit=limit)
