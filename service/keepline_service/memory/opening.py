"""OpenSession: creates a session, or changes its settings."""

from collections.abc import Collection

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.formats import to_json
from keepline_service.memory import templates
from keepline_service.memory.checked_settings import checked, work_of_checking
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.session import Session
from keepline_service.memory.settings import (
    Template,
    as_stored,
    due_tokens,
    overlaid,
    read_layer,
    without,
    without_blanks,
)
from keepline_service.memory.unlinking import refresh_other_sessions, unlink_from_others
from keepline_service.model import EPOCH, Json, Ref
from keepline_service.store import locks, postings, sessions
from keepline_service.store.database import Db, Row


async def open_session(
    memory: Memory,
    ref: Ref,
    user_id: str,
    changes: Json,
    unpin: set[int],
    expected: int | None,
    *,
    template: str | None = None,
    inherit: Collection[str] = (),
) -> tuple[Row, bool]:
    """`changes` has the fields of `Settings` that the caller gave. Returns the row, and whether it is new.

    `template` is the one to follow from now on, or "" for none. `inherit` names own settings to give up.
    """
    # A refused call leaves no session behind, since creating it is part of the transaction.
    async with memory.lock(ref) as locked, locks.session(memory.pool, ref, creating_for=user_id) as (db, _, created):
        try:
            pending = PendingWrite(await locked.load(db))
            pending.expect(expected)
            _edit_user_and_pins(pending, user_id, unpin)
            followed = await _to_follow(db, pending.session, template)
            size = work_of_checking(changes) + len(followed.layer_json)
            await offload(size, lambda: _edit_settings(pending, followed, changes, inherit, created))
            if pending.rows.columns:
                await _change_sharing(db, pending)
                await pending.commit(db)
                await locked.load(db)
        except Exception:
            locked.forget()
            raise
        (row,) = await sessions.find(db, tenant=ref.tenant, id=ref.id)
    return row, created


async def _to_follow(db: Db, session: Session, name: str | None) -> Template:
    if name is None or name == session.template.name:
        return session.template
    if not name:
        return Template()
    row = await templates.get(db, session.ref.tenant, name)
    return Template(name, row["version"], row["settings"])


async def _change_sharing(db: Db, pending: PendingWrite) -> None:
    """A session that gains a user, or starts or stops giving or taking, changes what is remembered where."""
    session, columns = pending.session, pending.rows.columns
    before, user_id = session.settings, columns.get("user_id", session.user_id)
    gave = bool(session.user_id) and before.gives_memory
    gives = bool(user_id) and columns.get("gives", before.gives_memory)
    if gave != gives and (session.tail.last_seq or session.tail.last_fact):
        await postings.remove(db, session.pk, 1)
        pending.set(indexed_seq=0, user_chunks=[])
        await refresh_other_sessions(db, session.ref.tenant, user_id, session.pk)
        await unlink_from_others(db, session.pk)
    if columns.get("takes", before.takes_memory) != before.takes_memory:
        pending.set_state(replace(pending.state, checkpoints=(), recalls=()))


def _edit_user_and_pins(pending: PendingWrite, user_id: str, unpin: set[int]) -> None:
    session = pending.session
    if user_id and user_id != session.user_id:
        if session.user_id:
            raise InvalidError("This session belongs to another user_id, which cannot change. Use a new session id.")
        pending.set(user_id=user_id)
        pending.rows.touches_user = session.tail.last_fact > 0
    if unpin.intersection(session.pinned):
        pending.set_pinned([seq for seq in session.pinned if seq not in unpin])


def _edit_settings(
    pending: PendingWrite, template: Template, changes: Json, inherit: Collection[str], created: bool
) -> None:
    session = pending.session
    own = overlaid(without(read_layer(session.own_json), inherit), changes)
    # Under a template, an empty text is kept, to hide the template's entry.
    own = own if template.version else without_blanks(own)
    settings = checked(without_blanks(overlaid(read_layer(template.layer_json), own)), session.settings)
    own_json = as_stored(own, settings)
    limits.at_most(len(own_json), limits.SETTINGS_CHARS, "characters in settings")
    if own_json != session.own_json:
        # By itself this leaves the revision alone: a setting may only have been given the value that it had.
        pending.rows.columns["settings"] = own_json

    # To Python, 1 and True are equal.
    differs = settings != session.settings or to_json(settings.state) != to_json(session.settings.state)
    if created or differs or template.name != session.template.name:
        config = session.config_for(settings, [pin for pin in session.pins if pin.seq in pending.pinned])
        config.check_pins()
        ttl = settings.ttl_seconds
        pending.set(template=template.name, due_tokens=due_tokens(config), ttl_seconds=ttl)
        pending.set(expires_after=EPOCH if ttl else None, gives=settings.gives_memory, takes=settings.takes_memory)
    if created:
        pending.set(revision=0)
