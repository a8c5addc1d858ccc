"""An operator's hand on the facts: PutFact and RetractFact."""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.errors import InvalidError, NotFoundError
from keepline_service.facts.concealing import conceal, conceal_fact, secrets_in
from keepline_service.facts.evidence import find_quote, supports
from keepline_service.facts.making import make_fact, make_note
from keepline_service.facts.merge import Ending, Merge
from keepline_service.facts.secrets import MASK, masked, seqs_before
from keepline_service.facts.types import NOTE
from keepline_service.formats import read_time
from keepline_service.memory.appending import digest_of, earlier_answer
from keepline_service.memory.core import Memory
from keepline_service.memory.listing import ListedFact, describe
from keepline_service.memory.pacing import offload
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.session import Session
from keepline_service.memory.unlinking import refresh_other_sessions, unlink
from keepline_service.model import REMEMBERED, Fact, Message, Proposal, Ref, Scope, Status, Subject
from keepline_service.store import facts as fact_store
from keepline_service.store import links
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db


class FactName(NamedTuple):
    """How a caller names a fact. The session may be left out when the id alone is clear."""

    id: int
    session_id: str


async def put(
    memory: Memory,
    ref: Ref,
    proposal: Proposal,
    *,
    extractor: str,
    origin_seq: int,
    origin_date: str,
    supersedes: FactName,
    outcome: Status,
    scope: Scope | None,
    request_id: str,
    expected: int | None,
) -> tuple[ListedFact, int]:
    """Returns the fact and the revision."""
    _check(proposal, extractor, origin_seq)
    if outcome == "retracted":
        raise InvalidError("outcome cannot be retracted; RetractFact does that")
    if outcome != "superseded" and not supersedes.id:
        raise InvalidError("outcome needs supersedes: the fact that it applies to")
    if extractor == REMEMBERED and (origin_seq or (proposal.kind, proposal.key) != ("entity", NOTE)):
        raise InvalidError(f'A model\'s note is an entity with the key "{NOTE}", and cites no message.')
    digest = digest_of("fact", proposal, extractor, origin_seq, supersedes, outcome, scope)
    async with memory.lock(ref) as locked, locked.transaction() as db:
        pending, pk = PendingWrite(locked.session), locked.session.pk
        if row := await earlier_answer(db, pk, request_id, digest):
            return await describe(db, await _find(db, locked.session, FactName(row["count"], ref.id))), row["revision"]
        pending.expect(expected)
        origin = Message(
            "system", created_at=read_time(origin_date, "origin_date") if origin_date else datetime.now(UTC)
        )
        if origin_seq:
            rows = await message_store.at(db, pk=pk, seqs=[*seqs_before(origin_seq), origin_seq])
            size = message_store.size_of(rows)
            origin, proposal = await offload(size, lambda: _cited(proposal, origin_seq, message_store.read(rows)))
        else:
            proposal = _without_secrets(proposal, set())
        if extractor == REMEMBERED:
            new = make_note(proposal.value, origin, pk)
        else:
            new = make_fact(proposal, origin, pk, extractor, locked.session.fact_types)
        old = await _find(db, locked.session, supersedes) if supersedes.id else None
        if old and old.status != "active":
            raise InvalidError(f"Fact {old.id} is already {old.status}. List the facts to find the current one.")
        known = fact_store.read(await fact_store.in_slots(db, pk=pk, slots=[new.slot]))
        merge = Merge(pending.tail.last_fact, [*known, old] if old else known, locked.session.fact_types)
        ends = [Ending(old, outcome)] if old and outcome != "active" else []
        fact = merge.add(replace(new, scope=scope or new.scope), ends=ends)
        if old and outcome == "active" and old.ref != fact.ref and not fact.successor:
            merge.update(replace(merge.current(old), successor_session_pk=pk, successor_id=fact.id))
        await _commit(db, pending, merge, request_id, digest, fact.id)
        return await describe(db, fact), pending.revision


