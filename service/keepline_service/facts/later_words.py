"""Decides which known facts a new sentence is about, and whether it clearly ends them.

Only a clear case changes a status. In any other the sentence is linked to the fact and shown with it, and the model
that reads the context is left to judge. So a wrong guess here costs a few tokens, and never hides a true fact.
"""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from keepline_service.facts.live import LiveFact
from keepline_service.facts.making import essence
from keepline_service.facts.merge import Ending
from keepline_service.facts.statements import LASTING_TYPES, PERHAPS, Statement, is_question
from keepline_service.facts.topics import COURTESIES, Topic
from keepline_service.facts.types import UNLABELLED
from keepline_service.model import Fact, Message, Proposal, Rank

# A word that more of the candidates have than this ties a sentence to none of them.
_RARE_IN = 3
# The most facts that one sentence is linked to.
_MAX_LINKS = 3
# Shares of a fact's words that a sentence has: from enough to be about it, to enough to replace it.
_A_LITTLE, _SOME, _MOST, _NEARLY_ALL = 0.2, 1 / 3, 0.5, 0.75
# A speaker's next message, after the other side's reply.
_NEXT_MESSAGES = 2
# A direct reply that shares no word with a fact needs this score to be linked to it.
# One with more than a few words of its own needs as much above 0.
_LEAST_FOR_A_REPLY, _FEW_WORDS = -1.5, 8
# Within so many messages of a lasting fact or a promise, a sentence with this score is linked with no shared word.
_NEARNESS = ((2, -3.5), (4, -2.25), (14, -1.0))
_MAX_GUESSES = 2
# Below a perhaps, only a sentence as short as a retort counts.
_A_RETORT_BYTES = 60
# Ending a fact takes a higher score than linking to it.
_CLEAR = 1.0
# So many turns after a request, the talk has usually moved on.
_REQUEST_TURNS = 8
# A mistyped number is at least this much like the right one, and at most so many characters longer or shorter.
_TYPO_LIKENESS, _TYPO_CHARS = 0.7, 2

_SEVERAL_THINGS = re.compile(r"\b(?:and|plus|also|then)\b|[并、]|同时|另外|以及|还[会有]|，再")
_ABOUT_CANCELLING = re.compile("cancel|取消|撤销|退订", re.IGNORECASE)


class Revision(NamedTuple):
    ends: list[Ending]
    # The facts that stay active, and are shown with the sentence from now on.
    qualifies: list[Fact]


def revision_by(
    statement: Statement, message: Message, session_pk: int, live: Sequence[LiveFact], *, declines_an_offer: bool
) -> Revision:
    """What a sentence does to the `live` facts, which are from earlier messages."""
    asks = is_question(statement.text) or statement.key == "request"
    if asks and statement.revises <= 0:
        return Revision([], [])
    candidates = [one for one in live if _open_to(statement, message, one.fact)]
    if not candidates:
        return Revision([], [])
    topic = Topic.of(statement.text)
    candidates = [one for one in candidates if not _is_bygone(one, topic, message, session_pk)]
    related = _by_topic(statement, topic, candidates, by_user=message.source == "user")
    answered = [one for one in candidates if _is_direct_reply(message, session_pk, one.fact)]
    if (
        not related
        and statement.revises > _LEAST_FOR_A_REPLY
        and not declines_an_offer
        and (statement.revises > -_LEAST_FOR_A_REPLY or len(topic.words) <= _FEW_WORDS)
    ):
        # A doubtful sentence has to come straight after the fact. One about the user's life is not about a task.
        related = [
            one
            for one in sorted(answered, key=lambda one: -one.fact.id)
            if (statement.revises > 0 or message.seq - one.fact.origin_seq <= _NEXT_MESSAGES)
            and (statement.key not in LASTING_TYPES or one.fact.scope == "user")
        ][:_MAX_LINKS]

    if not related and statement.revises <= 0 and not declines_an_offer and topic.words - COURTESIES:
        related = _by_nearness(statement, message, session_pk, candidates)

    alone = len(related) == 1 and related[0] in answered
    clear = [
        one for one in related if statement.revises > _CLEAR and _is_clear(statement, topic, one, answers_it=alone)
    ]
    # "The refund is off" does not say which of two refunds.
    promised = {(one.topic.sums, one.fact.subject) for one in related if one.fact.kind == "promise"}
    if len(promised) > 1 and not topic.sums:
        clear = [one for one in clear if all(_fits_better(topic, one, other) for other in related if other is not one)]
    ends = [_ending(statement, one.fact) for one in clear]
    return Revision(ends, [one.fact for one in related if one not in clear])


