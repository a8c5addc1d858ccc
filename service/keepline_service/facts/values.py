"""The values in a text: identifiers, contact details and amounts, and what a session's own rules match."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from keepline_service.facts import addresses, amounts, identifiers, lexicon, people, questions, secrets
from keepline_service.facts.cues import Cues
from keepline_service.facts.json_fields import is_json
from keepline_service.facts.passage import MAX_QUOTE, Mention, Passage, head
from keepline_service.facts.patterns import custom_mentions
from keepline_service.facts.tool_fields import MAX_FACTS, canonical, tool_facts
from keepline_service.facts.types import CONTACT_KEYS
from keepline_service.model import FactRule, Message, Proposal, Source, Subject

MAX_PROSE = 32 * 1024
MAX_RESULT = 256 * 1024
MAX_RESULTS = 16

_MAX_CANDIDATES = 300
# An agent's message with more amounts than this is a price list.
_MAX_AMOUNTS = 4
# How far before a value the words that call it outdated may start.
_CUE_REACH = 60
# The same for a "not", and how far apart a wrong value and its correction may be.
_NEGATION_REACH, _CORRECTION_REACH = 10, 50
# A message shorter than this may be a bare answer to the agent's question.
_BARE_ANSWER_CHARS = 64

_HINTS = Cues(
    {
        "identifier": [identifiers.HINT],
        "amount": [f"(?i:{amounts.HINT})"],
        "name": [people.NAME_HINT],
        "address": [addresses.HINT],
    }
)
_THEN_OLD = re.compile(lexicon.THEN_OLD)
_THEN_NEW = re.compile(lexicon.THEN_NEW)
_NEGATED = re.compile(lexicon.NEGATED)
_WAS_WRONG = re.compile(lexicon.WAS_WRONG)
_ANOTHER = re.compile(lexicon.ANOTHER)
_OUTDATED_BEFORE = re.compile(lexicon.OUTDATED_BEFORE)
_OUTDATED_AFTER = re.compile(lexicon.OUTDATED_AFTER)
_EARLIER_BEFORE = re.compile(lexicon.EARLIER_BEFORE)
_CHANGE = re.compile(lexicon.CHANGE)
_CHANGED_TO = re.compile(lexicon.CHANGED_TO)
# "[1]+ Done" and "[2024-05-01 12:00] started" only open like a JSON array.
_LOG_PREFIX = re.compile(r'\s*\[[^\[\]{}"\n]{1,40}\][ +:-]*[\w\[]')
_CODE_LINE = re.compile(
    # A file listed with line numbers, a search hit, a comment, a diff, a commit or a traceback.
    r"^ *\d+(?:\t|: {2}|:\S.*[(=])|^\S+\.\w{1,4}[:-]\d*[:-]?\s|^\S+\.\w{1,4}:\d+[:-]"
    r"|^\s*(?://|>>>|@@|File \")|^[+-](?: {2}|\t)"
    r"|^(?:Author|Signed-off-by|Co-authored-by)\b"
    # The columns of a directory listing.
    r"|\w\s{2,}[A-Z]{5,}(?:\s{2}|\.\w|$)|^[A-Z]{5,}\s{2,}[a-z]"
    # The syntax of most languages.
    r"|^\s*(?:def|class|import|return|assert|const|let|var|func)\s"
    r"|[a-z_]{2}\((?!s\)|\d{3}\))|\w = [\"'\[{]|[=!]= |::\w|<\w[^<>]* id=[\"'][a-z]+\d",
    re.ASCII,
)


def from_prose(
    passage: Passage, source: Source, earlier: Sequence[Message], custom: Sequence[FactRule]
) -> list[Proposal]:
    """`earlier` holds the few messages before this one, oldest first."""
    found: list[Proposal] = []
    by_user = source == "user"
    hints = _HINTS(passage.text)
    may_answer = by_user and (hints or len(passage.text) <= people.MAX_ANSWER)
    mentions = _mentions(passage, hints, by_user, questions.just_asked(earlier) if may_answer else questions.Asked())
    _tie_to_orders(passage, mentions, earlier)
    if custom:
        found, mentions = _with_custom(passage, mentions, custom, source)
    return found + [_entity(passage, mention) for mention in mentions[:MAX_FACTS]]


def from_result(text: str, custom: Sequence[FactRule]) -> list[Proposal]:
    structured = is_json(text) and not _LOG_PREFIX.match(text)
    found = tool_facts(head(text, MAX_RESULT)) if structured else []
    if structured and not custom:
        return found
    passage = Passage(head(text, MAX_RESULT if structured else MAX_PROSE))
    mentions = []
    if not structured:
        # Logs and pages are full of codes, so only those with a label count.
        codes = identifiers.identifiers(passage, _MAX_CANDIDATES)
        mentions = [code for code in codes if code.key != "identifier" and not _in_source_code(passage, code)]
        _tie_to_orders(passage, mentions, ())
    own, mentions = _with_custom(passage, mentions, custom, "tool")
    return (own + found + [_entity(passage, mention) for mention in mentions[:MAX_FACTS]])[:MAX_FACTS]


def _in_source_code(passage: Passage, mention: Mention) -> bool:
    start = passage.text.rfind("\n", 0, mention.start) + 1
    start = max(start, mention.start - MAX_QUOTE)
    rest = passage.text[mention.end : mention.end + MAX_QUOTE].partition("\n")[0]
    return bool(_CODE_LINE.search(passage.text[start : mention.end] + rest))


def _mentions(passage: Passage, hints: set[str], by_user: bool, asked: questions.Asked) -> list[Mention]:
    found: list[Mention] = []
    if "address" in hints or asked.address:
        found += islice(addresses.addresses(passage, by_user=by_user, asked=asked.address), MAX_FACTS)
    if "amount" in hints:
        sums = [m for m in islice(amounts.amounts(passage), MAX_FACTS) if not amounts.in_range(passage, m)]
        found += sums if by_user or len(sums) <= _MAX_AMOUNTS else ()
    if "identifier" in hints:
        codes = identifiers.identifiers(passage, _MAX_CANDIDATES)
        if asked.keys and _lacks_label(passage, codes, len(asked.keys)):
            codes = identifiers.identifiers(passage, _MAX_CANDIDATES, asked.keys)
        found += [code for code in codes if not _overlaps(code, found)] if found else codes
    if len(found) > 1:
        found.sort(key=lambda mention: mention.start)
    names = list(islice(people.names(passage), 1)) if by_user and "name" in hints else []
    if asked.name and not names and len(passage.text) <= people.MAX_ANSWER:
        names += islice(people.bare_name(passage, found), 1)
    if found:
        found = _without_outdated(passage.low, _apply_corrections(passage.low, found))
    return found + names


def _lacks_label(passage: Passage, codes: list[Mention], things_asked: int) -> bool:
    codes = [code for code in codes if code.key != "email"]
    if not codes:
        return len(passage.low) < _BARE_ANSWER_CHARS
    return len(codes) <= things_asked and (things_asked > 1 or codes[0].key in ("identifier", "phone"))


def _without_outdated(low: str, mentions: list[Mention]) -> list[Mention]:
    """Leaves out the contact details that the text gives up, and notes each on the one that takes its place."""
    outdated: set[int] = set()
    for key in CONTACT_KEYS.intersection(mention.key for mention in mentions):
        details = [mention for mention in mentions if mention.key == key]
        for first, second in pairwise(details):
            changes = _CHANGE.search(low, max(0, first.start - _CUE_REACH), second.start)
            if changes and _CHANGED_TO.fullmatch(low, first.end, second.start):
                outdated.add(first.start)
                second.corrects = first.value
        old = [m for m in details if _said_before(_OUTDATED_BEFORE, low, m) or _OUTDATED_AFTER.match(low, m.end)]
        if not old and len(details) == 2 and not details[1].corrects:
            old = [m for m in details if _said_before(_EARLIER_BEFORE, low, m)]
            old = old if len(old) == 1 else []
        outdated.update(mention.start for mention in old)
        if old and (new := next((m for m in details if m.start not in outdated), None)):
            new.corrects = new.corrects or old[0].value
    return [mention for mention in mentions if mention.start not in outdated]


def _said_before(cue: re.Pattern[str], low: str, mention: Mention) -> bool:
    return bool(cue.search(low, max(0, mention.start - _CUE_REACH), mention.start))


def _apply_corrections(low: str, mentions: list[Mention]) -> list[Mention]:
    """Leaves out the values that the text calls wrong, and notes each on the value that replaces it."""
    wrong = {m.start for m in mentions if _NEGATED.search(low, max(0, m.start - _NEGATION_REACH), m.start)}
    for first, second in pairwise(mentions):
        if (first.key == "amount") != (second.key == "amount") or second.start - first.end > _CORRECTION_REACH:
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
    in_play = {order.value for order in orders} or orders_in(earlier, asked) or orders_in(earlier)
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


def orders_in(messages: Sequence[Message], first: int = 0) -> set[str]:
    """The orders named from `messages[first]` on. The messages before it may show a number to be a secret."""
    orders: set[str] = set()
    for index, written in enumerate(messages[first:], first):
        message = secrets.blanked(written, messages[:index])
        passage = Passage(head(message.prose, MAX_PROSE))
        expected = questions.just_asked(messages[:index]).keys if message.source == "user" else ()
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
