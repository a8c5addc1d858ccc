"""What the classifier sees of a sentence. Training and serving share this, so a change needs `make classifier`."""

import re
from collections.abc import Sequence
from itertools import repeat

# Of a longer sentence, the start says what it does.
_MAX_CHARS = 400
# The last letters of a word show its inflection, even when the word is unknown or mistyped.
_ENDING = 3

# Every vocabulary starts with these, in this order.
NOTHING, UNKNOWN = 0, 1
RESERVED = ["<nothing>", "<unknown>"]

_DAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
_LETTER = "[a-zA-Z\u00c0-\u024f]"
_SIGN = "[$€£¥₹₩]"
_CURRENCY = "usd|eur|gbp|cny|rmb|jpy|inr|cad|aud|chf|hkd|sgd"
_NUMERALS = "一二两三四五六七八九十"
_UNIT = "元|块钱?|[美欧日港]元|英镑|美金|港币|人民币"
# Values are known by their sort alone, so that swapping a sum, a day or a name changes no verdict.
_TOKEN = re.compile(
    rf"""\ *+(?:
      # The commonest tokens come first, for speed: a plain word, and a Chinese character that starts no value.
      (?!{_CURRENCY}|[a-z]{{3,6}}day|{_MONTH})
      ([a-z]++(?![^ ,?])|(?![周星礼{_NUMERALS}])[\u4e00-\u9fff])
    | (?P<money>(?:[A-Z]{{0,2}}{_SIGN}|(?i:{_CURRENCY}))\ ?\d++(?:[.,]\d++)*+k?
        | \d++(?:[.,]\d++)*+\ ?(?:{_SIGN}|{_UNIT}|(?i:(?:dollar|euro|pound|buck|rupee)s?|quid|yuan|yen|{_CURRENCY})\b)
        | (?!一块(?!钱))[{_NUMERALS}][零百千万{_NUMERALS}]{{0,8}}+(?:{_UNIT}))
    | (?P<email>[\w.+-]{{1,64}}+@[a-zA-Z0-9.-]++)
    | (?P<code>`[^`]{{1,80}}+`|/?[a-zA-Z_][a-zA-Z0-9]*+(?:[_/.][a-zA-Z_][a-zA-Z0-9]*+)++)
    | (?P<id>(?=[a-zA-Z-]{{0,8}}+\d(?:[ -]?\d){{3}})[a-zA-Z0-9]++(?:[ -]\d++|-[a-zA-Z0-9]++)*+)
    | (?P<number>\d++(?:[.,:]\d++)*+)
    | (?P<day>(?i:{_DAY}|{_MONTH})\b|(?:周|星期|礼拜)[一二三四五六日天])
    | (?P<name>(?<=[a-z,]\ )[A-Z][a-z\u00e0-\u024f]++(?:\ [A-Z][a-z\u00e0-\u024f]++)*+)
    | (?P<other>{_LETTER}+?(?=n't\b)|n't\b|'?{_LETTER}++|[^\s*"'\#>_-])
    )""",
    re.VERBOSE | re.ASCII,
)
# People write these both ways.
_SPELLED_OUT = {"n't": "not", "'ll": "will", "'ve": "have", "'m": "am", "'re": "are", "wo": "will", "ca": "can"}


def split(sentence: str, *, agent: bool) -> list[str]:
    """The speaker, the words and an end mark. A Chinese word is one character."""
    words = [token[1] or _word(token) for token in _TOKEN.finditer(sentence[:_MAX_CHARS].strip().rstrip(".。!"))]
    return ["<agent>" if agent else "<user>", *words, "<end>"]


def hints(words: Sequence[str]) -> list[str]:
    """A second clue to each word: an English word's ending, or a Chinese character with the one after it."""
    return [
        "-" + word[-_ENDING:] if word < "\u4e00" else word + after
        for word, after in zip(words, [*words[1:], ""], strict=True)
    ]


class Vocabulary:
    def __init__(self, entries: Sequence[str]) -> None:
        self._rows = dict(zip(entries, range(len(entries)), strict=True))

    def rows(self, words: Sequence[str]) -> list[int]:
        """The row of each word, and then the row of each word's hint."""
        return [*map(self._rows.get, words, repeat(UNKNOWN)), *map(self._rows.get, hints(words), repeat(NOTHING))]


def _word(token: re.Match[str]) -> str:
    if token.lastgroup != "other":
        return f"<{token.lastgroup}>"
    word = token["other"].lower()
    return _SPELLED_OUT.get(word, word)
