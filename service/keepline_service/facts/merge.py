"""Merges new facts into the known ones: a repeat changes nothing, and later words end or qualify a fact."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Literal, NamedTuple

from msgspec.structs import replace

from keepline_service.facts.making import essence, has_one_value, slot
from keepline_service.facts.types import UNLABELLED, FactTypes
from keepline_service.model import MAX_LATER_WORDS, NOBODY, Fact, FactRef, Status

_SHORTEST_IDENTIFIER = 5


class Ending(NamedTuple):
    """A known fact that a new one puts an end to, and how."""

    fact: Fact
    status: Literal["superseded", "fulfilled", "cancelled"] = "superseded"


class Merge:
    """Collects the rows to write. `known` may hold ended facts, which their own message cannot revive."""

    def __init__(self, last_id: int, known: Iterable[Fact], types: FactTypes) -> None:
        self.last_id = last_id
        self.types = types
        self._facts: dict[FactRef, Fact] = {}
        # The facts of each slot, and of each subject within it, with the order in which they came.
        self._slots: dict[int, dict[FactRef, int]] = {}
        self._subjects: dict[tuple[int, str], dict[FactRef, int]] = {}
        # True for a new fact, and False for a stored one that has changed.
        self._written: dict[FactRef, bool] = {}
        # The status of each fact that has gained a successor or been retracted.
        self.updated: dict[FactRef, Status] = {}
        self._ended_by: dict[FactRef, list[Fact]] = {}
        for fact in known:
            self._keep(fact)

    @property
    def added(self) -> list[Fact]:
        return [self._facts[ref] for ref, new in self._written.items() if new]

    @property
    def changed(self) -> list[Fact]:
        """The stored facts that have a new status or successor."""
        return [self._facts[ref] for ref, new in self._written.items() if not new]

    def get(self, ref: FactRef) -> Fact:
        return self._facts[ref]

    def ended_by(self, fact: Fact) -> Sequence[Fact]:
        return self._ended_by.get(fact.ref, ())

    def current(self, fact: Fact) -> Fact:
        """The fact with all that this merge has done to it."""
        return self._facts.get(fact.ref, fact)

    def add(self, new: Fact, *, ends: Sequence[Ending] = (), corrects: str = "") -> Fact:
        """Returns the fact that stands for `new` afterwards: itself with an id, or the one it repeats.

        `corrects` is an earlier value of the same key that the message says was wrong.
        """
        rivals = self._rivals(new)
        outdated = [old for old in self._in_slots_of(corrects, new) if _same_key(old, new)]
        if self._has_one_value(new):
            if later := next((old for old in rivals if old.status == "active" and _is_later(old, new)), None):
                return later
            outdated += [old for old in rivals if essence(old.value) != essence(new.value)]
        endings = {old.ref: Ending(old) for old in outdated if may_end(new, Ending(old), named=False)}
        named = [Ending(self.current(old), status) for old, status in ends]
        endings |= {ending.fact.ref: ending for ending in named if may_end(new, ending, named=True)}

        if new.extractor.startswith("model"):
            split = {old.ref for old, _ in named}
            rivals += [old for old in self._facts.values() if _same_words(old, new) and old.ref not in split]
        repeated = next((old for old in rivals if _repeats(new, old)), None)
        if repeated and repeated.status != "active":
            return repeated
        if repeated:
            endings.pop(repeated.ref, None)
            # A successor has to come from the correcting message, so that a rewind of that message undoes it.
            if self._improves(new, repeated) or (endings and repeated.origin_seq != new.origin_seq):
                new = _enriched(new, repeated)
                if repeated.extractor != "operator" or new.extractor == "operator":
                    endings[repeated.ref] = Ending(repeated)
                repeated = None
        if repeated is None:
            self.last_id += 1
            repeated = self._keep(replace(new, id=self.last_id))
            self._written[repeated.ref] = True
        for old, status in endings.values():
            self.update(replace(old, status=status, successor_session_pk=repeated.session_pk, successor_id=repeated.id))
            self._ended_by.setdefault(repeated.ref, []).append(old)
            # Only its own message could repeat an ended fact, and that is past. Dropping it keeps many updates linear.
            if old.origin_seq < new.origin_seq:
                for index in self._indexes(old):
                    index.pop(old.ref, None)
        return repeated

    def link(self, old: Fact, later: Fact) -> None:
        """From now on `old` is shown with `later`, after any later words that it already has."""
        stored = {fact.ref: fact for fact in old.later}
        last = self.current(old)
        for _ in range(MAX_LATER_WORDS):
            if later.ref in (last.ref, last.successor) or _is_later(last, later) or self.current(later).successor:
                return
            if last.successor is None:
                if last.status == "active":
                    self.update(replace(last, successor_session_pk=later.session_pk, successor_id=later.id))
                    # Its row may be the same, but wherever it is shown has to be written anew.
                    self.update(self.current(old))
                return
            if (following := self._facts.get(last.successor) or stored.get(last.successor)) is None:
                return
            last = following

    def update(self, fact: Fact) -> None:
        """Records a fact's new status or successor."""
        self._keep(fact)
        self._written.setdefault(fact.ref, False)
        self.updated[fact.ref] = fact.status

    def _keep(self, fact: Fact) -> Fact:
        if fact.ref not in self._facts:
            for index in self._indexes(fact):
                index[fact.ref] = len(self._facts)
        self._facts[fact.ref] = fact
        return fact

    def _indexes(self, fact: Fact) -> tuple[dict[FactRef, int], ...]:
        subject = (fact.slot, essence(fact.subject_value))
        return self._slots.setdefault(fact.slot, {}), self._subjects.setdefault(subject, {})

    def _rivals(self, new: Fact) -> list[Fact]:
        """What `new` may repeat or displace. A thousand orders may share a value, and each has only its own."""
        subject = essence(new.subject_value)
        if not subject or self._has_one_value(new) or new.extractor.startswith("model"):
            return self._in_slot(new.slot)
        order = self._subjects.get((new.slot, subject), {}) | self._subjects.get((new.slot, ""), {})
        return [self._facts[ref] for ref in sorted(order, key=order.__getitem__)]

    def _in_slot(self, slot: int) -> list[Fact]:
        return [self._facts[ref] for ref in self._slots.get(slot, ())]

    def _in_slots_of(self, value: str, like: Fact) -> list[Fact]:
        found = (old for one in slots_of(value, like, self.types) for old in self._in_slot(one))
        return [old for old in found if essence(old.value) == essence(value)]

    def _has_one_value(self, fact: Fact) -> bool:
        return has_one_value(self.types.of(fact.kind, fact.key), fact.subject)

    def _improves(self, new: Fact, old: Fact) -> bool:
        """A repeat that says more: it answers later words, a person confirms a tool, or a label or owner appears."""
        if old.extractor == "operator" or new.extractor == "operator":
            said = [(fact.extractor, fact.value, fact.quote, fact.scope) for fact in (old, new)]
            return new.extractor == "operator" and said[0] != said[1]
        if new.extractor != "rules":
            return False
        if old.successor_id and old.source == new.source and old.origin_seq < new.origin_seq:
            return True
        if new.kind != "entity" or self._has_one_value(new):
            return False
        if (old.source == "tool") != (new.source == "tool"):
            return old.source == "tool" and new.rank < old.rank
        return (old.key == UNLABELLED and new.key != UNLABELLED) or (old.subject == NOBODY and new.subject != NOBODY)


