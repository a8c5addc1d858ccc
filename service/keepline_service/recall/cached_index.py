"""The part of a session's search index that a process keeps in memory."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from keepline_service.recall.postings import BUCKETS, ENTRY, Entries, seqs, unpack
from keepline_service.recall.query import Query

# What Python needs for a bucket or a term, beside its entries.
_KEY_BYTES = 120


class CachedIndex:
    """Every entry of the messages after seq `after`, up to `last`. With `after` at 0 that is the whole index.

    Of the older messages, it has the entries of the terms that were searched for, since the same words keep coming.
    """

    def __init__(self, after: int = 0, last: int = 0, rows: Iterable[tuple[int, bytes]] = ()) -> None:
        """`rows` are stored entries, each with its bucket."""
        self.after, self.last = after, last
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._older: dict[int, bytes] = {}
        self._entry_bytes = 0
        for bucket, data in rows:
            self._buckets[bucket] += data
            self._entry_bytes += len(data)

    @property
    def size(self) -> int:
        return self._entry_bytes + _KEY_BYTES * (len(self._buckets) + len(self._older))

    def add(self, entries: Entries, last: int) -> None:
        """`entries` are those of the messages that follow, up to `last`."""
        data, width = entries.tobytes(), ENTRY.itemsize
        for start, term in zip(range(0, len(data), width), entries["term"].tolist(), strict=True):
            self._buckets[term % BUCKETS] += data[start : start + width]
        self._entry_bytes += len(data)
        self.last = last

    def lacking(self, terms: set[int]) -> set[int]:
        """The terms whose older entries have to be added before they are read."""
        return terms.difference(self._older) if self.after else set()

    def add_older(self, terms: set[int], stored: Entries) -> None:
        """`stored` has all the entries of those terms up to seq `after`, among others."""
        hashes = np.ascontiguousarray(stored["term"])
        for term in terms:
            found = stored.take((hashes == term).nonzero()[0])
            self._older[term] = found.take((seqs(found["place"]) <= self.after).nonzero()[0]).tobytes()
            self._entry_bytes += len(self._older[term])

    def read(self, query: Query) -> Entries:
        """The entries of the query's terms, among others."""
        older = [self._older[term] for term in set(query.hashes)] if self.after else []
        return unpack(b"".join([*older, *[self._buckets.get(bucket, b"") for bucket in query.buckets]]))
