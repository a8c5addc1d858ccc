"""The inverted index as packed arrays, so that neither writing nor ranking loops over postings.

An entry is two 32-bit words: the term's hash, and `seq << 8 | weight`. Entries are stored in buckets by
hash and in chunks by seq, which keeps a write to a few hundred rows and a read to a few for each term.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from keepline_service.model import RECOLLECTION, Utterance
from keepline_service.recall.analysis import date_terms, terms

Entries = NDArray[np.uint32]

BUCKETS = 256
CHUNK = 2048
MAX_SEQ = 2**24 - 1
# A weight of 0 marks the term as the name of the message's speaker.
SPEAKER = 0
UNIT_WEIGHT = 100
INDEXED_CHARS = 200_000
# BM25, with a fixed typical length so that a weight never changes once it is written.
_K1, _B, _TYPICAL_TERMS = 1.2, 0.4, 20


def term_hash(term: str) -> int:
    return crc32(term.encode())


def entries(messages: Iterable[Utterance]) -> Entries:
    words: list[int] = []
    for message in messages:
        if message.role == "tool" and message.text.startswith(RECOLLECTION):
            continue
        found = terms(message.text[:INDEXED_CHARS])
        place = message.seq << 8
        damping = _K1 * (1 - _B + _B * min(len(found) / _TYPICAL_TERMS, 20))
        for term, count in Counter(found).items():
            words += (crc32(term.encode()), place | int(UNIT_WEIGHT * count * (_K1 + 1) / (count + damping)))
        for term in date_terms(message.day):
            words += (term_hash(term), place | UNIT_WEIGHT)
        for speaker in _speaker(message.name) if message.name and message.role != "tool" else ():
            words += (speaker, place | SPEAKER)
    return np.array(words, dtype="<u4").reshape(-1, 2)


def unpack(data: bytes) -> Entries:
    return np.frombuffer(data, dtype="<u4").reshape(-1, 2)


def rows(packed: Entries) -> Iterator[tuple[int, int, bytes]]:
    """The (bucket, chunk, data) to append to the stored index."""
    keys = (packed[:, 1] >> 8) // CHUNK * BUCKETS + packed[:, 0] % BUCKETS
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    data = packed[order].tobytes()
    bounds = [*(starts * 8).tolist(), len(data)]
    for position, key in enumerate(distinct.tolist()):
        yield key % BUCKETS, key // BUCKETS, data[bounds[position] : bounds[position + 1]]


def seqs(packed: Entries) -> Entries:
    return packed[:, 1] >> np.uint32(8)


@lru_cache(1024)
def _speaker(name: str) -> list[int]:
    return [term_hash(term) for term in dict.fromkeys(terms(name)) if len(term) > 1]


def end_to_end(logs: Iterable[tuple[int, Entries]]) -> Entries:
    """Joins the entries of several logs, each given with its last seq, as if one followed another."""
    joined, start = [unpack(b"")], 0
    for last_seq, packed in logs:
        kept = packed[seqs(packed) <= min(last_seq, MAX_SEQ - start)]
        joined.append(kept + np.array([0, min(start, MAX_SEQ) << 8], dtype=np.uint32))
        start += last_seq
    return np.concatenate(joined)
