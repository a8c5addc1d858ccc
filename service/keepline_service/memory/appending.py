"""Appends: numbering, counting, pinning and rule facts, stored in one statement."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from keepline_service import limits
from keepline_service.context.state import EARLIER
from keepline_service.errors import ConflictError, InvalidError
from keepline_service.facts.absorbing import Absorber, slots_touched
from keepline_service.facts.merge import Merge
from keepline_service.facts.rules import Reading, read_message
from keepline_service.formats import parse
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload, paced
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.model import EPOCH, SAMPLED, Message, Ref
from keepline_service.recall.postings import MAX_SEQ
from keepline_service.store import messages as message_store
from keepline_service.store import snapshots
from keepline_service.store.database import Db, Row
from keepline_service.tokens import Meter

# The costliest `fact_rules` take seconds on a long text, so with any rules only a short one is read on the event loop.
_CUSTOM_RULES_COST = 200
# A tool result this long has its tokens only estimated, if they come to more than so many budgets.
_LARGE_CHARS, _FAR_PAST_THE_BUDGET = 200_000, 2


class Appended(Struct, frozen=True):
    first_seq: int
    last_seq: int
    skipped: int
    revision: int


@dataclass(slots=True)
class Batch:
    messages: list[Message]
    digest: int

    @classmethod
    def read(cls, bodies: Sequence[str]) -> "Batch":
        limits.at_most(len(bodies), limits.MESSAGES_PER_APPEND, "messages in an append")
        messages = []
        for position, body in enumerate(bodies):
            try:
                message = parse(body)
                limits.check_message(message)
            except InvalidError as error:
                raise error.reworded(f"message {position + 1}: {error}", position=position + 1) from None
            messages.append(message)
        return cls(messages, digest_of("append", *bodies))


def digest_of(*parts: object) -> int:
    """Tells a retry from another write that was given the same request id."""
    digest = blake2b(digest_size=8)
    for part in parts:
        digest.update(f"{part}\0".encode())
    return int.from_bytes(digest.digest(), signed=True)


async def earlier_answer(db: Db, pk: int, request_id: str, digest: int) -> Row | None:
    row = await snapshots.find_request.one(db, pk=pk, request_id=request_id) if request_id else None
    if row and row["digest"] != digest:
        raise InvalidError(
            f"request_id {request_id!r} was used for a different write. Nothing was stored; use a new id.",
            reason="REQUEST_ID_REUSED",
        )
    return row


async def append(memory: Memory, ref: Ref, batch: Batch, request_id: str, expected: int | None) -> Appended:
    async with memory.lock(ref) as locked:
        return await locked.change(lambda db, pending, missed: stage(db, pending, missed, batch, request_id, expected))


async def stage(
    db: Db, pending: PendingWrite, missed: bool, batch: Batch, request_id: str, expected: int | None
) -> Appended:
    """Adds the batch to the pending write, unless this is a retry of an append that was stored."""
    pk, last_seq = pending.session.pk, pending.tail.last_seq
    if missed and (row := await earlier_answer(db, pk, request_id, batch.digest)):
        if row["rewound"]:
            raise ConflictError(
                "This append was stored and then rewound. To send it again, use a new request_id.",
                reason="REQUEST_REWOUND",
            )
        return Appended(row["first_seq"], row["last_seq"], row["count"], row["revision"])
    pending.expect(expected)

    new = await _unseen(db, pk, batch.messages)
    first = last_seq + 1
    if new:
        limits.at_most(last_seq + len(new), MAX_SEQ, "messages in a session")
        if readings := await _prepare(pending, new):
            await _take_facts(db, pending, readings)
    skipped = len(batch.messages) - len(new)
    pending.remember(request_id, batch.digest, first, pending.tail.last_seq, skipped)
    return Appended(first, pending.tail.last_seq, skipped, pending.revision)


async def _take_facts(db: Db, pending: PendingWrite, readings: list[tuple[Reading, Message]]) -> None:
    session, types = pending.session, pending.session.fact_types
    slots = set[int]().union(*await paced(lambda one: slots_touched(*one, types), readings, _chars_read))
    known = await session.facts_in(db, slots)
    await session.read_shared(db)
    await session.read_live(db)
    fresh = session.tail
    pending.tail = replace(pending.tail, facts=fresh.facts, shared=fresh.shared, shared_digest=fresh.shared_digest)
    pending.live = session.live.copy()
    if session.user_id:
        pending.rows.user_revision = session.shared_revision or 0
    # A session that gives nothing revises nothing elsewhere either, since its words would show there.
    shared = session.live_shared if session.settings.gives_memory else []
    merge = Merge(pending.tail.last_fact, known + [one.fact for one in shared if one.fact.slot in slots], types)
    absorber = Absorber(session.pk, merge, pending.live, shared)
    await paced(lambda one: absorber.absorb(*one), readings, _chars_read)
    pending.merge(merge)


def _chars_read(one: tuple[Reading, Message]) -> int:
    return len(one[1].body)


async def _unseen(db: Db, pk: int, messages: list[Message]) -> list[Message]:
    if not (ids := [message.id for message in messages if message.id]):
        return messages
    seen = {row[0] for row in await message_store.known_ids(db, pk=pk, ids=ids)}
    new = []
    for message in messages:
        if message.id not in seen:
            new.append(message)
            seen.add(message.id or None)
    return new


async def _prepare(pending: PendingWrite, new: list[Message]) -> list[tuple[Reading, Message]]:
    """Numbers and counts the messages. Returns those in which the rules read something, each after its reading."""
    session, tail = pending.session, pending.tail
    meter, rules, now = session.meters(session.settings.model), session.settings.fact_rules, datetime.now(UTC)
    seq, turn, user_seq = tail.last_seq, tail.last_turn, tail.user_seq
    log = [message for message in tail.messages[-EARLIER:] if message.seq >= tail.floor]

    def take(sent: Message) -> tuple[Reading, Message]:
        nonlocal seq, turn, user_seq
        if sent.role == "user":
            # Several messages from the user in a row are one turn.
            if user_seq != seq or not seq:
                turn += 1
            user_seq = seq + 1
        seq += 1
        created_at = now if sent.created_at is EPOCH else sent.created_at
        tokens, counted_by = _count(sent, meter, session.settings.budget)
        message = replace(sent, seq=seq, turn=turn, created_at=created_at, tokens=tokens, meter=counted_by)
        reading = read_message(message, log[-EARLIER:], rules)
        log.append(message)
        return reading, message

    cost = _CUSTOM_RULES_COST if rules else 1
    readings = await paced(take, new, lambda sent: len(sent.body) * cost)
    stored = [message for _, message in readings]
    if pins := [message for message in stored if message.pin]:
        await offload(sum([len(message.body) for message in pins]), lambda: _pin(pending, pins))
    pending.append(stored, user_seq)
    return [(reading, message) for reading, message in readings if reading.values or reading.statements]


def _count(message: Message, meter: Meter, budget: int) -> tuple[int, str]:
    """Its tokens, and what took the count. A large tool result that is far past the budget is only ever sent cut."""
    if len(message.body) > _LARGE_CHARS and len(message.results) == 1 and not message.parts:
        tokens = meter.rough_results(message)
        if tokens > _FAR_PAST_THE_BUDGET * budget:
            return tokens, SAMPLED
    return meter.message(message), meter.name


def _pin(pending: PendingWrite, wanted: list[Message]) -> None:
    session = pending.session

    def identity(message: Message) -> object:
        return ("system" if message.role == "developer" else message.role, repr(message.parts))

    pins = {identity(message): message for message in session.pins}
    for message in wanted:
        pins.setdefault(identity(message), message)
    if len(pins) > len(session.pinned):
        limits.at_most(len(pins), limits.PINNED_MESSAGES, "pinned messages")
        session.config_for(session.settings, list(pins.values())).check_pins()
        pending.set_pinned([message.seq for message in pins.values()])
