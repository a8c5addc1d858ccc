"""Deleting sessions and users. Foreign keys take every derived row along."""

from keepline_service.memory.core import Memory
from keepline_service.memory.pending_write import revision_mismatch
from keepline_service.memory.unlinking import refresh_other_sessions, unlink
from keepline_service.model import Ref
from keepline_service.store import facts as fact_store
from keepline_service.store import forks, links, postings, sessions
from keepline_service.store.database import Row


async def delete_session(memory: Memory, ref: Ref, expected: int | None) -> bool:
    async with memory.lock(ref) as locked, memory.pool.transaction() as db:
        locked.forget()
        if (row := await sessions.lock.one(db, tenant=ref.tenant, id=ref.id)) is None:
            return False
        pk, revision, user_id = row
        if expected is not None and expected != revision:
            raise revision_mismatch(expected, revision)
        if user_id and await links.qualified_from(db, pk=pk):
            await unlink(db, pk, fact_store.read(await links.of_session(db, pk=pk)))
        await postings.unshare(db, pk)
        await forks.hand_over(db, pk, 0)
        await sessions.delete(db, pk=pk)
        if user_id and not await sessions.any_of_user(db, tenant=ref.tenant, user_id=user_id):
            await sessions.delete_user(db, tenant=ref.tenant, user_id=user_id)
        else:
            await refresh_other_sessions(db, ref.tenant, user_id, pk)
    return True


async def delete_user(memory: Memory, tenant: str, user_id: str) -> int:
    async with memory.pool.transaction() as db:
        rows: list[Row] = []
        # A fork that commits while a statement waits for its parent is seen only by the next statement.
        while deleted := await sessions.delete_of_user(db, tenant=tenant, user_id=user_id):
            rows += deleted
        await sessions.delete_user(db, tenant=tenant, user_id=user_id)
    for (session_id,) in rows:
        async with memory.lock(Ref(tenant, session_id)) as locked:
            locked.forget()
    return len(rows)
