"""What the classifier sees of a sentence. Training and serving share this, so a change needs `make classifier`."""

import re
from functools import lru_cache

# Of a longer sentence, the start says what it does.
_MAX_CHARS = 400
# The letters at each end of a word stand in for its stem and its inflection, and survive a typo at the other end.
_PREFIX, _SUFFIX = 4, 3

_DAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
_LETTER = "[a-zA-Z\u00c0-\u024f]"
# Values are known by their sort alone, so that swapping a sum, a day or a name changes no verdict.
_TOKEN = re.compile(
    rf"""(?P<money>[$€£¥]\ ?\d[\d,.]*+k?|\d[\d,.]*+\ ?(?:[$€£元]|块钱?|[美欧]元|(?:dollar|euro|pound|buck)s?\b|quid\b|yuan\b))
    | (?P<email>[\w.+-]{{1,64}}+@[a-zA-Z0-9.-]++)
    | (?P<code>`[^`]{{1,80}}+`|/?[a-zA-Z_][a-zA-Z0-9]*+(?:[_/.][a-zA-Z_][a-zA-Z0-9]*+)++)
    | (?P<id>(?=[a-zA-Z-]{{0,8}}+\d(?:[ -]?\d){{3}})[a-zA-Z0-9]++(?:[ -]\d++|-[a-zA-Z0-9]++)*+)
    | (?P<number>\d++(?:[.,:]\d++)*+)
    | (?P<day>(?i:{_DAY}|{_MONTH})\b|(?:周|星期|礼拜)[一二三四五六日天])
    | (?P<name>(?<=[a-z,]\ )[A-Z][a-z\u00e0-\u024f]++(?:\ [A-Z][a-z\u00e0-\u024f]++)*+)
    | {_LETTER}+?(?=n't\b)|n't\b|'?{_LETTER}++
    | [^\s*"'#>_-]""",
    re.VERBOSE | re.ASCII,
)
# People write these both ways.
_SPELLED_OUT = {"n't": "not", "'ll": "will", "'ve": "have", "'m": "am", "'re": "are", "wo": "will", "ca": "can"}


def features(sentence: str) -> set[str]:
    """Words, their beginnings and endings, and runs of words with and without a gap. A Chinese word is a character."""
    words = [
        f"<{token.lastgroup}>" if token.lastgroup else _SPELLED_OUT.get(word := token[0].lower(), word)
        for token in _TOKEN.finditer(sentence[:_MAX_CHARS].strip().rstrip(".。!"))
    ]
    padded = ["^", *words, "$"]
    return {
        *(piece for word in words for piece in _pieces(word)),
        *map(" ".join, zip(padded, padded[1:], strict=False)),
        *map(" ".join, zip(padded, padded[1:], padded[2:], strict=False)),
        *map(" _ ".join, zip(padded, padded[2:], strict=False)),
    }


@lru_cache(20_000)
def _pieces(word: str) -> tuple[str, ...]:
    if len(word) < _PREFIX or word[0] == "<":
        return (word,)
    return word, f"{word[:_PREFIX]}-", f"-{word[-_SUFFIX:]}"
