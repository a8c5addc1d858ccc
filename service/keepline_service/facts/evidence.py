"""Checks that a quote is in its message, and that a value says no more than its quote."""

import re
import unicodedata

from keepline_service.text import compact, fold

_FIGURE = re.compile(r"[a-z]{0,32}[0-9][a-z0-9]*(?:\.[0-9]+)?")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_NUMBER_WORDS = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty|thirty|forty|fifty|sixty|"
    "seventy|eighty|ninety|hundred|thousand|million"
)
# Numbers and identifiers that have no digit.
_SPELLED = re.compile(
    rf"[零一二两三四五六七八九十百千万亿]{{2,}}|(?i:\b(?:{_NUMBER_WORDS})\b)"
    r"|(?<![A-Za-z])[A-Z]{6,}(?![A-Za-z])|[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9.-]{1,255}[A-Za-z]"
)
_GROUPED = re.compile(r"(?<![0-9])[0-9]{1,12}(?:[ -][0-9]{2,12})+")
_JOINABLE, _LONG_NUMBER = 6, 7
_REST_OF_FIGURE = re.compile(r"(?:[A-Za-z]|[.,]?\d)*")


def find_quote(text: str, quote: str) -> str | None:
    """The message's own words for `quote`, which may differ in white space and width only.

    A quote that stops inside a number or a code is widened to the whole of it, so that 500 cannot be cut from 5000.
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
    if text[start].isdigit() and (before := _REST_OF_FIGURE.match(text[max(start - 64, 0) : start][::-1])):
        start -= before.end()
    if text[end - 1].isdigit() and (after := _REST_OF_FIGURE.match(text, end, end + 64)):
        end = after.end()
    return text[start:end]


def supports(source: str, claim: str) -> bool:
    """Whether every number and identifier in `claim` is in `source`."""
    words = compact(source)
    if any(compact(spelled) not in words for spelled in _SPELLED.findall(claim)):
        return False
    figures = _figures(source)
    known = set(figures)
    # People group the digits of one number, and a model may join them.
    for grouped in _GROUPED.findall(fold(source)):
        groups = re.split("[ -]", grouped)
        joined = ("".join(groups[i : i + n]) for i in range(len(groups)) for n in range(2, _JOINABLE + 1))
        known.update(number for number in joined if len(number) >= _LONG_NUMBER)
    known |= {digits for figure in figures for digits in re.findall(r"[0-9]+(?:\.[0-9]+)?", figure)}
    return all(
        figure in known or (len(figure) >= 6 and not figure[0].isdigit() and _has_word(words, figure))
        for figure in _figures(claim)
    )


def _has_word(words: str, figure: str) -> bool:
    return re.search(re.escape(figure) + "(?![0-9])", words) is not None


def _figures(text: str) -> list[str]:
    return [re.sub(r"\.0+$", "", figure) for figure in _FIGURE.findall(_THOUSANDS.sub("", fold(text)))]


def _plain(char: str) -> str:
    return "".join(unicodedata.normalize("NFKC", char).split())
