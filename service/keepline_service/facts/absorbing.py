"""Takes what the rules read in new messages into a session's facts."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from keepline_service.facts import later_words
from keepline_service.facts.live import LiveFact, LiveFacts
from keepline_service.facts.making import essence, make_fact
from keepline_service.facts.merge import Ending, Merge, is_later, may_end, slots_of
from keepline_service.facts.rules import Reading, proposal_of
from keepline_service.facts.statements import PERHAPS, Statement, is_question
from keepline_service.facts.topics import COURTESIES, Topic
from keepline_service.facts.types import CONTACT_KEYS, REMARK, UNLABELLED, UPDATE, FactTypes
from keepline_service.model import NOBODY, Fact, Message, Proposal, Rank, Subject

# A promise is taken to be about the only order that was named in so many turns, trying the shorter span first.
_ORDER_TURNS = (1, 15)
_ORDER_KEYS = ("order_number", "booking_reference", "ticket_number")
# A revision that matches nothing may be about any lasting fact or promise of so many turns before it.
_RECENT_TURNS = 25
# A shorter value may be part of another word or number.
_SHORTEST_QUOTED_VALUE = 5
_ADMITS_A_SLIP = re.compile(r"wrong (?:number|one|id|code)|typo|mistyped|my mistake|[打说写输]错", re.IGNORECASE)
_CLOSING = re.compile(
    r"(?:anything|nothing) (?:else|more)|that ?(?:'s|is|will be|would be) (?:all|everything)"
    r"|没有?(?:别的|其他|其它)(?:事|问题|需要)?",
    re.IGNORECASE,
)
_SAYS_NO = re.compile(r"(?:no|nope|not|that)\b|[不没]|先不|暂时不", re.IGNORECASE | re.ASCII)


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

    def absorb(self, reading: Reading, message: Message) -> None:
        merge = self._merge
        first_new = merge.last_id + 1
        live = self._live(message) if reading.statements or any(map(_may_replace, reading.values)) else []
        values = [self._add_value(proposal, reading, message, live) for proposal in reading.values]
        for statement in reading.statements:
            self._add_statement(statement, reading, message, values, live)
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
        return [
            LiveFact(self._merge.get(one.fact.ref), one.topic) if one.fact.ref in updated else one
            for one in live
            if updated.get(one.fact.ref, "active") == "active"
        ]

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
        self, statement: Statement, reading: Reading, message: Message, values: list[Fact], live: list[LiveFact]
    ) -> None:
        """`values` are those of the whole message."""
        merge, key = self._merge, statement.key
        within = [fact for fact in values if fact.value in statement.text]
        # A value says all that such a sentence does, and goes out of date by itself.
        meant = values if _ADMITS_A_SLIP.search(statement.text) else within
        replaces_a_value = statement.effect == "changes" and any(map(merge.ended_by, meant))
        gives_contact = statement.revises <= 0 and any(fact.rank == Rank.CONTACT for fact in within)
        if key in ("", "profile") and (replaces_a_value or gives_contact):
            return
        if _only_closes(statement.text):
            return
        live = self._still_active(live)
        declines = reading.answers_a_question and statement.effect == "cancels" and bool(_SAYS_NO.match(statement.text))
        ends, qualifies = later_words.revision_by(statement, message, self._pk, live, declines_an_offer=declines)
        is_revision = _is_revision(
            statement, message, live, matched=[*(ending.fact for ending in ends), *qualifies], declines=declines
        )
        if not (key or ends or qualifies or is_revision):
            return

        if not key and is_revision:
            key = UPDATE
        elif not key:
            key = "done" if ends else REMARK
        proposal = proposal_of(statement, key, message)
        if proposal.kind == "promise":
            proposal = replace(proposal, subject=self._order_in_play(message, within, values, live))
        fact = self._make(proposal, message)
        qualifies += [ending.fact for ending in ends if not may_end(fact, ending, named=True)]
        ends = [ending for ending in ends if ending.fact not in qualifies]
        if is_revision:
            follows = _travels(statement, message, [ending.fact for ending in ends], qualifies, live)
            fact = replace(fact, rank=min(fact.rank, Rank.UPDATE), scope="user" if follows else fact.scope)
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


def _only_closes(text: str) -> bool:
    """ "I don't need anything else" sounds like a cancellation, and takes nothing back."""
    rest, closings = _CLOSING.subn(" ", text)
    return bool(closings) and not Topic.of(rest).words - COURTESIES


def _may_replace(proposal: Proposal) -> bool:
    return bool(proposal.corrects) or proposal.key in CONTACT_KEYS


def _is_revision(
    statement: Statement, message: Message, live: list[LiveFact], *, matched: list[Fact], declines: bool
) -> bool:
    """Whether the sentence must be shown as readily as what it may be about, which is `matched` or unknown."""
    if statement.effect != "fulfils":
        return statement.revises > 0 and (bool(matched) or not declines)
    # "It came, thanks" that matches no promise may still be about one.
    unmatched = not any(fact.kind == "promise" for fact in matched)
    return message.source == "user" and statement.revises > PERHAPS / 2 and unmatched and _has_a_promise(live)


def _travels(
    statement: Statement, message: Message, ended: list[Fact], qualified: list[Fact], live: list[LiveFact]
) -> bool:
    """Whether a revision follows the user, because what it may be about does. Linked words travel with their fact."""
    by_user = message.source == "user"
    if ended:
        # A user's "forget it" means nothing once the fact that it ended is gone.
        return any(old.scope == "user" for old in ended) and not (by_user and statement.effect == "cancels")
    if by_user and not qualified and not statement.key and not is_question(statement.text):
        lasting = (one.fact for one in live if one.fact.scope == "user" and one.fact.is_sentence)
        if any(0 <= message.turn - fact.origin_turn <= _RECENT_TURNS for fact in lasting):
            return True
    if not by_user or statement.effect != "changes":
        return _has_a_promise(live) and not statement.key and not any(old.kind == "promise" for old in qualified)
    personal = any(one.fact.scope == "user" and one.fact.source == "user" for one in live)
    return personal and statement.may_be_lasting and not any(old.scope == "user" for old in qualified)


def _has_a_promise(live: list[LiveFact]) -> bool:
    return any(one.fact.kind == "promise" for one in live)
