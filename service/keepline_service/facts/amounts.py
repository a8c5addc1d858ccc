"""Sums of money, as people write them."""

import re
from collections.abc import Iterator
from decimal import Decimal

from keepline_service.facts import lexicon
from keepline_service.facts.cues import any_of
from keepline_service.facts.passage import Mention, Passage

_GAP = "[ \u202f\u2009]"
# 19,99 and 1.234,56 and 1 234,56. Three digits after a comma are thousands, and 1,2,3 is a list.
_WITH_DECIMAL_COMMA = rf"(?:\d{{1,3}}(?:(?:\.|{_GAP})\d{{3}}){{1,4}}|\d{{1,6}}),\d\d?(?![.,]?\d)"
_WITH_DECIMAL_POINT = (
    r"(?:\d{1,3}(?:[,']\d{3}){1,4}(?!\d)|\d\d?(?:,\d\d){1,3},\d{3}(?!\d)|\d{1,12}+(?!\d))(?:\.\d{1,4}+)?+"
)
NUMBER = rf"(?:{_WITH_DECIMAL_COMMA}|{_WITH_DECIMAL_POINT})"
# Only beside a currency are 1.500 and 1 500 taken for thousands.
_DOTTED = r"[1-9]\d{0,2}(?:\.\d{3}){1,4}(?![.,]?\d|k\b|[万千])"
_SPACED = rf"[1-9]\d{{0,2}}(?:{_GAP}\d{{3}}){{1,4}}(?![.,]?\d)"
_SYMBOL = "[$€£¥₹₩]"
_SIGN = any_of(lexicon.CURRENCY_SIGNS)
_WORD = any_of(lexicon.CURRENCY_WORDS)
_WORD_ZH = any_of(lexicon.CURRENCY_WORDS_ZH)
_DIGITS_ZH = {char: value for value, char in enumerate("零一二三四五六七八九")} | {"两": 2}
_POWERS_ZH = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
_SPELLED = r"[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,12}+"

# In RE2 syntax: true of every text that holds an amount, and of few others.
HINT = rf"{_SIGN} ?\d|\d(?:{_GAP}|[k万千])*(?:{_WORD}|{_WORD_ZH}|{_SYMBOL})|[一二两三四五六七八九十百千万]{_WORD_ZH}"

_AMOUNT = re.compile(
    rf"(?<![a-z]){_SIGN} ?(?:{_DOTTED}|{NUMBER})(?:k\b|[万千])?(?: ?元)?"
    rf"|(?<![a-z\d.])(?:{_DOTTED}|{NUMBER})[k万千]?{_GAP}?(?:{_WORD}\b|{_WORD_ZH})"
    # In "2 €50 vouchers" the symbol belongs to the number after it.
    rf"|(?<![a-z\d.])(?:{_DOTTED}|{_SPACED}|{NUMBER})k?{_GAP}?{_SYMBOL}(?! ?\d)"
    # 一块 is also "a piece" and "together", and 三元 starts place names.
    rf"|{_SPELLED}(?:(?<=[十百千万])|(?<=[十百千万].)|(?=块钱)){_WORD_ZH}",
    re.ASCII,
)
_RANGE_BEFORE = re.compile(r"\d元?[-~–到至]$")
_RANGE_AFTER = re.compile(r"[-~–到至][$€£¥]?\d")
_FIGURE = re.compile(
    rf"(?:(?P<whole>{_DOTTED}|{_SPACED})|(?P<comma>{_WITH_DECIMAL_COMMA})|(?P<point>{_WITH_DECIMAL_POINT}))"
    rf"(?P<scale>k\b|[万千])?|{_SPELLED}",
    re.ASCII,
)
_BARE_DECIMAL = re.compile(r"-?\d+\.\d+")
_CLAUSE_COMMA = re.compile(r"(?<=\d)，(?=\d\d?(?!\d))")


def amounts(passage: Passage, start: int = 0, end: int | None = None) -> Iterator[Mention]:
    low = passage.low
    end = len(low) if end is None else end
    # A full-width comma is never a decimal mark: 买了3，50元.
    if _CLAUSE_COMMA.search(passage.raw, start, end):
        low = Passage(_CLAUSE_COMMA.sub(";", passage.raw)).low
    for match in _AMOUNT.finditer(low, start, end):
        yield Mention("amount", passage.text[match.start() : match.end()], *match.span())


def in_range(passage: Passage, amount: Mention) -> bool:
    """Whether the amount is one end of a range such as 100-200元, and so means nothing alone."""
    low = passage.low
    return bool(
        _RANGE_BEFORE.search(low, max(0, amount.start - 5), amount.start) or _RANGE_AFTER.match(low, amount.end)
    )


def magnitude(amount: str) -> Decimal:
    """The number in a narrowed amount: 1500 for `$1,500.00`, `1.500,00 €`, `1.5k` and `一千五百元`."""
    if _BARE_DECIMAL.fullmatch(amount):
        return abs(Decimal(amount))
    match = _FIGURE.search(amount.lower())
    if not match:
        return Decimal(0)
    if written := match["whole"] or match["comma"] or match["point"]:
        mark = "," if match["comma"] else "." if match["point"] else ""
        plain = "".join(char for char in written if char.isdigit() or char == mark).replace(",", ".")
        return Decimal(plain) * {"k": 1000, **_POWERS_ZH}.get(match["scale"], 1)
    total = digit = 0
    # A last digit with no unit takes the one below the unit before it: 两千五 is 2,500.
    scale = 1
    for char in match[0]:
        if char in _DIGITS_ZH:
            digit = _DIGITS_ZH[char]
            scale = scale if digit else 1
        else:
            power = _POWERS_ZH[char]
            total = (total + digit) * power if char == "万" else total + (digit or 1) * power
            digit, scale = 0, power // 10
    return Decimal(total + digit * scale)
