"""The two statements of the request path: read a session's recent end, and write a change to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.formats import to_json
from keepline_service.model import Fact, Message
from keepline_service.store import facts as fact_store
from keepline_service.store import forks, locks
from keepline_service.store import messages as message_store
from keepline_service.store.database import NO_FLUSH, Db, Query, Row, arg, nested, records, sql
from keepline_service.store.pool import Pool
from keepline_service.store.schema import facts, messages, requests, rewinds, sessions, users
from keepline_service.store.sessions import FIRST_USER_REVISION, FORGET_CHECKPOINTS, NAMED, SHARED_REVISION
from keepline_service.store.templates import FOLLOWED, LATEST_VERSION

s, m, f, r = sessions.c, messages.c, facts.c, requests.c

# These move without a new version, so that the worker's progress does not void any cache.
_PROGRESS = (s.consolidated_seq, SHARED_REVISION)

_has_cached = sa.and_(s.pk == arg("known_pk"), s.rewinds == arg("known_rewinds"), s.floor >= arg("known_floor"))
_read_from = sa.case((_has_cached, sa.func.greatest(s.floor, arg("known_seq", sa.Integer) + sql("1"))), else_=s.floor)
_own_messages = sa.select(*message_store.COLUMNS).where(m.session_pk == s.pk).order_by(m.seq).correlate(sessions)
_own_facts = sa.select(facts).where(f.session_pk == s.pk, fact_store.ACTIVE).order_by(f.id).correlate(sessions)
# A session with up to so many facts has their slots read with it.
_FEW_FACTS = 500
_slots = sa.select(f.slot).where(f.session_pk == s.pk, fact_store.ACTIVE).correlate(sessions)
load = Query(
    sa.select(
        *(s.pk, s.user_id, s.revision, s.version, s.rewinds, s.settings, s.documents_turn, s.carry, s.pinned),
        *(s.last_seq, s.last_turn, s.user_seq, s.last_fact, s.history_tokens, s.floor, *_PROGRESS),
        sa.case((s.documents_turn == s.last_turn, s.documents), else_=sql("'[]'")).label("documents"),
        *FOLLOWED,
        _read_from.label("read_from"),
        sa.case((s.last_fact <= sql(str(_FEW_FACTS)), sa.func.array(_slots.scalar_subquery()))).label("slots"),
        nested(_own_messages.where(m.seq == sa.any_(s.held))).label("held"),
        nested(_own_messages.where(m.seq >= _read_from, m.seq <= s.last_seq)).label("messages"),
        nested(_own_facts.where(f.id >= s.first_fact, f.id <= s.last_fact)).label("facts"),
    ).where(NAMED)
)
_UNCHANGED = sa.and_(s.pk == arg("pk"), s.version == arg("known_version"))
_SAME_TEMPLATE = arg("template_version", sa.Integer) == LATEST_VERSION
_check = Query(sa.select(*_PROGRESS).where(_UNCHANGED))
_check_with_template = Query(sa.select(*_PROGRESS).where(_UNCHANGED, _SAME_TEMPLATE))

_THE_REQUEST = sa.and_(r.session_pk == arg("pk"), r.request_id == arg("request_id"))
_rewound = sa.exists().where(
    rewinds.c.session_pk == r.session_pk, rewinds.c.number > r.rewinds, rewinds.c.seq < r.last_seq
)
find_request = Query(sa.select(requests, _rewound.label("rewound")).where(_THE_REQUEST))
_forget_requests = Query(sa.delete(requests).where(r.session_pk == arg("pk"), r.revision <= arg("until"), _rewound))
_forget_rewinds = Query(sa.delete(rewinds).where(rewinds.c.session_pk == arg("pk"), rewinds.c.number <= arg("until")))
# A retry of an append that was rewound is known for what it is until at least so many writes have followed it.
REWOUND_KEPT = 100


@dataclass(slots=True)
class Write:
    """One atomic change to a session."""

    # Columns of the session row.
    columns: dict[str, Any] = field(default_factory=dict)
    messages: Sequence[Message] = ()
    added: Sequence[Fact] = ()
    # Facts whose status or successor changes.
    changed: Sequence[Fact] = ()
    # A row of `requests`, less the session.
    request: dict[str, Any] | None = None
    touches_user: bool = False
    # The write rests on the user's other sessions as they were at this revision. 0 stands for none yet.
    user_revision: int | None = None
    # The write rests on this version of the session's template. 0 if it follows none.
    template_version: int = 0


class _Shape(NamedTuple):
    """What decides the text of a write's statement."""

    columns: tuple[str, ...]
    one_message: bool
    many_messages: bool
    adds: bool
    changes: bool
    has_request: bool
    touches_user: bool
    rests_on_user: bool
    rests_on_template: bool


