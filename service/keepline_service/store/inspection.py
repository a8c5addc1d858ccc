"""What the inspector reads. `session` finds a tenant's session by its id, and the other queries take its pk."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from keepline_service.context.report import Report
from keepline_service.store import schema
from keepline_service.store.database import Db, Query, Row, arg, each, sql
from keepline_service.store.sessions import NAMED, OF_USER
from keepline_service.store.templates import LATEST_SETTINGS, LATEST_VERSION

s, m, f = schema.sessions.c, schema.messages.c, schema.facts.c
b, v, u = schema.builds.c, schema.verdicts.c, schema.summaries.c
_PK, _LIMIT = arg("pk", sa.BigInteger), arg("limit", sa.Integer)
_CHARS, _BEFORE = arg("chars", sa.Integer), arg("before", sa.Integer)

_shown = [column for column in s if column.name not in ("documents", "carry")]
session = Query(sa.select(*_shown, LATEST_VERSION, LATEST_SETTINGS, sa.func.now().label("now")).where(NAMED))

# A message can be many megabytes, so each query cuts it before it leaves the database.
_SIZE = sa.func.octet_length(m.body)
# Only the body has the zone that a caller's time was in. A body over this size is not searched for it.
_TIME_SOUGHT_BYTES = 100_000
_time_in_body = sa.func.substring(m.body, sql(r"""'"created_at"\s*:\s*"([^"]{10,40})"'"""))
_given_time = sa.case((sql(str(_TIME_SOUGHT_BYTES)) >= _SIZE, _time_in_body)).label("given_time")
_ABOUT = (m.seq, m.turn, m.role, m.name, m.tokens, m.created_at, m.day, _given_time, _SIZE.label("size"))
about = Query(each("seqs", sa.Integer, lambda seq: sa.select(*_ABOUT).where(m.session_pk == _PK, m.seq == seq)))
_small_body = sa.case((sa.func.octet_length(m.body) <= arg("body_bytes", sa.Integer), m.body)).label("body")
_clipped = sa.select(*_ABOUT, sa.func.left(m.text, _CHARS).label("text"), _small_body).where(m.session_pk == _PK)
messages = Query(each("seqs", sa.Integer, lambda seq: _clipped.where(m.seq == seq)))

_THE_MESSAGE = sa.and_(m.session_pk == _PK, m.seq == arg("seq"))


def _stretch(column: sa.ColumnElement[str], skip: sa.ColumnElement[int]) -> Query:
    text = sa.func.substr(column, skip + sql("1"), _CHARS).label("text")
    length = sa.func.length(column).label("length")
    return Query(sa.select(*_ABOUT, text, length, skip.label("skip")).where(_THE_MESSAGE))


text_from = _stretch(m.text, arg("skip", sa.Integer))
body_from = _stretch(m.body, arg("skip", sa.Integer))
_quote_at = sa.func.strpos(m.text, arg("quote", sa.Text))
text_around = _stretch(m.text, sa.func.greatest(_quote_at - arg("lead", sa.Integer), sql("0")))

# A turn has at least one message, so none of its messages has a lower seq than its number.
_in_turn = sa.and_(m.session_pk == _PK, m.seq >= arg("turn"), m.turn >= arg("turn"))
start_of_turn = Query(sa.select(m.seq).where(_in_turn).order_by(m.seq).limit(sql("1")))

_begun = sa.select(schema.summaries).where(u.session_pk == _PK, u.first_seq <= arg("last"))
summaries_before = Query(_begun.order_by(u.first_seq.desc()).limit(_LIMIT))

_OWN = f.session_pk == _PK
_later = schema.facts.alias("later")
_later_words = sa.select(sa.func.coalesce(sa.func.nullif(_later.c.quote, sql("''")), _later.c.value)).where(
    _later.c.session_pk == f.successor_session_pk, _later.c.id == f.successor_id
)
_about = sa.case(
    (f.subject_key == sql("'user'"), sql("''")), else_=sa.func.btrim(f.subject_key + sql("' '") + f.subject_value)
)
_facts = sa.select(
    schema.facts,
    s.id.label("session_id"),
    _about.label("about"),
    _later_words.correlate(schema.facts).scalar_subquery().label("later_words"),
).join(schema.sessions, s.pk == f.session_pk)
fact = Query(_facts.where(_OWN, f.id == arg("id"), s.tenant == arg("tenant")))
facts_by_id = Query(each("ids", sa.Integer, lambda id: _facts.where(_OWN, f.id == id)))
_brief = sa.select(f.id, f.origin_seq, f.kind, f.key, f.value, f.status).where(_OWN)
facts_from = Query(each("seqs", sa.Integer, lambda seq: _brief.where(f.origin_seq == seq).order_by(f.id).limit(_LIMIT)))
fact_counts = Query(sa.select(f.status, sa.func.count()).where(_OWN).group_by(f.status))


def _unless_blank(name: str, column: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return sa.or_(arg(name, sa.Text) == sql("''"), column == arg(name, sa.Text))


_words = sa.func.lower(sa.func.concat_ws(sql("' '"), f.key, f.value, f.subject_value, f.quote))
_QUERY = arg("query", sa.Text)
_compact = sa.func.keepline.compact
_matches = sa.or_(
    sa.func.strpos(_words, sa.func.lower(_QUERY)) > sql("0"),
    sa.func.strpos(_compact(f.value), sa.func.nullif(_compact(_QUERY), sql("''"))) > sql("0"),
    sa.func.keepline.spells(_QUERY, f.key, f.value, type_=sa.Boolean),
)
_wanted = sa.and_(
    _unless_blank("status", f.status),
    _unless_blank("kind", f.kind),
    _matches,
)
_ids, _seq = arg("ids", sa.ARRAY(sa.Integer)), arg("seq", sa.Integer)
_among = sa.and_(sa.or_(_ids.is_(None), f.id == sa.any_(_ids)), sa.or_(_seq.is_(None), f.origin_seq == _seq))
# The planner takes these mostly blank filters for rare ones, and would sort every fact. CASE hides them.
_chosen = sa.case((sa.and_(_wanted, _among), sa.true()), else_=sa.false())
own_facts = Query(_facts.where(_OWN, _chosen, f.id < _BEFORE).order_by(f.id.desc()).limit(_LIMIT))
shared_facts = Query(
    _facts.where(_wanted, OF_USER, s.pk != _PK, f.scope == sql("'user'"), f.status == sql("'active'"))
    .order_by(f.session_pk.desc(), f.id.desc())
    .limit(_LIMIT)
    .offset(arg("skip", sa.Integer))
)


def _replaced_by(pk: sa.ColumnElement[Any], id: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return _facts.where(f.successor_session_pk == pk, f.successor_id == id, s.tenant == arg("tenant"))


replaced = Query(each("ids", sa.Integer, lambda id: _replaced_by(_PK, id).limit(_LIMIT)))
_line = _replaced_by(_PK, arg("id", sa.Integer)).cte("line", recursive=True)
_line = _line.union_all(_replaced_by(_line.c.session_pk, _line.c.id))
# Nearest first. The limit also stops the recursion.
ancestors = Query(sa.select(_line).limit(_LIMIT))

flagged_counts = Query(sa.select(v.action, sa.func.count()).where(v.session_pk == _PK).group_by(v.action))


class Build(msgspec.Struct):
    id: int
    turn: int
    built_at: datetime
    # See `schema.builds`.
    parts: list[bytes]
    checksum: int
    erased: bool
    # How many builds there were before it at the same point in the log, such as other agents'.
    earlier_here: int
    report: Report


_other = schema.builds.alias("other").c
_here = sa.and_(_other.session_pk == b.session_pk, _other.last_seq == b.last_seq)
_earlier_here = sa.select(sa.func.count()).where(_here, _other.id < b.id).scalar_subquery()
_all_builds = sa.select(b.id, b.turn, b.built_at, b.parts, b.checksum, b.erased, _earlier_here, b.report).where(
    b.session_pk == _PK
)
_at = _all_builds.where(b.last_seq == arg("seq"), b.id <= arg("id", sa.BigInteger))
_at_point = Query(_at.order_by(b.id.desc()).limit(_LIMIT))
# Lists have the latest build at each point.
_builds = _all_builds.where(b.id == sa.select(sa.func.max(_other.id)).where(_here).scalar_subquery())
_before = Query(_builds.where(b.last_seq < _BEFORE).order_by(b.last_seq.desc()).limit(_LIMIT))
_after = Query(_builds.where(b.last_seq > arg("after")).order_by(b.last_seq).limit(_LIMIT))


def _first_from(seq: sa.ColumnElement[int]) -> sa.Select[Any]:
    """Finds the point first. Given a range of builds, the planner may read them all and sort them."""
    point = sa.select(sa.func.min(_other.last_seq)).where(_other.session_pk == _PK, _other.last_seq >= seq)
    at_point = _all_builds.where(b.last_seq == point.correlate_except(_other.id.table).scalar_subquery())
    return at_point.order_by(b.id.desc()).limit(sql("1"))


_from_each = Query(each("seqs", sa.Integer, _first_from))
_read_report = msgspec.json.Decoder(Report).decode
MAX_BUILD_ID = 2**63 - 1
session_ids = Query(
    each("pks", sa.BigInteger, lambda pk: sa.select(s.pk, s.id).where(s.pk == pk, s.tenant == arg("tenant")))
)


def _read(rows: Sequence[Row]) -> list[Build]:
    return [
        Build(id, turn, built_at, parts, checksum, erased, earlier_here, _read_report(report))
        for id, turn, built_at, parts, checksum, erased, earlier_here, report in rows
    ]


async def builds_at(db: Db, pk: int, seq: int, limit: int, last_id: int = MAX_BUILD_ID) -> list[Build]:
    """Those that were made when the log ended at `seq`, newest first."""
    return _read(await _at_point(db, pk=pk, seq=seq, id=last_id, limit=limit))


async def builds_before(db: Db, pk: int, seq: int, limit: int) -> list[Build]:
    """Newest first."""
    return _read(await _before(db, pk=pk, before=seq, limit=limit))


async def builds_after(db: Db, pk: int, seq: int, limit: int) -> list[Build]:
    """Oldest first."""
    return _read(await _after(db, pk=pk, after=seq, limit=limit))


async def sampled_builds(db: Db, pk: int, last_seq: int, most: int) -> list[Build]:
    """Every build if there are few. Otherwise the first, the last, and others spread evenly over the log."""
    first = await builds_after(db, pk, -1, most + 1)
    latest = await builds_before(db, pk, last_seq + 1, 1) if len(first) > most else []
    if not latest:
        return first
    low, high = first[0].report.last_seq, latest[0].report.last_seq
    seqs = [low + (high - low) * step // (most - 1) for step in range(most)]
    found = _read(await _from_each(db, pk=pk, seqs=seqs))
    return list({build.report.last_seq: build for build in found}.values())
