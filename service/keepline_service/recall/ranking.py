"""Scores messages for a query: BM25, with dates, speakers and neighbours. Its cost follows the matches, not the log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepline_service.recall.postings import (
    MAX_SEQ,
    PASSAGE_BITS,
    SPEAKER,
    UNIT_WEIGHT,
    Entries,
    Place,
    Places,
    between,
    seqs,
)
from keepline_service.recall.query import Query

Scores = NDArray[np.float64]

# What a hit lends to the messages around it, by their distance. Answers follow questions, so later ones get more.
_LENT = {-3: 0.15, -2: 0.25, -1: 0.45, 0: 1.0, 1: 0.55, 2: 0.35, 3: 0.2, 4: 0.15}
_MOST_LENDERS = 300
_NAMED_SPEAKER = 2.5
# A speaker's name in a text is mostly the other person greeting them.
_NAME_IN_TEXT = 0.3
# Long replies have every word somewhere, and say less about the user than the user does.
_PASSAGE = 0.6
# The most that closeness in meaning, and the words of the best hits, add to a score, as shares of the best one.
_MEANING, _RELATED = 0.6, 0.3
# A shorter number is a year or a price.
_SHORTEST_IDENTIFIER = 6


class _Matches(NamedTuple):
    # For each word of the query. One that nothing has gets no rarity here.
    rarity: Scores
    is_identifier: NDArray[np.bool_]
    # For each match, its word and its message's row in the ranking as it was first made.
    term: NDArray[np.intp]
    row: NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Ranking:
    """One row for each matching message, in the order of the logs. A long message's place is its best passage."""

    places: Places
    scores: Scores
    # The share of the query's weight that each has, counting the words that nothing has. 1 is all of them.
    coverage: Scores
    # The messages of a speaker whom the query names, as places with no passage.
    by_named_speaker: Places
    # The query names a speaker or a day of the conversation.
    names_the_conversation: bool
    # The rarity of the rarest word that matches, where 1 is that of a word that was said twice.
    rarest: float
    matches: "_Matches"

    def words_missing_from(self, rows: NDArray[np.bool_]) -> tuple[float, bool]:
        """The share of the matching words, by rarity, that none of those rows has; and whether one is an identifier."""
        rarity, is_identifier, term, row = self.matches
        missing = rarity > 0
        missing[term[rows[row]]] = False
        return float(rarity[missing].sum() / (rarity.sum() or 1)), bool((missing & is_identifier).any())

    def only(self, wanted: NDArray[np.bool_]) -> "Ranking":
        return replace(self, places=self.places[wanted], scores=self.scores[wanted], coverage=self.coverage[wanted])

    def with_meaning(self, similar: Sequence[tuple[Place, float]]) -> "Ranking":
        """Adds closeness in meaning. Cosines mean little across models, so they are stretched over these hits."""
        if not similar:
            return self
        near = np.array([cosine for _, cosine in similar])
        spread = near.max() - near.min()
        closeness = (near - near.min()) / spread if spread else np.ones(len(near))
        added = _MEANING * closeness * self.scores.max(initial=0) if len(self.scores) else closeness
        return self._adding(np.array([place.number for place, _ in similar]), added)

    def with_related(self, related: "Ranking") -> "Ranking":
        """Adds a ranking for the words of the best hits, which finds the same subject said in other words."""
        if not len(related.scores):
            return self
        return self._adding(related.places, related.scores * _RELATED * self.scores.max() / related.scores.max())

    def with_neighbours(self) -> "Ranking":
        """Lets the best hits lend to the messages around them."""
        lenders = np.argsort(-self.scores, kind="stable")[:_MOST_LENDERS]
        distances = np.array([distance for distance in _LENT if distance])
        places = _whole(self.places[lenders])[:, None] + (distances << PASSAGE_BITS)
        lent = self.scores[lenders][:, None] * np.array([_LENT[distance] for distance in distances])
        around = seqs(self.places[lenders])[:, None] + distances
        exists = (around > 0) & (around <= MAX_SEQ)
        return self._adding(places[exists], lent[exists])

    def best(self, count: int, floor: float = 0) -> list[tuple[Place, float]]:
        """The highest scores above `floor` times the best one, favouring a named speaker. Ties go to the newer."""
        scores = self.scores
        if len(self.by_named_speaker):
            scores = scores * np.where(np.isin(_whole(self.places), self.by_named_speaker), _NAMED_SPEAKER, 1)
        rows = np.flatnonzero(scores > scores.max(initial=0) * floor)[::-1]
        if len(rows) > count > 0:
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = rows[np.argsort(-scores[rows], kind="stable")][:count]
        return list(zip(map(Place.of, self.places[rows].tolist()), scores[rows].tolist(), strict=True))

    def _adding(self, places: Places, scores: Scores) -> "Ranking":
        messages, row = np.unique(_whole(np.concatenate([self.places, places])), return_inverse=True)
        own = row[: len(self.places)]
        np.maximum.at(messages, row[len(own) :], places)
        messages[own] = self.places
        coverage = np.zeros(len(messages))
        coverage[own] = self.coverage
        total = np.bincount(row, np.concatenate([self.scores, scores]), len(messages)).astype(np.float64)
        return replace(self, places=messages, scores=total, coverage=coverage)


