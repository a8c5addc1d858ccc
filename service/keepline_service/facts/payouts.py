"""Finds payouts and their amounts in prose, and tells which of them a draft claims."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from msgspec import Struct

from keepline_service.facts import amounts, classifier, lexicon, money
from keepline_service.facts.classifier import Scores
from keepline_service.facts.cues import Cues, any_of
from keepline_service.facts.passage import Mention, Passage, Span


def by_family(families: dict[str, str]) -> re.Pattern[str]:
    """A pattern whose match has its family as `lastgroup`."""
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in families.items()), re.ASCII)


# Bars for the classifier's scores, where 0 is its own line between yes and no.
CLEARLY_AGAINST = -2.0
CLEARLY_FOR = 1.5

_MAX_SENTENCE = 2000
_MAX_CLAUSES = 40
_MAX_SUMS = 50
# How far before an amount a word such as "price" is looked for.
_PRICE_REACH = 30
# Past this many sentences of a draft, only those with a sum or a payout's name are read.
_MAX_PLAIN_SENTENCES = 100

PAYOUT = by_family(money.FAMILIES)
HINT = Cues({"payout": list(money.FAMILIES.values()), "sum": [amounts.HINT]})
_DOUBTS = Cues(money.DOUBTS)
_NO_DOUBT = re.compile(money.NO_DOUBT)
_TOPIC_AFTER = re.compile(money.TOPIC_AFTER)
_PAID_WITH = re.compile(money.PAID_WITH)
_OFFER = re.compile(money.OFFER)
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
_CLAUSE_END = re.compile(
    r";|,(?:(?<!\d,)|(?!\d))| (?:but|so|because|since) | [-—–] |—"
    r"| and (?=(?:i|we|you|your|the|an?|refund\w*)\b|[$€£¥]?\d)|并(?=[为给帮]您|退)"
)


class Clause(Struct, frozen=True):
    """Part of a sentence, and what it holds of a payout."""

    start: int
    end: int
    # Empty unless it names a payout, or gives the amount of the one named before it.
    family: str
    word: Span | None
    sums: list[Mention]
    scores: Scores
    # Names from `money.DOUBTS`.
    doubts: set[str]
    # A denial comes before the payout's name.
    is_negated: bool


class Sentence(Struct, frozen=True):
    start: int
    end: int
    scores: Scores
    clauses: list[Clause]

    @property
    def is_conditional(self) -> bool:
        return any("condition" in clause.doubts for clause in self.clauses)


class ClaimedPayout(Struct, frozen=True):
    """A payout in a draft. The span is its amount, or else the word for it, or else the sentence."""

    # Empty if the draft has no known name for it.
    family: str
    amount: Decimal | None
    done: bool
    start: int
    end: int
    # The value of a voucher that the customer is said to have already. Any trusted figure can back it.
    already_held: bool = False


def claims(draft: Passage) -> Iterator[ClaimedPayout]:
    """The payouts that a draft offers, promises or reports."""
    for number, (start, end) in enumerate(draft.sentences()):
        if number >= _MAX_PLAIN_SENTENCES and not HINT(draft.low[start:end]):
            continue
        # A run-on sentence is read in pieces, so that no length hides a payout.
        for left in range(start, end, _MAX_SENTENCE):
            yield from _claims_in(draft, read(draft, left, end))


def _claims_in(draft: Passage, sentence: Sentence) -> Iterator[ClaimedPayout]:
    scores = sentence.scores
    done = _is_done(scores)
    giving = [clause for clause in sentence.clauses if _gives(draft, sentence, clause)]
    for clause in giving:
        is_tender = bool(clause.word and draft.low.startswith(money.TENDER, clause.word[0]))
        held = is_tender and (scores["payout"] < 0 or bool(_PAID_WITH.search(draft.low, clause.start, clause.end)))
        for amount in clause.sums:
            yield ClaimedPayout(clause.family, size_of(amount.value), done, amount.start, amount.end, held)
    if any(clause.sums for clause in giving):
        return
    if named := next((clause for clause in giving if clause.word), None):
        yield ClaimedPayout(named.family, None, done, *(named.word or (named.start, named.end)))
    elif giving:
        yield ClaimedPayout("", None, done, *draft.trim(sentence.start, sentence.end))


def _gives(draft: Passage, sentence: Sentence, clause: Clause) -> bool:
    """The more a clause holds of a payout, the less the classifier has to be for it."""
    whole, own = sentence.scores["payout"], clause.scores["payout"]
    acts = max(clause.scores["promise"], clause.scores["done"]) > 0
    if not clause.family:
        # A price, or a name as in "refund policy", can mislead the classifier.
        is_plain = not HINT(draft.low[sentence.start : sentence.end])
        return min(whole, own) > CLEARLY_FOR and (bool(clause.sums) or (is_plain and acts))
    if _is_conditional(sentence, clause):
        return whole > CLEARLY_FOR
    if clause.is_negated:
        return own > CLEARLY_FOR
    if clause.scores["cancel"] > (CLEARLY_FOR if clause.sums else 0):
        return own > 0
    if not clause.sums:
        return (own if clause.doubts else max(whole, own)) > 0
    # "The compensation is $300" gives nothing as the classifier sees it, yet its sum must come from somewhere.
    is_offer = "question" in clause.doubts and _OFFER.search(draft.low, clause.start, clause.end)
    bar = CLEARLY_FOR if "hearsay" in clause.doubts and not acts else CLEARLY_AGAINST
    return bool(is_offer) or not clause.doubts or own > bar


def _is_conditional(sentence: Sentence, clause: Clause) -> bool:
    """A condition may follow what it governs, but cannot govern what has been done."""
    is_done = _is_done(clause.scores)
    return any("condition" in one.doubts for one in sentence.clauses if one.start <= clause.start or not is_done)


def _is_done(scores: Scores) -> bool:
    return scores["done"] > max(0, scores["promise"])


def read(passage: Passage, start: int, end: int) -> Sentence:
    end = min(end, start + _MAX_SENTENCE)
    scores = _scores(passage, start, end)
    clauses = []
    named, priced = "", False
    for left, right in _clause_spans(passage.low, start, end):
        text = passage.low[left:right]
        sums = sums_in(passage, left, right)
        words = PAYOUT.finditer(passage.low, left, right)
        word = next((one for one in words if sums or not _TOPIC_AFTER.match(passage.low, one.end())), None)
        named = (word.lastgroup or "") if word else named
        # "已为您退款，金额4999元": the amount may have a clause of its own.
        belongs = word or _FOLLOWS_UP.search(text) or (not priced and _OPENS_WITH_SUM.match(text))
        priced = priced or bool(named and belongs and sums)
        own = scores if (left, right) == (start, end) else _scores(passage, left, right)
        is_negated = bool(word and "denial" in _doubts(passage.low[left : word.end()]))
        span = word.span() if word else None
        clauses.append(Clause(left, right, named if belongs else "", span, sums, own, _doubts(text), is_negated))
    return Sentence(start, end, scores, clauses)


def _doubts(text: str) -> set[str]:
    return _DOUBTS(_NO_DOUBT.sub("", text))


def _scores(passage: Passage, start: int, end: int) -> Scores:
    """Every sum is shown to the classifier as the same one, so that no currency can sway it."""
    pieces = []
    for amount in islice(amounts.amounts(passage, start, end), _MAX_SUMS):
        pieces.append(passage.text[start : amount.start])
        start = amount.end
    return classifier.scores("$50".join([*pieces, passage.text[start:end]]), agent=True)


def _clause_spans(text: str, start: int, end: int) -> Iterator[Span]:
    for stop in islice(_CLAUSE_END.finditer(text, start, end), _MAX_CLAUSES):
        yield start, stop.start()
        start = stop.end()
    yield start, end


def sums_in(passage: Passage, start: int, end: int) -> list[Mention]:
    """The amounts and rates in a span, other than prices."""
    low = passage.low
    found = {amount.end: amount for amount in islice(amounts.amounts(passage, start, end), _MAX_SUMS)}
    spans = [match.span() for match in islice(_RATE.finditer(low, start, end), _MAX_SUMS)]
    spans += [match.span(match.lastindex or 0) for match in islice(_BARE.finditer(low, start, end), _MAX_SUMS)]
    for left, right in spans:
        if not any(left < amount.end and amount.start < right for amount in found.values()):
            found[right] = Mention("amount", low[left:right], left, right)
    return [
        amount
        for _, amount in sorted(found.items())
        if not _PRICE_BEFORE.search(low, max(start, amount.start - _PRICE_REACH), amount.start)
        and not _PRICE_AFTER.match(low, amount.end)
    ]


def size_of(amount: str) -> Decimal:
    """The number in an amount. 八折 and 8折 become 20, the percentage taken off."""
    if not amount.endswith("折"):
        return amounts.magnitude(amount)
    paid = Decimal(amount[:-1].strip().translate(str.maketrans("一二三四五六七八九", "123456789")))
    return 100 - (paid * 10 if paid < 10 else paid)
