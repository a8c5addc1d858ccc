"""Names and postal addresses."""

import re
from collections.abc import Iterator

from keepline_service.facts import lexicon
from keepline_service.facts.cues import any_of
from keepline_service.facts.passage import Mention, Passage

# In RE2 syntax, for text that keeps its case.
NAME_HINT = r"(?i:my (?:full )?name|^name)|(?:I'm|I am|[Tt]his is) [A-Z]|我叫|我是|我姓|本人|名字|姓名|Name:"
ADDRESS_HINT = rf"(?i:{lexicon.ADDRESS_LABELS}) ?:? \d|{lexicon.ADDRESS_LABELS_ZH}"

_WORD = r"[^\W\d_\u2e80-\U0003ffff]{1,20}+(?:['-][^\W\d_]{1,20}+)?"
_NAME = re.compile(
    rf"(?:(?P<sure>(?i:(?:\bmy (?:full )?|^)name(?: is|'s|:)(?: actually)?) "
    r"|(?:^|(?<=\n))Name: ?|我叫 ?|我的名字[是叫] ?)"
    # "This is" may present someone else, unless it opens the message with a greeting or a full name.
    r"|\bI(?:'m| am) |^(?i:hi|hello|hey)(?: there)?[ ,.!]{1,3}[Tt]his is |^This is (?=\w+ [A-Z]))"
    rf"(?P<name>{_WORD}(?: {_WORD}){{0,3}})"
)
_OLD_NAME = re.compile(rf",? not ({_WORD}(?: [A-Z]{_WORD})?)|,而?不[是叫]([\u4e00-\u9fff]{{2,4}})(?!\w)")
_SURNAME = rf"(?:{any_of(lexicon.COMPOUND_SURNAMES)}|[{lexicon.SURNAMES}])"
_NAME_ZH = re.compile(
    r"(?:我叫|我是|(?<!\w)本人|我姓.,?名?叫|我的?(?:名字|姓名)[是叫为:]|(?<!\w)(?:名字|姓名)[是叫为:]?) ?"
    rf"(?!{any_of(lexicon.NOT_NAMES_ZH)})"
    rf"({_SURNAME}(?:(?![{lexicon.NOT_IN_NAMES_ZH}])[\u4e00-\u9fff]){{1,2}}?)"
    r"(?=先生|女士|手机|电话|订单|[^\u4e00-\u9fff]|$)"
)
_ADDRESS = re.compile(
    rf"(?i:{lexicon.ADDRESS_LABELS}) ?:? (\d{{1,6}}[A-Za-z]?,? (?:[\w'.-]{{1,20}}+ ){{1,4}}?"
    rf"(?i:{any_of(lexicon.STREETS)})\b(?:,? (?!I\b)(?:[A-Z#][\w-]{{0,20}}+|\d[\w-]{{0,10}}+)){{0,9}})"
)
_ADDRESS_ZH = re.compile(rf"(?:{lexicon.ADDRESS_LABELS_ZH})[ :]{{0,2}}((?:[\w#()-]|(?<=\d) | (?=\d)){{6,80}}+)")
_ADDRESS_PART = re.compile(f"[{lexicon.ADDRESS_PARTS_ZH}]")
_AFTER_ADDRESS = re.compile("电话|手机|收件人|联系|谢谢|可以吗|吗|吧")


def names(passage: Passage) -> Iterator[Mention]:
    """The name that the writer gives as their own."""
    text = passage.text
    for match in _NAME.finditer(text):
        if name := _leading_name(match["name"], sure=bool(match["sure"])):
            yield _name(text, name, match.start("name"))
    if not text.isascii():
        for match in _NAME_ZH.finditer(text):
            yield _name(text, match[1], match.start(1))


def addresses(passage: Passage) -> Iterator[Mention]:
    text = passage.text
    for match in _ADDRESS.finditer(text):
        yield Mention("address", match[1], *match.span(1))
    if not text.isascii():
        for match in _ADDRESS_ZH.finditer(text):
            value = _AFTER_ADDRESS.split(match[1])[0].rstrip()
            if len(set(_ADDRESS_PART.findall(value))) >= 2:
                start = match.start(1)
                yield Mention("address", passage.raw[start : start + len(value)], start, start + len(value))


def _leading_name(phrase: str, *, sure: bool) -> str:
    words = phrase.split(" ")
    lower_case = sure and words[0].islower()
    kept: list[str] = []
    for word in words:
        if word.lower() in lexicon.NOT_NAMES or word.startswith("I'"):
            break
        if word.endswith("'s"):
            return ""
        if not lower_case and (not word[0].isupper() or (word.isupper() and not sure)):
            break
        kept.append(word)
    # Without "my name is", only a name that ends the clause can be told from other words.
    ends_clause = len(kept) == len(words) or words[len(kept)] in ("and", "from", "here", "calling", "with")
    if (lower_case and len(kept) > 3) or (not ends_clause and not sure):
        return ""
    return " ".join(kept)


def _name(text: str, name: str, start: int) -> Mention:
    end = start + len(name)
    old = _OLD_NAME.match(text, end)
    corrects = (old[1] or old[2]) if old else ""
    return Mention("name", name, start, end, corrects="" if corrects.islower() else corrects)
