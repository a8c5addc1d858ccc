"""Ranks a session's messages for a query, from its cached index where that is whole and from the stored one if not."""

from collections.abc import Sequence

from keepline_service.memory.core import Memory
from keepline_service.memory.indexing import entries_of, index
from keepline_service.memory.session import Session
from keepline_service.model import Message, Utterance
from keepline_service.recall import postings as packing
from keepline_service.recall.cached_index import CachedIndex
from keepline_service.recall.postings import Entries
from keepline_service.recall.query import Query
from keepline_service.recall.ranking import Ranking, rank
from keepline_service.store import postings

# A reader analyses up to this many unindexed messages itself; with more, it brings the index up first.
_UNINDEXED = 200
# A session with up to so many tokens has its whole index cached, which then takes 1 to 4 MB.
_WHOLE_INDEX_TOKENS = 120_000
_NO_ENTRIES = packing.unpack(None)


async def rankings_for(
    memory: Memory,
    session: Session,
    queries: Sequence[Query],
    *,
    with_others: bool = False,
    before: int | None = None,
    unstored: Sequence[Message] = (),
) -> list[Ranking]:
    """Ranks every acknowledged message, indexed or not, for each query.

    `before` leaves out the session's own messages from that seq on. `unstored` are new messages whose write is still
    under way, so they are ranked and not cached.
    """
    tail, pk = session.tail, session.pk
    stored, elsewhere = _NO_ENTRIES, 0
    last = min(tail.last_seq, before - 1) if before else tail.last_seq
    # An index has to reach this far, so that the other messages are few, and are in the tail.
    needed = max(min(tail.floor - 1, last), last - _UNINDEXED)
    if with_others or not _has_whole_index(session, needed):
        buckets = sorted({bucket for query in queries for bucket in query.buckets})
        stored, elsewhere = await _read(memory, session, buckets, needed, with_others=with_others)
    cached = session.index
    if fresh := [Utterance.of(pk, message) for message in tail.messages if cached.last < message.seq <= last]:
        cached.add(await entries_of(fresh), fresh[-1].seq)
    first_left_out = before or packing.MAX_SEQ + 1
    if fresh := [Utterance.of(pk, message) for message in unstored if cached.last < message.seq < first_left_out]:
        stored = packing.joined([stored, await entries_of(fresh)])

    messages = (unstored[-1].seq if unstored else tail.last_seq) + elsewhere
    found = (packing.joined([stored, cached.read(query.buckets)]) for query in queries)
    leaving_out = (pk, before) if before else None
    return [rank(query, entries, messages, leaving_out) for query, entries in zip(queries, found, strict=True)]


def _has_whole_index(session: Session, needed: int) -> bool:
    """Whether the cached index and the tail together cover the log."""
    cached, is_small = session.index, session.tail.history_tokens <= _WHOLE_INDEX_TOKENS
    return is_small and not cached.after and cached.last >= needed


async def _read(
    memory: Memory, session: Session, buckets: list[int], needed: int, *, with_others: bool
) -> tuple[Entries, int]:
    """The stored entries that the cached index lacks, and the number of messages in the user's other sessions."""
    pool, pk = memory.pool, session.pk
    if session.indexed_seq < needed:
        await index(memory, pk)
    stored, elsewhere = _NO_ENTRIES, 0
    if with_others:
        indexed_seq, stored, elsewhere, behind = await postings.read_with_user(pool, pk, buckets)
        for other in behind:
            await index(memory, other)
        if behind:
            indexed_seq, stored, elsewhere, _ = await postings.read_with_user(pool, pk, buckets)
    elif session.was_searched and session.tail.history_tokens <= _WHOLE_INDEX_TOKENS:
        # Reading it all pays only for a session that has shown that it stays in this cache.
        session.indexed_seq, rows = await postings.read_whole(pool, pk)
        session.index = CachedIndex(0, session.indexed_seq, rows)
        return stored, elsewhere
    else:
        indexed_seq, stored = await postings.read(pool, pk, buckets)
    session.indexed_seq, session.was_searched = indexed_seq, True
    if session.index.after != indexed_seq:
        session.index = CachedIndex(indexed_seq, indexed_seq)
    return stored, elsewhere
