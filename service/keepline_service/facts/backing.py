"""Replays grants and withdrawals in the order in which they were made, to find the payouts that still stand."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.facts import payouts
from keepline_service.facts.grants import Decision, Grant, Withdrawal, stated
from keepline_service.facts.passage import Passage
from keepline_service.facts.payout_records import is_reference, recorded, returned
from keepline_service.facts.speech import spoken
from keepline_service.facts.types import UPDATE
from keepline_service.model import Fact, FactRef, Message

# "Scratch that" is about a payout only within so many messages of it.
_POINTS_BACK_MESSAGES = 4
# Of more grants than this the oldest lapse, which keeps the replay linear.
_MAX_STANDING = 500
# Any other key may hold part of the meaning, as `approved_refund` does.
_SENTENCE_KEYS = ("commitment", "done", UPDATE)


class Place(Struct, frozen=True):
    """Where something was said. Within a session `seq` gives the order, and between sessions `time` does."""

    session_pk: int
    seq: int
    time: datetime


class History(Struct, frozen=True):
    """What bears on a session's payouts besides its own messages."""

    session_pk: int = 0
    # The operator's facts in any state, with their successors, from this session and those that follow the user.
    facts: Sequence[tuple[Fact, Place]] = ()
    # Messages of the user's other sessions, by session and in order.
    elsewhere: Mapping[int, Sequence[Message]] = {}
    # Set if there was too much to read: a grant up to this time may have been withdrawn unseen.
    unread_until: datetime | None = None


class Grants:
    """The grants that stand, oldest first."""

    def __init__(self, session_pk: int) -> None:
        # The pins and the working state have no place in the log.
        self.standing: dict[Grant, Place | None] = {}
        self.withdrawn: set[Decimal] = set()
        self._session_pk = session_pk

    def enter(self, decisions: Iterable[Decision], place: Place | None) -> None:
        for decision in decisions:
            if isinstance(decision, Withdrawal):
                self._withdraw(decision, place)
                continue
            self.standing.pop(decision, None)
            self.standing[decision] = place
            if len(self.standing) > _MAX_STANDING:
                del self.standing[next((grant for grant in self.standing if not grant.rule), decision)]

    def _withdraw(self, withdrawal: Withdrawal, place: Place | None) -> None:
        ended = set(self._meant(withdrawal, place))
        sums = frozenset(filter(None, [withdrawal.amount, *(grant.amount for grant in ended)]))
        self.withdrawn |= sums
        # A policy outlives one payout. It goes only if it is all that this session's cancellation can be about.
        is_here = place is None or place.session_pk == self._session_pk
        ends_policy = not ended and not sums and not withdrawal.latest and is_here
        kept = {}
        for grant, granted_at in self.standing.items():
            is_alike = withdrawal.family in ("", grant.family)
            if grant in ended or (grant.rule and is_alike and ends_policy):
                continue
            allows_other_sums = grant.rule or grant.ceiling or grant.each
            kept[replace(grant, barred=grant.barred | sums) if allows_other_sums and is_alike else grant] = granted_at
        self.standing = kept

    def _meant(self, withdrawal: Withdrawal, place: Place | None) -> list[Grant]:
        """The grants that a withdrawal is about. Where it could be about several, it is about them all."""
        given = [grant for grant in self.standing if not grant.rule]
        meant = [grant for grant in given if not withdrawal.family or grant.family in ("", withdrawal.family)]
        if withdrawal.amount is not None:
            # People call one payout by different names, so the sum says more than the name does.
            meant = (_of_size(meant, withdrawal.amount) or _of_size(given, withdrawal.amount)) + _of_size(meant, None)
        if named := [grant for grant in meant if grant.codes & withdrawal.codes]:
            # A grant with no code may be the same payout, mentioned again.
            sums = {None, *(grant.amount for grant in named)}
            meant = [
                grant for grant in meant if grant.codes & withdrawal.codes or (not grant.codes and grant.amount in sums)
            ]
        if withdrawal.latest and meant:
            if not withdrawal.family and not _is_just_before(self.standing[meant[-1]], place):
                return []
            meant = [grant for grant in meant if grant.amount in (None, meant[-1].amount)]
        return meant


def replay(pins: str, state: str, messages: Sequence[Message], history: History) -> Grants:
    """Only the operator's side counts: not the user, the documents or the assistant's own words."""
    replayed = Grants(history.session_pk)
    current = list(recorded(state))
    replayed.enter([*stated(pins, "rule"), *current], None)
    for place, decisions in _in_order(messages, history):
        replayed.enter(decisions, place)
    # The working state is about now, so what it has as called off is off.
    replayed.enter([one for one in current if isinstance(one, Withdrawal)], None)
    if until := history.unread_until:
        replayed.standing = {
            grant: place for grant, place in replayed.standing.items() if not place or grant.rule or place.time > until
        }
    return replayed


def records(messages: Sequence[Message]) -> Iterator[tuple[Message, str, str]]:
    """The message, tool and text of each result, other than errors and reading matter."""
    tools: dict[str, str] = {}
    for message in messages:
        tools.update((call.id, call.name) for call in message.calls)
        for result in message.new_results:
            tool = tools.get(result.call_id, message.name)
            if not result.is_error and not is_reference(tool):
                yield message, tool, result.text


