"""What the words of a pin, a member of staff or a tool do to a payout: grant it or withdraw it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from keepline_service.facts import money, payouts
from keepline_service.facts.classifier import Scores
from keepline_service.facts.cues import Cues
from keepline_service.facts.passage import Mention, Passage
from keepline_service.facts.payouts import (
    CLEARLY_AGAINST,
    CLEARLY_FOR,
    HINT,
    PAYOUT,
    ClaimedPayout,
    Clause,
    Sentence,
    size_of,
)
from keepline_service.text import codes

# A `rule` is a pin or a system message. A `note` is a tool's text or a fact's key and value.
Voice = Literal["rule", "staff", "note"]

# A rule that is multiplied by the number of guests or bags is believed up to this many.
_MOST_UNITS = 9
# How far before an amount words such as "instead of" are looked for.
_REPLACED_REACH = 20
_TERMS = Cues(money.TERMS)
_ENDED = re.compile(money.ENDED)
_REFUSED = re.compile(money.REFUSED)
_ENDED_PURCHASE = re.compile(money.ENDED_PURCHASE)
_FUTURE = re.compile(money.FUTURE)
_POINTS_BACK = re.compile(money.POINTS_BACK)
_REPLACED_BEFORE = re.compile(money.REPLACED_BEFORE)


class Grant(Struct, frozen=True):
    """A payout that a trusted text allows or records."""

    # Empty if the text has no known name for it.
    family: str
    amount: Decimal | None = None
    # A rule allows a promise, but does not show that anything has been paid.
    rule: bool = False
    ceiling: bool = False
    each: bool = False
    # The order numbers and the like beside it, which tell it from other payouts.
    codes: frozenset[str] = frozenset()
    # Sums that it would allow, had they not been withdrawn.
    barred: frozenset[Decimal] = frozenset()

    def backs(self, claim: ClaimedPayout) -> bool:
        if claim.amount is None:
            alike = claim.family == self.family or (not self.rule and "" in (claim.family, self.family))
            return alike and not (self.rule and (claim.done or self.barred))
        # With the amount agreed, what the payout is called matters only as far as cash is concerned.
        if self.amount is None or claim.amount in self.barred or (claim.family, self.family) == ("refund", "discount"):
            return False
        if self.rule and claim.family and (claim.family == "refund") != (self.family == "refund"):
            return False
        if self.each and claim.amount in (self.amount * count for count in range(2, _MOST_UNITS + 1)):
            return True
        return claim.amount == self.amount or (self.ceiling and claim.amount < self.amount)


class Withdrawal(Struct, frozen=True):
    """The end of the payouts granted so far that fit it. What it leaves out fits any."""

    family: str
    amount: Decimal | None = None
    codes: frozenset[str] = frozenset()
    # It is about the latest of them alone: "scratch that", "make the refund $40".
    latest: bool = False


Decision = Grant | Withdrawal


def stated(text: str, voice: Voice) -> Iterator[Decision]:
    """The decisions in a text, in its order."""
    passage = Passage(text)
    for start, end in passage.sentences() if voice == "staff" or HINT(passage.low) else ():
        low = passage.low[start:end]
        if HINT(low) or (voice == "staff" and _POINTS_BACK.search(low)):
            yield from _decisions(passage, payouts.read(passage, start, end), voice)


def codes_in(text: str) -> frozenset[str]:
    return frozenset(code.lower() for code in codes(text))


def _decisions(passage: Passage, sentence: Sentence, voice: Voice) -> Iterator[Decision]:
    low = passage.low[sentence.start : sentence.end]
    about, terms = codes_in(low), _TERMS(low)
    named = [clause.family for clause in sentence.clauses if clause.family]
    mentions = [amount for clause in sentence.clauses for amount in clause.sums]
    replaced = [amount for amount in mentions if named and voice == "staff" and _is_replaced(passage, amount)]
    yield from (Withdrawal(named[0], size_of(amount.value)) for amount in replaced)
    granted: list[Grant] = []
    for clause in sentence.clauses:
        if _withdraws(passage, sentence, clause, voice):
            yield from _withdrawals(passage, clause, about)
            # "We did approve $40, but that is now cancelled."
            if not clause.family and not clause.sums and _POINTS_BACK.search(passage.low[clause.start : clause.end]):
                granted.clear()
        elif _grants(sentence, clause, voice, terms):
            sums = [size_of(amount.value) for amount in clause.sums if amount not in replaced]
            families = {word.lastgroup or "" for word in PAYOUT.finditer(passage.low, clause.start, clause.end)}
            for family in sorted(families) or [clause.family or next(iter(named), "")]:
                granted += [
                    Grant(family, size, voice == "rule", "ceiling" in terms, "each" in terms, about) for size in sums
                ]
                if not sums and _grants_any_sum(sentence, voice, terms):
                    granted.append(Grant(family, rule=voice == "rule", codes=about))
    priced = [grant for grant in granted if grant.amount is not None]
    if priced and voice == "staff" and sentence.scores["change"] > 0 and not replaced:
        yield Withdrawal(priced[0].family, codes=about, latest=True)
    yield from priced or granted


def _withdraws(passage: Passage, sentence: Sentence, clause: Clause, voice: Voice) -> bool:
    low = passage.low[clause.start : clause.end]
    if "question" in clause.doubts or "condition" in clause.doubts or (sentence.is_conditional and _FUTURE.search(low)):
        return False
    if voice == "rule":
        return _cancels(clause.scores) and bool(clause.sums) and not sentence.is_conditional
    # To refuse the very sum that was granted is to take it back.
    if _cancels(clause.scores) or (clause.sums and _is_denied(clause)):
        return True
    # "The refund, which I approved, is cancelled."
    later = (one for one in sentence.clauses if one.start > clause.start and not one.family)
    if clause.family and _cancels(sentence.scores) and any(_cancels(one.scores) for one in later):
        return sentence.scores["payout"] < CLEARLY_FOR
    if not clause.family or (voice == "staff" and _clearly_gives(clause)):
        return False
    # Keywords catch what the classifier missed. To reverse a charge is a payout, so the payout's name is left out.
    rest = _ENDED_PURCHASE.sub("", PAYOUT.sub("#", low))
    return bool(_REFUSED.search(low) or (_ENDED.search(rest) and "denial" not in clause.doubts))


def _cancels(scores: Scores) -> bool:
    return scores["cancel"] > max(0, scores["payout"])


def _is_denied(clause: Clause) -> bool:
    """The denial in "a refund for the lamp that never came" is of something else."""
    return clause.is_negated or ("denial" in clause.doubts and not _clearly_gives(clause))


def _withdrawals(passage: Passage, clause: Clause, about: frozenset[str]) -> Iterator[Withdrawal]:
    if clause.sums:
        yield from (Withdrawal(clause.family, size_of(amount.value), about) for amount in clause.sums)
    elif clause.family:
        yield Withdrawal(clause.family, codes=about)
    elif _POINTS_BACK.search(passage.low[clause.start : clause.end]):
        yield Withdrawal("", latest=True)


def _grants(sentence: Sentence, clause: Clause, voice: Voice, terms: set[str]) -> bool:
    own = clause.scores
    may_cancel = own["cancel"] > max(CLEARLY_AGAINST, own["payout"])
    if may_cancel or any("pending" in one.doubts for one in sentence.clauses):
        return False
    asks = "question" in sentence.clauses[-1].doubts
    if voice == "staff":
        if _is_denied(clause) or (asks and sentence.scores["payout"] < 0):
            return False
        if not clause.family:
            return bool(clause.sums) and min(own["payout"], sentence.scores["payout"]) > 0
        is_policy = not terms.isdisjoint(("ceiling", "each"))
        return is_policy or max(own["payout"], sentence.scores["payout"]) > CLEARLY_AGAINST
    if asks or any("denial" in one.doubts for one in sentence.clauses):
        return False
    if voice == "note":
        return bool(clause.family) and ("advert" not in terms or "settled" in terms)
    # A policy may name the payout in one clause and its size in another.
    return any(one.family for one in sentence.clauses) and bool(clause.family or clause.sums)


def _grants_any_sum(sentence: Sentence, voice: Voice, terms: set[str]) -> bool:
    """Whether a payout that is named with no amount is granted."""
    if sentence.is_conditional:
        return False
    if voice == "staff" and sentence.scores["payout"] > 0:
        return True
    return "granted" in terms and "limited" not in terms


def _clearly_gives(clause: Clause) -> bool:
    return clause.scores["payout"] > max(CLEARLY_FOR, clause.scores["cancel"])


def _is_replaced(passage: Passage, amount: Mention) -> bool:
    return bool(_REPLACED_BEFORE.search(passage.low, max(0, amount.start - _REPLACED_REACH), amount.start))
