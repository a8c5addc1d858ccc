"""Scores messages for a query: BM25, with dates, speakers and neighbours. Its cost follows the matches, not the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import log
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
    seqs,
)
from keepline_service.recall.query import Query

Scores = NDArray[np.float64]

# What a hit lends to the messages around it, by their distance. Answers follow questions, so later ones get more.
_LENT = {-3: 0.15, -2: 0.25, -1: 0.45, 0: 1.0, 1: 0.55, 2: 0.35, 3: 0.2, 4: 0.15}
_MOST_LENDERS = 300
# What multiplies the score of a message by a speaker whom the query names.
_NAMED_SPEAKER = 2.5
# A speaker's name in a text is mostly the other person greeting them.
_NAME_IN_TEXT = 0.3
# Long replies have every word somewhere, and say less about the user than the user does.
_PASSAGE = 0.6
# The most that closeness in meaning, and the words of the best hits, add to a score, as shares of the best one.
_MEANING, _RELATED = 0.6, 0.3
# A shorter number is a year or a price.
_SHORTEST_IDENTIFIER = 6
_NEXT_TO_NOTHING = 1e-9
# Rarities are rounded to multiples of one over this.
_PRECISION = 2**24


class _Matches(NamedTuple):
    # For each word of the query. One that nothing has gets no rarity here.
    rarity: list[float]
    is_identifier: list[bool]
    # For each match, its term and its message's row in the ranking as it was first made.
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
    matches: _Matches

    def words_missing_from(self, rows: NDArray[np.bool_]) -> tuple[float, bool]:
        """The share of the matching words, by rarity, that none of those rows has; and whether one is an identifier."""
        rarity, is_identifier, term, row = self.matches
        present = set(term[rows[row]].tolist())
        missing = [word for word, worth in enumerate(rarity) if worth and word not in present]
        return sum([rarity[word] for word in missing]) / (sum(rarity) or 1), any(is_identifier[w] for w in missing)

    def among(self, session_pk: int, wanted: Iterable[int]) -> NDArray[np.bool_]:
        """Which rows are those messages of that session."""
        # The -1 is what a row beyond the last wanted message is compared with.
        numbers = np.array([*sorted([Place(session_pk, seq).number for seq in wanted]), -1])
        messages = _whole(self.places)
        found: NDArray[np.bool_] = numbers.take(numbers[:-1].searchsorted(messages)) == messages
        return found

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
        lenders = _highest(self.scores, np.arange(len(self.scores)), _MOST_LENDERS)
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
        rows = _highest(scores, np.flatnonzero(scores > scores.max(initial=0) * floor)[::-1], count)
        return list(zip(map(Place.of, self.places[rows].tolist()), scores[rows].tolist(), strict=True))

    def _adding(self, places: Places, scores: Scores) -> "Ranking":
        together = _whole(np.concatenate([self.places, places]))
        # The stable sort makes use of the part that is in order already.
        order = together.argsort(kind="stable")
        row = np.empty_like(order)
        messages, row[order] = _distinct(together.take(order))
        own = row[: len(self.places)]
        np.maximum.at(messages, row[len(own) :], places)
        messages[own] = self.places
        coverage = np.zeros(len(messages))
        coverage[own] = self.coverage
        total = np.bincount(row, np.concatenate([self.scores, scores]), len(messages)).astype(np.float64)
        return replace(self, places=messages, scores=total, coverage=coverage)


def rank(query: Query, entries: Entries, messages: int, leaving_out: tuple[int, int] | None = None) -> Ranking:
    """`entries` has at least those of the query's terms, from so many messages in all.

    `leaving_out` is a session, and the seq from which its messages do not count.
    """
    term, place, weight = _matching(query, entries, leaving_out)
    words = len(query.terms)
    frequency = np.bincount(term, minlength=words + len(query.dates)).tolist()
    # Passages count too, so a word may be in more places than there are messages.
    texts = max([messages, *frequency])
    worth = [*query.weights, *[1.0] * len(query.dates)]
    rarity = [log(1 + (texts - n + 0.5) / (n + 0.5)) * share for n, share in zip(frequency, worth, strict=True)]

    by_named_speaker = place[:0]
    if not weight.all():
        spoke = weight == SPEAKER
        by_named_speaker = _whole(place[spoke])
        for name in set(term[spoke].tolist()):
            rarity[name] *= _NAME_IN_TEXT
        term, place, weight = term[~spoke], place[~spoke], weight[~spoke]

    places, row = _distinct(place)
    # Rounded like this, they add up exactly in any order. So equal messages tie, however their entries were stored.
    matched = np.array([round(one * _PRECISION) / _PRECISION for one in rarity]).take(term)
    scores: Scores = np.bincount(row, matched * weight, len(places)) / UNIT_WEIGHT
    found = [one if n else 0.0 for one, n in zip(rarity, frequency, strict=True)]
    # A word that nothing has would be the rarest of all, and count for too much against the words that match.
    heaviest = max([_NEXT_TO_NOTHING, *found])
    coverage: Scores = np.bincount(row, matched, len(places)) / (sum([min(one, heaviest) for one in rarity]) or 1)

    if (is_passage := places != (whole := _whole(places))).any():
        scores[is_passage] *= _PASSAGE
        # Each message keeps its best passage, which is the last of its rows in this order.
        best = np.lexsort((scores, whole))[np.flatnonzero(np.diff(whole, append=-1))]
        places, scores, coverage, row = places[best], scores[best], coverage[best], _distinct(whole)[1][row]
    is_identifier = [word[0] == "#" and len(word) > _SHORTEST_IDENTIFIER for word in query.terms]
    # The formula for `rarity` above, for a word that is in two texts.
    if_said_twice = log(1 + max(texts - 1.5, 1) / 2.5)
    return Ranking(
        places,
        scores,
        coverage,
        by_named_speaker,
        names_the_conversation=len(by_named_speaker) > 0 or any(frequency[words:]),
        rarest=heaviest / if_said_twice,
        matches=_Matches(found[:words], is_identifier, term, row),
    )


def _matching(
    query: Query, entries: Entries, leaving_out: tuple[int, int] | None
) -> tuple[NDArray[np.intp], Places, NDArray[np.uint8]]:
    """For each entry of one of the query's terms, in the order of the logs: that term's position, place and weight."""
    if not query.hashes:
        return np.zeros(0, np.intp), entries["place"][:0], entries["weight"][:0]
    # NumPy is quicker on a copy of a field than on the packed records.
    hashes, terms = np.array(query.hashes, dtype=np.uint32), entries["term"].copy()
    order = hashes.argsort()
    nearest = order.take(hashes.take(order).searchsorted(terms), mode="clip")
    wanted = (hashes.take(nearest) == terms).nonzero()[0]
    place = entries["place"].copy().take(wanted)
    in_order = place.argsort(kind="stable")
    if leaving_out:
        pk, seq = leaving_out
        start, end = place.searchsorted([Place(pk, seq).number, Place(pk + 1, 0).number], sorter=in_order)
        if start < end:
            in_order = np.concatenate([in_order[:start], in_order[end:]])
    wanted = wanted.take(in_order)
    return nearest.take(wanted), place.take(in_order), entries["weight"].take(wanted)


def _highest(scores: Scores, rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """So many of those rows, by score, with ties in the order given. The rest are not sorted."""
    if len(rows) > count > 0:
        theirs = scores.take(rows)
        rows = rows.compress(theirs >= np.partition(theirs, -count)[-count])
    return rows[np.argsort(-scores[rows], kind="stable")][:count]


def _distinct(in_order: Places) -> tuple[Places, NDArray[np.intp]]:
    """As `np.unique` with `return_inverse`, for sorted values, in a fraction of the time."""
    is_first = np.ones(len(in_order), np.bool_)
    is_first[1:] = in_order[1:] != in_order[:-1]
    return in_order.compress(is_first), is_first.cumsum() - 1


def _whole(places: Places) -> Places:
    return places >> PASSAGE_BITS << PASSAGE_BITS
