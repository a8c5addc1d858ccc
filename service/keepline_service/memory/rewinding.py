"""RewindSession: removes the end of the log, and undoes what it caused."""

from msgspec.structs import replace

from keepline_service.context.signing import after_rewind
from keepline_service.context.state import EARLIER
from keepline_service.errors import InvalidError
from keepline_service.facts.merge import undo
from keepline_service.memory.appending import digest_of, earlier_answer
from keepline_service.memory.core import Memory
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.unlinking import refresh_other_sessions
from keepline_service.model import Fact, Ref
from keepline_service.store import audit, builds, forks, jobs, postings, sessions, snapshots
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db

_REWINDS_PER_SWEEP = 20


async def rewind(memory: Memory, ref: Ref, seq: int, request_id: str, expected: int | None) -> tuple[int, int]:
    """Returns how many messages were removed, and the revision."""
    digest = digest_of("rewind", seq)
    async with memory.lock(ref) as locked, locked.transaction() as db:
        pending = PendingWrite(locked.session)
        if row := await earlier_answer(db, pending.session.pk, request_id, digest):
            return row["count"], row["revision"]
        pending.expect(expected)
        removed = pending.tail.last_seq - seq
        if seq < 0 or removed < 0:
            raise InvalidError(f"seq must be between 0 and {pending.tail.last_seq}, the last message")
        if removed:
            await refresh_other_sessions(db, ref.tenant, pending.session.user_id, pending.session.pk)
            await _undo_consolidation(db, pending, seq)
            await _undo_facts(db, pending, seq)
            await _undo_messages(db, pending, seq)
            await forks.hand_over(db, pending.session.pk, seq)
            await _forget_old_requests(db, pending, removed)
        pending.remember(request_id, digest, 0, 0, removed)
        await pending.commit(db)
        await locked.load(db)
        return removed, pending.revision


async def _forget_old_requests(db: Db, pending: PendingWrite, removed: int) -> None:
    """This reads all of the session's requests, so most short rewinds leave it to a later one."""
    number = pending.session.rewinds + 1
    if removed >= snapshots.REWOUND_KEPT or number % _REWINDS_PER_SWEEP == 0:
        await snapshots.forget_rewound(db, pending.session.pk, pending.revision, number)


async def _undo_consolidation(db: Db, pending: PendingWrite, seq: int) -> None:
    """A summary that reaches past `seq` goes whole, so its other messages are pending again."""
    pk = pending.session.pk
    (row,) = await jobs.progress(db, pk=pk)
    pending.set(lease_epoch=row["lease_epoch"] + 1, failures=0, strikes=0, batch_limit=0, last_error="")
    pending.set(indexed_seq=min(row["indexed_seq"], seq), embedded_seq=min(row["embedded_seq"], seq))
    await jobs.release(db, pk=pk, epoch=row["lease_epoch"])
    if row["indexed_seq"] > seq:
        await postings.remove(db, pk, seq + 1)
    if row["consolidated_seq"] > seq:
        done = min([seq, *(first - 1 for (first,) in await fact_store.delete_summaries(db, pk=pk, seq=seq))])
        (at,) = await sessions.position(db, pk=pk, seq=done)
        tokens = pending.tail.history_tokens - at["tokens_after"]
        pending.set(consolidated_seq=done, consolidated_turn=at["turn"] or 0, consolidated_tokens=tokens)
        pending.forget_checkpoints()


async def _undo_facts(db: Db, pending: PendingWrite, seq: int) -> None:
    session = pending.session
    removed: list[Fact] = fact_store.read(await fact_store.delete_after(db, pk=session.pk, seq=seq))
    if not removed:
        return
    predecessors = await fact_store.superseded_by(db, pk=session.pk, ids=[fact.id for fact in removed])
    pending.rows.changed = restored = undo(removed, fact_store.read(predecessors))
    gone = {fact.ref for fact in removed}
    pending.forget_checkpoints(lambda checkpoint: bool(restored) or checkpoint.shows(gone))


async def _undo_messages(db: Db, pending: PendingWrite, seq: int) -> None:
    session, tail = pending.session, pending.tail
    (at,) = await sessions.position(db, pk=session.pk, seq=seq)
    await message_store.delete_after(db, pk=session.pk, seq=seq)
    await builds.forget_from(db, session.pk, seq + 1)
    await audit.mark_verdicts_after(db, pk=session.pk, seq=seq)
    await message_store.note_rewind(db, pk=session.pk, number=session.rewinds + 1, seq=seq)

    turn, user_seq = at["turn"] or 0, at["user_seq"] or 0
    pending.set(rewinds=session.rewinds + 1, last_seq=seq, last_turn=turn, user_seq=user_seq)
    pending.set(history_tokens=tail.history_tokens - at["tokens_after"])
    if turn != tail.last_turn:
        pending.set(documents="[]", documents_turn=0)
    pending.tail = replace(tail, last_seq=seq, floor=min(tail.floor, max(seq + 1 - EARLIER, 1)))
    pending.set_pinned([pinned for pinned in session.pinned if pinned <= seq])
    pending.forget_checkpoints(lambda checkpoint: checkpoint.at_seq > seq)
    state = pending.state
    recalls = tuple(one for one in state.recalls if one.user_seq <= seq)
    signings = after_rewind(state.signings, seq)
    pending.set_state(replace(state, recalls=recalls, ledger=state.ledger.until(seq), signings=signings))
