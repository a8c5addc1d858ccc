"""Numbers that are spelled out, in English and Chinese."""

import re

from keepline_service.facts.amounts import magnitude

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_POWERS = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}

_UNIT = "(?:one|two|three|four|five|six|seven|eight|nine)"
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -]{_UNIT}\b)?|{_SMALL.replace(' ', '|')})\b"
_POWER = rf"(?:{'|'.join(_POWERS)})\b"
_AFTER_POWER = "(?:(?<=hundred)|(?<=thousand)|(?<=illion))"
# Both are for lower-case text. Two numbers in a row, as in "two five-day passes", stay two.
ENGLISH = rf"\b(?:{_BELOW_100}|{_POWER})(?:[ -]{_POWER}|{_AFTER_POWER}(?: and)? {_BELOW_100}){{0,8}}"
CHINESE = "[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,12}"


def value_of(number: str) -> int:
    """The value of digits, or of a match of `ENGLISH` or `CHINESE`."""
    if number.isdecimal():
        return int(number)
    if not number.isascii():
        return int(magnitude(number))
    total = group = 0
    for word in re.findall("[a-z]+", number):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _POWERS:
            total, group = total + (group or 1) * _POWERS[word], 0
        elif word != "and":
            group += _VALUES[word]
    return total + group
