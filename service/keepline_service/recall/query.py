"""Reads a message as a search: its terms, and how much it needs the past."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from keepline_service.recall import lexicon
from keepline_service.recall.analysis import dates_named, terms
from keepline_service.recall.postings import BUCKETS, term_hash
from keepline_service.text import codes, fold

# past: it points back at the conversation. question: it asks for information.
# mention: it names an identifier, which earlier messages may say more about.
Need = Literal["past", "question", "mention", "none"]

MAX_TERMS = 48
_READ_CHARS = 1000
_ABOUT_THE_PAST = re.compile(lexicon.ABOUT_THE_PAST)
_QUESTION = re.compile(lexicon.QUESTION)
_REQUEST = re.compile(lexicon.REQUEST)
_SENTENCE = re.compile(r"(?:[^.!?。\n]|\.(?=\S))+[.!?。]*")


@dataclass(slots=True)
class Query:
    terms: list[str]
    dates: list[str]

    @classmethod
    def of(cls, text: str, today: date) -> "Query":
        found = list(dict.fromkeys(terms(text)))
        if len(found) > MAX_TERMS:
            found = sorted(found, key=lambda term: ("#" not in term, len(term) == 1))[:MAX_TERMS]
        return cls(found, list(dict.fromkeys(dates_named(text, today)))[:8])

    @property
    def hashes(self) -> list[int]:
        return [term_hash(term) for term in self.terms + self.dates]

    @property
    def buckets(self) -> list[int]:
        return sorted({value % BUCKETS for value in self.hashes})


def need_of(text: str) -> tuple[Need, str]:
    """The need, and the part of the message to search with."""
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    folded = fold(text).replace("’", "'")
    sentences = [sentence.strip() for sentence in _SENTENCE.findall(folded)]
    questions = [sentence for sentence in sentences if _QUESTION.search(sentence)]
    if _ABOUT_THE_PAST.search(folded):
        return "past", folded
    asked = sum(len(question) for question in questions if not _REQUEST.search(question))
    # A question tagged on to a longer statement is about that statement.
    if asked * 2 > len(folded) or (asked and len(folded) < 80):
        return "question", folded
    return ("mention", folded) if codes(folded) else ("none", "")
