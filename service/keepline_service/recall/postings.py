"""The inverted index as packed arrays, so that neither writing nor ranking loops over postings.

An entry has a term's hash, a place and a weight. A place is a session, a seq and a passage in one number, so the
entries of several sessions can be ranked together. Entries are stored in buckets by hash and in chunks by age, which
keeps a write to a few hundred rows and a read to a few for each term.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from keepline_service.model import RECOLLECTION, Utterance
from keepline_service.recall.analysis import date_terms, terms
from keepline_service.recall.passages import INDEXED_CHARS, WHOLE_CHARS, passages

ENTRY = np.dtype([("term", "<u4"), ("place", "<i8"), ("weight", "u1")])
_pack = struct.Struct("<IqB").pack
Entries = NDArray[np.void]
Places = NDArray[np.int64]
# A session's pk and a seq.
MessageRef = tuple[int, int]

BUCKETS = 256
CHUNK = 2048
PASSAGE_BITS, SEQ_BITS = 6, 24
MAX_SEQ = 2**SEQ_BITS - 1
# A weight of 0 marks the term as the name of the message's speaker.
SPEAKER = 0
UNIT_WEIGHT = 100
# BM25, with a fixed typical length so that a weight never changes once it is written.
_K1, _B, _TYPICAL_TERMS = 1.2, 0.4, 20
# No text counts as more than so many times the typical length.
_LONGEST = 20


class Place(NamedTuple):
    session_pk: int
    seq: int
    # 0 for a message that is indexed whole: a user's, or a short one. Passages count from 1.
    passage: int = 0

    @classmethod
    def of(cls, number: int) -> "Place":
        message, passage = divmod(number, 1 << PASSAGE_BITS)
        return cls(*divmod(message, 1 << SEQ_BITS), passage)

    @property
    def message(self) -> MessageRef:
        return self[:2]

    @property
    def number(self) -> int:
        return (self.session_pk << SEQ_BITS | self.seq) << PASSAGE_BITS | self.passage


def term_hash(term: str) -> int:
    return crc32(term.encode())


def buckets_of(hashes: Iterable[int]) -> list[int]:
    return sorted({value % BUCKETS for value in hashes})


def entries(message: Utterance) -> Entries:
    text = message.text
    if not text or (message.role == "tool" and text.startswith(RECOLLECTION)):
        return unpack(None)
    whole = Place(message.session_pk, message.seq).number
    pieces = [(whole, text[:INDEXED_CHARS])]
    if len(text) > WHOLE_CHARS and message.role != "user":
        pieces = list(enumerate(passages(text), whole + 1))
    found: list[bytes] = []
    for place, piece in pieces:
        words = terms(piece)
        damping = _K1 * (1 - _B + _B * min(len(words) / _TYPICAL_TERMS, _LONGEST))
        found += [
            _pack(term_hash(term), place, int(UNIT_WEIGHT * times * (_K1 + 1) / (times + damping)))
            for term, times in Counter(words).items()
        ]
    first = pieces[0][0]
    found += [_pack(term, first, UNIT_WEIGHT) for term in _day(message.day)]
    if message.name and message.role != "tool":
        found += [_pack(speaker, first, SPEAKER) for speaker in _speaker(message.name)]
    return unpack(b"".join(found))


def unpack(data: bytes | None) -> Entries:
    return np.frombuffer(data or b"", dtype=ENTRY)


def joined(some: Iterable[Entries]) -> Entries:
    # NumPy copies such packed records field by field, and bytes all at once.
    return unpack(b"".join([part.tobytes() for part in some]))


def rows(packed: Entries, chunk: int | None = None) -> Iterator[tuple[int, int, bytes]]:
    """The (bucket, chunk, data) to append to a stored index. By default an entry's seq gives its chunk."""
    chunks = seqs(packed["place"]) // CHUNK if chunk is None else chunk
    keys = chunks * BUCKETS + packed["term"].astype(np.int64) % BUCKETS
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    data = packed.take(order).tobytes()
    bounds = [*(starts * ENTRY.itemsize).tolist(), len(data)]
    for position, key in enumerate(distinct.tolist()):
        yield key % BUCKETS, key // BUCKETS, data[bounds[position] : bounds[position + 1]]


def seqs(places: Places) -> Places:
    found: Places = places >> PASSAGE_BITS & MAX_SEQ
    return found


def session_pks(places: Places) -> Places:
    return places >> (PASSAGE_BITS + SEQ_BITS)


def without_openings(entries: Entries, openings: Sequence[tuple[int, int]]) -> Entries:
    """Leaves out the first messages of some sessions. Each opening is a session's pk and the last seq to leave out."""
    if not openings:
        return entries
    pks, last_seqs = np.array(sorted(map(tuple, openings))).T
    owners = session_pks(entries["place"]).astype(np.int64)
    at = np.searchsorted(pks, owners).clip(max=len(pks) - 1)
    kept: NDArray[np.bool_] = (pks[at] != owners) | (seqs(entries["place"]) > last_seqs[at])
    return entries[kept]


def between(places: Places, session_pk: int, first: int, last: int = MAX_SEQ) -> NDArray[np.bool_]:
    """Which places are in those messages of that session."""
    return (places >= Place(session_pk, first).number) & (places >> PASSAGE_BITS <= session_pk << SEQ_BITS | last)


@lru_cache(1024)
def _day(day: date) -> list[int]:
    return [term_hash(term) for term in date_terms(day)]


@lru_cache(1024)
def _speaker(name: str) -> list[int]:
    return [term_hash(term) for term in dict.fromkeys(terms(name)) if len(term) > 1]
