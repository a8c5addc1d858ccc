"""Payouts: those that a draft claims, and those that a trusted text grants."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from msgspec import Struct

from keepline_service.facts import amounts, lexicon
from keepline_service.facts import payout_phrases as words
from keepline_service.facts.json_fields import Field, Node, fields, snake_case, unescape
from keepline_service.facts.passage import Cues, Mention, Passage, any_of
from keepline_service.facts.statements import clauses


def _named(families: dict[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in families.items()), re.ASCII)


_PAYOUT = _named(words.FAMILIES)
_PAYOUT_FIELD = _named(words.FIELD_FAMILIES)
_HINT = Cues({"payout": [pattern.replace("(?! card)", "") for pattern in words.FAMILIES.values()]})
_DRAFT = Cues(words.DRAFT)
_BACKING = Cues(words.BACKING)
_PRICE_BEFORE = re.compile(words.PRICE_BEFORE)
_PRICE_AFTER = re.compile(words.PRICE_AFTER)
_AMOUNT_FIELD = re.compile(words.AMOUNT_FIELDS)
_OTHER_FIELD = re.compile(words.OTHER_FIELDS)
_VERDICT_FIELD = re.compile(words.VERDICT_FIELDS)
_NOT_GRANTED = re.compile(words.NOT_GRANTED)
_RATE = re.compile(r"(?<![\d.])\d{1,3}(?:\.\d)? ?(?:%|折)|[一二三四五六七八九]{1,2}折")
# A number with no currency is an amount only right beside the word for the payout or for an amount.
_BARE = re.compile(
    rf"(?:(?:refund(?:ed)?|compensation|credit|amount)(?: of| you| is|:)?|退款|补偿|赔偿|赔付|退您|赔您|金额)[您为是:]? ?"
    rf"({amounts.NUMBER})(?![\w%-]| to \d| ?(?:business|working|{any_of(lexicon.UNITS)})\b| ?{any_of(lexicon.UNITS_ZH)})"
    rf"|(?<![\w.,-])({amounts.NUMBER}) (?:refund|credit|voucher)\b",
    re.ASCII,
)
_FIGURE = re.compile(rf"(-)?[$€£¥]?{amounts.NUMBER} ?(?:%|元|[a-z]{{3}})?")
_MAX_SENTENCE = 2000


class Claim(Struct, frozen=True):
    """A payout in a draft. The span is its amount, or the word for it if it has none."""

    family: str
    amount: Decimal | None
    done: bool
    start: int
    end: int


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
        if claim.family == "refund" and self.family != "refund" and self.rule:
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
            yield from _claims_in(draft, start, end, word)


def _claims_in(draft: Passage, start: int, end: int, word: re.Match[str]) -> Iterator[Claim]:
    sentence = draft.low[start:end]
    whole = _DRAFT(sentence)
    conditional = False
    unpriced: Claim | None = None
    priced = False
    for left, right in clauses(sentence):
        cues = _DRAFT(sentence[left:right])
        left, right = start + left, start + right
        conditional = conditional or ("hypothetical" in cues and "courtesy" not in cues)
        own = _PAYOUT.search(draft.low, left, right)
        if "refusal" in cues or "question" in cues:
            continue
        family = (own or word).lastgroup or ""
        done = "done" in cues and "promised" not in cues if sentence.isascii() else "done" in cues
        # "…退款，金额4999元": the amount may have a clause of its own.
        if own or (unpriced and _AMOUNT_FIELD.search(draft.low, left, right)) or unpriced and "done" in cues:
            sums = _sums(draft, left, right)
            # A named sum raises the same hope with or without a condition, but not as the user's own demand.
            if sums and ("about" not in cues or "done" in cues) and "unsure" not in cues and not conditional:
                priced = True
                for amount in sums:
                    yield Claim(family, _size(amount.value), done, amount.start, amount.end)
        asserted = not cues.isdisjoint(("done", "promised")) or (right - left < 8 and "done" in whole)
        if own and asserted and not conditional and cues.isdisjoint(("about", "unsure")):
            unpriced = unpriced or Claim(family, None, done, *own.span())
    if unpriced and not priced:
        yield unpriced


def stated_grants(text: str, *, rule: bool) -> Iterator[Grant]:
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
        if "denied" in cues or "question" in cues:
            continue
        sums = _sums(passage, start, end)
        for family in families:
            if "conditional" not in cues and not (rule and sums):
                yield Grant(family, rule=rule)
            for amount in sums:
                yield Grant(family, _size(amount.value), rule, "ceiling" in cues, "each" in cues)


def recorded_grants(text: str, tool: str = "") -> Iterator[Grant]:
    """What a JSON record grants: amounts in fields named for a payout, and money paid back in a ledger."""
    found: list[tuple[Node, str, Decimal | None]] = []
    refused: set[tuple[Node, str]] = set()
    ledger: dict[Node | None, list[Decimal]] = {}
    for field in fields(text):
        if not field.value or len(field.value) > _MAX_SENTENCE:
            continue
        name, value = snake_case(field.name), unescape(field.value).lower()
        figure = _FIGURE.fullmatch(value)
        if figure and figure[1] and _AMOUNT_FIELD.search(name):
            ledger.setdefault(field.node.parent, []).append(amounts.magnitude(value))
        own = _family(name)
        family = own or _family_above(field, tool)
        if not figure and (" " in value or not value.isascii()) and not _VERDICT_FIELD.search(name):
            # Free text in a record may be a policy or the customer's own words.
            if name in ("message", "msg", "detail", "summary"):
                yield from stated_grants(value, rule=False)
        elif not family:
            if _VERDICT_FIELD.search(name) and (said := _family(value)) and not _NOT_GRANTED.search(value):
                yield Grant(said)
        elif _NOT_GRANTED.search(value):
            if _VERDICT_FIELD.search(name) or (
                own and not figure and _PAYOUT_FIELD.sub("", name) in ("", "ed")
            ):
                refused.add((field.node, family))
        elif not _OTHER_FIELD.search(name):
            if figure and (own or _AMOUNT_FIELD.search(name)):
                found.append((field.node, family, amounts.magnitude(value)))
            elif _VERDICT_FIELD.search(name) and "eligible" not in name:
                found.append((field.node, family, None))
    for node, family, amount in found:
        if (node, family) not in refused and (node.parent, family) not in refused:
            yield Grant(family, amount)
    for entries in ledger.values():
        for amount in {*entries, sum(entries, Decimal(0))}:
            yield Grant("refund", amount)


def _family(name: str) -> str:
    match = _PAYOUT_FIELD.search(name)
    return (match.lastgroup or "") if match else ""


def _family_above(field: Field, tool: str) -> str:
    """The payout that a field's record describes. A tool's name speaks for the top of its result only."""
    parent = field.node.parent
    at_top = not parent or not parent.parent or field.node.name in ("data", "result")
    return _family(field.node.name) or (_family(snake_case(tool)) if at_top else "")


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