Event = tuple[Place, list[Decision]]


def _in_order(messages: Sequence[Message], history: History) -> Iterator[Event]:
    logs = {**history.elsewhere, history.session_pk: messages}
    facts = _Facts(history.facts)
    read = {(pk, message.seq) for pk, log in logs.items() for message in log}
    sessions: dict[int, list[Event]] = {pk: [] for pk in logs}
    # At one `seq`: the endings of facts, then the message, then what an operator put after it.
    for event in facts.cancellations():
        sessions.setdefault(event[0].session_pk, []).append(event)
    for pk, log in logs.items():
        sessions[pk] += _log_events(pk, log, facts, is_own=pk == history.session_pk)
    for fact, place in facts.in_force:
        if fact.extractor == "operator" or (fact.session_pk, fact.origin_seq) not in read:
            sessions.setdefault(fact.session_pk, []).append((place, _said_in(fact)))
    ordered = [sorted(events, key=lambda event: event[0].seq) for events in sessions.values()]
    return heapq.merge(*ordered, key=lambda event: event[0].time)


def _log_events(pk: int, log: Sequence[Message], facts: "_Facts", *, is_own: bool) -> Iterator[Event]:
    """Another session can withdraw anything, but grants only what has followed the user as a fact."""
    followed = {fact.origin_seq for fact, _ in facts.in_force if fact.session_pk == pk}
    said = []
    for message in log:
        if message.source == "operator":
            words = facts.without_ended(spoken(message.prose), pk, message.seq)
            said.append((message, stated(words, "staff" if message.by_operator else "rule")))
    for message, tool, text in records(log):
        said.append((message, returned(text, tool)))
    for message, decisions in said:
        counted = [one for one in decisions if is_own or message.seq in followed or isinstance(one, Withdrawal)]
        if counted:
            yield Place(pk, message.seq, message.created_at), counted


class _Facts:
    """The operator's facts, by what has become of them."""

    def __init__(self, facts: Sequence[tuple[Fact, Place]]) -> None:
        self._by_ref: dict[FactRef, tuple[Fact, Place]] = {fact.ref: (fact, place) for fact, place in facts}
        self.in_force: list[tuple[Fact, Place]] = []
        self._ended: list[tuple[Fact, Fact]] = []
        for fact, place in sorted(facts, key=lambda one: one[0].ref):
            if fact.source != "operator":
                continue
            outcome = self._outcome(fact)
            if outcome.status in ("active", "fulfilled"):
                self.in_force.append((fact, place))
            elif any(isinstance(one, Grant) for one in _said_in(fact)):
                self._ended.append((fact, outcome))
        promises = (fact for fact, _ in self.in_force if fact.kind == "promise")
        self._renewed = {(fact.session_pk, fact.origin_seq, fact.quote) for fact in promises}

    def without_ended(self, text: str, session_pk: int, seq: int) -> str:
        """A staff message less the sentences whose facts have ended, unless it made them anew."""
        for fact, _ in self._ended:
            if fact.session_pk == session_pk and fact.quote and (session_pk, seq, fact.quote) not in self._renewed:
                text = text.replace(fact.quote, "\n")
        return text

    def cancellations(self) -> Iterator[Event]:
        """A cancelled promise takes the payout with it, whatever else had backed that."""
        for fact, outcome in self._ended:
            if outcome.status == "cancelled" and outcome.successor in self._by_ref:
                grants = [one for one in _said_in(fact) if isinstance(one, Grant)]
                yield self._by_ref[outcome.successor][1], [Withdrawal(g.family, g.amount, g.codes) for g in grants]

    def _outcome(self, fact: Fact) -> Fact:
        """The last of the facts that only restate this one, such as the same refund on another day."""
        seen = {fact.ref}
        while fact.status == "superseded" and fact.successor in self._by_ref and fact.successor not in seen:
            successor = self._by_ref[fact.successor][0]
            if not _restates(successor, fact):
                break
            fact = successor
            seen.add(fact.ref)
        return fact


def _restates(successor: Fact, fact: Fact) -> bool:
    sums = _sums(successor.value)
    return bool(sums) and sums == _sums(fact.value)


def _sums(text: str) -> set[Decimal]:
    return {payouts.size_of(amount.value) for amount in payouts.sums_in(Passage(text), 0, len(text))}


def _said_in(fact: Fact) -> list[Decision]:
    if fact.is_sentence and fact.key in _SENTENCE_KEYS:
        return list(stated(fact.value, "staff"))
    return list(stated(f"{fact.key.replace('_', ' ')}: {fact.value}", "note"))


def _of_size(grants: list[Grant], amount: Decimal | None) -> list[Grant]:
    return [grant for grant in grants if grant.amount == amount]


def _is_just_before(earlier: Place | None, later: Place | None) -> bool:
    if not earlier or not later:
        return False
    return earlier.session_pk == later.session_pk and later.seq - earlier.seq <= _POINTS_BACK_MESSAGES