def _rests_on_template(db: Db, write: Write) -> bool:
    """A transaction has just read the template, and has no further try to fall back on."""
    return bool(write.template_version) and isinstance(db, Pool)


async def check(db: Db, pk: int, version: int, write: Write) -> Row | None:
    """As `commit`, for a write with nothing in it."""
    query = _check_with_template if _rests_on_template(db, write) else _check
    return await query.one(db, pk=pk, known_version=version, template_version=write.template_version)


async def commit(db: Db, pk: int, version: int, write: Write) -> Row | None:
    """Returns None, having written nothing, if the session or the user has moved on, or the request id is taken."""
    columns, count = write.columns, len(write.messages)
    values: dict[str, Any] = {f"new_{name}": value for name, value in columns.items()}
    values["pk"], values["known_version"] = pk, version
    if count == 1:
        values |= message_store.row(pk, write.messages[0])
    elif count:
        values["messages"] = to_json([message_store.row(pk, message) for message in write.messages])
    if write.added:
        values["added"] = to_json(write.added)
    if write.changed:
        values["changed"] = to_json(write.changed)
    if write.request:
        values |= write.request
    # In a transaction the user and the session are locked, and were just read.
    rests_on_user = write.user_revision is not None and isinstance(db, Pool)
    values["user_revision"], values["template_version"] = write.user_revision, write.template_version
    shape = _Shape(
        columns=tuple(columns),
        one_message=count == 1,
        many_messages=count > 1,
        adds=bool(write.added),
        changes=bool(write.changed),
        has_request=bool(write.request),
        touches_user=write.touches_user,
        rests_on_user=rests_on_user,
        rests_on_template=_rests_on_template(db, write),
    )
    return await _statement(shape).one(db, **values)


async def forget_rewound(db: Db, pk: int, revision: int, rewind_number: int) -> None:
    """Deletes the answers to old appends that were rewound, and the rewinds that only those could ask about."""
    await _forget_requests(db, pk=pk, until=revision - REWOUND_KEPT)
    await _forget_rewinds(db, pk=pk, until=rewind_number - REWOUND_KEPT)


@cache
def _statement(shape: _Shape) -> Query:
    values: dict[str, Any] = {name: arg(f"new_{name}") for name in shape.columns}
    update = sa.update(sessions).where(_UNCHANGED)
    outputs: list[Any] = []
    if "revision" in shape.columns:
        values["updated_at"] = sa.func.now()
    elif "carry" in shape.columns and not (shape.adds or shape.changes):
        # A checkpoint can be chosen again, so a caller need not wait for it to reach the disk.
        outputs.append(NO_FLUSH)
    if shape.rests_on_user:
        revision = locks.user_revision(exclusive=shape.touches_user)
        update = update.where(revision == arg("user_revision", sa.BigInteger))
    if shape.rests_on_template:
        update = update.where(_SAME_TEMPLATE)
    if shape.has_request:
        update = update.where(~sa.exists().where(_THE_REQUEST))
    # Each other write reads from this one, so it happens only if the version still holds.
    won = update.values(values).returning(s.pk, s.tenant, s.user_id, *_PROGRESS).cte("won")
    happens = sa.exists(sa.select(won.c.pk))

    writes: list[Any] = []
    for table, name, wanted in ((messages, "messages", shape.many_messages), (facts, "added", shape.adds)):
        if wanted:
            writes.append(insert(table).from_select(list(table.c), sa.select(records(table, name)).where(happens)))
    # One row is cheaper as parameters than as JSON.
    for table, wanted in ((messages, shape.one_message), (requests, shape.has_request)):
        if wanted:
            given = [column for column in table.c if column is not m.shared_text]
            row = sa.select(won.c.pk, *(arg(column.name, column.type) for column in given[1:]))
            writes.append(insert(table).from_select(given, row))
    if shape.changes:
        writes.append(fact_store.restate("changed").where(happens))
        copies = forks.restate_copies("changed").where(happens).cte("copies")
        others = sa.union_all(sa.select(records(facts, "changed").c.session_pk), sa.select(copies.c.session_pk))
        writes.append(FORGET_CHECKPOINTS.where(s.pk.in_(others), s.pk != arg("pk"), happens))
    if shape.touches_user:
        user = insert(users).from_select(
            ["tenant", "user_id", "revision"], sa.select(won.c.tenant, won.c.user_id, FIRST_USER_REVISION)
        )
        raised = user.on_conflict_do_update(
            index_elements=users.primary_key, set_={"revision": users.c.revision + sql("1")}
        )
        outputs.append(sa.select(raised.returning(users.c.revision).cte("raised")).scalar_subquery().label("raised"))
    select = sa.select(won.c.consolidated_seq, won.c.shared_revision, *outputs)
    return Query(select.add_cte(*(write.cte(f"write_{i}") for i, write in enumerate(writes))))