def slots_of(value: str, like: Fact, types: FactTypes) -> set[int]:
    """Where a fact with that value and the key of `like` may be: with the same subject, or with none."""
    fact_type = types.of(like.kind, like.key)
    return {slot(fact_type, like.key, value, subject) for subject in (like.subject, NOBODY)} if value else set()


def is_later(old: Fact, session_pk: int, message_seq: int, day: date) -> bool:
    """Whether a fact was stated after a message. A backlog must not undo what came after it."""
    return old.origin_seq > message_seq if old.session_pk == session_pk else old.origin_date > day


def may_end(new: Fact, ending: Ending, *, named: bool) -> bool:
    """Whether the speaker of `new` has the standing to end a fact. `named` means that it was picked out."""
    old = ending.fact
    if old.status != "active" or _is_later(old, new):
        return False
    if new.extractor == "operator":
        return True
    if old.kind == "promise" and old.source != "user":
        if (old.session_pk, old.origin_seq) == (new.session_pk, new.origin_seq):
            # Only a closer reading of the same words, as when a model splits a sentence in two.
            return new.kind == "promise" and new.extractor != old.extractor and ending.status == "superseded"
        # A user may confirm or turn down a promise, but not reword it.
        return new.source != "user" or ending.status != "superseded"
    return old.extractor != "operator" or (named and old.kind == "pending_issue")


