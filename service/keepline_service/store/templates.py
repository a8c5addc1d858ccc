"""The versions of each template. A version is never changed or deleted, since the report of a build names it."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.store.database import Query, arg, sql
from keepline_service.store.schema import sessions, templates

t, s = templates.c, sessions.c
_NAMED = sa.and_(t.tenant == arg("tenant"), t.name == arg("name"))

_followed = sa.select(t.version).where(s.template != sql("''"), t.tenant == s.tenant, t.name == s.template)
_followed = _followed.order_by(t.version.desc()).limit(sql("1")).correlate(sessions)
# For a row of `sessions`: the latest version of its template. Both are NULL if it follows none.
LATEST_VERSION = _followed.scalar_subquery().label("template_version")
LATEST_SETTINGS = _followed.with_only_columns(t.settings).scalar_subquery().label("template_settings")
FOLLOWED = (s.template, LATEST_VERSION, LATEST_SETTINGS)

latest = Query(sa.select(templates).where(_NAMED).order_by(t.version.desc()).limit(sql("1")))
at_version = Query(sa.select(templates).where(_NAMED, t.version == arg("version")))
# Returns nothing if someone else wrote that version first.
add = Query(
    insert(templates)
    .values({name: arg(name) for name in ("tenant", "name", "version", "settings")})
    .on_conflict_do_nothing()
    .returning(templates)
)
page = Query(
    sa.select(t.name, sa.func.max(t.version).label("version"), sa.func.max(t.created_at).label("created_at"))
    .where(t.tenant == arg("tenant"), t.name > arg("after"))
    .group_by(t.name)
    .order_by(t.name)
    .limit(arg("limit"))
)
page_of_versions = Query(
    sa.select(t.name, t.version, t.created_at)
    .where(_NAMED, t.version < arg("before"))
    .order_by(t.version.desc())
    .limit(arg("limit"))
)
