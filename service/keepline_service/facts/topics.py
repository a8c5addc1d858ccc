"""What a sentence is about, as far as its words tell."""

import re
from decimal import Decimal

from msgspec import Struct

from keepline_service.facts import amounts
from keepline_service.facts.passage import Passage
from keepline_service.recall.analysis import is_unspaced, terms

# Words for time, for doing and for business in general, and fillers, which two sentences share whatever they are about.
_GENERAL = frozenset(
    terms(
        "today tomorrow tonight yesterday morning afternoon evening night day week month year hour minute time soon"
        " shortly later next last within monday tuesday wednesday thursday friday saturday sunday pm business working"
        " get got go make take give put let keep need want like know think see say tell use come send sure sorry"
        " actually really still already always never ever anymore longer instead one thing something anything way bit"
        " person people lot back right well good great fine new old help order account booking"
        " try interested particularly especially lately recently won ll ve cannot dont im ive"
        " yup yep nope wow gonna wanna gotta kinda pretty totally maybe guess stuff since together"
        " awesome amazing super"
    )
)
_GENERAL_ZH = re.compile(
    "[今明后昨][天早晚日]|[上下中]午|[早晚]上|(?:周|星期)[一二三四五六日天]|[本下这]周|工作日|小时|分钟|[之以][内前后]|现在|已经|马上"
    "|稍后|尽快|可以|其实|需要|不要|不用|不过|抱歉|麻烦|订单|这边|东西|时候|一直|[给为帮把会将想要别再才被到过]"
)


class Topic(Struct, frozen=True):
    # Stems, identifiers and Chinese characters.
    words: frozenset[str]
    # What is telling enough to tie two sentences together: the same, with pairs of characters for single ones.
    marks: frozenset[str]
    sums: frozenset[Decimal]

    @classmethod
    def of(cls, text: str) -> "Topic":
        found = set(terms(text if text.isascii() else _GENERAL_ZH.sub(" ", text))) - _GENERAL
        sums = frozenset(amounts.magnitude(amount.value) for amount in amounts.amounts(Passage(text)))
        found = {term for term in found if not term.isdigit() and (len(term) > 1 or is_unspaced(term))}
        words = {term for term in found if len(term) == 1 or not is_unspaced(term)}
        pairs = {term for term in found - words if words.issuperset(term)}
        marks = {word for word in words if len(word) > 1} | pairs | {f"${one.normalize():f}" for one in sums}
        return cls(frozenset(words), frozenset(marks), sums)

    def share_in(self, other: "Topic") -> float:
        """How much of this topic the other one has."""
        return len(self.words & other.words) / len(self.words) if self.words else 0.0


# Words that a polite reply has, whatever it replies to.
COURTESIES = Topic.of(
    "thanks much goodbye appreciate assistance wait perfect lovely brilliant cheers sounds alright noted understood"
    " 谢谢 感谢 再见 明白 收到 知道 行 辛苦"
).words