def mistyped(proposal: Proposal, message: Message, session_pk: int, live: Sequence[LiveFact]) -> Fact | None:
    """The identifier that a value in a correcting sentence is meant to replace, if that is plain."""
    if proposal.kind != "entity" or proposal.key == "amount" or not any(map(str.isdigit, proposal.value)):
        return None
    value = essence(proposal.value)
    rivals = [
        fact
        for fact in (one.fact for one in live)
        if fact.rank in (Rank.CONTACT, Rank.USER_IDENTIFIER, Rank.IDENTIFIER)
        and (fact.source == "user") == (message.source == "user")
        and not _is_someone_elses(fact, message)
        and (proposal.key in (UNLABELLED, "phone") or fact.key in (proposal.key, UNLABELLED))
    ]
    if any(essence(fact.value) == value for fact in rivals):
        return None
    alike = [fact for fact in rivals if _may_be_a_typo(essence(fact.value), value)]
    just_said = [
        fact
        for fact in alike or rivals
        if _is_direct_reply(message, session_pk, fact)
        and (alike or fact.key == proposal.key or len(essence(fact.value)) == len(value))
    ]
    return next((some[0] for some in (alike, just_said) if len(some) == 1), None)


def _may_be_a_typo(old: str, new: str) -> bool:
    return abs(len(old) - len(new)) <= _TYPO_CHARS and SequenceMatcher(None, old, new).ratio() >= _TYPO_LIKENESS


def _open_to(statement: Statement, message: Message, fact: Fact) -> bool:
    """Whether a sentence of that sort, by that speaker, can bear on the fact at all."""
    by_user = message.source == "user"
    if fact.source == "tool" or _is_someone_elses(fact, message):
        return False
    # A doubtful sentence is linked only to a fact with no later words yet, so that such guesses never use up
    # `MAX_LATER_WORDS`. Nor is it linked to a fact of its own type, since those are shown in order anyway.
    if statement.revises <= 0 and (fact.successor_id or fact.key == statement.key or fact.rank == Rank.DETAIL):
        return False
    if fact.kind in ("promise", "pending_issue"):
        return True
    # A number or a name cannot be fulfilled, and a sentence that gives the next order's number shares its words.
    if statement.effect == "fulfils" and (statement.revises > 0 or (fact.kind == "entity" and not fact.is_sentence)):
        return fact.key == "request"
    if by_user:
        return fact.source == "user" or (fact.kind == "completed_step" and statement.revises > 0)
    # An agent can call off what was asked for, but has no say in who the user is.
    return (
        statement.revises > PERHAPS
        and (fact.source != "user" or fact.key == "request")
        and statement.effect != "fulfils"
    )


def _is_bygone(one: LiveFact, topic: Topic, message: Message, session_pk: int) -> bool:
    """Requests on one subject share their words, so an old one is meant only by a sentence that has most of them."""
    fact = one.fact
    is_old = fact.session_pk == session_pk and message.turn - fact.origin_turn > _REQUEST_TURNS
    return is_old and fact.kind == "intent" and fact.scope == "session" and one.topic.share_in(topic) < _MOST


def _is_someone_elses(fact: Fact, message: Message) -> bool:
    return fact.subject_key == "speaker" and message.source == "user" and message.name not in ("", fact.subject_value)


