"""Checks that a quote is in its message, and that a value says no more than its quote."""

import re
import unicodedata
from datetime import date

from keepline_service.facts import lexicon, numerals
from keepline_service.facts.dates import dates_in
from keepline_service.facts.passage import Span, narrow
from keepline_service.text import compact, fold

_NUMERAL = f"[{lexicon.NUMERALS_ZH}]"
_SCALE = f"(?:{lexicon.SCALE_ZH})?"
_FIGURE = re.compile(rf"[a-z]{{0,32}}[0-9][a-z0-9]*(?:\.[0-9]+)?{_SCALE}")
_DIGITS = re.compile(rf"[0-9]+(?:\.[0-9]+)?{_NUMERAL}*")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_EMAIL = re.compile(r"[a-z0-9][a-z0-9._+-]{0,63}@[a-z0-9.-]{1,255}[a-z]")
_SPELLED = re.compile(rf"{numerals.ENGLISH}|{_NUMERAL}+", re.ASCII)
# Digits that are read out one by one, as in a phone number, have no value as a whole.
_READ_OUT = re.compile("[一二两三四五六七八九]{2}|^[零百千万亿]|亿")
_CAPITALS = re.compile(r"(?<![A-Za-z0-9])[A-Z]{6,}(?![A-Za-z0-9])")
_GROUPED = re.compile(r"(?<![0-9])[0-9]{1,12}(?:[ -][0-9]{2,12})+")
# So many groups of digits may be one number, if that has so many digits or more.
_JOINABLE, _LONG_NUMBER = 6, 7
# A code of this length that starts with a letter matches whatever its separators.
_LONG_CODE = 6
# A word, a number, a code or an email address.
_WHOLE = re.compile(rf"[A-Za-z\d]+(?:(?:[_@+.-]|(?<=\d),(?=\d))[A-Za-z\d]+)*{_SCALE}|{_NUMERAL}+")
_MAX_WIDENING = 64


def find_quote(text: str, quote: str) -> str | None:
    """The message's own words for `quote`, which may differ in white space, width and quotation marks only.

    A quote that stops inside a word or a number is widened to the whole of it, so that 500 cannot be cut from 5000.
    """
    quote = quote.strip()
    if not quote or "\0" in quote:
        return None
    start = text.find(quote)
    end = start + len(quote)
    if start < 0:
        plain = [(at, char) for at, original in enumerate(text) for char in _plain(original)]
        wanted = "".join(map(_plain, quote))
        found = "".join(char for _, char in plain).find(wanted)
        if found < 0 or not wanted:
            return None
        start, end = plain[found][0], plain[found + len(wanted) - 1][0] + 1
    return text[_around(text, start)[0] : _around(text, end)[1]]


def _around(text: str, cut: int) -> Span:
    """The word or number that a cut would split, or the cut itself."""
    left = max(cut - _MAX_WIDENING, 0)
    for whole in _WHOLE.finditer(narrow(text[left : cut + _MAX_WIDENING])):
        if whole.start() < cut - left < whole.end():
            return left + whole.start(), left + whole.end()
    return cut, cut


def supports(source: str, claim: str, today: date | None = None) -> bool:
    """Whether every number and identifier in `claim` is in `source`, and not as part of a longer one.

    A number may be spelled in one and not in the other. Given the day on which `source` was said, a date may be
    written in any way that means the same day.
    """
    folded = fold(source)
    if today:
        days = {one.day for one in dates_in(source, today)} - {None}
        for start, end, day in sorted(dates_in(claim, today), key=lambda one: -one.start):
            if day in days:
                claim = f"{claim[:start]} {claim[end:]}"
            elif compact(claim[start:end]) not in compact(source):
                return False
    if not set(_EMAIL.findall(fold(claim))) <= set(_EMAIL.findall(folded)):
        return False
    if not all(_has_code(folded, code.lower()) for code in _CAPITALS.findall(claim)):
        return False
    figures = _figures(source)
    known = set(figures)
    # People group the digits of one number, and a model may join them.
    for grouped in _GROUPED.findall(folded):
        groups = re.split("[ -]", grouped)
        joined = ("".join(groups[i : i + n]) for i in range(len(groups)) for n in range(2, _JOINABLE + 1))
        known.update(number for number in joined if len(number) >= _LONG_NUMBER)
    known |= {digits for figure in figures for digits in _DIGITS.findall(figure)}
    known |= {_in_digits(number) for number in _SPELLED.findall(folded)}
    # A single character, or "one", is as often part of a word or a pronoun.
    if any(
        len(number) > 1 and number != "one" and _in_digits(number) not in known
        for number in _SPELLED.findall(fold(claim))
    ):
        return False
    return all(
        figure in known or (len(figure) >= _LONG_CODE and not figure[0].isdigit() and _has_code(folded, figure))
        for figure in _figures(claim)
    )


def _in_digits(number: str) -> str:
    return number if _READ_OUT.search(number) or len(number) > _MAX_WIDENING else str(numerals.value_of(number))


def _has_code(folded: str, code: str) -> bool:
    """The source may have separators that the code lacks."""
    spaced = r"[\W_]*+".join(map(re.escape, code))
    return re.search(rf"(?<![a-z0-9]){spaced}(?![a-z0-9])", folded) is not None


def _figures(text: str) -> list[str]:
    return [re.sub(r"\.0+$", "", figure) for figure in _FIGURE.findall(_THOUSANDS.sub("", fold(text)))]


def _plain(char: str) -> str:
    return "".join(unicodedata.normalize("NFKC", narrow(char)).split())
