"""Finds the negation or condition that a model may have dropped from a sentence."""

import re
from itertools import pairwise
from typing import NamedTuple

from keepline_service.facts.passage import Passage, Span
from keepline_service.recall.analysis import terms

_NEGATION = re.compile(
    r"\b(?:not|no(?! problem| worries|\.? ?#?\d)|nope|never|cannot|unable|neither|nor|refuse[ds]?|declined?|denied"
    r"|cant|wont|dont)\b|n't\b|不(?!久|过|错|客气|好意思)|没(?!问题|关系|错)|无法|未(?!来)|(?<![特分区性级告])别(?![人的])|拒绝",
    re.ASCII,
)
_CONDITION = re.compile(
    r"\b(?:if|unless|whether|provided that|as long as|once|in case|subject to|assuming|might|maybe|perhaps)\b"
    r"|如果|假如|要是|若|只要|除非|一旦|的话|是否|可能|也许",
    re.ASCII,
)
_CLAUSE_END = re.compile(r"[;,:](?!\d)|[.!?](?!\w)|[。\n]| but | and (?=i\b|we\b)|但是?", re.ASCII)


class Hedges(NamedTuple):
    """What the source says and the value does not."""

    # The words that the value was taken from are negated.
    negated: bool
    # That negation is not in the quote either.
    negation_cut_off: bool
    # Their sentence has a condition.
    conditional: bool
    # That condition is in their own clause, as in "if I move to Denver".
    supposed: bool


def negates(low: str) -> bool:
    return _NEGATION.search(low) is not None


def dropped_hedges(passage: Passage, sentence: Span, quote: Span, value: str) -> Hedges:
    low, said = passage.low, Passage(value).low
    start, end = _source_clause(low, sentence, quote, said)
    negation = None if negates(said) else _NEGATION.search(low, start, end)
    conditional = not _CONDITION.search(said) and _CONDITION.search(low, *sentence) is not None
    return Hedges(
        negated=negation is not None,
        negation_cut_off=negation is not None and negation.start() < quote[0],
        conditional=conditional,
        supposed=conditional and _CONDITION.search(low, start, end) is not None,
    )


def _source_clause(low: str, sentence: Span, quote: Span, value: str) -> Span:
    """The quoted clause that has most of the value's words, from its start to where the value or the quote ends."""
    cuts = [sentence[0], *(cut.end() for cut in _CLAUSE_END.finditer(low, *sentence)), sentence[1]]
    clauses = [(start, min(end, quote[1])) for start, end in pairwise(cuts) if start < quote[1] and end > quote[0]]
    words = set(terms(value))
    start, end = max(clauses, key=lambda span: len(words.intersection(terms(low[slice(*span)]))), default=quote)
    found = low.find(value, start, end)
    return start, end if found < 0 else found + len(value)
