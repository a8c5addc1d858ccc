"""Payouts: those that a draft claims, and those that a trusted text grants."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from msgspec import Struct

from keepline_service.facts import amounts
from keepline_service.facts.cues import Cues, any_of
from keepline_service.facts.json_fields import Node, fields, snake_case, unescape
from keepline_service.facts.language import lexicon, money
from keepline_service.facts.passage import Mention, Passage, narrow
from keepline_service.facts.statements import agent_kinds, clauses


def _named(families: dict[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in families.items()), re.ASCII)


_PAYOUT = _named(money.FAMILIES)
_PAYOUT_FIELD = _named(money.FIELD_FAMILIES)
_HINT = Cues({"payout": list(money.FAMILIES.values())})
# A payout's name, a negative number, or escapes that may hide a name.
_RECORD_HINT = Cues({"payout": [*money.FIELD_FAMILIES.values(), *money.FAMILIES.values(), r'[:"]\s*-', r"\\u"]})
_DRAFT = Cues(money.DRAFT)
_BACKING = Cues(money.BACKING)
_PRICE_BEFORE = re.compile(money.PRICE_BEFORE)
_PRICE_AFTER = re.compile(money.PRICE_AFTER)
_AMOUNT_FIELD = re.compile(money.AMOUNT_FIELDS)
_OTHER_FIELD = re.compile(money.OTHER_FIELDS)
_VERDICT_FIELD = re.compile(money.VERDICT_FIELDS)
_TYPE_FIELD = re.compile(money.TYPE_FIELDS)
_FOLLOWS_UP = re.compile(money.FOLLOWS_UP)
_OPENS_WITH_SUM = re.compile(money.OPENS_WITH_SUM)
_NOT_GRANTED = re.compile(money.NOT_GRANTED)
_RATE = re.compile(r"(?<![\d.])\d{1,3}(?:\.\d)? ?(?:%|折)|[一二三四五六七八九]{1,2}折")
# A number with no currency is an amount only right beside the word for the payout or for an amount.
_BARE = re.compile(
    rf"{money.BEFORE_BARE_SUM}({amounts.NUMBER})(?![\w%-]| to \d| ?{any_of(lexicon.UNITS_ZH)}"
    rf"| ?(?:business|working|{any_of(lexicon.UNITS)})\b)"
    rf"|(?<![\w.,-])({amounts.NUMBER}) (?:refund|credit|voucher)\b",
    re.ASCII,
)
_FIGURE = re.compile(rf"-?[$€£¥]?{amounts.NUMBER} ?(?:%|元|[a-z]{{3}})?")
_NUMBER = re.compile(rf"(?<![\w.]){amounts.NUMBER}", re.ASCII)
_GIVING = ("done", "promised", "offer", "policy")
_MAX_SENTENCE = 2000


class Claim(Struct, frozen=True):
    """A payout in a draft. The span is its amount, or the word for it if it has none."""

    family: str
    amount: Decimal | None
    done: bool
    start: int
    end: int
    # The value of a voucher that the customer is said to have already. Any trusted figure can back it.
    held: bool = False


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


def claims(draft: Passage) -> Iterator[Claim]:
    """The payouts that a draft promises or reports. Questions, refusals and conditions claim nothing."""
    if not _HINT(draft.low):
        return
    for start, end in draft.sentences():
        if word := _PAYOUT.search(draft.low, start, end):
            yield from _claims_in(draft, start, end, word.lastgroup or "")


def _claims_in(draft: Passage, start: int, end: int, family: str) -> Iterator[Claim]:
    sentence = draft.low[start:end]
    unpriced: Claim | None = None
    priced = named = False
    giving = not _draft_cues(sentence).isdisjoint(_GIVING)
    for left, right in clauses(sentence):
        cues = _draft_cues(sentence[left:right])
        left, right = start + left, start + right
        if "hypothetical" in cues and "courtesy" not in cues:
            # An English condition may follow what it governs.
            if sentence.isascii() and unpriced and not unpriced.done:
                return
            break
        if "offer" not in cues and not cues.isdisjoint(("question", "unsure")):
            continue
        if "refusal" in cues or ("about" in cues and "approved" not in cues):
            continue
        word = _PAYOUT.search(draft.low, left, right)
        family = (word.lastgroup or "") if word else family
        done = "done" in cues and not ("promised" in cues and sentence.isascii())
        held = bool(word and word[0].startswith(money.TENDER) and not giving)
        # "已为您退款，金额4999元": the amount may have a clause of its own.
        clause = draft.low[left:right]
        if word or (named and (_FOLLOWS_UP.search(clause) or (not priced and _OPENS_WITH_SUM.match(clause)))):
            named = True
            for amount in _sums(draft, left, right):
                priced = True
                yield Claim(family, _size(amount.value), done, amount.start, amount.end, held)
        if word and (done or "promised" in cues) and cues.isdisjoint(("question", "policy")):
            unpriced = unpriced or Claim(family, None, done, *word.span())
    if unpriced and not priced:
        yield unpriced


def _draft_cues(text: str) -> set[str]:
    cues = _DRAFT(text)
    if "waiver" in cues:
        cues.discard("refusal")
    # Whatever would be kept as a fact is promised or reported here too.
    if "promised" not in cues:
        cues.update("promised" if kind == "promise" else "done" for kind in agent_kinds(text))
    return cues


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
    if not _HINT(passage.low):
        return
    for start, end in passage.sentences():
        end = min(end, start + _MAX_SENTENCE)
        families = {word.lastgroup or "" for word in _PAYOUT.finditer(passage.low, start, end)}
        if not families:
            continue
        cues = _BACKING(passage.low[start:end])
        if "denied" in cues or "question" in cues or (by_tool and "advert" in cues and "settled" not in cues):
            continue
        sums = _sums(passage, start, end)
        for family in families:
            if "conditional" not in cues and (not rule if sums else "granted" in cues):
                yield Grant(family, rule=rule)
            for amount in sums:
                yield Grant(family, _size(amount.value), rule, "ceiling" in cues, "each" in cues)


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


def _sums(passage: Passage, start: int, end: int) -> list[Mention]:
    """The amounts and rates in a span, other than prices."""
    low = passage.low
    found = {amount.end: amount for amount in islice(amounts.amounts(passage, start, end), 50)}
    spans = [match.span() for match in islice(_RATE.finditer(low, start, end), 50)]
    spans += [match.span(match.lastindex or 0) for match in islice(_BARE.finditer(low, start, end), 50)]
    for left, right in spans:
        if not any(left < amount.end and amount.start < right for amount in found.values()):
            found[right] = Mention("amount", low[left:right], left, right)
    return [
        amount
        for _, amount in sorted(found.items())
        if not _PRICE_BEFORE.search(low, max(start, amount.start - 30), amount.start)
        and not _PRICE_AFTER.match(low, amount.end)
    ]


def _size(amount: str) -> Decimal:
    """The number in an amount. 八折 and 8折 become 20, the percentage taken off."""
    if not amount.endswith("折"):
        return amounts.magnitude(amount)
    paid = Decimal(amount[:-1].strip().translate(str.maketrans("一二三四五六七八九", "123456789")))
    return 100 - (paid * 10 if paid < 10 else paid)
