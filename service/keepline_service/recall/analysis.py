"""Turns text into search terms: stems, character pairs for unspaced scripts, identifiers and dates."""

import re
import unicodedata
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise

import Stemmer

from keepline_service.recall import lexicon
from keepline_service.text import compact, fold

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose words carry particles without a space.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# Indic vowel signs are marks, which \w leaves out.
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff]){{1,64}})")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_ASCII_WORD = re.compile(r"[a-z0-9]{1,64}")
_ACCENT = re.compile("[\u0300-\u036f]")
_DIGIT = re.compile(r"[0-9]")
_IDENTIFIER = re.compile(
    r"(?<![a-z0-9])(?=[a-z_-]{0,32}+[0-9])[a-z0-9]{1,64}(?:[_-][a-z0-9]{1,64}|(?<=[0-9])[ ,][0-9]{3,4}(?![0-9])){0,8}"
)
_LABEL = re.compile(rf"[a-z]+|[{_UNSPACED}]+")
_MONTH = "|".join(lexicon.MONTHS)
_DATES = [
    re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"),
    re.compile(r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?"),
    re.compile(rf"\b(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<month>{_MONTH})\b(?:,? ?(?P<year>\d{{4}}))?"),
    re.compile(
        rf"\b(?P<month>{_MONTH})\b(?! (?:i|we|you|be|have|not)\b)(?: (?P<day>\d\d?)(?:st|nd|rd|th)?\b)?"
        r"(?:,? ?(?:of )?(?P<year>\d{4}))?"
    ),
]
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_MAY_NAME_A_DATE = re.compile("|".join([r"\d", _MONTH, *lexicon.DAYS_AGO]))
_SHORTEST_IDENTIFIER = 4
# How many characters before an identifier its label may start.
_LABEL_REACH = 32
_stemmer = Stemmer.Stemmer("english", 0)


def terms(text: str) -> list[str]:
    text = fold(text)
    if text.isascii():
        found = list(filter(None, map(_word, _ASCII_WORD.findall(text))))
    else:
        found = []
        for run, word in _TOKEN.findall(text):
            if run:
                stop = lexicon.STOP_CHARACTERS
                found += [char for char in run if char not in stop]
                found += [a + b for a, b in pairwise(run) if a not in stop or b not in stop]
            elif term := _word(word):
                found.append(term)
    return found + _identifier_terms(text) if _DIGIT.search(text) else found


def is_unspaced(term: str) -> bool:
    """Whether a term is a character, or a pair of them, from a script that is written without spaces."""
    return _UNSPACED_CHARACTER.match(term) is not None


def date_terms(day: date) -> list[str]:
    """What a message is indexed under for the day it was written."""
    return [f"@{day.year}", f"@-{day.month}", f"@{day.year}-{day.month}", f"@-{day.month}-{day.day}"]


def dates_named(text: str, today: date) -> list[str]:
    """The `date_terms` that a question points at."""
    text = fold(text)
    if not _MAY_NAME_A_DATE.search(text):
        return []
    named = [date_terms(today - timedelta(days))[-1] for word, days in lexicon.DAYS_AGO.items() if word in text]
    named += [f"@{year}" for year in _YEAR.findall(text)]
    for pattern in _DATES:
        for match in pattern.finditer(text):
            month = int(match["month"]) if match["month"].isdigit() else lexicon.MONTHS.index(match["month"]) + 1
            named.append(f"@{match['year'] or ''}-{month}")
            if match["day"]:
                named.append(f"@-{month}-{int(match['day'])}")
        text = pattern.sub(" ", text)
    return named


@lru_cache(50_000)
def _word(word: str) -> str:
    if word in lexicon.STOP_WORDS:
        return ""
    # People often leave accents out.
    word = word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
    stem: str = _stemmer.stemWord(lexicon.IRREGULAR.get(word, word))
    return stem


def _identifier_terms(text: str) -> list[str]:
    """Each identifier whole, however it was grouped, and once more joined to its label."""
    found = []
    for match in _IDENTIFIER.finditer(text):
        identifier = match[0] if match[0].isalnum() else compact(match[0])
        if len(identifier) < _SHORTEST_IDENTIFIER:
            continue
        found.append(f"#{identifier}")
        for word in reversed(_LABEL.findall(text, max(match.start() - _LABEL_REACH, 0), match.start())):
            if word.isascii():
                label = "" if word in lexicon.LABEL_FILLERS else _word(word)
            else:
                label = word.rstrip(lexicon.LABEL_FILLER_CHARACTERS)[-2:]
            if label:
                found.append(f"{label}#{identifier}")
                break
    return found
