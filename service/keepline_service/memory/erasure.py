"""Deleting sessions and users. Foreign keys take every derived row along."""

from keepline_service.memory.core import Memory
from keepline_service.memory.pending_write import revision_mismatch
from keepline_service.memory.unlinking import refresh_other_sessions, unlink_from_others
from keepline_service.model import Ref
from keepline_service.store import builds, forks, locks, postings, sessions


async def delete_session(memory: Memory, ref: Ref, expected: int | None) -> bool:
    try:
        async with memory.lock(ref) as locked, locks.session(memory.pool, ref) as (db, row, _):
            locked.forget()
            pk, revision, user_id = row
            if expected is not None and expected != revision:
                raise revision_mismatch(expected, revision)
            if user_id:
                await refresh_other_sessions(db, ref.tenant, user_id, pk)
                await unlink_from_others(db, pk)
                await builds.forget_from(db, pk, 0)
                await postings.unshare(db, pk)
            await forks.hand_over(db, pk, 0)
            await sessions.delete(db, pk=pk)
            if user_id and not await sessions.any_of_user(db, tenant=ref.tenant, user_id=user_id):
                await sessions.delete_user(db, tenant=ref.tenant, user_id=user_id)
    except locks.NoSessionError:
        return False
    return True


async def delete_user(memory: Memory, tenant: str, user_id: str) -> int:
    async with memory.pool.transaction() as db:
        await locks.user(db, tenant=tenant, user_id=user_id)
        rows = await sessions.delete_of_user(db, tenant=tenant, user_id=user_id)
        await sessions.delete_user(db, tenant=tenant, user_id=user_id)
    for (session_id,) in rows:
        async with memory.lock(Ref(tenant, session_id)) as locked:
            locked.forget()
    return len(rows)
