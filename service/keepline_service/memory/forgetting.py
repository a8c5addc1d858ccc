"""EraseMessage: removes one message's text and all that came from it. The log keeps its numbering."""

import re
from functools import partial

from msgspec.structs import replace

from keepline_service.context.state import EARLIER
from keepline_service.errors import InvalidError
from keepline_service.facts.key_sentences import summarise
from keepline_service.facts.secrets import seqs_before
from keepline_service.formats import from_json, parse
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.pending_write import PendingWrite
from keepline_service.memory.stand_in import stand_in
from keepline_service.memory.unlinking import refresh_other_sessions, unlink
from keepline_service.model import Fact, Message, Ref
from keepline_service.store import audit, builds, forgetting, jobs, postings, sessions, vectors
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db, Row, storable
from keepline_service.text import codes, compact

# Shorter text, such as "yes", turns up in a draft by chance.
_MIN_QUOTED_BYTES = 6
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[\n。！？]")


async def erase_message(memory: Memory, ref: Ref, seq: int, expected: int | None) -> tuple[bool, int]:
    """Returns whether there was anything left to erase, and the revision."""
    async with memory.lock(ref) as locked, locked.transaction() as db:
        session = locked.session
        pending, pk = PendingWrite(session), session.pk
        if not (rows := await message_store.at(db, pk=pk, seqs=[seq])):
            raise InvalidError(
                f"There is no message {seq}. This session has {pending.tail.last_seq:,}, counted from 1."
            )
        old, new = await offload(len(rows[0]["body"]), lambda: _with_stand_in(message_store.read(rows)[0]))
        if new is None:
            return False, pending.revision
        pending.expect(expected)

        await refresh_other_sessions(db, ref.tenant, session.user_id, pk)
        meter = session.config().meter
        new = replace(new, tokens=meter.message(new), meter=meter.name)
        # Before the old words go, since they may be what asked for a secret.
        await _remake_summary(db, pk, seq)
        await forgetting.overwrite_message(db, **message_store.row(pk, new))
        gone = await _erase_facts(db, pk, old)
        await _erase_drafts(db, pk, old, gone)
        await builds.forget_message(db, pk, seq)
        await postings.remove(db, pk, seq, seq)
        await vectors.remove(db, pk, seq)
        await _update_session(db, pending, seq, new.tokens - old.tokens)
        await pending.commit(db)
        locked.forget()
        return True, pending.revision


def _with_stand_in(old: Message) -> tuple[Message, Message | None]:
    """The message and what takes its place, or None if it is a stand-in already."""
    body = stand_in(old.body)
    if from_json(body, "the stand-in") == from_json(old.body, "the message"):
        return old, None
    return old, replace(parse(body), seq=old.seq, turn=old.turn, created_at=old.created_at)


async def _erase_facts(db: Db, pk: int, old: Message) -> list[Fact]:
    """A fact of a message soon after it may have taken its value or its subject from this one, as "yes" does."""
    last = old.seq + EARLIER
    facts = fact_store.read(await fact_store.from_messages(db, pk=pk, first=old.seq, last=last))
    rows = await message_store.at(db, pk=pk, seqs=list({fact.origin_seq for fact in facts} - {old.seq}))
    size = len(old.body) + message_store.size_of(rows)
    texts = await offload(size, lambda: {one.seq: compact(one.text) for one in (old, *message_store.read(rows))})

    def borrowed(fact: Fact, words: str) -> bool:
        pieces = map(compact, (words, *codes(words)))
        return any(piece in texts[old.seq] and piece not in texts[fact.origin_seq] for piece in pieces)

    gone = [fact for fact in facts if fact.origin_seq == old.seq or borrowed(fact, fact.value)]
    about_it = [fact.id for fact in facts if not fact.subject.is_speaker and borrowed(fact, fact.subject_value)]
    await forgetting.delete_facts(db, pk=pk, ids=[fact.id for fact in gone])
    await forgetting.clear_subjects(db, pk=pk, ids=about_it)
    await unlink(db, pk, gone)
    return gone


async def _remake_summary(db: Db, pk: int, seq: int) -> None:
    """From key sentences, even in place of a model's, so that erasing never waits on a model."""
    for first, last in await forgetting.summary_covering(db, pk=pk, seq=seq):
        earlier = seqs_before(first)
        rows = await message_store.at(db, pk=pk, seqs=[*earlier, *range(first, last + 1)])
        text = await offload(message_store.size_of(rows), partial(_key_sentences, rows, {*earlier, seq}))
        await forgetting.rewrite_summary(db, pk=pk, seq=seq, text=text)


def _key_sentences(rows: list[Row], leaving_out: set[int]) -> str:
    return summarise(message_store.read(rows), leaving_out)


async def _erase_drafts(db: Db, pk: int, old: Message, gone: list[Fact]) -> None:
    """Deletes the flagged drafts that repeat the message, or a sentence, code or fact of it."""
    pieces = await offload(len(old.body), lambda: {*_SENTENCE_END.split(old.text), *codes(old.text)})
    pieces |= {words for fact in gone for words in (fact.value, fact.quote)}
    quoted = [storable(piece.strip()) for piece in pieces if len(piece.strip().encode()) >= _MIN_QUOTED_BYTES]
    await audit.delete_verdicts_quoting(db, pk=pk, pieces=quoted, whole=storable(old.prose))


async def _update_session(db: Db, pending: PendingWrite, seq: int, token_change: int) -> None:
    session = pending.session
    (progress,) = await jobs.progress(db, pk=session.pk)
    # A running job has read the old text. With the lease gone, it cannot store what it makes of it.
    await jobs.release(db, pk=session.pk, epoch=progress["lease_epoch"])
    if seq <= progress["consolidated_seq"]:
        pending.set(consolidated_tokens=progress["consolidated_tokens"] + token_change)
    # This voids cached messages and late index writes. Requests look rewound only with a row in `rewinds`.
    pending.set(rewinds=session.rewinds + 1, history_tokens=pending.tail.history_tokens + token_change)
    pending.set_pinned([pinned for pinned in session.pinned if pinned != seq])
    pending.set_state(sessions.AFTER_REMOVAL)
