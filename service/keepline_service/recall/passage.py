"""Cuts the matching passage out of a long message."""

import re
from collections import Counter

from keepline_service.recall.analysis import terms
from keepline_service.recall.postings import INDEXED_CHARS
from keepline_service.recall.query import Query

WHOLE_CHARS = 700
_PIECES = 4
# Up to a sentence's end if one is near, else up to a gap, so that an identifier is not cut in two.
_PIECE = re.compile(r".{60,150}?(?:[.!?]\s|[。！？\n])|.{60,150}[\s,，;；]|.{1,150}", re.S)


def passage(text: str, query: Query) -> str:
    if len(text) <= WHOLE_CHARS:
        return text
    pieces = _PIECE.findall(text, 0, INDEXED_CHARS)
    wanted = set(query.terms)
    hits = [wanted.intersection(terms(piece)) for piece in pieces]
    spread = Counter(term for found in hits for term in found)

    def worth(start: int) -> float:
        # The second piece counts extra, which leaves some lead-in before the match.
        found = set().union(*hits[start : start + _PIECES])
        return sum(1 / spread[term] for term in found) + 0.001 * sum(map(len, hits[start + 1 : start + 2]))

    start = max(range(max(len(pieces) - _PIECES, 0) + 1), key=worth)
    ends = start + _PIECES >= len(pieces) and len(text) <= INDEXED_CHARS
    return ("…" if start else "") + "".join(pieces[start : start + _PIECES]).strip() + ("" if ends else "…")
