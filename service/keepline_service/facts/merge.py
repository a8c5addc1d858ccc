"""Merges proposed facts into the known ones: a repeat changes nothing, a correction supersedes."""

import re
from collections.abc import Iterable
from datetime import date
from hashlib import blake2b

from msgspec.structs import replace

from keepline_service.model import Fact, Kind, Message, Proposal, Rank, Source
from keepline_service.text import compact, fold

_PROFILE_KEYS = frozenset({"name", "phone", "phone_last_digits", "email", "address"})
_FOLLOW_THE_USER = frozenset({"preference", "constraint", "promise", "pending_issue"})
_UNLABELLED = "identifier"
_VARIES = re.compile(r"(?!(?<=\d)(?:\.\d|,\d\d?(?!\d)))(?:[^\w%$€£¥]|_)")


def make_fact(proposal: Proposal, origin: Message, session_pk: int, extractor: str) -> Fact:
    """A fact with no id yet. Its source and date come from the message, whatever the proposer believes."""
    kind, key = proposal.kind, proposal.key
    source: Source = "operator" if extractor == "operator" else origin.source
    if source == "user" and origin.results and proposal.quote not in origin.prose:
        source = "tool"
    rank = Rank.OPERATOR if extractor == "operator" else _rank(kind, key, source)
    personal = kind in _FOLLOW_THE_USER and rank in (*Rank.BINDING, Rank.PREFERENCE)
    profile = kind == "entity" and key in _PROFILE_KEYS and source in ("user", "operator")
    return Fact(
        session_pk,
        0,
        kind,
        key,
        proposal.value,
        proposal.about,
        proposal.quote,
        origin.seq,
        origin.turn,
        origin.created_at.date(),
        source,
        extractor,
        "user" if personal or profile else "session",
        rank,
        slot(kind, key, proposal.value, proposal.about),
    )


def slot(kind: Kind, key: str, value: str, about: str = "") -> int:
    """Facts can repeat or displace each other only within a slot, so a merge reads only those slots."""
    identity = f"{key}\0{compact(about)}" if _single_valued(kind, key) else f"{kind}\0\0{_essence(value)}"
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def _essence(value: str) -> str:
    """The value less what people vary as they type it. $49.99 and $4,999 stay apart, and so do two emails."""
    return fold(value) if "@" in value else _VARIES.sub("", fold(value)) or value


class Merge:
    """Collects the rows to write. `known` may hold retired facts, which their own message cannot revive."""

    def __init__(self, last_id: int, known: Iterable[Fact]) -> None:
        self.last_id = last_id
        self._facts: dict[tuple[int, int], Fact] = {}
        self._slots: dict[int, list[tuple[int, int]]] = {}
        self._changed: dict[tuple[int, int], bool] = {}
        for fact in known:
            self._keep(fact)

    @property
    def added(self) -> list[Fact]:
        return [self._facts[key] for key, new in self._changed.items() if new]

    @property
    def retired(self) -> list[Fact]:
        return [self._facts[key] for key, new in self._changed.items() if not new]

    def add(self, new: Fact, *, replaces: Fact | None = None, corrects: str = "") -> Fact:
        """Returns the fact that stands for `new` afterwards: itself with an id, or the one it repeats."""
        rivals = self._in_slot(new.slot)
        outdated = [replaces] if replaces else []
        if corrects:
            outdated += [old for old in self._in_slot(slot(new.kind, new.key, corrects)) if _same_key(old, new)]
        if _single_valued(new.kind, new.key):
            outdated += rivals
            if later := next((old for old in rivals if old.status == "active" and _is_later(old, new)), None):
                return later
        outdated = [self._facts.get(old.ref, old) for old in outdated]
        outdated = [old for old in outdated if _may_retire(new, old, named=old == replaces)]

        if new.extractor.startswith("model"):
            rivals += [old for old in self._facts.values() if _same_words(old, new)]
        repeated = next((old for old in rivals if _repeats(new, old)), None)
        if repeated and repeated.status != "active":
            return repeated
        outdated = [old for old in outdated if old is not repeated]
        # A successor has to come from the correcting message, so that a rewind of that message undoes it.
        if repeated and (_improves(new, repeated) or (outdated and repeated.origin_seq != new.origin_seq)):
            key = repeated.key if new.key == _UNLABELLED else new.key
            new = replace(new, key=key, about=new.about or repeated.about)
            outdated += [repeated] if repeated.extractor != "operator" or new.extractor == "operator" else []
            repeated = None
        if repeated is None:
            self.last_id += 1
            repeated = self._keep(replace(new, id=self.last_id))
            self._changed[repeated.ref] = True
        for old in outdated:
            self.retire(
                replace(
                    old,
                    status="superseded",
                    successor_session_pk=repeated.session_pk,
                    successor_id=repeated.id,
                )
            )
            # Messages come in order, so its own cannot come again, and a long run of updates stays linear.
            if old.origin_seq < new.origin_seq and old.ref in self._slots[old.slot]:
                self._slots[old.slot].remove(old.ref)
        return repeated

    def retire(self, fact: Fact) -> None:
        self._keep(fact)
        self._changed.setdefault(fact.ref, False)

    def _keep(self, fact: Fact) -> Fact:
        key = fact.ref
        if key not in self._facts:
            self._slots.setdefault(fact.slot, []).append(key)
        self._facts[key] = fact
        return fact

    def _in_slot(self, slot: int) -> list[Fact]:
        return [self._facts[key] for key in self._slots.get(slot, ())]


