"""Checks a draft reply against the session before it goes out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.facts import backing, identifiers, payouts
from keepline_service.facts.backing import History, Place
from keepline_service.facts.cues import Cues
from keepline_service.facts.guards import violations
from keepline_service.facts.passage import Mention, Passage
from keepline_service.facts.payout_records import figures
from keepline_service.facts.payouts import ClaimedPayout
from keepline_service.facts.speech import spoken
from keepline_service.model import REMEMBERED, Document, Fact, Finding, Guard, Message
from keepline_service.text import compact, fold

# Of each kind of finding. One is enough to hold a reply back.
MAX_FINDINGS = 50

_MAX_CANDIDATES = 2000
_HINT = Cues({"identifier": [identifiers.HINT]})
_EXAMPLE = re.compile(r"(?:e\.g\.|for example|looks? like|例如|比如|形如)[ ,:\"'#]*$")
_EXAMPLE_REACH = 16
_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|[nrt])")
# As many digits as a phone number has without its country code or trunk prefix.
_NATIONAL_DIGITS = 10


class Evidence(Struct, frozen=True):
    """What the session knows."""

    # The system prompt, the rule blocks and the pinned system messages.
    pins: str = ""
    # Recent messages, older ones by staff and tools, and the hits for `needles`, in order of `seq`.
    messages: Sequence[Message] = ()
    turn: int = 0
    facts: Sequence[Fact] = ()
    documents: Sequence[Document] = ()
    # The working state, as JSON.
    state: str = ""
    history: History = History()


def needles(draft: str) -> list[str]:
    """The identifiers to search the log for."""
    return list(dict.fromkeys(mention.value for mention in _identifiers(Passage(draft))))


def check(draft: str, guards: Iterable[Guard], evidence: Evidence) -> list[Finding]:
    """The objections to a draft, in the order of their positions."""
    passage = Passage(draft)
    findings = [
        *islice(_guard_findings(passage, guards, evidence), MAX_FINDINGS),
        *islice(_identifier_findings(passage, evidence), MAX_FINDINGS),
        *islice(_payout_findings(passage, evidence), MAX_FINDINGS),
    ]
    return sorted(findings, key=lambda finding: finding.start)


def granted_at(draft: str, evidence: Evidence) -> list[list[Place]]:
    """For each of the draft's payouts, the places of the grants that back it. Pins and the state have none."""
    placed = [(grant, place) for grant, place in _grants(evidence).standing.items() if place]
    distinct = {replace(claim, start=0, end=0) for claim in _claims(Passage(draft))}
    return [[place for grant, place in placed if grant.backs(claim)] for claim in distinct]


def claims_payout(draft: str) -> bool:
    return any(payouts.claims(Passage(draft)))


def _claims(draft: Passage) -> list[ClaimedPayout]:
    return list(islice(payouts.claims(draft), _MAX_CANDIDATES))


def _guard_findings(draft: Passage, guards: Iterable[Guard], evidence: Evidence) -> Iterator[Finding]:
    scope: _Haystack | None = None
    for guard in guards:
        spans = violations(draft, guard)
        if spans and guard.when:
            scope = scope or _Haystack([draft.raw, *_texts(evidence, since_turn=evidence.turn)])
            if not scope.contains(guard.when):
                continue
        for start, end in spans:
            reason = f"matches the guard {guard.name or guard.pattern!r}"
            yield Finding("guard", "block", start, end, draft.raw[start:end], reason)


def _identifier_findings(draft: Passage, evidence: Evidence) -> Iterator[Finding]:
    mentions = _identifiers(draft)
    if not mentions:
        return
    session = _Haystack([evidence.state, *_texts(evidence, since_turn=0)])
    known: dict[str, bool] = {}
    for mention in mentions:
        if mention.value not in known:
            known[mention.value] = session.has_identifier(mention)
        if not known[mention.value]:
            text = draft.raw[mention.start : mention.end]
            reason = f"this {mention.key.replace('_', ' ')} appears nowhere in the session"
            yield Finding("unknown_identifier", "review", mention.start, mention.end, text, reason)


