"""Keeps the search index and the vectors up with the log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from keepline_service.facts import secrets
from keepline_service.limits import MIB
from keepline_service.llm.failures import BadReplyError, ModelError, OutageError
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.session import Session
from keepline_service.model import Message, Utterance
from keepline_service.recall import postings as packing
from keepline_service.recall.query import Query
from keepline_service.store import messages as message_store
from keepline_service.store import postings, vectors

if TYPE_CHECKING:
    from keepline_service.llm.embedder import Embedder

# A reader analyses up to this many unindexed messages itself; with more, it brings the index up first.
_UNINDEXED = 200
_EMBED_BATCH, _EMBED_CHARS = 32, 1000


async def index(memory: Memory, pk: int) -> int:
    """Indexes what is in the log now. Any number of processes may do this at once."""
    goal = None
    while row := await postings.progress.one(memory.pool, pk=pk):
        done, last_seq, rewinds = row
        goal = min(goal or last_seq, last_seq)
        if done >= goal:
            return int(done)
        said = await message_store.readable_span(memory.pool, pk, done + 1, done + packing.CHUNK, 2 * MIB)
        if said:
            entries = await _entries(said)
            await postings.extend(memory.pool, pk, rewinds, done, said[-1].seq, entries)
    return 0


async def entries_for(memory: Memory, session: Session, query: Query) -> packing.Entries:
    """The index entries for the query's terms, including those of the newest messages."""
    tail = session.tail
    if session.indexed_seq < max(tail.floor - 1, tail.last_seq - _UNINDEXED):
        await index(memory, session.pk)
    session.indexed_seq, stored = await postings.read(memory.pool, session.pk, query.buckets)
    first, last, newest = session.unindexed or (0, 0, stored)
    if first != session.indexed_seq + 1:
        first, last, newest = session.indexed_seq + 1, session.indexed_seq, stored[:0]
    if fresh := [Utterance.of(message) for message in tail.messages if message.seq > last]:
        last, newest = fresh[-1].seq, np.concatenate([newest, await _entries(fresh)])
    session.unindexed = (first, last, newest)
    return np.concatenate([stored, newest])


async def _entries(said: Sequence[Utterance]) -> packing.Entries:
    return await offload(sum([len(one.text) for one in said]), lambda: packing.entries(said))


async def without_secrets(memory: Memory, pk: int, said: Sequence[Utterance]) -> list[Utterance]:
    """The same messages, fit to leave their session. Those before each are read too, as they may label a secret."""
    before = {one.seq: range(max(1, one.seq - secrets.REACH), one.seq) for one in said}
    missing = {seq for seqs in before.values() for seq in seqs} - before.keys()
    around = await message_store.readable_at(memory.pool, pk, sorted(missing)) if missing else []
    log = {one.seq: Message(one.role, (one.text,)) for one in (*around, *said)}

    def masked(one: Utterance) -> Utterance:
        earlier = [log[seq] for seq in before[one.seq] if seq in log]
        return msgspec.structs.replace(one, text=secrets.masked(log[one.seq], earlier).prose)

    return await offload(sum([len(one.text) for one in (*around, *said)]), lambda: [masked(one) for one in said])


async def embed(memory: Memory, embedder: "Embedder", pk: int, *, batches: int) -> None:
    """Embeds up to so many batches of the messages that have no vector from this model."""
    for _ in range(batches):
        row = await vectors.progress.one(memory.pool, pk=pk, model_name=embedder.name)
        if row is None or row[0] >= row[1]:
            return
        done, _, rewinds = row
        if said := await message_store.readable_span(memory.pool, pk, done + 1, done + _EMBED_BATCH, 8 * MIB):
            said = await without_secrets(memory, pk, said)
            texts = {
                one.seq: f"{one.name}: " * bool(one.name) + one.text[:_EMBED_CHARS] for one in said if one.text.strip()
            }
            found = dict(zip(texts, await _vectors(embedder, list(texts.values())), strict=True))
            kept = {seq: vector for seq, vector in found.items() if vector}
            await vectors.extend(memory.pool, pk, rewinds, done, said[-1].seq, embedder.name, kept)


async def _vectors(embedder: "Embedder", texts: list[str]) -> list[list[float]]:
    """Servers refuse a text that is too long for the model, some with a 500. Such a text is shortened."""
    try:
        return await embedder.embed(texts) if texts else []
    except ModelError as error:
        if isinstance(error, OutageError) and (error.slow or error.retry_after):
            raise
        # If this fails too, the server is at fault and not the text.
        await embedder.embed(["hello"])
        if len(texts) > 1:
            middle = len(texts) // 2
            return await _vectors(embedder, texts[:middle]) + await _vectors(embedder, texts[middle:])
        if len(texts[0]) > 100:
            return await _vectors(embedder, [texts[0][: len(texts[0]) // 2]])
        if isinstance(error, BadReplyError):
            return [[]]
        raise
