"""Splits a long message into the passages by which it is indexed and recalled."""

import re
from collections.abc import Container

from keepline_service.recall.analysis import terms

# A message up to this long has no passages, and is always recalled whole.
WHOLE_CHARS = 700
INDEXED_CHARS = 200_000
MAX_PASSAGES = 63
_PASSAGE_CHARS = 450
# Up to a sentence's end if one is near, else up to a gap, so that an identifier is not cut in two.
_PIECE = re.compile(r".{60,150}?(?:[.!?]\s|[。！？\n])|.{60,150}[\s,，;；]|.{1,150}", re.S)


def passages(text: str) -> list[str]:
    """The same text always gives the same passages, so the index needs only their numbers."""
    least = max(_PASSAGE_CHARS, min(len(text), INDEXED_CHARS) // MAX_PASSAGES + 1)
    found = [""]
    for piece in _PIECE.findall(text, 0, INDEXED_CHARS):
        if len(found[-1]) >= least:
            found.append("")
        found[-1] += piece
    return found


def excerpt(text: str, wanted: Container[str], number: int = 0, *, around: int = 0) -> str:
    """Passage `number`, counted from 1, or else the one with most of the wanted terms; and so many on either side."""
    if len(text) <= WHOLE_CHARS:
        return text
    pieces = passages(text)
    if not 0 < number <= len(pieces):
        number = _best(pieces, wanted) + 1
    first, last = max(number - 1 - around, 0), min(number + around, len(pieces))
    if len(pieces[number - 1]) > 2 * WHOLE_CHARS:
        # The passages of a very long text are long themselves.
        return f"…{excerpt(pieces[number - 1], wanted, around=around).strip('…')}…"
    ends = last == len(pieces) and len(text) <= INDEXED_CHARS
    return ("…" if first else "") + "".join(pieces[first:last]).strip() + ("" if ends else "…")


def _best(pieces: list[str], wanted: Container[str]) -> int:
    """A term counts for less the more passages have it."""
    hits = [{term for term in terms(piece) if term in wanted} for piece in pieces]
    holders = {term: sum(term in found for found in hits) for term in set().union(*hits)}
    return max(range(len(pieces)), key=lambda place: sum(1 / holders[term] for term in hits[place]))
