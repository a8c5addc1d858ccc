"""Text prepared for matching, with offsets that still point into what was written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase

import re2
from msgspec import Struct

MAX_QUOTE = 300

Span = tuple[int, int]

# One character for one, unlike NFKC, so that offsets hold.
_NARROW = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **{ord(wide): ord(plain) for wide, plain in zip("\u3000\xa0’‘“”‐‑￥￡", "  ''\"\"--¥£", strict=True)},
    # The only letter that grows when lowered.
    ord("İ"): ord("I"),
    # Postgres takes no NUL and RE2 no lone surrogate. As line breaks they end a sentence, and any quote.
    **dict.fromkeys([0, *range(0xD800, 0xE000)], ord("\n")),
}
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "apt", "ref", "tel", "approx", r"e\.g", r"i\.e", r"[ap]\.m")
_SENTENCE_END = re.compile(
    r"[.!?。\n](?:(?<=[。\n])|(?<=[!?])[!?]*+(?![a-z]++=)|(?<=\.)(?!\S)(?!(?<=no\.) [a-z#]{0,4}\d)"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    + ")"
)
_CUT_WORD = re.compile(r"[!-~]{0,200}")


def narrow(text: str) -> str:
    return text.replace("\0", "\n") if text.isascii() else text.translate(_NARROW)


def head(text: str, limit: int) -> str:
    """About `limit` characters, never ending in half an identifier."""
    if len(text) <= limit:
        return text
    rest = _CUT_WORD.match(narrow(text[limit : limit + 200]))
    return text[: limit + (rest.end() if rest else 0)]


class Passage:
    """Three views of one text, all of one length: as written, at ASCII width, and lowered as well."""

    __slots__ = ("low", "raw", "text")

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.text = narrow(raw)
        self.low = self.text.lower()

    def sentences(self) -> Iterator[Span]:
        start = 0
        for stop in _SENTENCE_END.finditer(self.low):
            end = stop.end()
            if end - start > 1:
                yield start, end
            start = end
        if start < len(self.low):
            yield start, len(self.low)

    def sentence_at(self, start: int, end: int) -> Span:
        """The sentence around a span, as far as it reaches within `MAX_QUOTE` characters either way."""
        left = max(0, start - MAX_QUOTE)
        right = min(len(self.low), end + MAX_QUOTE)
        for stop in _SENTENCE_END.finditer(self.low, left, right):
            if stop.end() <= start:
                left = stop.end()
            elif stop.start() >= end:
                return left, stop.end()
        return left, right

    def trim(self, start: int, end: int) -> Span:
        """The span without white space and list bullets at its ends."""
        piece = self.text[start:end].rstrip()
        end = start + len(piece)
        return end - len(piece.lstrip().removeprefix("- ").removeprefix("* ")), end

    def quote(self, start: int, end: int) -> str:
        """The sentence around a span, as written. A long one keeps mostly what comes before, as labels do."""
        left, right = self.trim(*self.sentence_at(start, end))
        left, right = min(left, start), max(right, end)
        if right - left > MAX_QUOTE:
            room = max(0, MAX_QUOTE - (end - start))
            left = max(left, start - room * 2 // 3)
            right = min(right, max(end, left + MAX_QUOTE))
        return self.raw[left:right]


class Mention(Struct):
    """A value and where it stands in a passage."""

    key: str
    value: str
    start: int
    end: int
    about: str = ""
    corrects: str = ""


class Cues:
    """Named groups of RE2 patterns, all tried in one linear pass."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names = list(groups)
        options = re2.Options()
        # A ceiling on the cache of automaton states. The default is too small for the grammar, and thrashes.
        options.max_mem = 32 << 20
        self._set = re2.Set.SearchSet(options)
        for patterns in groups.values():
            self._set.Add("|".join(patterns))
        self._set.Compile()

    def __call__(self, text: str) -> set[str]:
        """The names of the groups that match somewhere in `text`, which must be narrowed."""
        hits = self._set.Match(text.encode())
        return {self._names[hit] for hit in hits} if hits else set()


def any_of(words: str) -> str:
    """A pattern for any of the space-separated words, longest first. `~` stands for a space within one."""
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)).replace("~", " ") + ")"


def other_than(words: str, *, ending: str = "") -> str:
    """A pattern for any lower-case word with that ending, except the space-separated ones.

    RE2 has no negative lookahead, so this spells out every way to stray from the words' common prefixes.
    The caller must say where the word starts and ends.
    """
    return _straying({word.removesuffix(ending) for word in words.split()} | {""}) + ending


def _straying(rests: set[str]) -> str:
    taken = sorted({rest[0] for rest in rests if rest})
    free = "".join(letter for letter in ascii_lowercase if letter not in taken)
    branches = [letter + _straying({rest[1:] for rest in rests if rest[:1] == letter}) for letter in taken]
    if free:
        branches.append(f"[{free}][a-z]*")
    return f"(?:{'|'.join(branches)})" + ("" if "" in rests else "?")
