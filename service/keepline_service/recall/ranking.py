"""Scores a session's messages for a query: BM25, with dates, speakers and neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keepline_service.recall.postings import SPEAKER, UNIT_WEIGHT, Entries
from keepline_service.recall.query import Query

Scores = NDArray[np.float64]

# What a hit lends to the messages around it, from three before to four after: answers follow questions.
_LEND = np.array([0.15, 0.25, 0.45, 1, 0.55, 0.35, 0.2, 0.15])
_LEND_BEFORE = 3
_NAMED_SPEAKER = 1.6
_SINGLE_CHARACTER = 0.3
_MEANING = 0.6


@dataclass(slots=True)
class Ranking:
    # Both by seq. `direct` is what a message earned by its own words.
    direct: Scores
    speakers: Scores
    # The share of the query's weight that old messages have and the messages in view do not.
    novelty: float
    # The same, for identifiers only.
    new_identifier: bool
    # The share of the query's weight that the best message has. A question on a new subject scores low.
    coverage: float

    def with_context(self, similar: Sequence[tuple[int, float]] = ()) -> Scores:
        """Adds closeness in meaning, lets hits lend to their neighbours, and favours a named speaker."""
        scores = self.fused(similar)
        lent: Scores = np.convolve(scores, _LEND)[_LEND_BEFORE : _LEND_BEFORE + len(scores)]
        return lent * self.speakers

    def fused(self, similar: Sequence[tuple[int, float]]) -> Scores:
        scores = self.direct / (self.direct.max() or 1)
        near = np.array([hit for hit in similar if hit[0] < len(scores)]).reshape(-1, 2)
        if len(near):
            # Cosines mean little across models, so they are stretched over the hits that came back.
            low, high = near[:, 1].min(), near[:, 1].max()
            closeness = (near[:, 1] - low) / (high - low) if high > low else np.ones(len(near))
            scores[near[:, 0].astype(int)] += _MEANING * closeness
        return scores


def rank(query: Query, entries: Entries, last_seq: int, in_view: int = 0) -> Ranking:
    """Ranks messages 1 to `last_seq`. Those from `in_view` on are in the context already."""
    hashes = np.array(query.hashes, dtype=np.uint32)
    size = last_seq + 1
    if not len(hashes):
        return Ranking(np.zeros(size), np.ones(size), 0, False, 0)
    order = np.argsort(hashes)
    found = np.minimum(np.searchsorted(hashes[order], entries[:, 0]), len(hashes) - 1)
    wanted = (hashes[order][found] == entries[:, 0]) & (entries[:, 1] >> 8 <= last_seq)
    term, postings = order[found[wanted]], entries[wanted, 1]
    seq, weight = postings >> 8, postings & 255

    spoke = weight == SPEAKER
    speakers = np.ones(size)
    speakers[seq[spoke]] = _NAMED_SPEAKER
    frequency = np.bincount(term, minlength=len(hashes))
    rarity = np.log(1 + (last_seq - np.minimum(frequency, last_seq) + 0.5) / (frequency + 0.5))
    rarity[: len(query.terms)] *= [_SINGLE_CHARACTER if len(word) == 1 else 1 for word in query.terms]
    # A speaker's name in the text is mostly the other person greeting them.
    rarity[term[spoke]] *= 0.3
    direct = np.bincount(seq, rarity[term] * weight / UNIT_WEIGHT, size).astype(np.float64)

    seen = np.bincount(term[seq >= in_view], minlength=len(hashes))
    new = (frequency > 0) & (seen == 0)
    total = rarity[frequency > 0].sum()
    identifiers = any(new[i] for i, word in enumerate(query.terms) if word[0] == "#" and len(word) > 6)
    novelty = float(rarity[new].sum() / total) if total else 0
    # Naming a speaker or a day is asking about the conversation, whatever the other words are.
    about_it = spoke.any() or frequency[len(query.terms) :].any()
    coverage = 1 if about_it else float(np.bincount(seq, rarity[term], size).max() / rarity.sum())
    return Ranking(direct, speakers, novelty, identifiers, coverage)


def best(scores: Scores, count: int, floor: float = 0) -> list[int]:
    """The seqs with the highest scores above `floor` times the best one. Ties go to the newer."""
    candidates = np.flatnonzero(scores[1:] > scores.max(initial=0) * floor)[::-1] + 1
    if len(candidates) > count:
        least = np.partition(scores[candidates], -count)[-count]
        candidates = candidates[scores[candidates] >= least]
    top: list[int] = candidates[np.argsort(-scores[candidates], kind="stable")][:count].tolist()
    return top
