"""A change to a session in the making. The cached session changes only once Postgres has the change."""

import random
from typing import Any

import msgspec
from msgspec.structs import replace

from keepline_service.context.state import EARLIER, Archive, Carry
from keepline_service.errors import ConflictError
from keepline_service.facts.live import LiveFacts
from keepline_service.facts.merge import Merge
from keepline_service.formats import to_json
from keepline_service.limits import MIB
from keepline_service.memory.session import Session, bytes_of
from keepline_service.model import Document, Message
from keepline_service.store import snapshots
from keepline_service.store.database import Db

_MAX_WINDOW_BYTES = 96 * MIB


class StaleError(Exception):
    """Someone else changed the session since it was read."""


class Draft:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.view = replace(session.view)
        self.pinned = session.pinned
        self.write = snapshots.Write()
        self.message_bytes = session.message_bytes
        # The session's live facts with those that this change adds, if it has worked them out.
        self.live: LiveFacts | None = None
        self._reach_changed = False

    @property
    def revision(self) -> int:
        revision: int = self.write.columns.get("revision", self.session.revision)
        return revision

    def expect(self, revision: int | None) -> None:
        if revision is not None and revision != self.session.revision:
            raise revision_mismatch(revision, self.session.revision)

    def set(self, **columns: Any) -> None:
        """Changes columns on a caller's behalf, which raises the revision."""
        self.write.columns |= {"revision": self.session.revision + 1, **columns}

    def remember(self, request_id: str, digest: int, first_seq: int, last_seq: int, count: int) -> None:
        """Stores the answer to a request, for its retries."""
        if request_id:
            answer = {"first_seq": first_seq, "last_seq": last_seq, "count": count, "revision": self.revision}
            self.write.request = {
                "request_id": request_id,
                "digest": digest,
                "rewinds": self.session.rewinds,
            } | answer

    def append(self, messages: list[Message], user_seq: int) -> None:
        view = self.view
        if messages[-1].turn != view.last_turn:
            view.documents = []
        view.last_seq, view.last_turn, view.user_seq = messages[-1].seq, messages[-1].turn, user_seq
        view.history_tokens += sum([message.tokens for message in messages])
        view.messages = view.messages + messages
        self.message_bytes += bytes_of(messages)
        self.write.messages = messages
        self.set(
            last_seq=view.last_seq,
            last_turn=view.last_turn,
            user_seq=user_seq,
            history_tokens=view.history_tokens,
        )

        # No window is this long, so nobody is building contexts, and the steps would only slow reads.
        too_long = view.last_seq - view.floor > self.session.settings.budget // 4 + 500
        if view.carry.steps and (too_long or self.message_bytes > _MAX_WINDOW_BYTES):
            self.set_carry(replace(view.carry, steps=()))
        self._reach_changed |= not view.carry.steps

    def set_pinned(self, pinned: list[int]) -> None:
        self.pinned = pinned
        self.set(pinned=pinned)
        self._reach_changed = True

    def set_documents(self, documents: list[Document]) -> None:
        if documents != self.view.documents:
            self.view.documents = documents
            # This leaves the revision alone, so that sending the same documents again is a harmless retry.
            self.write.columns |= {"documents": to_json(documents), "documents_turn": self.view.last_turn}

    def merge(self, merge: Merge) -> None:
        view, added, changed = self.view, merge.added, merge.changed
        if not added and not changed:
            return
        self.write.added, self.write.changed = added, changed
        self.write.columns["last_fact"] = view.last_fact = merge.last_id
        # A fact of any scope may be shown in another session, as the later words of one that follows the user.
        shows_elsewhere = any(f.scope == "user" for f in added + changed) or any(f.source != "tool" for f in changed)
        self.write.touches_user |= shows_elsewhere and bool(self.session.user_id)
        view.facts = view.facts + added
        if changed or any(fact.successor_id for fact in added):
            known = {one.ref: one for fact in view.facts for one in (*fact.later, fact)}
            known |= {fact.ref: fact for fact in changed}
            active = (known[fact.ref] for fact in view.facts if known[fact.ref].status == "active")
            view.facts = [replace(fact, later=fact.later_among(known)) for fact in active]
        if changed:
            self.session.shared_is_stale |= self.write.touches_user
            refs = {fact.ref for fact in changed}
            said = [fact.origin_seq for fact in changed if fact.source != "tool"]
            steps = tuple(s for s in view.carry.steps if not s.shows(refs) and not any(map(s.summarises, said)))
            self.set_carry(replace(view.carry, steps=steps, recall=None))
        self._reach_changed |= not view.carry.steps

    def set_carry(self, carry: Carry, archive: Archive | None = None) -> None:
        """`archive` is what a new step was taken from."""
        view = self.view
        if archive:
            facts = {fact.id: fact for fact in (*archive.facts, *view.facts)}
            view.floor, view.messages = archive.floor, archive.messages
            view.facts = [facts[fact_id] for fact_id in sorted(facts)]
        if carry != view.carry:
            self._reach_changed |= carry.steps != view.carry.steps
            view.carry = carry
            self.write.columns["carry"] = msgspec.msgpack.encode(carry)
        self._reach_changed |= archive is not None

    async def commit(self, db: Db) -> None:
        """With nothing to write, this still proves that the session has not changed."""
        session, write = self.session, self.write
        if self._reach_changed:
            self._trim()
        if write.columns or write.request:
            # Not the next number: a crash can undo a step's write, and another write would then reuse it.
            write.columns["version"] = random.getrandbits(62)
            row = await snapshots.commit(db, session.pk, session.version, write)
        else:
            row = await snapshots.check.one(db, pk=session.pk, known_version=session.version)
        if row is None:
            raise StaleError
        if self.pinned != session.pinned:
            session.plans = {}
        session.version = write.columns.get("version", session.version)
        session.revision, session.view, session.pinned = self.revision, self.view, self.pinned
        session.message_bytes = self.message_bytes
        if session.slots is not None and write.added:
            session.slots.update([fact.slot for fact in write.added])
        if write.added or write.changed:
            session.live = session.live if self.live is None else self.live
            session.live_is_stale = (
                self.live is None or bool(write.changed) or any(fact.successor_id for fact in write.added)
            )
        session.note_progress(row)
        if write.touches_user:
            # If only this write raised the revision, the other sessions' facts are as they were.
            session.shared_is_stale |= row["raised"] - 1 != session.shared_revision
            session.shared_revision = row["raised"]

    def _trim(self) -> None:
        """Keeps, here and for the next cold read, only what the steps and the pins need."""
        view, steps = self.view, self.view.carry.steps
        view.floor = max(view.floor, min([view.last_seq + 1 - EARLIER, *(step.start for step in steps)]))
        held = {seq for seq in (*self.pinned, *(seq for step in steps for seq in step.keep)) if seq < view.floor}
        first_fact = min([step.first_fact for step in steps], default=view.last_fact + 1)
        view.messages = [message for message in view.messages if message.seq >= view.floor or message.seq in held]
        view.facts = [fact for fact in view.facts if fact.id >= first_fact]
        self.message_bytes = bytes_of(view.messages)
        self.write.columns |= {"floor": view.floor, "held": sorted(held), "first_fact": first_fact}


def revision_mismatch(expected: int, revision: int) -> ConflictError:
    return ConflictError(
        f"The session is at revision {revision}, not {expected}: someone else wrote first. Nothing was stored. "
        "Read it again before you decide whether to retry.",
        revision=revision,
    )
