"""Reads a message as a search: its terms, and how much it needs the past."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from keepline_service.recall import lexicon
from keepline_service.recall.analysis import dates_named, terms
from keepline_service.recall.postings import BUCKETS, term_hash
from keepline_service.text import codes, fold

# past: it points back at the conversation. question: it asks for information, and does little else.
# aside: it asks something in passing. reference: it names an identifier without introducing it.
Need = Literal["past", "question", "aside", "reference", "none"]

MAX_TERMS = 48
_READ_CHARS = 1000
_ABOUT_THE_PAST = re.compile(lexicon.ABOUT_THE_PAST)
_QUESTION = re.compile(lexicon.QUESTION)
_REQUEST = re.compile(lexicon.REQUEST)
_PAST_TENSE = re.compile(lexicon.PAST_TENSE)
_SUPPLIES = re.compile(lexicon.SUPPLIES)
_ANAPHOR = re.compile(lexicon.ANAPHOR)
_SELF_CONTAINED = 5
_SHORT_CHARS = 160
# Chinese joins whole sentences with commas.
_SENTENCE = re.compile(r"(?:[^.!?。,\n]|\.(?=\S)|,(?![\u4e00-\u9fff]))+[.!?。]*")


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


def need_of(texts: Sequence[str]) -> tuple[Need, str]:
    """The need of a turn's user messages, and the text to search with."""
    need, text = _need(texts[-1])
    # "Hello?" or a bare number leans on the messages before it; a full question stands alone.
    if len(texts) > 1 and (need not in ("past", "question") or len(terms(text)) < 2):
        return _need("\n".join(texts))
    return need, text


def _need(text: str) -> tuple[Need, str]:
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    folded = fold(text).replace("’", "'")
    sentences = [sentence.strip() for sentence in _SENTENCE.findall(folded)]
    questions = [sentence for sentence in sentences if _QUESTION.search(sentence)]
    if _ABOUT_THE_PAST.search(folded):
        # "As you said" in the middle of a long story asks for nothing.
        pointed = len(folded) < _SHORT_CHARS or any(map(_ABOUT_THE_PAST.search, questions))
        return "past" if pointed else "aside", folded

    asked = [question for question in questions if not _REQUEST.search(question)]
    if asked:
        question = " ".join(asked)
        # Greetings and thanks have no terms, so a question with only those around it stands alone.
        alone = not terms(" ".join([sentence for sentence in sentences if sentence not in asked]))
        in_the_past = _PAST_TENSE.search(question)
        leans = _ANAPHOR.search(question) and _words(question) < _SELF_CONTAINED
        if (alone and in_the_past) or ((alone or in_the_past) and not leans):
            return "question", question if _words(question) > 2 else folded
        # A short question at the end of a long statement is about that statement.
        if 2 * len(question) > len(folded) or len(folded) < _SHORT_CHARS // 4:
            return "aside", folded
    # "My order number is 123" supplies an identifier. "Check order 123" refers to one.
    refers = any(not _SUPPLIES.search(folded[: folded.index(code)][-80:]) for code in codes(folded))
    return ("reference", folded) if refers else ("none", "")


def _words(text: str) -> float:
    """Roughly how many content words. A Chinese word of two characters gives about five terms."""
    return sum([1 if term.isascii() else 0.2 for term in terms(text)])
