"""Finds payouts and their amounts in prose, and tells which of them a draft claims."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from msgspec import Struct

from keepline_service.facts import amounts, classifier, lexicon, money
from keepline_service.facts.cues import Cues, any_of
from keepline_service.facts.passage import Mention, Passage


def by_family(families: dict[str, str]) -> re.Pattern[str]:
    """A pattern whose match has its family as `lastgroup`."""
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in families.items()), re.ASCII)


PAYOUT = by_family(money.FAMILIES)
HINT = Cues({"payout": list(money.FAMILIES.values())})
_DRAFT = Cues(money.DRAFT)
_PRICE_BEFORE = re.compile(money.PRICE_BEFORE)
_PRICE_AFTER = re.compile(money.PRICE_AFTER)
_FOLLOWS_UP = re.compile(money.FOLLOWS_UP)
_OPENS_WITH_SUM = re.compile(money.OPENS_WITH_SUM)
_RATE = re.compile(r"(?<![\d.])\d{1,3}(?:\.\d)? ?(?:%|折)|[一二三四五六七八九]{1,2}折")
# A number with no currency is an amount only right beside the word for the payout or for an amount.
_BARE = re.compile(
    rf"{money.BEFORE_BARE_SUM}({amounts.NUMBER})(?![\w%-]| to \d| ?{any_of(lexicon.UNITS_ZH)}"
    rf"| ?(?:business|working|{any_of(lexicon.UNITS)})\b)"
    rf"|(?<![\w.,-])({amounts.NUMBER}) (?:refund|credit|voucher)\b",
    re.ASCII,
)
_CLAUSE_END = re.compile(r";|,(?!\d{3})| but | so | and (?=(?:i|we)\b)|并(?=[为给帮]您)| [-—–] |—")
_GIVING = ("done", "promised", "offer", "policy")


class Claim(Struct, frozen=True):
    """A payout in a draft. The span is its amount, or the word for it if it has none."""

    family: str
    amount: Decimal | None
    done: bool
    start: int
    end: int
    # The value of a voucher that the customer is said to have already. Any trusted figure can back it.
    held: bool = False


def claims(draft: Passage) -> Iterator[Claim]:
    """The payouts that a draft promises or reports. Questions, refusals and conditions claim nothing."""
    if not HINT(draft.low):
        return
    for start, end in draft.sentences():
        if word := PAYOUT.search(draft.low, start, end):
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
        word = PAYOUT.search(draft.low, left, right)
        family = (word.lastgroup or "") if word else family
        done = "done" in cues and not ("promised" in cues and sentence.isascii())
        held = bool(word and word[0].startswith(money.TENDER) and not giving)
        # "已为您退款，金额4999元": the amount may have a clause of its own.
        clause = draft.low[left:right]
        if word or (named and (_FOLLOWS_UP.search(clause) or (not priced and _OPENS_WITH_SUM.match(clause)))):
            named = True
            for amount in sums_in(draft, left, right):
                priced = True
                yield Claim(family, size_of(amount.value), done, amount.start, amount.end, held)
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
        scores = classifier.scores(text, agent=True)
        cues.update(cue for cue, label in (("promised", "promise"), ("done", "done")) if scores[label] > 0)
    return cues


def clauses(sentence: str) -> Iterator[tuple[int, int]]:
    start = 0
    for stop in _CLAUSE_END.finditer(sentence):
        yield start, stop.start()
        start = stop.end()
    yield start, len(sentence)


def sums_in(passage: Passage, start: int, end: int) -> list[Mention]:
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


def size_of(amount: str) -> Decimal:
    """The number in an amount. 八折 and 8折 become 20, the percentage taken off."""
    if not amount.endswith("折"):
        return amounts.magnitude(amount)
    paid = Decimal(amount[:-1].strip().translate(str.maketrans("一二三四五六七八九", "123456789")))
    return 100 - (paid * 10 if paid < 10 else paid)