def undo(removed: Iterable[Fact], predecessors: Iterable[Fact]) -> list[Fact]:
    """The new state of the facts that `removed` had ended or qualified."""
    gone = {fact.ref: fact for fact in removed}
    restored = []
    for fact in predecessors:
        if fact.ref in gone:
            continue
        heir = fact.successor
        while heir in gone:
            heir = gone[heir].successor
        session_pk, fact_id = heir or (None, None)
        status = fact.status if heir else "active"
        restored.append(replace(fact, status=status, successor_session_pk=session_pk, successor_id=fact_id))
    return restored


def _is_later(old: Fact, new: Fact) -> bool:
    return new.extractor != "operator" and is_later(old, new.session_pk, new.origin_seq, new.origin_date)


def _enriched(new: Fact, old: Fact) -> Fact:
    """A repeat keeps the label and the subject that it does not give again."""
    subject = old.subject if new.subject == NOBODY else new.subject
    key = old.key if new.key == UNLABELLED else new.key
    return replace(new, key=key, subject_key=subject.key, subject_value=subject.value)


def _same_key(old: Fact, new: Fact) -> bool:
    """Whether two keys can name one thing. A ticket and an order stay apart, even with the same digits."""
    # Only an identifier is unusual enough for a second key to be another name for it.
    if old.key == new.key or new.extractor == "operator" or not _is_identifier(new.value):
        return old.key == new.key
    if UNLABELLED in (old.key, new.key) or old.key.split("_")[0] == new.key.split("_")[0]:
        return True
    named_by_people = old.extractor == new.extractor == "rules" and "tool" not in (old.source, new.source)
    same_message = old.origin_seq == new.origin_seq and old.extractor != new.extractor
    return same_message or not (named_by_people or new.value.isdigit())


def _is_identifier(value: str) -> bool:
    return len(value) >= _SHORTEST_IDENTIFIER and ("@" in value or value.isupper() or any(map(str.isdigit, value)))


def _same_words(old: Fact, new: Fact) -> bool:
    """A model has read words that a rule already keeps whole, or whose fact has since been taken back."""
    if (old.session_pk, old.origin_seq) != (new.session_pk, new.origin_seq):
        return False
    if new.quote not in old.quote and old.quote not in new.quote:
        return False
    if old.status == "retracted":
        # One sentence may hold several identifiers, and retracting one says nothing of the others.
        return not _is_identifier(old.value) or old.kind != "entity" or essence(old.value) in essence(new.value)
    return old.extractor == "rules" and old.is_sentence and old.kind == new.kind and not _is_identifier_fact(new)


def _is_identifier_fact(fact: Fact) -> bool:
    return fact.kind == "entity" and _is_identifier(fact.value) and not fact.is_sentence


def _repeats(new: Fact, old: Fact) -> bool:
    if old.session_pk != new.session_pk:
        return False
    if old.status != "active" and (old.origin_seq != new.origin_seq or new.extractor == "operator"):
        return False
    if new.extractor.startswith("model") and _same_words(old, new):
        return True
    # "order 123" and "order_number 123" name one subject.
    subjects = [essence(fact.subject_value) for fact in (old, new)]
    if subjects[0] != subjects[1] and (all(subjects) or new.extractor == "operator"):
        return False
    if new.kind == "entity":
        return essence(old.value) == essence(new.value) and _same_key(old, new)
    same_party = (old.source == "user") == (new.source == "user") or new.extractor == "operator"
    # A quoted sentence says it all. A short value, such as "no", means nothing without its key.
    return same_party and (old.key == new.key or old.is_sentence)
