"""ForkSession: a new session that starts as a copy of another, up to one of its messages."""

import msgspec
from msgspec.structs import replace

from keepline_service.context.signing import after_rewind
from keepline_service.context.state import EARLIER, BuildState
from keepline_service.errors import ConflictError, InvalidError
from keepline_service.facts.merge import undo
from keepline_service.formats import to_json
from keepline_service.memory.appending import digest_of
from keepline_service.memory.core import Memory
from keepline_service.memory.session import Session
from keepline_service.model import Fact, Json, Ref
from keepline_service.store import facts as fact_store
from keepline_service.store import forks, links, sessions, snapshots
from keepline_service.store.database import Db, Row


async def fork(memory: Memory, ref: Ref, new_id: str, seq: int | None = None, request_id: str = "") -> Row:
    """Returns the row of the new session, which has messages 1 to `seq`, or all of them.

    Raises `ConflictError` if `new_id` is taken, unless an earlier try of this request made that session.
    """
    branch, digest = Ref(ref.tenant, new_id), digest_of("fork", ref.id, seq)
    if row := await _made_earlier(memory.pool, branch, request_id, digest):
        return row
    async with memory.lock(ref) as locked, locked.transaction() as db:
        parent = locked.session
        seq = parent.tail.last_seq if seq is None else seq
        if not 0 <= seq <= parent.tail.last_seq:
            raise InvalidError(f"seq must be between 0 and {parent.tail.last_seq}, the last message")
        if (created := await forks.create.one(db, pk=parent.pk, id=new_id)) is None:
            if row := await _made_earlier(db, branch, request_id, digest):
                return row
            raise ConflictError(f"There is a session {new_id!r} already. Fork to a new id.", reason="SESSION_EXISTS")
        pk = created["pk"]
        await forks.copy_rows(db, pk=parent.pk, branch_pk=pk, seq=seq)
        await _undo_later_facts(db, parent, pk, seq)
        write = snapshots.Write(await _columns_at(db, parent, seq))
        if request_id:
            answer = {"first_seq": 0, "last_seq": 0, "count": 0, "revision": 0, "rewinds": 0}
            write.request = {"request_id": request_id, "digest": digest} | answer
        await snapshots.commit(db, pk, 0, write)
        (row,) = await sessions.find(db, tenant=ref.tenant, id=new_id)
        return row


async def _made_earlier(db: Db, branch: Ref, request_id: str, digest: int) -> Row | None:
    if request_id and (row := await sessions.find.one(db, tenant=branch.tenant, id=branch.id)):
        request = await snapshots.find_request.one(db, pk=row["pk"], request_id=request_id)
        if request and request["digest"] == digest:
            return row
    return None


async def _undo_later_facts(db: Db, parent: Session, pk: int, seq: int) -> None:
    """In the copy `pk`, facts that the parent's later messages ended or qualified are as they were before."""
    rows = await fact_store.from_messages(db, pk=parent.pk, first=seq + 1, last=parent.tail.last_seq)

    def as_copied(fact: Fact) -> Fact:
        heir_pk = pk if fact.successor_session_pk == parent.pk else fact.successor_session_pk
        return replace(fact, session_pk=pk, successor_session_pk=heir_pk)

    later = list(map(as_copied, fact_store.read(rows)))
    predecessors = await fact_store.superseded_by(db, pk=pk, ids=[fact.id for fact in later])
    await links.relink(db, changed=to_json(undo(later, fact_store.read(predecessors))))


async def _columns_at(db: Db, parent: Session, seq: int) -> Json:
    """The row of a session whose log ends at `seq`. The worker makes its search index, as for any new messages."""
    tail = parent.tail
    cut = await forks.cut_summary(db, pk=parent.pk, seq=seq)
    done = min([seq, tail.consolidated_seq, *(first - 1 for (first,) in cut)])
    (end,) = await sessions.position(db, pk=parent.pk, seq=seq)
    (watermark,) = await sessions.position(db, pk=parent.pk, seq=done)
    floor, pinned = max(seq + 1 - EARLIER, 1), [one for one in parent.pinned if one <= seq]
    columns = {
        "revision": 0,
        "last_seq": seq,
        "last_turn": end["turn"] or 0,
        "user_seq": end["user_seq"] or 0,
        "history_tokens": tail.history_tokens - end["tokens_after"],
        "consolidated_seq": done,
        "consolidated_turn": watermark["turn"] or 0,
        "consolidated_tokens": tail.history_tokens - watermark["tokens_after"],
        "pinned": pinned,
        "floor": floor,
        "held": sorted(one for one in pinned if one < floor),
        "first_fact": tail.last_fact + 1,
        "carry": msgspec.msgpack.encode(BuildState(signings=after_rewind(parent.state.signings, seq))),
    }
    if columns["last_turn"] != tail.last_turn or not tail.documents:
        columns |= {"documents": "[]", "documents_turn": 0}
    return columns
