"""Ranks a session's messages for a query, from its cached index, which is filled from the stored one as needed."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from keepline_service.limits import MIB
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
# A longer session's cached index starts again once it has taken this share of the cache.
_MOST_OF_THE_CACHE = 1 / 8
_NO_ENTRIES = packing.unpack(None)

T = TypeVar("T")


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
    last = min(tail.last_seq, before - 1) if before else tail.last_seq
    terms = {term for query in queries for term in query.hashes}
    # An index has to reach this far, so that the other messages are few, and are in the tail.
    cached = await _cached_index(memory, session, terms, needed=max(min(tail.floor - 1, last), last - _UNINDEXED))
    if fresh := [Utterance.of(pk, message) for message in tail.messages if cached.last < message.seq <= last]:
        cached.add(await entries_of(fresh), fresh[-1].seq)

    uncached, elsewhere = await _from_other_sessions(memory, pk, terms) if with_others else (_NO_ENTRIES, 0)
    first_left_out = before or packing.MAX_SEQ + 1
    if fresh := [Utterance.of(pk, message) for message in unstored if cached.last < message.seq < first_left_out]:
        uncached = packing.joined([uncached, await entries_of(fresh)])

    messages = (unstored[-1].seq if unstored else tail.last_seq) + elsewhere
    found = (packing.joined([uncached, cached.read(query)]) for query in queries)
    leaving_out = (pk, before) if before else None
    return [rank(query, entries, messages, leaving_out) for query, entries in zip(queries, found, strict=True)]


async def _cached_index(memory: Memory, session: Session, terms: set[int], needed: int) -> CachedIndex:
    """The session's cached index, once it has every entry of those terms up to seq `needed` at least."""
    pool, pk, cached = memory.pool, session.pk, session.index
    is_small = session.tail.history_tokens <= _WHOLE_INDEX_TOKENS
    if is_small:
        can_stay = not cached.after
    else:
        can_stay = cached.after > 0 and cached.size <= memory.config.cache_mb * MIB * _MOST_OF_THE_CACHE

    if can_stay and cached.last >= needed:
        if lacking := cached.lacking(terms):
            read = partial(postings.read, pool, pk, packing.buckets_of(lacking))
            cached.add_older(lacking, (await _reaching(memory, pk, cached.after, read))[1])
    elif is_small and session.was_searched:
        # Reading it all pays only for a session that has shown that it stays in this cache.
        indexed_seq, rows = await _reaching(memory, pk, needed, partial(postings.read_whole, pool, pk))
        session.index = CachedIndex(0, indexed_seq, rows)
    else:
        read = partial(postings.read, pool, pk, packing.buckets_of(terms))
        indexed_seq, stored = await _reaching(memory, pk, needed, read)
        session.index, session.was_searched = CachedIndex(indexed_seq, indexed_seq), True
        session.index.add_older(terms, stored)
    return session.index


async def _reaching(memory: Memory, pk: int, seq: int, read: Callable[[], Awaitable[tuple[int, T]]]) -> tuple[int, T]:
    """Reads the stored index. If that ends before `seq`, it is brought up to date and read again."""
    indexed_seq, found = await read()
    if indexed_seq >= seq:
        return indexed_seq, found
    await index(memory, pk)
    return await read()


async def _from_other_sessions(memory: Memory, pk: int, terms: set[int]) -> tuple[Entries, int]:
    """The entries of those terms in the user's other sessions, and the number of messages there."""
    buckets = packing.buckets_of(terms)
    entries, messages, behind = await postings.read_others(memory.pool, pk, buckets)
    for other in behind:
        await index(memory, other)
    if behind:
        entries, messages, _ = await postings.read_others(memory.pool, pk, buckets)
    return entries, messages
