"""The one order in which locks are taken: the user's row, and then any of that user's sessions and facts.

Whoever holds a session without its user waits for nothing else, so no two callers can wait for each other.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.model import Ref
from keepline_service.store.database import Db, Query, Row, arg, sql
from keepline_service.store.pool import Pool
from keepline_service.store.schema import sessions, users
from keepline_service.store.sessions import FIRST_USER_REVISION, ITS_USER, NAMED, create

s, u = sessions.c, users.c


def _locking_user(user_id: sa.ColumnElement[str]) -> Query:
    """A user who has no row is given one, so that there is something to lock."""
    wanted = sa.select(user_id.label("user_id")).cte("wanted")
    row = sa.select(arg("tenant", sa.Text), wanted.c.user_id, FIRST_USER_REVISION).where(wanted.c.user_id != sql("''"))
    new = insert(users).from_select(["tenant", "user_id", "revision"], row)
    # This locks a row that exists, and leaves it as it is.
    held = new.on_conflict_do_update(index_elements=users.primary_key, set_={"revision": u.revision}, where=sa.false())
    return Query(sa.select(wanted.c.user_id).add_cte(held.cte("held")))


_owner = sa.select(sa.func.nullif(s.user_id, sql("''"))).where(NAMED).scalar_subquery()
user = _locking_user(arg("user_id", sa.Text))
_owner_or_user = _locking_user(sa.func.coalesce(_owner, arg("user_id", sa.Text)))
_session = Query(sa.select(s.pk, s.revision, s.user_id).where(NAMED).with_for_update(key_share=True))


def user_revision(*, exclusive: bool) -> sa.ColumnElement[int]:
    """For the WHERE of an UPDATE of `sessions`, which Postgres works out before it locks the session.

    Locking the user's row also gives its latest revision, even one that is newer than the statement.
    """
    revision = sa.select(u.revision).where(ITS_USER).correlate(sessions)
    locked = revision.with_for_update(read=not exclusive, key_share=exclusive)
    return sa.func.coalesce(locked.scalar_subquery(), sql("0"))


class Locked(NamedTuple):
    db: Db
    # The session's pk, revision and user_id.
    row: Row
    created: bool


class NoSessionError(Exception):
    """There is no such session to lock."""


class _OwnerChangedError(Exception):
    """The session gained a user, or was made anew for another, between the two locks."""


@asynccontextmanager
async def session(pool: Pool, ref: Ref, *, creating_for: str | None = None) -> AsyncIterator[Locked]:
    """A transaction that holds the session and its user. `creating_for` is a user id, or "" for none."""
    name = {"tenant": ref.tenant, "id": ref.id}
    while True:
        try:
            async with pool.transaction() as db:
                ((user_id,),) = await _owner_or_user(db, **name, user_id=creating_for or "")
                created = False
                while (row := await _session.one(db, **name)) is None:
                    if creating_for is None:
                        raise NoSessionError
                    created = bool(await create(db, **name))
                if (row["user_id"] or creating_for or "") != user_id:
                    raise _OwnerChangedError
                yield Locked(db, row, created)
            return
        except _OwnerChangedError:
            continue