def rank(query: Query, entries: Entries, messages: int, leaving_out: tuple[int, int, int] | None = None) -> Ranking:
    """`entries` has at least those of the query's terms, from so many messages in all.

    `leaving_out` is a session and a range of its seqs.
    """
    hashes = np.array(query.hashes or [0], dtype=np.uint32)
    order = np.argsort(hashes)
    found = np.minimum(np.searchsorted(hashes[order], entries["term"]), len(hashes) - 1)
    wanted = np.flatnonzero(hashes[order][found] == entries["term"])
    if leaving_out:
        wanted = wanted[~between(entries["place"][wanted], *leaving_out)]
    term, place, weight = order[found[wanted]], entries["place"][wanted], entries["weight"][wanted]
    spoke = weight == SPEAKER

    frequency = np.bincount(term, minlength=len(hashes))
    # Passages count too, so a word may be in more places than there are messages.
    texts = max(messages, int(frequency.max()))
    rarity = np.log(1 + (texts - np.minimum(frequency, texts) + 0.5) / (frequency + 0.5))
    rarity[: len(query.terms)] *= query.weights
    rarity[term[spoke]] *= _NAME_IN_TEXT

    places, row = np.unique(place[~spoke], return_inverse=True)
    matched = rarity[term[~spoke]]
    scores = np.bincount(row, matched * weight[~spoke] / UNIT_WEIGHT, len(places)) * np.where(
        places == _whole(places), 1, _PASSAGE
    )
    # A word that nothing has would be the rarest of all, and count for too much against the words that match.
    heaviest = rarity[frequency > 0].max(initial=1e-9)
    coverage = np.bincount(row, matched, len(places)) / np.minimum(rarity, heaviest).sum()

    # Each message keeps its best passage, which is the last of its rows in this order.
    by_score = np.lexsort((scores, _whole(places)))
    best = by_score[np.flatnonzero(np.diff(_whole(places[by_score]), append=-1))]
    words = len(query.terms)
    of_words = ~spoke & (term < words)
    is_identifier = np.array([word[0] == "#" and len(word) > _SHORTEST_IDENTIFIER for word in query.terms], dtype=bool)
    message_row = np.searchsorted(_whole(places[best]), _whole(place[of_words]))
    return Ranking(
        places[best],
        scores[best],
        coverage[best],
        by_named_speaker=_whole(place[spoke]),
        names_the_conversation=bool(spoke.any() or frequency[words:].any()),
        rarest=float(heaviest / np.log(1 + max(texts - 1.5, 1) / 2.5)),
        matches=_Matches((rarity * (frequency > 0))[:words], is_identifier, term[of_words], message_row),
    )


def _whole(places: Places) -> Places:
    return places >> PASSAGE_BITS << PASSAGE_BITS
