"""The values in a text: identifiers, contact details and amounts, and what a session's own rules match."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from keepline_service.facts import amounts, identifiers, lexicon, people, questions, secrets
from keepline_service.facts.cues import Cues
from keepline_service.facts.json_fields import is_json
from keepline_service.facts.passage import Mention, Passage, head
from keepline_service.facts.patterns import custom_mentions
from keepline_service.facts.tool_fields import MAX_FACTS, canonical, tool_facts
from keepline_service.model import FactRule, Message, Proposal, Source, Subject

MAX_PROSE = 32 * 1024
MAX_RESULT = 256 * 1024
MAX_RESULTS = 16

_MAX_CANDIDATES = 300
# An agent's message with more amounts than this is a price list.
_MAX_AMOUNTS = 4

_HINTS = Cues(
    {
        "identifier": [identifiers.HINT],
        "amount": [f"(?i:{amounts.HINT})"],
        "name": [people.NAME_HINT],
        "address": [people.ADDRESS_HINT],
    }
)
_THEN_OLD = re.compile(lexicon.THEN_OLD)
_THEN_NEW = re.compile(lexicon.THEN_NEW)
_NEGATED = re.compile(lexicon.NEGATED)
_WAS_WRONG = re.compile(lexicon.WAS_WRONG)
_ANOTHER = re.compile(lexicon.ANOTHER)


def from_prose(
    passage: Passage, source: Source, earlier: Sequence[Message], custom: Sequence[FactRule]
) -> list[Proposal]:
    """`earlier` holds the few messages before this one, oldest first."""
    found: list[Proposal] = []
    mentions: list[Mention] = []
    if hints := _HINTS(passage.text):
        mentions = _mentions(passage, hints, source == "user", earlier)
    if custom:
        found, mentions = _with_custom(passage, mentions, custom, source)
    return found + [_entity(passage, mention) for mention in mentions[:MAX_FACTS]]


def from_result(text: str, custom: Sequence[FactRule]) -> list[Proposal]:
    structured = is_json(text)
    found = tool_facts(head(text, MAX_RESULT)) if structured else []
    if structured and not custom:
        return found
    passage = Passage(head(text, MAX_RESULT if structured else MAX_PROSE))
    mentions = []
    if not structured:
        # Logs and pages are full of codes, so only those with a label count.
        mentions = [m for m in identifiers.identifiers(passage, _MAX_CANDIDATES) if m.key != "identifier"]
        _tie_to_orders(passage, mentions, ())
    own, mentions = _with_custom(passage, mentions, custom, "tool")
    return (own + found + [_entity(passage, mention) for mention in mentions[:MAX_FACTS]])[:MAX_FACTS]


def _mentions(passage: Passage, hints: set[str], by_user: bool, earlier: Sequence[Message]) -> list[Mention]:
    found: list[Mention] = []
    if "address" in hints:
        found += islice(people.addresses(passage), MAX_FACTS)
    if "amount" in hints:
        sums = [m for m in islice(amounts.amounts(passage), MAX_FACTS) if not amounts.in_range(passage, m)]
        found += sums if by_user or len(sums) <= _MAX_AMOUNTS else ()
    if "identifier" in hints:
        codes = identifiers.identifiers(passage, _MAX_CANDIDATES)
        # Reading the question is the dearer step, so it waits until a value lacks a label.
        if by_user and earlier and _lacks_label(passage, codes) and (key := _asked_for(earlier)):
            codes = identifiers.identifiers(passage, _MAX_CANDIDATES, key)
        found += [code for code in codes if not _overlaps(code, found)] if found else codes
    if len(found) > 1:
        found.sort(key=lambda mention: mention.start)
    if found:
        found = _apply_corrections(passage.low, found)
        _tie_to_orders(passage, found, earlier)
    if by_user and "name" in hints:
        found += islice(people.names(passage), 1)
    return found


def _lacks_label(passage: Passage, codes: list[Mention]) -> bool:
    if not codes:
        return len(passage.low) < 32
    return len(codes) == 1 and codes[0].key in ("identifier", "phone")


def _asked_for(earlier: Sequence[Message]) -> str:
    """The one kind of identifier that the agent has just asked for, if there is only one."""
    keys = questions.keys_asked(questions.last_words(earlier))
    return keys.pop() if len(keys) == 1 else ""


def _apply_corrections(low: str, mentions: list[Mention]) -> list[Mention]:
    """Leaves out the values that the text calls wrong, and notes each on the value that replaces it."""
    wrong = {m.start for m in mentions if _NEGATED.search(low, max(0, m.start - 10), m.start)}
    for first, second in pairwise(mentions):
        if (first.key == "amount") != (second.key == "amount") or second.start - first.end > 50:
            continue
        gap = low[first.end : second.start]
        if _THEN_OLD.fullmatch(gap):
            new, old = first, second
        elif (first.start in wrong and _THEN_NEW.fullmatch(gap)) or _WAS_WRONG.fullmatch(gap):
            new, old = second, first
        else:
            continue
        wrong.add(old.start)
        new.key, new.corrects = first.key, old.value
    return [mention for mention in mentions if mention.start not in wrong] if wrong else mentions


def _tie_to_orders(passage: Passage, mentions: list[Mention], earlier: Sequence[Message]) -> None:
    """Notes each tracking number's order, unless that would take a guess."""
    parcels = [mention for mention in mentions if mention.key == "tracking_number"]
    if not parcels:
        return
    orders = [mention for mention in mentions if mention.key == "order_number"]
    # The order that was just asked about outranks those of the exchanges before.
    asked = max((i for i, message in enumerate(earlier) if message.source == "user"), default=0)
    in_play = {order.value for order in orders} or orders_in(earlier[asked:]) or orders_in(earlier)
    if not orders:
        # An order may be named by its number alone. Any other bare number may be an order that we cannot see.
        orders = [m for m in mentions if m.key == "identifier" and m.value in in_play]
        if orders or any(m.key == "identifier" and m.value.isdigit() for m in mentions):
            in_play = {order.value for order in orders}
    sequence = sorted(orders + parcels, key=lambda mention: mention.start)
    paired = len(orders) == len(parcels) and all(
        (first.key == "tracking_number") != (second.key == "tracking_number") for first, second in pairwise(sequence)
    )
    for index, parcel in enumerate(parcels[:MAX_FACTS]):
        start, end = passage.sentence_at(parcel.start, parcel.end)
        beside = {order.value for order in orders if start <= order.start < end}
        if paired and len(orders) > 1 and (len(beside) > 1 or sequence[0] is orders[0]):
            candidates = beside if len(beside) == 1 else {orders[index].value}
        elif _ANOTHER.search(passage.low, start, end):
            continue
        else:
            candidates = beside or in_play
        if len(candidates) == 1:
            parcel.subject = Subject("order_number", next(iter(candidates)))