async def retract(memory: Memory, ref: Ref, name: FactName, expected: int | None) -> tuple[ListedFact, int]:
    async with memory.lock(ref) as locked, locked.transaction() as db:
        pending, session = PendingWrite(locked.session), locked.session
        fact = await _find(db, session, name)
        if fact.status == "retracted":
            return await describe(db, fact), pending.revision
        pending.expect(expected)
        retracted = replace(fact, status="retracted", successor_session_pk=None, successor_id=None)
        merge = Merge(pending.tail.last_fact, [], session.fact_types)
        merge.update(retracted)
        await refresh_other_sessions(db, ref.tenant, session.user_id, session.pk, fact.session_pk)
        shown_elsewhere = await unlink(db, fact.session_pk, [fact])
        # Whatever the fact's scope, its message may have been recalled, here or in another session.
        if shown_elsewhere or pending.state.recalls:
            pending.forget_checkpoints()
        await _commit(db, pending, merge)
        if shown_elsewhere:
            locked.forget()
        return await describe(db, retracted), pending.revision


def _cited(proposal: Proposal, seq: int, messages: list[Message]) -> tuple[Message, Proposal]:
    """The message that a proposal cites, which ends `messages`, and the proposal in that message's own words."""
    if messages and messages[-1].seq == seq:
        *earlier, origin = messages
        # The quote of an exported fact is masked already.
        quote = find_quote(origin.text, proposal.quote) or find_quote(masked(origin, earlier).text, proposal.quote)
        if quote:
            return origin, _without_secrets(replace(proposal, quote=quote), secrets_in(origin, earlier))
    raise InvalidError(f"The quote is not in message {seq}. Copy it word for word, or give neither.")


def _without_secrets(proposal: Proposal, secrets: set[str]) -> Proposal:
    value, quote = conceal_fact(proposal.key, proposal.value, proposal.quote, secrets)
    if value == MASK and proposal.value != MASK:
        raise InvalidError(
            "The value looks like a card number, password, code, key or national id, which no fact may hold. "
            "Store a reference to it, or its last digits."
        )
    subject = Subject.read(conceal(proposal.subject.text, secrets))
    return replace(proposal, value=value, quote=quote, subject=subject)


async def _commit(
    db: Db, pending: PendingWrite, merge: Merge, request_id: str = "", digest: int = 0, fact_id: int = 0
) -> None:
    if merge.added or merge.changed:
        pending.set()
        pending.merge(merge)
    pending.remember(request_id, digest, 0, 0, fact_id)
    await pending.commit(db)


async def _find(db: Db, session: Session, name: FactName) -> Fact:
    """One of the session's own facts, or one that follows its user. It is locked, since its session may not be."""
    own = fact_store.read(await fact_store.by_id(db, pk=session.pk, id=name.id))
    rows = await links.followed(db, tenant=session.ref.tenant, user_id=session.user_id, pk=session.pk, id=name.id)
    if name.session_id not in ("", session.ref.id):
        found = fact_store.read(row[:-1] for row in rows if row["session_id"] == name.session_id)
        missing = f"No fact {name.id} of session {name.session_id!r} follows the user into this session."
    else:
        found, missing = own, f"This session has no fact {name.id}."
        rival = next((row["session_id"] for row in rows if row["status"] == "active"), None)
        if rival and not name.session_id:
            remedy = "Pass the fact itself, or give its session id along with its number."
            if own:
                raise InvalidError(
                    f"Fact {name.id} is ambiguous: this session has one, and another follows the user from session "
                    f"{rival!r}. Nothing was changed. {remedy}"
                )
            missing += f" One follows the user from session {rival!r}. {remedy}"
    if not (locked := await fact_store.reread(db, found)):
        raise NotFoundError(missing, reason="FACT_NOT_FOUND")
    return locked[0]


def _check(proposal: Proposal, extractor: str, origin_seq: int) -> None:
    limits.at_most(len(limits.check_id(proposal.key, "key")), limits.KEY_CHARS, "characters in key")
    for name, text in (("value", proposal.value), ("about", proposal.subject.text), ("quote", proposal.quote)):
        limits.at_most(len(text), limits.VALUE_CHARS, f"characters in {name}")
        if "\0" in text:
            raise InvalidError(f"{name} must not contain NUL")
    if not proposal.value.strip():
        raise InvalidError("value is required")
    if bool(proposal.quote) != bool(origin_seq):
        raise InvalidError("Give both quote and origin_seq, or neither.")
    if limits.check_id(extractor, "extractor") not in ("operator", REMEMBERED):
        if extractor != "rules" and not extractor.startswith("model:"):
            raise InvalidError('extractor must be "operator", "rules", "remember" or "model:NAME"')
        # A model's value may also draw on the question before its quote, or be a date that code worked out.
        if not origin_seq or (extractor == "rules" and not supports(proposal.quote, proposal.value)):
            raise InvalidError("An extracted fact needs a quote that has every number and identifier in its value.")
