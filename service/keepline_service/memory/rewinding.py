"""RewindSession: removes the end of the log, and undoes what it caused."""

from msgspec.structs import replace

from keepline_service.context.state import EARLIER
from keepline_service.errors import InvalidError
from keepline_service.facts.merge import undo
from keepline_service.memory.appending import digest_of, earlier_answer
from keepline_service.memory.core import Memory
from keepline_service.memory.draft import Draft
from keepline_service.model import Fact, Ref
from keepline_service.store import audit, jobs, postings, sessions
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db


async def rewind(memory: Memory, ref: Ref, seq: int, request_id: str, expected: int | None) -> tuple[int, int]:
    """Returns how many messages were removed, and the revision."""
    digest = digest_of("rewind", seq)
    async with memory.hold(ref) as held, held.locked() as db:
        draft = Draft(held.session)
        if row := await earlier_answer(db, draft.session.pk, request_id, digest):
            return row["count"], row["revision"]
        draft.expect(expected)
        removed = draft.view.last_seq - seq
        if seq < 0 or removed < 0:
            raise InvalidError(f"seq must be between 0 and {draft.view.last_seq}, the last message")
        if removed:
            await _undo_consolidation(db, draft, seq)
            await _undo_facts(db, draft, seq)
            await _undo_messages(db, draft, seq)
        draft.remember(request_id, digest, 0, 0, removed)
        await draft.commit(db)
        await held.load(db)
        return removed, draft.revision


async def _undo_consolidation(db: Db, draft: Draft, seq: int) -> None:
    """A summary that reaches past `seq` goes whole, so its other messages are pending again."""
    pk = draft.session.pk
    (row,) = await jobs.progress(db, pk=pk)
    draft.set(lease_epoch=row["lease_epoch"] + 1, failures=0, strikes=0, batch_limit=0, last_error="")
    draft.set(indexed_seq=min(row["indexed_seq"], seq), embedded_seq=min(row["embedded_seq"], seq))
    await jobs.release(db, pk=pk, epoch=row["lease_epoch"])
    if row["indexed_seq"] > seq:
        await postings.truncate(db, pk, seq)
    if row["consolidated_seq"] > seq:
        done = min([seq, *(first - 1 for (first,) in await fact_store.delete_summaries(db, pk=pk, seq=seq))])
        (at,) = await sessions.position(db, pk=pk, seq=done)
        tokens = draft.view.history_tokens - at["tokens_after"]
        draft.set(consolidated_seq=done, consolidated_turn=at["turn"] or 0, consolidated_tokens=tokens)
        draft.set_carry(replace(draft.view.carry, steps=()))


async def _undo_facts(db: Db, draft: Draft, seq: int) -> None:
    session = draft.session
    removed: list[Fact] = fact_store.read(await fact_store.delete_after(db, pk=session.pk, seq=seq))
    if not removed:
        return
    predecessors = await fact_store.superseded_by(db, pk=session.pk, ids=[fact.id for fact in removed])
    draft.write.changed = restored = undo(removed, fact_store.read(predecessors))
    gone = {fact.ref for fact in removed}
    steps = () if restored else tuple(step for step in draft.view.carry.steps if not step.shows(gone))
    draft.set_carry(replace(draft.view.carry, steps=steps))
    # A fact of any scope may be shown in another session, as the later words of one that follows the user.
    if session.user_id and (restored or any(fact.scope == "user" for fact in removed)):
        draft.write.touches_user = True
        rows = await sessions.pks_of_user(db, tenant=session.ref.tenant, user_id=session.user_id)
        await sessions.forget_steps(db, pks=[pk for (pk,) in rows if pk != session.pk])


async def _undo_messages(db: Db, draft: Draft, seq: int) -> None:
    session, view = draft.session, draft.view
    (at,) = await sessions.position(db, pk=session.pk, seq=seq)
    await message_store.delete_after(db, pk=session.pk, seq=seq)
    await audit.delete_builds_after(db, pk=session.pk, seq=seq)
    await message_store.note_rewind(db, pk=session.pk, number=session.rewinds + 1, seq=seq)

    turn, user_seq = at["turn"] or 0, at["user_seq"] or 0
    draft.set(rewinds=session.rewinds + 1, last_seq=seq, last_turn=turn, user_seq=user_seq)
    draft.set(history_tokens=view.history_tokens - at["tokens_after"])
    if turn != view.last_turn:
        draft.set(documents="[]", documents_turn=0)
    view.last_seq, view.floor = seq, min(view.floor, max(seq + 1 - EARLIER, 1))
    draft.set_pinned([pinned for pinned in session.pinned if pinned <= seq])
    carry = view.carry
    steps = tuple(step for step in carry.steps if step.at_seq <= seq)
    recall = carry.recall if carry.recall and carry.recall.user_seq <= seq and steps else None
    draft.set_carry(replace(carry, steps=steps, recall=recall, reasoning_from=min(carry.reasoning_from, seq + 1)))
