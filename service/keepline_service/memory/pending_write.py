"""A change to a session in the making. The cached session changes only once Postgres has the change."""

import random
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from keepline_service.context.state import EARLIER, BuildState, Checkpoint, History
from keepline_service.errors import ConflictError
from keepline_service.facts.live import LiveFacts
from keepline_service.facts.merge import Merge
from keepline_service.formats import to_json
from keepline_service.limits import MIB
from keepline_service.memory.session import Session, bytes_of
from keepline_service.model import Document, Fact, Message
from keepline_service.store import snapshots
from keepline_service.store.database import Db

_MAX_WINDOW_BYTES = 96 * MIB
# No message costs fewer tokens, so no window has more messages than the budget over this, and some to spare.
_LEAST_MESSAGE_TOKENS, _SPARE_MESSAGES = 4, 500


class StaleError(Exception):
    """Someone else changed the session since it was read."""


class PendingWrite:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.tail, self.state = session.tail, session.state
        self.pinned = session.pinned
        self.rows = snapshots.Write(template_version=session.template.version)
        self.message_bytes = session.message_bytes
        # The session's live facts with those that this change adds, if it has worked them out.
        self.live: LiveFacts | None = None
        # Which messages and facts the tail needs may have changed.
        self._needs_trimming = False

    @property
    def revision(self) -> int:
        revision: int = self.rows.columns.get("revision", self.session.revision)
        return revision

    def expect(self, revision: int | None) -> None:
        if revision is not None and revision != self.session.revision:
            raise revision_mismatch(revision, self.session.revision)

    def set(self, **columns: Any) -> None:
        """Changes columns on a caller's behalf, which raises the revision."""
        self.rows.columns |= {"revision": self.session.revision + 1, **columns}

    def remember(self, request_id: str, digest: int, first_seq: int, last_seq: int, count: int) -> None:
        """Stores the answer to a request, for its retries."""
        if request_id:
            answer = {"first_seq": first_seq, "last_seq": last_seq, "count": count, "revision": self.revision}
            self.rows.request = {"request_id": request_id, "digest": digest, "rewinds": self.session.rewinds, **answer}

    def append(self, messages: list[Message], user_seq: int) -> None:
        tail, last = self.tail, messages[-1]
        counters = {
            "last_seq": last.seq,
            "last_turn": last.turn,
            "user_seq": user_seq,
            "history_tokens": tail.history_tokens + sum([message.tokens for message in messages]),
        }
        documents = tail.documents if last.turn == tail.last_turn else []
        self.tail = replace(tail, messages=tail.messages + messages, documents=documents, **counters)
        self.message_bytes += bytes_of(messages)
        self.rows.messages = messages
        self.set(**counters)

        # No window is this long, so nobody is building contexts, and the checkpoints would only slow reads.
        too_long = last.seq - tail.floor > self.session.settings.budget // _LEAST_MESSAGE_TOKENS + _SPARE_MESSAGES
        if self.state.checkpoints and (too_long or self.message_bytes > _MAX_WINDOW_BYTES):
            self.forget_checkpoints()
        self._needs_trimming |= not self.state.checkpoints

    def set_pinned(self, pinned: list[int]) -> None:
        self.pinned = pinned
        self.set(pinned=pinned)
        self._needs_trimming = True

    def set_documents(self, documents: list[Document]) -> None:
        if documents != self.tail.documents:
            self.tail = replace(self.tail, documents=documents)
            # This leaves the revision alone, so that sending the same documents again is a harmless retry.
            self.rows.columns |= {"documents": to_json(documents), "documents_turn": self.tail.last_turn}

    def merge(self, merge: Merge) -> None:
        added, changed = merge.added, merge.changed
        if not added and not changed:
            return
        self.rows.added, self.rows.changed = added, changed
        self.rows.columns["last_fact"] = merge.last_id
        # A fact of any scope may be shown in another session, as the later words of one that follows the user.
        shows_elsewhere = any(f.scope == "user" for f in added + changed) or any(f.source != "tool" for f in changed)
        shows_elsewhere |= any(fact.session_pk != self.session.pk for fact in changed)
        self.rows.touches_user |= shows_elsewhere and bool(self.session.user_id)
        facts = self.tail.facts + added
        if changed or any(fact.successor_id for fact in added):
            known = {one.ref: one for fact in facts for one in (*fact.later, fact)} | {f.ref: f for f in changed}
            active = (known[fact.ref] for fact in facts if known[fact.ref].status == "active")
            facts = [replace(fact, later=fact.later_among(known)) for fact in active]
        self.tail = replace(self.tail, facts=facts, last_fact=merge.last_id)
        if changed:
            self.session.shared_is_stale |= self.rows.touches_user
            self._forget_what_shows(changed, added)
        self._needs_trimming |= not self.state.checkpoints

    def _forget_what_shows(self, changed: list[Fact], added: list[Fact]) -> None:
        """Drops the checkpoints and the recall that may show a changed fact as it was."""
        # Later words from a new message are in every window until the next checkpoint joins them to their fact.
        if added and all(f.extractor == "rules" and f.origin_seq > self.session.tail.last_seq for f in added):
            changed = [fact for fact in changed if fact.status != "active"]
        refs = {fact.ref for fact in changed}
        said = [fact.origin_seq for fact in changed if fact.source != "tool"]
        self.forget_checkpoints(lambda one: one.shows(refs) or any(map(one.may_summarise, said)))
        if said:
            self.set_state(replace(self.state, recalls=()))

    def forget_checkpoints(self, is_outdated: Callable[[Checkpoint], bool] = lambda _: True) -> None:
        """The turn's recall goes with any of them, since it was chosen to complete what they show."""
        state = self.state
        if any(map(is_outdated, state.in_use)):
            kept = tuple(one for one in state.checkpoints if not is_outdated(one))
            self.set_state(replace(state, checkpoints=kept, recalls=()))

    def set_state(self, state: BuildState, history: History | None = None) -> None:
        """`history` is what a new checkpoint was chosen from."""
        if history:
            self.tail = history.widen(self.tail)
        if state != self.state:
            self._needs_trimming |= state.in_use != self.state.in_use
            self.state = state
            self.rows.columns["carry"] = msgspec.msgpack.encode(state)
            if self.session.user_id:
                self.rows.columns["quotes"] = sorted(state.quoted_sessions - {self.session.pk})
        self._needs_trimming |= history is not None

    async def commit(self, db: Db) -> None:
        """With nothing to write, this still proves that the session has not changed."""
        session, write = self.session, self.rows
        if self._needs_trimming:
            self._trim()
        if write.columns or write.request:
            # Not the next number: a crash can undo a checkpoint's write, and another write would then reuse it.
            write.columns["version"] = random.getrandbits(62)
            row = await snapshots.commit(db, session.pk, session.version, write)
        else:
            row = await snapshots.check(db, session.pk, session.version, write)
        if row is None:
            raise StaleError
        if self.pinned != session.pinned:
            session.configs = {}
        session.version = write.columns.get("version", session.version)
        session.revision, session.pinned = self.revision, self.pinned
        session.tail, session.state = self.tail, self.state
        session.message_bytes = self.message_bytes
        if session.slots is not None and write.added:
            session.slots.update([fact.slot for fact in write.added])
        if write.added or write.changed:
            if self.live is not None:
                session.live = self.live
            session.live_is_stale = (
                self.live is None or bool(write.changed) or any(fact.successor_id for fact in write.added)
            )
        session.note_progress(row)
        if write.touches_user:
            # If only this write raised the revision, the other sessions' facts are as they were.
            session.shared_is_stale |= row["raised"] - 1 != session.shared_revision
            session.shared_revision = row["raised"]

    def _trim(self) -> None:
        """Keeps, here and for the next cold read, only what the checkpoints and the pins need."""
        tail, checkpoints = self.tail, self.state.in_use
        floor = max(tail.floor, min([tail.last_seq + 1 - EARLIER, *(one.start for one in checkpoints)]))
        held = {seq for seq in (*self.pinned, *(seq for one in checkpoints for seq in one.keep)) if seq < floor}
        first_fact = min([one.first_fact for one in checkpoints], default=tail.last_fact + 1)
        messages = [message for message in tail.messages if message.seq >= floor or message.seq in held]
        self.tail = replace(tail, floor=floor, messages=messages, facts=[f for f in tail.facts if f.id >= first_fact])
        self.message_bytes = bytes_of(messages)
        self.rows.columns |= {"floor": floor, "held": sorted(held), "first_fact": first_fact}


def revision_mismatch(expected: int, revision: int) -> ConflictError:
    return ConflictError(
        f"The session is at revision {revision}, not {expected}: someone else wrote first. Nothing was stored. "
        "Read it again before you decide whether to retry.",
        revision=revision,
    )
