"""Merges what a model has proven into the facts: its new facts, and the ones that they end."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from keepline_service.facts.claims import Proven, Refusal, known_by_id
from keepline_service.facts.making import make_fact
from keepline_service.facts.merge import Ending, Merge
from keepline_service.facts.types import FactTypes
from keepline_service.model import Fact

# Several claims split a rule's sentence if their quotes have so much of it. With less, a claim might be lost.
_SPLIT_COVERAGE = 0.6
_CAN_BE_FULFILLED = ("promise", "pending_issue", "intent")


class Reading(Struct, frozen=True):
    """One reply of the model, after the checks."""

    known: list[Fact]
    proven: list[Proven]
    refused: list[Refusal]
    summary: str

    def facts(self, session_pk: int, extractor: str, types: FactTypes) -> list[tuple[Proven, Fact]]:
        """In the order of their messages."""
        in_order = sorted(self.proven, key=lambda one: one.origin.seq)
        return [(one, make_fact(one.proposal, one.origin, session_pk, extractor, types)) for one in in_order]

    @property
    def targets(self) -> list[Fact]:
        """The known facts that it wants to end."""
        named = {end.id for one in self.proven for end in one.claim.ends or ()}
        return [fact for name, fact in known_by_id(self.known).items() if name in named]


def merge_reading(merge: Merge, reading: Reading, stored: Iterable[Fact], session_pk: int, extractor: str) -> None:
    """`stored` is what the merge was made with. A target that is not in it has been erased since it was shown."""
    current = {fact.ref: merge.current(fact) for fact in stored}
    named = {name: current[fact.ref] for name, fact in known_by_id(reading.known).items() if fact.ref in current}
    new = reading.facts(session_pk, extractor, merge.types)
    sentences = [old for old in current.values() if old.extractor == "rules" and old.is_sentence]
    split = [old for old in sentences if _is_split(old, new, named, merge.types)]
    for proven, fact in new:
        ends = [Ending(old) for old in split if _shares_words(fact, old)]
        for end in proven.claim.ends or ():
            if (old := named.get(end.id)) and _may_end(fact, merge.current(old)) and not _shares_words(fact, old):
                ends.append(Ending(old, _status(old, end.how)))
        named.setdefault(proven.claim.id, merge.add(fact, ends=ends))


def _shares_words(new: Fact, old: Fact) -> bool:
    """Whether a model's fact comes from the same words as a rule's sentence."""
    same_message = (old.session_pk, old.origin_seq) == (new.session_pk, new.origin_seq)
    same_words = new.quote in old.quote or old.quote in new.quote
    return same_message and same_words and old.extractor == "rules" and old.is_sentence


def _is_split(old: Fact, new: Sequence[tuple[Proven, Fact]], named: dict[str, Fact], types: FactTypes) -> bool:
    """Whether the model's facts take the place of a rule's sentence. One that later words have touched stays."""
    if old.status != "active" or old.successor:
        return False
    parts = [(proven, fact) for proven, fact in new if _shares_words(fact, old)]
    if any(named.get(end.id) == old for proven, _ in parts for end in proven.claim.ends or ()):
        return True
    # The sentence's own claim has to be among them, or it would be lost.
    alike = [fact for _, fact in parts if fact.kind == old.kind]
    if any(types.of(fact.kind, fact.key).single or fact.subject_key == "person" for fact in alike):
        # A value that a later one can replace, or whose person is known, says more than the sentence.
        return True
    return (
        bool(alike) and len(parts) > 1 and sum(len(fact.quote) for _, fact in parts) >= _SPLIT_COVERAGE * len(old.quote)
    )


def _may_end(new: Fact, old: Fact) -> bool:
    """Text that a tool fetched cannot undo what users said of themselves."""
    return old.status == "active" and not (new.source == "tool" and old.subject.is_speaker)


def _status(old: Fact, how: str) -> Literal["superseded", "fulfilled", "cancelled"]:
    if how == "fulfilled" and old.kind in _CAN_BE_FULFILLED:
        return "fulfilled"
    return "cancelled" if how == "cancelled" else "superseded"
