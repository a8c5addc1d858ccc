"""Turns what a model claims into facts, keeping only what the messages prove."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from keepline_service.facts.evidence import find_quote, supports
from keepline_service.model import Fact, Kind, Message, Proposal

_MAX_QUOTE, _MAX_VALUE, _MAX_SUMMARY = 600, 400, 800
_NOT_KEY = re.compile(r"[\W_]+")

Refusal = Literal["unknown_message", "unproven_quote", "unsupported_value"]


class Claim(Struct, frozen=True):
    seq: int
    quote: str
    kind: Kind
    key: str
    value: str | int | float
    # The position, from 1, of a known fact in the prompt.
    replaces: int | None = None


class Extraction(Struct, frozen=True):
    claims: list[Claim]
    summary: str


class Proven(Struct, frozen=True):
    proposal: Proposal
    origin: Message
    replaces: Fact | None


def verify(claims: Sequence[Claim], shown: Mapping[int, Message], known: Sequence[Fact]) -> Iterator[Proven | Refusal]:
    for claim in sorted(claims, key=lambda claim: claim.seq):
        if (origin := shown.get(claim.seq)) is None:
            yield "unknown_message"
            continue
        pieces = [part for part in origin.parts if isinstance(part, str)] + [r.text for r in origin.new_results]
        quotes = (find_quote(piece, claim.quote) for piece in pieces if len(claim.quote) <= _MAX_QUOTE)
        if not (quote := next(filter(None, quotes), None)):
            yield "unproven_quote"
            continue
        value = str(claim.value).strip()
        key = _NOT_KEY.sub("_", claim.key.lower()).strip("_")[:64] or claim.kind
        if not 0 < len(value) <= _MAX_VALUE or "\0" in value or not supports(quote, value):
            yield "unsupported_value"
            continue
        # A key is shown to the model too, so it may not carry a figure that the quote lacks.
        key = key if supports(quote, key) else claim.kind
        replaces = known[claim.replaces - 1] if claim.replaces and 0 < claim.replaces <= len(known) else None
        yield Proven(Proposal(claim.kind, key, value, quote), origin, replaces)


def proven_summary(summary: str, texts: Sequence[str]) -> str:
    """The summary, or nothing if it has a number or an identifier that its range does not."""
    summary = " ".join(summary.replace("\0", " ").split())
    return summary if len(summary) <= _MAX_SUMMARY and supports("\n".join(texts), summary) else ""
