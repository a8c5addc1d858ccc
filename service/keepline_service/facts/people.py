"""The name that a writer gives as their own."""

import re
from collections.abc import Iterator, Sequence

from keepline_service.facts import lexicon
from keepline_service.facts.cues import any_of
from keepline_service.facts.passage import Mention, Passage

# In RE2 syntax, for text that keeps its case.
NAME_HINT = r"(?i:my (?:full )?name|^name)|(?:I'm|I am|[Tt]his is) \p{Lu}|我叫|我是|我姓|本人|名字|姓名|Name:"

_WORD = r"[^\W\d_\u2e80-\U0003ffff]{1,20}+(?:['-][^\W\d_]{1,20}+)?"
_NAME = re.compile(
    rf"(?:(?P<sure>(?i:(?:\bmy (?:full )?|^)name(?: is|'s|:)(?: actually)?) "
    r"|(?:^|(?<=\n))Name: ?|我叫 ?|我的名字[是叫] ?)"
    # "This is" may present someone else, unless it opens the message with a greeting or a full name.
    r"|\bI(?:'m| am) |^(?i:hi|hello|hey)(?: there)?[ ,.!]{1,3}[Tt]his is |^This is (?=\w+ [^\Wa-z\d]))"
    rf"(?P<name>{_WORD}(?: {_WORD}){{0,3}})"
)
_OLD_NAME = re.compile(rf",? not ({_WORD}(?: (?![a-z]){_WORD})?)|,而?不[是叫]([\u4e00-\u9fff]{{2,4}})(?!\w)")
_SURNAME = rf"(?:{any_of(lexicon.COMPOUND_SURNAMES)}|[{lexicon.SURNAMES}])"
_NAME_ZH = re.compile(
    r"(?:我叫|我是|(?<!\w)本人|我姓.,?名?叫|我的?(?:名字|姓名)[是叫为:]|(?<!\w)(?:名字|姓名)[是叫为:]?) ?"
    rf"(?!{any_of(lexicon.NOT_NAMES_ZH)})"
    rf"({_SURNAME}(?:(?![{lexicon.NOT_IN_NAMES_ZH}])[\u4e00-\u9fff]){{1,2}}?)"
    r"(?=先生|女士|手机|电话|订单|[^\u4e00-\u9fff]|$)"
)
_ANSWER_BREAK = re.compile(r"[,;!?。、/\n]|(?<!\b\w)(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bMrs)\.| - | and | here\b")
_ANSWER_LEAD = re.compile(
    r"(?:\s|(?i:sure|yes|yeah|ok|okay|oh|hi|hello|of course|it's|its|it is|that's|this is|i'm|im|i am|under"
    r"|(?:the |my )?name(?:'s| is)?|call me|(?:mrs?|ms|dr)\.?)(?![\w'])|好的|嗯|你好|您好|免贵|我?[叫是姓]|就是)*+"
)
_ANSWER = re.compile(rf"{_WORD}(?: {_WORD}\.?){{0,4}}")
_ANSWER_ZH = re.compile(
    rf"(?!{any_of(lexicon.NOT_NAMES_ZH)})({_SURNAME}(?:(?![{lexicon.NOT_IN_NAMES_ZH}])[\u4e00-\u9fff]){{0,2}}?)"
    r"(?=先生|女士|小姐|手机|电话|订单|地址|就[行好]|[^\u4e00-\u9fff]|$)"
)
# A longer reply is more than an answer.
MAX_ANSWER = 200
_MAX_NAME_WORDS = 5


def names(passage: Passage) -> Iterator[Mention]:
    """The name that the writer gives as their own."""
    text = passage.text
    for match in _NAME.finditer(text):
        if name := _leading_name(match["name"], sure=bool(match["sure"])):
            yield _name(text, name, match.start("name"))
    for match in _NAME_ZH.finditer(text):
        yield _name(text, match[1], match.start(1))


def bare_name(passage: Passage, others: Sequence[Mention]) -> Iterator[Mention]:
    """The name in a reply to "what is your name?". `others` are the reply's other values."""
    text = passage.text
    for other in others:
        text = text[: other.start] + "\n" * (other.end - other.start) + text[other.end :]
    start = 0
    pieces = _ANSWER_BREAK.split(text)
    # One word before a sentence is an opener, as in "Basically, I want to change my flight".
    has_sentence = any(len(piece.split()) > _MAX_NAME_WORDS for piece in pieces)
    for piece in pieces:
        start = text.index(piece, start)
        lead = _ANSWER_LEAD.match(piece)
        skipped = lead.end() if lead else 0
        answer = piece[skipped:].rstrip()
        if not text.startswith("?", start + len(piece)):
            name = match[1] if (match := _ANSWER_ZH.match(answer)) else answer if _is_name(answer) else ""
            if name and (match or skipped > 1 or " " in name or not has_sentence):
                yield _name(passage.text, name, start + skipped)
        start += len(piece)


def _is_name(answer: str) -> bool:
    if len(answer) < 2 or not _ANSWER.fullmatch(answer):
        return False
    words = [word for word in answer.split(" ") if word not in lexicon.NAME_PARTICLES]
    # "Dana Whitfield" and "dana whitfield" are names, but "Changed jobs" is a sentence.
    if not (all(word[0].isupper() for word in words) or (answer.islower() and len(words) <= 3)):
        return False
    common = [word for word in words if word.lower() in lexicon.NOT_ANSWERS or word.lower() in lexicon.KEY_OF]
    # Capitals outweigh one common word, as in "Minh Do".
    return bool(words) and (
        not common or (len(common) == 1 < len(words) and answer.istitle() and common[0] != words[0])
    )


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
