"""An operator's hand on the facts: PutFact and RetractFact."""

from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.errors import InvalidError, NotFoundError
from keepline_service.facts.evidence import find_quote, supports
from keepline_service.facts.making import make_fact
from keepline_service.facts.merge import Ending, Merge
from keepline_service.formats import read_time
from keepline_service.memory.appending import digest_of, earlier_answer
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.draft import Draft
from keepline_service.model import Fact, Message, Proposal, Ref
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db


async def put(
    memory: Memory,
    ref: Ref,
    proposal: Proposal,
    *,
    extractor: str,
    origin_seq: int,
    origin_date: str,
    supersedes: int,
    scope: Literal["session", "user"] | None,
    request_id: str,
    expected: int | None,
) -> tuple[Fact, int]:
    """Returns the fact and the revision."""
    _check(proposal, extractor, origin_seq)
    digest = digest_of("fact", proposal, extractor, origin_seq, supersedes, scope)
    async with memory.hold(ref) as held, held.locked() as db:
        draft, pk = Draft(held.session), held.session.pk
        if row := await earlier_answer(db, pk, request_id, digest):
            return await _fact(db, pk, row["count"]), row["revision"]
        draft.expect(expected)
        origin = Message(
            "system", created_at=read_time(origin_date, "origin_date") if origin_date else datetime.now(UTC)
        )
        if origin_seq:
            cited = message_store.read(await message_store.at(db, pk=pk, seqs=[origin_seq]))
            text = cited[0].text if cited else ""
            quote = await offload(len(text), lambda: find_quote(text, proposal.quote))
            if not quote:
                raise InvalidError(f"The quote is not in message {origin_seq}. Copy it word for word, or give neither.")
            origin, proposal = cited[0], replace(proposal, quote=quote)
        new = make_fact(proposal, origin, pk, extractor, held.session.fact_types)
        old = await _fact(db, pk, supersedes) if supersedes else None
        if old and old.status != "active":
            raise InvalidError(f"Fact {old.id} is already {old.status}. List the facts to find the current one.")
        known = fact_store.read(await fact_store.in_slots(db, pk=pk, slots=[new.slot]))
        merge = Merge(draft.view.last_fact, [*known, old] if old else known, held.session.fact_types)
        fact = merge.add(replace(new, scope=scope or new.scope), ends=[Ending(old)] if old else [])
        await _commit(db, draft, merge, request_id, digest, fact.id)
        return fact, draft.revision


async def retract(memory: Memory, ref: Ref, fact_id: int, expected: int | None) -> tuple[Fact, int]:
    async with memory.hold(ref) as held, held.locked() as db:
        draft = Draft(held.session)
        fact = await _fact(db, held.session.pk, fact_id)
        if fact.status != "retracted":
            draft.expect(expected)
            fact = replace(fact, status="retracted", successor_session_pk=None, successor_id=None)
            merge = Merge(draft.view.last_fact, [], held.session.fact_types)
            merge.update(fact)
            await _commit(db, draft, merge)
        return fact, draft.revision


async def _commit(db: Db, draft: Draft, merge: Merge, request_id: str = "", digest: int = 0, fact_id: int = 0) -> None:
    if merge.added or merge.changed:
        draft.set()
        draft.merge(merge)
    draft.remember(request_id, digest, 0, 0, fact_id)
    await draft.commit(db)


async def _fact(db: Db, pk: int, fact_id: int) -> Fact:
    if not (rows := await fact_store.by_id(db, pk=pk, id=fact_id)):
        raise NotFoundError(
            f"This session has no fact {fact_id}. A fact from another session is changed in that session.",
            reason="FACT_NOT_FOUND",
        )
    return fact_store.read(rows)[0]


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
    if limits.check_id(extractor, "extractor") != "operator":
        if extractor != "rules" and not extractor.startswith("model:"):
            raise InvalidError('extractor must be "operator", "rules" or "model:NAME"')
        if not origin_seq or not supports(proposal.quote, proposal.value):
            raise InvalidError("An extracted fact needs a quote that has every number and identifier in its value.")