def orders_in(messages: Sequence[Message]) -> set[str]:
    orders: set[str] = set()
    for index, written in enumerate(messages):
        message = secrets.blanked(written, messages[:index])
        passage = Passage(head(message.prose, MAX_PROSE))
        expected = _asked_for(messages[:index]) if message.source == "user" else ""
        found = _apply_corrections(passage.low, identifiers.identifiers(passage, _MAX_CANDIDATES, expected))
        orders -= {mention.corrects for mention in found}
        orders |= {mention.value for mention in found if mention.key == "order_number"}
        for result in message.new_results[:MAX_RESULTS]:
            facts = from_result(head(result.text, MAX_PROSE), ())
            orders |= {fact.value.lstrip("#") for fact in facts if canonical(fact.key) == "order_number"}
    return orders


def _with_custom(
    passage: Passage, mentions: list[Mention], custom: Sequence[FactRule], source: str
) -> tuple[list[Proposal], list[Mention]]:
    """The facts of a session's own rules, and the built-in mentions that those do not override."""
    found: list[Proposal] = []
    for rule in custom:
        # No rule turns a user's claim into the agent's word, or a tool's output into anyone's.
        if rule.kind in ("promise", "completed_step") and source == "user":
            continue
        if rule.kind != "entity" and source == "tool":
            continue
        own = list(islice(custom_mentions(passage, rule), MAX_FACTS))
        if rule.kind == "entity":
            mentions = [mention for mention in mentions if not _overlaps(mention, own)]
            found += [_entity(passage, mention) for mention in own]
        else:
            quotes = [passage.quote(mention.start, mention.end) for mention in own]
            found += [Proposal(rule.kind, rule.key, quote, quote) for quote in quotes]
    return found[:MAX_FACTS], mentions


def _overlaps(mention: Mention, others: Sequence[Mention]) -> bool:
    return any(mention.start < other.end and other.start < mention.end for other in others)


def _entity(passage: Passage, mention: Mention) -> Proposal:
    quote = passage.quote(mention.start, mention.end)
    return Proposal("entity", mention.key, mention.value, quote, mention.subject, mention.corrects)