def _payout_findings(draft: Passage, evidence: Evidence) -> Iterator[Finding]:
    claims = _claims(draft)
    if not claims:
        return
    grants = _grants(evidence)
    held = set()
    if any(claim.already_held for claim in claims):
        results = (text for _, _, text in backing.records(evidence.messages))
        held = figures("\n".join([evidence.pins, evidence.state, *results])) - grants.withdrawn
    for claim in claims:
        if not (claim.already_held and claim.amount in held) and not any(
            grant.backs(claim) for grant in grants.standing
        ):
            text = draft.raw[claim.start : claim.end]
            yield Finding("unbacked_payout", "review", claim.start, claim.end, text, _unbacked(claim, grants))


def _grants(evidence: Evidence) -> backing.Grants:
    return backing.replay(evidence.pins, evidence.state, evidence.messages, evidence.history)


def _unbacked(claim: ClaimedPayout, grants: backing.Grants) -> str:
    name = claim.family or "payout"
    if claim.amount in grants.withdrawn:
        return f"this {name} was cancelled or refused, and has not been granted since"
    what = f"this {name}" if claim.amount is None else f"this amount of {name}"
    return f"no pin, operator or tool result backs {what}"


def _identifiers(draft: Passage) -> list[Mention]:
    if not _HINT(draft.text):
        return []
    return [
        mention
        for mention in identifiers.identifiers(draft, _MAX_CANDIDATES)
        if not _EXAMPLE.search(draft.low, max(0, mention.start - _EXAMPLE_REACH), mention.start)
    ]


def _texts(evidence: Evidence, since_turn: int) -> Iterator[str]:
    yield evidence.pins
    # A model could otherwise vouch for a code that it made up, by remembering it.
    facts = (fact for fact in evidence.facts if fact.extractor != REMEMBERED)
    yield from (f"{fact.value}\n{fact.subject_value}\n{fact.quote}" for fact in facts)
    yield from (
        spoken(message.text) if message.role == "assistant" else message.text
        for message in evidence.messages
        if message.turn >= since_turn or message.pin
    )
    yield from (f"{document.id}\n{document.text}" for document in evidence.documents)


class _Haystack:
    """Texts to look things up in, regardless of case, width and separators."""

    def __init__(self, texts: Sequence[str]) -> None:
        # The gap is wider than `_has` allows, so that no match runs from one text into the next.
        self._folded = "\n\n\n\n".join([fold(text) for text in texts])
        if "\\" in self._folded:
            self._folded = _ESCAPE.sub(_unescaped, self._folded)
        self._compact = ""

    def contains(self, text: str) -> bool:
        return fold(text) in self._folded or self._has(compact(text), whole=False)

    def has_identifier(self, mention: Mention) -> bool:
        """Part of a longer number does not count, except for the end of a phone or card number."""
        value = mention.value.lower()
        is_tail = mention.key.endswith("last_digits")
        start = self._folded.find(value)
        if start >= 0 and self._is_whole(start, start + len(value), is_tail):
            return True
        if mention.key == "phone" and len(compact(value)) >= _NATIONAL_DIGITS:
            return self._has(compact(value)[-_NATIONAL_DIGITS:], whole=True, is_tail=True)
        return self._has(compact(value), whole=True, is_tail=is_tail)

    def _has(self, chars: str, *, whole: bool, is_tail: bool = False) -> bool:
        self._compact = self._compact or compact(self._folded)
        if not chars or chars not in self._compact:
            return False
        spaced = re.finditer(r"[\W_]{0,3}+".join(map(re.escape, chars)), self._folded)
        return any(not whole or self._is_whole(*match.span(), is_tail) for match in spaced)

    def _is_whole(self, start: int, end: int, is_tail: bool) -> bool:
        text = self._folded
        starts_here = is_tail or not _continues(text[start - 1 : start], text[start])
        return starts_here and not _continues(text[end : end + 1], text[end - 1])


def _continues(neighbour: str, edge: str) -> bool:
    return neighbour.isascii() and neighbour.isalnum() and neighbour.isdigit() == edge.isdigit()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[0][2:], 16)) if len(escape[0]) > 2 else " "