def _rank(kind: Kind, key: str, source: Source) -> int:
    if kind == "entity":
        if key == "amount" or _is_status(key):
            return Rank.AMOUNT if key == "amount" else Rank.STATUS
        if source == "tool" or (source == "assistant" and key == _UNLABELLED):
            return Rank.LISTED
        return Rank.IDENTIFIER if source == "assistant" else Rank.USER_IDENTIFIER
    # What a tool returned binds nobody, and a user's report of a promise is a claim.
    if source == "tool" or kind == "completed_step" or (kind == "promise" and source == "user"):
        return Rank.DETAIL
    return {"intent": Rank.INTENT, "preference": Rank.PREFERENCE, "promise": Rank.PROMISE}.get(kind, Rank.CONSTRAINT)


def _is_status(key: str) -> bool:
    return key == "status" or key.endswith("_status")


def corrected(shared: Iterable[Fact], new: Fact, corrects: str) -> list[Fact]:
    """The facts from the user's other sessions that a rule's fact shows to be out of date."""
    wrong = {slot(new.kind, new.key, corrects)} if corrects else set()
    wrong |= {new.slot} if _single_valued(new.kind, new.key) and new.scope == "user" else set()
    return [old for old in shared if old.slot in wrong and _essence(old.value) != _essence(new.value)] if wrong else []


def _single_valued(kind: Kind, key: str) -> bool:
    return kind == "entity" and (key == "name" or _is_status(key))


def is_later(old: Fact, session_pk: int, message_seq: int, day: date) -> bool:
    """Whether a fact was stated after a message. A backlog must not undo what came after it."""
    return old.origin_seq > message_seq if old.session_pk == session_pk else old.origin_date > day


def _is_later(old: Fact, new: Fact) -> bool:
    return new.extractor != "operator" and is_later(old, new.session_pk, new.origin_seq, new.origin_date)


def _may_retire(new: Fact, old: Fact, *, named: bool) -> bool:
    if old.status != "active" or _is_later(old, new):
        return False
    if new.extractor == "operator":
        return True
    if old.kind == "promise" and old.source != "user":
        same_message = (old.session_pk, old.origin_seq) == (new.session_pk, new.origin_seq)
        return new.source != "user" and not same_message
    return old.extractor != "operator" or (named and old.kind == "pending_issue")


def _same_key(old: Fact, new: Fact) -> bool:
    """Whether two keys can name one thing. A ticket and an order stay apart, even with the same digits."""
    # Only an identifier is unusual enough for a second key to be another name for it.
    if old.key == new.key or new.extractor == "operator" or not _is_identifier(new.value):
        return old.key == new.key
    if _UNLABELLED in (old.key, new.key) or old.key.split("_")[0] == new.key.split("_")[0]:
        return True
    named_by_people = old.extractor == new.extractor == "rules" and "tool" not in (old.source, new.source)
    same_message = old.origin_seq == new.origin_seq and old.extractor != new.extractor
    return same_message or not (named_by_people or new.value.isdigit())


def _is_identifier(value: str) -> bool:
    return len(value) >= 5 and ("@" in value or value.isupper() or any(map(str.isdigit, value)))


def _same_words(old: Fact, new: Fact) -> bool:
    """A model has read a sentence that a rule already keeps whole."""
    return (
        old.extractor == "rules"
        and (old.session_pk, old.origin_seq, old.kind) == (new.session_pk, new.origin_seq, new.kind)
        and old.kind != "entity"
        and (new.quote in old.quote or old.quote in new.quote)
    )


def _repeats(new: Fact, old: Fact) -> bool:
    if old.session_pk != new.session_pk:
        return False
    if old.status != "active" and (old.origin_seq != new.origin_seq or new.extractor == "operator"):
        return False
    # "order 123" and "order_number 123" name one owner.
    owners = [_essence(fact.about.rpartition(" ")[2]) for fact in (old, new)]
    if owners[0] != owners[1] and (all(owners) or new.extractor == "operator"):
        return False
    if new.kind == "entity":
        return _essence(old.value) == _essence(new.value) and _same_key(old, new)
    same_party = (old.source == "user") == (new.source == "user") or new.extractor == "operator"
    # A quoted sentence says it all. A short value, such as "no", means nothing without its key.
    return same_party and (old.key == new.key or old.value == old.quote)


def _improves(new: Fact, old: Fact) -> bool:
    """A repeat that says more: a person confirms a tool's value, or a label or an owner appears."""
    if old.extractor == "operator" or new.extractor == "operator":
        said = [(fact.extractor, fact.value, fact.quote, fact.scope) for fact in (old, new)]
        return new.extractor == "operator" and said[0] != said[1]
    if new.kind != "entity" or new.extractor != "rules" or _single_valued(new.kind, new.key):
        return False
    if (old.source == "tool") != (new.source == "tool"):
        return old.source == "tool" and new.rank < old.rank
    return (old.key == _UNLABELLED and new.key != _UNLABELLED) or bool(new.about and not old.about)


def undo(removed: Iterable[Fact], predecessors: Iterable[Fact]) -> list[Fact]:
    """The new state of the facts that `removed` had superseded."""
    gone = {fact.ref: fact for fact in removed}
    restored = []
    for fact in predecessors:
        if fact.ref in gone:
            continue
        heir: tuple[int | None, int | None] = (fact.successor_session_pk, fact.successor_id)
        while (next_gone := gone.get((heir[0] or 0, heir[1] or 0))) is not None:
            heir = (next_gone.successor_session_pk, next_gone.successor_id)
        status = "superseded" if heir[1] else "active"
        restored.append(replace(fact, status=status, successor_session_pk=heir[0], successor_id=heir[1]))
    return restored
