"""Reads a message as a search: its terms, and the hints that its wording gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from keepline_service.recall import lexicon
from keepline_service.recall.analysis import dates_named, terms
from keepline_service.recall.postings import buckets_of, term_hash
from keepline_service.text import fold

MAX_TERMS = 48
_MAX_DATES = 8
# Of a longer message, so much is read at each end.
_READ_CHARS = 1000
# A background term has at most this weight, and all of them together at most this share of the other terms' weight.
_BACKGROUND = 0.5
_SINGLE_CHARACTER = 0.3
_ABOUT_THE_PAST = re.compile(lexicon.ABOUT_THE_PAST)
_PLEASANTRIES = frozenset(terms(lexicon.PLEASANTRIES))
_OVERVIEW = re.compile(lexicon.OVERVIEW)


@dataclass(frozen=True)
class Query:
    terms: list[str]
    dates: list[str]
    # Hints. They raise what recall gets, and the scores alone can too.
    asks: bool = False
    points_back: bool = False
    wants_overview: bool = False
    # The terms that come from the messages just before the one that is answered.
    background: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str, today: date) -> "Query":
        found = list(dict.fromkeys(terms(text)))
        if len(found) > MAX_TERMS:
            # Identifiers stay first, and single characters last.
            found = sorted(found, key=lambda term: ("#" not in term, len(term) == 1))[:MAX_TERMS]
        return cls(found, list(dict.fromkeys(dates_named(text, today)))[:_MAX_DATES])

    @classmethod
    def of_message(cls, text: str, today: date) -> "Query":
        if len(text) > 2 * _READ_CHARS:
            text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
        folded = fold(text).replace("’", "'")
        words = cls.of(folded, today)
        if _PLEASANTRIES.issuperset(words.terms):
            words = cls([], words.dates)
        points_back, wants_overview = (bool(hint.search(folded)) for hint in (_ABOUT_THE_PAST, _OVERVIEW))
        return cls(words.terms, words.dates, "?" in folded or "؟" in folded, points_back, wants_overview)

    @classmethod
    def of_messages(cls, texts: Sequence[str], today: date) -> "Query":
        """Several messages in a row. The last one leads, and "hello?" or a bare number leans on those before it."""
        last = cls.of_message(texts[-1], today)
        if len(texts) == 1:
            return last
        whole = cls.of_message("\n".join(texts), today)
        if not last.terms:
            return whole
        found = list(dict.fromkeys(last.terms + whole.terms))[:MAX_TERMS]
        return replace(whole, terms=found, dates=last.dates or whole.dates, background=frozenset(found) - {*last.terms})

    def with_words_of(self, text: str, today: date) -> "Query":
        return replace(self, terms=list(dict.fromkeys(self.terms + self.of(text, today).terms))[:MAX_TERMS])

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.dates or self.points_back or self.wants_overview)

    @property
    def is_statement(self) -> bool:
        """Nothing in its wording asks for anything from the past."""
        return not (self.asks or self.points_back or self.wants_overview)

    @property
    def weights(self) -> list[float]:
        """How much each term counts, apart from its rarity."""
        leading = len(self.terms) - len(self.background)
        behind = min(_BACKGROUND * leading / max(len(self.background), 1), _BACKGROUND)
        return [
            (behind if term in self.background else 1) * (_SINGLE_CHARACTER if len(term) == 1 else 1)
            for term in self.terms
        ]

    @cached_property
    def hashes(self) -> list[int]:
        return [term_hash(term) for term in self.terms + self.dates]

    @cached_property
    def buckets(self) -> list[int]:
        return buckets_of(self.hashes)
