"""What must follow when facts are retracted or erased, so that their words show nowhere else."""

from collections.abc import Sequence

from keepline_service.facts.merge import undo
from keepline_service.formats import to_json
from keepline_service.model import Fact
from keepline_service.store import facts as fact_store
from keepline_service.store import links, sessions
from keepline_service.store.database import Db


async def unlink(db: Db, pk: int, gone: Sequence[Fact]) -> bool:
    """`gone` are facts of session `pk`. Returns whether another session may have shown them.

    An active fact that had one as its later words gets that one's successor, or none. An ended fact stays ended.
    """
    refs = {fact.ref for fact in gone}
    qualified = [fact for fact in fact_store.read(await links.qualified_from(db, pk=pk)) if fact.successor in refs]
    if moved := undo(gone, qualified):
        await links.relink(db, changed=to_json(moved))
    return bool(moved) or any(fact.scope == "user" for fact in gone)


async def unlink_from_others(db: Db, pk: int) -> None:
    """No fact of another session keeps later words from session `pk`."""
    qualified = [fact for fact in fact_store.read(await links.qualified_from(db, pk=pk)) if fact.session_pk != pk]
    if qualified and (moved := undo(fact_store.read(await links.of_session(db, pk=pk)), qualified)):
        await links.relink(db, changed=to_json(moved))


async def refresh_other_sessions(db: Db, tenant: str, user_id: str, pk: int, *also: int) -> None:
    """Words of session `pk`, or of `also`, are about to go. Stored state that quotes them goes, and caches read again.

    Call it while the links to those words still stand, since they say who may have shown them.
    """
    if user_id:
        # A build that has read the words cannot store them under the new revision.
        await sessions.touch_user(db, tenant=tenant, user_id=user_id)
        await sessions.forget_quotes(db, tenant=tenant, user_id=user_id, pk=pk, quoted=[pk, *also])
