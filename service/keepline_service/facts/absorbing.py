"""Takes what the rules read in new messages into a session's facts."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from keepline_service.facts import later_words
from keepline_service.facts.live import LiveFact, LiveFacts
from keepline_service.facts.making import essence, make_fact
from keepline_service.facts.merge import Ending, Merge, is_later, may_end, slots_of
from keepline_service.facts.rules import Reading, proposal_of
from keepline_service.facts.statements import LASTING_TYPES, Statement
from keepline_service.facts.types import CONTACT_KEYS, REMARK, UNLABELLED, UPDATE, FactTypes
from keepline_service.model import NOBODY, Fact, Message, Proposal, Rank, Subject

# A promise is taken to be about the only order that was named in so many turns, trying the shorter span first.
_ORDER_TURNS = (1, 15)
_ORDER_KEYS = ("order_number", "booking_reference", "ticket_number")
# A shorter value may be part of another word or number.
_SHORTEST_QUOTED_VALUE = 5


def slots_touched(reading: Reading, message: Message, types: FactTypes) -> set[int]:
    """Where the stored facts are that this reading may repeat or replace."""
    proposals = reading.values + [proposal_of(one, one.key, message) for one in reading.statements if one.key]
    slots = set()
    for proposal in proposals:
        fact = make_fact(proposal, message, 0, "rules", types)
        slots |= {fact.slot, *slots_of(proposal.corrects, fact, types)}
    return slots


class Absorber:
    """Give it messages in order. What they change is in `merge` afterwards."""

    def __init__(self, session_pk: int, merge: Merge, own: LiveFacts, shared: Sequence[LiveFact]) -> None:
        """`shared` are the facts that follow the user from other sessions. `own` gains the new facts."""
        self._pk, self._merge, self._own, self._shared = session_pk, merge, own, shared

    def absorb(self, readings: Iterable[tuple[Reading, Message]]) -> None:
        for reading, message in readings:
            self._absorb(reading, message)

    def _absorb(self, reading: Reading, message: Message) -> None:
        merge = self._merge
        first_new = merge.last_id + 1
        live = self._live(message) if reading.statements or any(map(_may_replace, reading.values)) else []
        values = [self._add_value(proposal, reading, message, live) for proposal in reading.values]
        for statement in reading.statements:
            self._add_statement(
                statement, message, [fact for fact in values if fact.value in statement.text], values, live
            )
        for fact_id in range(first_new, merge.last_id + 1):
            self._own.add(LiveFact(merge.get((self._pk, fact_id))))

    def _live(self, message: Message) -> list[LiveFact]:
        day = message.created_at.date()
        earlier = [one for one in self._shared if not is_later(one.fact, self._pk, message.seq, day)]
        return self._still_active([*self._own, *earlier])

    def _still_active(self, live: list[LiveFact]) -> list[LiveFact]:
        """Those that this merge has not ended, with the links that it has made."""
        if not (updated := self._merge.updated):
            return live
        now = (
            LiveFact(self._merge.get(one.fact.ref), one.topic) if one.fact.ref in updated else one
            for one in live
            if updated.get(one.fact.ref, "active") == "active"
        )
        return list(now)

    def _make(self, proposal: Proposal, message: Message) -> Fact:
        return make_fact(proposal, message, self._pk, "rules", self._merge.types)

    def _add_value(self, proposal: Proposal, reading: Reading, message: Message, live: list[LiveFact]) -> Fact:
        merge, ends = self._merge, []
        correcting = any(one.effect == "changes" and one.revises > 0 for one in reading.statements)
        open_question = correcting and not proposal.corrects and proposal.subject == NOBODY
        if open_question and (old := later_words.mistyped(proposal, message, self._pk, self._still_active(live))):
            key = proposal.key if old.key == UNLABELLED else old.key
            proposal, ends = replace(proposal, key=key, subject=old.subject), [Ending(old)]
        fact = merge.add(self._make(proposal, message), ends=ends, corrects=proposal.corrects)

        # "I'll ring you on A" must not outlive the news that the number is B.
        for old in merge.ended_by(fact):
            if len(value := essence(old.value)) >= _SHORTEST_QUOTED_VALUE and value != essence(fact.value):
                for other in (one.fact for one in self._still_active(live)):
                    if value in essence(f"{other.value} {other.subject_value}"):
                        merge.link(other, fact)
        return fact

    def _add_statement(
        self, statement: Statement, message: Message, within: list[Fact], values: list[Fact], live: list[LiveFact]
    ) -> None:
        """`within` are the values that stand in this sentence, and `values` all those of its message."""
        merge, key = self._merge, statement.key
        # A value says all that such a sentence does, and goes out of date by itself.
        replaces_a_value = any(merge.ended_by(fact) for fact in within)
        gives_contact = any(fact.rank == Rank.CONTACT for fact in within)
        if key in ("", "profile") and (
            (replaces_a_value and statement.effect == "changes") or (gives_contact and statement.revises <= 0)
        ):
            return
        live = self._still_active(live)
        ends, qualifies = later_words.revision_by(statement, message, self._pk, live)
        confirms = statement.effect == "fulfils"
        stands_alone = statement.revises > 0 and not confirms
        if not (key or ends or qualifies or stands_alone):
            return

        proposal = proposal_of(statement, key or (UPDATE if stands_alone else "done" if ends else REMARK), message)
        if proposal.kind == "promise":
            proposal = replace(proposal, subject=self._order_in_play(message, within, values, live))
        fact = self._make(proposal, message)
        qualifies += [ending.fact for ending in ends if not may_end(fact, ending, named=True)]
        ends = [ending for ending in ends if ending.fact not in qualifies]
        if stands_alone:
            fact = _as_revision(fact, statement, [ending.fact for ending in ends], qualifies, live)
        fact = merge.add(fact, ends=ends)
        for old in qualifies:
            merge.link(old, fact)

    def _order_in_play(self, message: Message, within: list[Fact], values: list[Fact], live: list[LiveFact]) -> Subject:
        own = [one.fact for one in live if one.fact.session_pk == self._pk]
        recent = ([fact for fact in own if fact.origin_turn >= message.turn - turns] for turns in _ORDER_TURNS)
        for facts in (within, values, *recent):
            for key in _ORDER_KEYS:
                if orders := {fact.value for fact in facts if fact.key == key}:
                    return Subject(key, orders.pop()) if len(orders) == 1 else NOBODY
        return NOBODY


def _may_replace(proposal: Proposal) -> bool:
    return bool(proposal.corrects) or proposal.key in CONTACT_KEYS


def _as_revision(
    fact: Fact, statement: Statement, ended: list[Fact], qualified: list[Fact], live: list[LiveFact]
) -> Fact:
    """Words that change or cancel must be shown as readily, and travel as far, as whatever they may be about."""
    by_user = fact.source == "user"
    # A user's "forget it" means nothing once the fact that it ended is gone.
    follows = any(old.scope == "user" for old in ended) and not (by_user and statement.effect == "cancels")
    if not ended and not qualified:
        lasting = (one.fact for one in live if one.fact.scope == "user")
        if by_user:
            follows = statement.may_be_lasting and any(
                old.key in LASTING_TYPES or old.kind == "preference" for old in lasting
            )
        else:
            follows = any(old.kind == "promise" for old in lasting)
    return replace(fact, rank=min(fact.rank, Rank.UPDATE), scope="user" if follows else fact.scope)
