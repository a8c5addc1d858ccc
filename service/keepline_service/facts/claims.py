"""Turns what a model claims into facts, keeping only what the messages prove."""

import re
from collections.abc import Mapping, Sequence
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


def verify(claims: Sequence[Claim], shown: Mapping[int, Message], known: Sequence[Fact]) -> list[Proven | Refusal]:
    return [_prove(claim, shown.get(claim.seq), known) for claim in sorted(claims, key=lambda claim: claim.seq)]


def _prove(claim: Claim, origin: Message | None, known: Sequence[Fact]) -> Proven | Refusal:
    if origin is None:
        return "unknown_message"
    pieces = [part for part in origin.parts if isinstance(part, str)] + [r.text for r in origin.new_results]
    quotes = (find_quote(piece, claim.quote) for piece in pieces if len(claim.quote) <= _MAX_QUOTE)
    if not (quote := next(filter(None, quotes), None)):
        return "unproven_quote"
    value = str(claim.value).strip()
    if not 0 < len(value) <= _MAX_VALUE or "\0" in value or not supports(quote, value):
        return "unsupported_value"
    key = _NOT_KEY.sub("_", claim.key.lower()).strip("_")[:64]
    # A key is shown to the model too, so it may not carry a figure that the quote lacks.
    key = key if key and supports(quote, key) else claim.kind
    replaces = known[claim.replaces - 1] if claim.replaces and 0 < claim.replaces <= len(known) else None
    return Proven(Proposal(claim.kind, key, value, quote), origin, replaces)


def proven_summary(summary: str, texts: Sequence[str]) -> str:
    """The summary, or nothing if it has a number or an identifier that its range does not."""
    summary = " ".join(summary.replace("\0", " ").split())
    return summary if len(summary) <= _MAX_SUMMARY and supports("\n".join(texts), summary) else ""
