"""The part of a session's search index that a process keeps in memory."""

from collections import defaultdict
from collections.abc import Iterable

from keepline_service.recall.postings import BUCKETS, ENTRY, Entries, unpack

# What Python needs for a bucket, beside its entries.
_BUCKET_BYTES = 120


class CachedIndex:
    """The entries of the messages after seq `after`, up to `last`. With `after` at 0 it is the whole index."""

    def __init__(self, after: int = 0, last: int = 0, rows: Iterable[tuple[int, bytes]] = ()) -> None:
        """`rows` are stored entries, each with its bucket."""
        self.after, self.last = after, last
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._entry_bytes = 0
        for bucket, data in rows:
            self._buckets[bucket] += data
            self._entry_bytes += len(data)

    @property
    def size(self) -> int:
        return self._entry_bytes + _BUCKET_BYTES * len(self._buckets)

    def add(self, entries: Entries, last: int) -> None:
        """`entries` are those of the messages that follow, up to `last`."""
        data, width = entries.tobytes(), ENTRY.itemsize
        for start, term in zip(range(0, len(data), width), entries["term"].tolist(), strict=True):
            self._buckets[term % BUCKETS] += data[start : start + width]
        self._entry_bytes += len(data)
        self.last = last

    def read(self, buckets: Iterable[int]) -> Entries:
        return unpack(b"".join([self._buckets.get(bucket, b"") for bucket in buckets]))
