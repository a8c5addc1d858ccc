"""Postal addresses."""

import re
from collections.abc import Iterator

from keepline_service.facts import lexicon
from keepline_service.facts.cues import any_of
from keepline_service.facts.passage import Mention, Passage

_STREET = rf"(?i:{any_of(lexicon.STREETS)})"
_STREET_FIRST = rf"(?i:{any_of(lexicon.STREETS_FIRST)})"
_STREET_ENDING = any_of(lexicon.STREET_ENDINGS)

# In RE2 syntax, for text that keeps its case.
HINT = (
    rf"(?i:{lexicon.ADDRESS_LABELS}) ?:? \d|\d\S* (?:\S+ ){{1,4}}{_STREET}\b|\b{_STREET_FIRST} |{_STREET_ENDING} \d"
    rf"|{lexicon.ADDRESS_LABELS_ZH}|[路街道巷弄村区].*[号栋幢楼室]"
)

_CUE_REACH = 120
_HOUSE = r"\d{1,6}[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?)?"
_FLAT = rf"(?:(?i:{any_of(lexicon.FLATS)})\.? #?|#)(?:[A-Za-z]?\d{{1,5}}[A-Za-z]?|[A-Z])\b"
_WORD = rf"(?!(?i:{any_of(lexicon.NOT_IN_STREETS)}|{any_of(lexicon.UNITS)}(?<!st)(?<!\bw)(?<!\bs)) )[\w'-]{{1,20}}+\.?"
_PROPER = (
    r"(?!(?:I|Please|Thanks?|Phone|Tel|Email|My|Not|And|But)\b)"
    r"[^\W\d_a-zß-ÿ\u2e80-\U0003ffff][\w'-]{0,20}+(?![@:]|\.\w)"
)
_POSTCODE = r"(?:(?i:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)|\d{4,6}(?:-\d{4})?)(?![\w@]|[ .-]\d{3})"
# A town in lower case can be told from the rest of the sentence only by the postcode after it.
_NOT_A_TOWN = any_of("order ticket phone call zip postcode code since until before after about")
_TOWN_AND_POSTCODE = rf"(?:(?!{_NOT_A_TOWN}\b)(?=[a-z]){_WORD},? ){{1,3}}{_POSTCODE}"
_REST = (
    rf"(?:(?:\.?,? {_FLAT}|(?:\.?,)? {_TOWN_AND_POSTCODE}|(?:\.?,)? (?:{_POSTCODE}|{_PROPER}|upon(?= [A-Z])))){{0,10}}"
)
_ADDRESS = re.compile(
    rf"(?<![\w$€£/-])(?:{_FLAT},? (?:(?:{_PROPER} ){{1,2}}{_PROPER}, )?)?"
    rf"(?:{_HOUSE},? (?:{_WORD} ){{1,4}}?{_STREET}\b(?: {_STREET}\b)?"
    rf"|{_HOUSE},? {_STREET_FIRST} (?:(?:de|du|des|la) ){{0,2}}{_PROPER}"
    rf"|(?=[A-Z]){_STREET_FIRST} (?:(?:de|del|la) ){{0,2}}(?:{_PROPER},? ){{1,3}}{_HOUSE}\b"
    rf"|[\w-]{{2,30}}{_STREET_ENDING} {_HOUSE}\b"
    rf"|(?P<no_street>{_HOUSE}(?: {_PROPER}){{1,3}}(?=, {_PROPER}))){_REST}"
)
_LABEL = re.compile(rf"(?:{lexicon.ADDRESS_LABELS}|{lexicon.ADDRESS_LABELS_ZH})[ :]*$")
_CUE = re.compile(lexicon.ABOUT_AN_ADDRESS)

_AROUND_ZH = re.compile(f"{lexicon.ADDRESS_LABELS_ZH}|{lexicon.AROUND_ADDRESS_ZH}")
_RUN_ZH = re.compile(r"[\u4e00-\u9fff](?:[\w#()-]|(?<=\d) | (?=\d)(?!\d{7})){5,80}+")
_PART_ZH = re.compile(f"(?<![小知])[{lexicon.ADDRESS_PARTS_ZH}]")
_NUMBERED_ZH = re.compile(rf"[\dA-Za-z{lexicon.NUMERALS_ZH}] ?(?:[号栋幢楼室弄]|单元)(?!线)")
_PLACE_ZH = re.compile("[省市区县镇乡村路街道巷弄苑园]")


def addresses(passage: Passage, *, by_user: bool, asked: bool = False) -> Iterator[Mention]:
    """Those with a label. A user's also count if they were asked for, or the words nearby are about an address."""
    for start, end, complete in (*_in_latin_script(passage.text), *_in_chinese(passage.text)):
        left = max(0, start - _CUE_REACH)
        labelled = asked or _LABEL.search(passage.low, left, start)
        if labelled or (by_user and complete and _CUE.search(passage.low, left, end + _CUE_REACH)):
            written = passage.raw if lexicon.CJK.match(passage.text, start) else passage.text
            yield Mention("address", written[start:end], start, end)


def _in_latin_script(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each span, and whether its shape alone shows it to be an address."""
    for match in _ADDRESS.finditer(text):
        yield match.start(), match.end(), not match["no_street"]


def _in_chinese(text: str) -> Iterator[tuple[int, int, bool]]:
    apart = _AROUND_ZH.sub(lambda match: "\n" * len(match[0]), text)
    for match in _RUN_ZH.finditer(apart):
        run = match[0].rstrip()
        numbered = bool(_NUMBERED_ZH.search(run) and _PLACE_ZH.search(run))
        if numbered or len(set(_PART_ZH.findall(run))) >= 2:
            yield match.start(), match.start() + len(run), numbered
