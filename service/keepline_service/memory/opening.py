"""OpenSession: creates a session, or changes its settings."""

import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from keepline_service import limits
from keepline_service.context.projection import validate_projection
from keepline_service.errors import InvalidError
from keepline_service.facts.patterns import validate
from keepline_service.facts.types import REMARK, UPDATE, fact_types
from keepline_service.formats import to_json
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.tool_schemas import with_tools_read
from keepline_service.memory.unlinking import refresh_other_sessions, unlink_from_others
from keepline_service.model import EPOCH, FactType, Json, Ref, Settings
from keepline_service.store import locks, postings, sessions
from keepline_service.store.database import Db, Row

# The worker is called when the history past the watermark takes this share of the room.
_DUE_SHARE = 0.6
# A few characters of these can take long to compile, so they never do it on the event loop.
_COMPILED = ("guards", "fact_rules", "projections")
_TYPE_KEY = re.compile("[a-z][a-z0-9_]{0,63}")


async def open_session(
    memory: Memory, ref: Ref, user_id: str, changes: Json, unpin: set[int], expected: int | None
) -> tuple[Row, bool]:
    """`changes` has the fields of `Settings` that the caller gave. Returns the row, and whether it is new."""
    size = len(to_json(changes))
    if any(changes.get(name) for name in _COMPILED):
        size += limits.INLINE_CHARS
    # A refused call leaves no session behind, since creating it is part of the transaction.
    async with memory.lock(ref) as locked, locks.session(memory.pool, ref, creating_for=user_id) as (db, _, created):
        try:
            pending = PendingWrite(await locked.load(db))
            pending.expect(expected)
            await offload(size, lambda: _edit(pending, user_id, changes, unpin, created))
            if pending.rows.columns:
                await _change_sharing(db, pending)
                await pending.commit(db)
                await locked.load(db)
        except Exception:
            locked.forget()
            raise
        (row,) = await sessions.find(db, tenant=ref.tenant, id=ref.id)
    return row, created


async def _change_sharing(db: Db, pending: PendingWrite) -> None:
    """A session that gains a user, or starts or stops giving or taking, changes what is remembered where."""
    session, columns = pending.session, pending.rows.columns
    before, user_id = session.settings, columns.get("user_id", session.user_id)
    gave, gives = (
        bool(session.user_id) and before.gives_memory,
        bool(user_id) and columns.get("gives", before.gives_memory),
    )
    if gave != gives and session.tail.last_seq + session.tail.last_fact:
        await postings.remove(db, session.pk, 1)
        pending.set(indexed_seq=0, user_chunks=[])
        await refresh_other_sessions(db, session.ref.tenant, user_id, session.pk)
        await unlink_from_others(db, session.pk)
    if columns.get("takes", before.takes_memory) != before.takes_memory:
        pending.set_state(replace(pending.state, checkpoints=(), recalls=()))


def _edit(pending: PendingWrite, user_id: str, changes: Json, unpin: set[int], created: bool) -> None:
    session = pending.session
    if user_id and user_id != session.user_id:
        if session.user_id:
            raise InvalidError("This session belongs to another user_id, which cannot change. Use a new session id.")
        pending.set(user_id=user_id)
        pending.rows.touches_user = session.tail.last_fact > 0
    if unpin.intersection(session.pinned):
        pending.set_pinned([seq for seq in session.pinned if seq not in unpin])

    settings = _merged(session.settings, changes)
    # To Python, 1 and True are equal.
    if created or settings != session.settings or to_json(settings.state) != to_json(session.settings.state):
        settings_json = to_json(settings)
        limits.at_most(len(settings_json), limits.SETTINGS_CHARS, "characters in settings")
        config = session.config_for(settings, [pin for pin in session.pins if pin.seq in pending.pinned])
        config.check_pins()
        ttl = settings.ttl_seconds
        pending.set(settings=settings_json, due_tokens=int(config.room * _DUE_SHARE), ttl_seconds=ttl)
        pending.set(expires_after=EPOCH if ttl else None, gives=settings.gives_memory, takes=settings.takes_memory)
    if created:
        pending.set(revision=0)


def _merged(old: Settings, changes: Json) -> Settings:
    merged = msgspec.structs.asdict(old) | changes
    merged["shares"] = msgspec.structs.asdict(old.shares) | changes.get("shares", {})
    for name in ("blocks", "projections"):
        named = getattr(old, name) | changes.get(name, {})
        merged[name] = {key: text for key, text in sorted(named.items()) if text}
    for name in ("guards", "fact_rules", "blocks", "projections"):
        limits.at_most(len(merged[name]), limits.RULES, name)
    limits.at_most(len(merged["fact_types"]), limits.FACT_TYPES, "fact_types")
    try:
        settings = msgspec.convert(merged, Settings)
    except msgspec.ValidationError as error:
        raise InvalidError(f"settings: {error}") from None
    limits.check_id(settings.model, "model")
    if settings.budget < 1:
        raise InvalidError("reserve_output_tokens leaves no room in context_window")
    # What is stored already stays usable, even if it was stored under wider limits.
    validate(
        settings.fact_rules if settings.fact_rules != old.fact_rules else (),
        settings.guards if settings.guards != old.guards else (),
    )
    _check_fact_types(settings.fact_types)
    for tool_name, expression in settings.projections.items():
        if expression != old.projections.get(tool_name):
            validate_projection(expression)
    return with_tools_read(settings)


def _check_fact_types(custom: Sequence[FactType]) -> None:
    built_in = fact_types().by_key
    for index, one in enumerate(custom):
        where = f"fact_types[{index}]"
        if not _TYPE_KEY.fullmatch(one.key):
            raise InvalidError(f'{where}: give a key like "seat_class": up to 64 of a-z, 0-9 and _, a letter first')
        if any(earlier.key == one.key for earlier in custom[:index]):
            raise InvalidError(f"{where}: the key {one.key!r} is given twice")
        if one.key in (UPDATE, REMARK):
            raise InvalidError(f"{where}: the key {one.key!r} is reserved for corrections; choose another")
        if one.key in built_in and (kind := built_in[one.key].kind) != one.kind:
            raise InvalidError(f"{where}: {one.key!r} is a built-in type of kind {kind!r}; keep that kind or rename it")
        limits.at_most(len(one.description), limits.DESCRIPTION_CHARS, f"characters in {where}.description")
        if not one.description.strip() or not one.description.isprintable():
            raise InvalidError(f"{where}: give a description of one line, which tells the extractor what to look for")
