"""The payouts that a trusted text allows or records, which are what can back a claim."""

import re
from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct

from keepline_service.facts import amounts, money
from keepline_service.facts.cues import Cues
from keepline_service.facts.json_fields import Node, fields, snake_case, unescape
from keepline_service.facts.passage import Passage, narrow
from keepline_service.facts.payouts import HINT, PAYOUT, Claim, by_family, size_of, sums_in

# A payout's name, a negative number, or escapes that may hide a name.
_RECORD_HINT = Cues({"payout": [*money.FIELD_FAMILIES.values(), *money.FAMILIES.values(), r'[:"]\s*-', r"\\u"]})
_PAYOUT_FIELD = by_family(money.FIELD_FAMILIES)
_BACKING = Cues(money.BACKING)
_AMOUNT_FIELD = re.compile(money.AMOUNT_FIELDS)
_OTHER_FIELD = re.compile(money.OTHER_FIELDS)
_VERDICT_FIELD = re.compile(money.VERDICT_FIELDS)
_TYPE_FIELD = re.compile(money.TYPE_FIELDS)
_NOT_GRANTED = re.compile(money.NOT_GRANTED)
_FIGURE = re.compile(rf"-?[$€£¥]?{amounts.NUMBER} ?(?:%|元|[a-z]{{3}})?")
_NUMBER = re.compile(rf"(?<![\w.]){amounts.NUMBER}", re.ASCII)
_MAX_SENTENCE = 2000


class Grant(Struct, frozen=True):
    """A payout that a trusted text allows or records."""

    family: str
    amount: Decimal | None = None
    # A rule allows a promise, but does not show that anything has been paid.
    rule: bool = False
    ceiling: bool = False
    each: bool = False

    def backs(self, claim: Claim) -> bool:
        if claim.amount is None:
            return claim.family == self.family and not (self.rule and claim.done)
        # With the amount agreed, what the payout is called matters only as far as cash is concerned.
        if self.amount is None or (claim.family == "refund" and self.family == "discount"):
            return False
        if self.rule and (claim.family == "refund") != (self.family == "refund"):
            return False
        if self.each and self.amount and claim.amount in (self.amount * count for count in range(2, 10)):
            return True
        return claim.amount == self.amount or (self.ceiling and claim.amount < self.amount)


def is_reference(tool: str) -> bool:
    """Whether a tool's name says that it looks up articles or promotions."""
    name = snake_case(tool)
    if re.search(money.ACTING_TOOLS, name):
        return False
    searches = re.search(money.SEARCH_TOOLS, name) and not re.search(money.RECORD_TOOLS, name)
    return bool(searches or re.search(money.REFERENCE_TOOLS, name))


def stated_grants(text: str, *, rule: bool, by_tool: bool = False) -> Iterator[Grant]:
    """What a pin (a `rule`), an operator or a tool's plain text grants."""
    passage = Passage(text)
    if not HINT(passage.low):
        return
    for start, end in passage.sentences():
        end = min(end, start + _MAX_SENTENCE)
        families = {word.lastgroup or "" for word in PAYOUT.finditer(passage.low, start, end)}
        if not families:
            continue
        cues = _BACKING(passage.low[start:end])
        if "denied" in cues or "question" in cues or (by_tool and "advert" in cues and "settled" not in cues):
            continue
        sums = sums_in(passage, start, end)
        for family in families:
            if "conditional" not in cues and (not rule if sums else "granted" in cues):
                yield Grant(family, rule=rule)
            for amount in sums:
                yield Grant(family, size_of(amount.value), rule, "ceiling" in cues, "each" in cues)


def recorded_grants(text: str, tool: str = "") -> Iterator[Grant]:
    """What a JSON record grants: amounts in fields named for a payout, and money paid back in a ledger."""
    if not _RECORD_HINT(narrow(f"{tool} {text}").lower()):
        return
    entries = [
        (field.node, snake_case(field.name), unescape(field.value).lower())
        for field in fields(text)
        if 0 < len(field.value) <= _MAX_SENTENCE
    ]
    typed = {node: _family(value) for node, name, value in entries if _TYPE_FIELD.search(name)}
    found: list[tuple[Node, str, Decimal | None]] = []
    refused: set[tuple[Node | None, str]] = set()
    for node, name, value in entries:
        figure = _FIGURE.fullmatch(value)
        own = _family(name)
        family = own or typed.get(node) or _family_of(node, tool)
        verdict = _VERDICT_FIELD.search(name) or _PAYOUT_FIELD.sub("", name) in ("", "ed", "is_ed")
        if name in money.MESSAGE_FIELDS:
            yield from stated_grants(value, rule=False, by_tool=True)
        elif _NOT_GRANTED.search(value):
            if verdict:
                refused.add((node, family or _family(value)))
        elif _OTHER_FIELD.search(name):
            continue
        elif figure and family and (own or _AMOUNT_FIELD.search(name)):
            found.append((node, family, amounts.magnitude(value)))
        elif verdict and not figure and "eligible" not in name:
            found.append((node, family or _family(value), None))
    for node, family, amount in found:
        if family and (node, family) not in refused and (node.parent, family) not in refused:
            yield Grant(family, amount)
    yield from _paid_back(entries)


def figures(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in set(_NUMBER.findall(text))}


def _paid_back(entries: list[tuple[Node, str, str]]) -> Iterator[Grant]:
    """The negative amounts in each list, and their sum."""
    ledgers: dict[Node | None, list[Decimal]] = {}
    for node, name, value in entries:
        if value.startswith("-") and _FIGURE.fullmatch(value) and _AMOUNT_FIELD.search(name):
            family = _family(name) or _family(node.name)
            if family in ("", "refund"):
                ledgers.setdefault(node.parent, []).append(amounts.magnitude(value))
    for ledger in ledgers.values():
        for amount in {*ledger, sum(ledger, Decimal(0))}:
            yield Grant("refund", amount)


def _family(name: str) -> str:
    match = _PAYOUT_FIELD.search(name)
    return (match.lastgroup or "") if match else ""


def _family_of(node: Node, tool: str) -> str:
    """The payout that a record describes. A tool's name speaks for the top of its result only."""
    parent = node.parent
    at_top = not parent or not parent.parent or node.name in ("data", "result")
    return _family(node.name) or (_family(snake_case(tool)) if at_top else "")