def _by_topic(statement: Statement, topic: Topic, candidates: Sequence[LiveFact], *, by_user: bool) -> list[LiveFact]:
    """The less the sentence sounds like a revision, the more of a fact's words it has to have."""
    overlapping = [
        one for one in candidates if not one.topic.words.isdisjoint(topic.words) or one.topic.sums & topic.sums
    ]
    holders = Counter(mark for one in overlapping for mark in one.topic.marks & topic.marks)
    scored = []
    for one in overlapping:
        share = one.topic.share_in(topic)
        rare = sum(holders[mark] <= _RARE_IN for mark in one.topic.marks & topic.marks)
        if one.fact.kind == "promise" and one.topic.sums & topic.sums:
            about_it = True
        elif statement.revises > 0:
            # One word in common is chance when both are long.
            telling = max(share, topic.share_in(one.topic)) >= _A_LITTLE or not one.fact.is_sentence
            about_it = (rare > 0 and telling and one.fact.rank != Rank.DETAIL) or share >= _SOME
        elif one.fact.kind == "promise" and by_user:
            # People seldom bring up a promise except to say how it went.
            about_it = rare > 0 and topic.share_in(one.topic) >= _A_LITTLE
        elif statement.revises > PERHAPS:
            about_it = rare > 0 and one.fact.rank != Rank.INTENT and share >= _SOME
        else:
            about_it = rare > 0 and share >= _NEARLY_ALL and one.fact.scope == "user"
        if about_it:
            scored.append((rare + share, one.fact.id, one))
    scored.sort(key=lambda entry: entry[:2], reverse=True)
    return [one for _, _, one in scored[:_MAX_LINKS]]


def _by_nearness(statement: Statement, message: Message, session_pk: int, live: Sequence[LiveFact]) -> list[LiveFact]:
    """People take things back in any words. The sooner after a lasting fact or a promise, the less it has to show."""
    says_something_else = statement.key not in ("", "instruction") or len(statement.text.encode()) > _A_RETORT_BYTES
    if says_something_else and statement.revises <= PERHAPS:
        return []
    reach = max([messages for messages, least in _NEARNESS if statement.revises > least], default=0)
    near = [
        one
        for one in live
        if one.fact.scope == "user"
        and one.fact.is_sentence
        and one.fact.session_pk == session_pk
        and message.seq - one.fact.origin_seq <= reach
    ]
    return sorted(near, key=lambda one: -one.fact.id)[:_MAX_GUESSES]


def _is_direct_reply(message: Message, session_pk: int, fact: Fact) -> bool:
    return fact.session_pk == session_pk and fact.origin_turn >= message.turn - 1 and fact.origin_seq > 0


def _is_clear(statement: Statement, topic: Topic, one: LiveFact, *, answers_it: bool) -> bool:
    """`answers_it` means that the sentence is a direct reply to this fact, and is about no other."""
    fact, share = one.fact, one.topic.share_in(topic)
    if fact.kind == "entity" and not fact.is_sentence:
        return False
    if _SEVERAL_THINGS.search(fact.value) and share < _NEARLY_ALL:
        return False
    if fact.kind != "promise":
        if statement.effect == "fulfils":
            return False
        # The sentence has to be able to stand in for the fact, since the fact's own words will no longer be shown.
        return (
            share >= _NEARLY_ALL and (fact.key not in LASTING_TYPES or fact.source == "user") and fact.kind != "intent"
        )
    if statement.effect == "changes":
        return statement.key == "commitment" and share >= _MOST
    if one.topic.sums and topic.sums:
        return one.topic.sums <= topic.sums
    if statement.key == "commitment":
        return False
    shared = one.topic.marks & topic.marks
    names_nothing_else = bool(shared) and topic.share_in(one.topic) >= _MOST
    return (bool(shared) and share >= _MOST) or names_nothing_else or (answers_it and not topic.marks)


def _fits_better(topic: Topic, one: LiveFact, other: LiveFact) -> bool:
    """Whether the sentence shares something with `one` that `other` lacks."""
    return bool((topic.marks & one.topic.marks) - other.topic.marks)


def _ending(statement: Statement, fact: Fact) -> Ending:
    if statement.effect == "changes":
        return Ending(fact)
    # Cancelling what one promised to cancel keeps the promise.
    kept = statement.effect == "fulfils" or (statement.key == "done" and _ABOUT_CANCELLING.search(fact.value))
    return Ending(fact, "fulfilled" if kept else "cancelled")
