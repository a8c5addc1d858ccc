"""Text prepared for matching, with offsets that still point into what was written."""

import re
from collections.abc import Iterator

from msgspec import Struct

from keepline_service.model import NOBODY, Subject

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
_WIDE = re.compile(f"[{''.join(map(chr, _NARROW))}]")
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "apt", "ref", "tel", "approx", r"e\.g", r"i\.e", r"[ap]\.m")
_SENTENCE_END = re.compile(
    r"[.!?。\n](?:(?<=[。\n])|(?<=[!?])[!?]*+(?![a-z]++=)|(?<=\.)(?!\S)(?!(?<=no\.) [a-z#]{0,4}\d)"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    + ")"
)
_CLAUSE_END = re.compile("[,;]| and | but ")
_CUT_WORD = re.compile(r"[!-~]{0,200}")


def narrow(text: str) -> str:
    if text.isascii():
        return text.replace("\0", "\n")
    # A text has few distinct ones, and this is many times faster than `str.translate`.
    for wide in set(_WIDE.findall(text)):
        text = text.replace(wide, chr(_NARROW[ord(wide)]))
    return text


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

    def clause_at(self, start: int, end: int) -> Span:
        """The part of its sentence that a span stands in, between commas and "and"s."""
        left, right = self.sentence_at(start, end)
        for stop in _CLAUSE_END.finditer(self.low, left, right):
            if stop.end() <= start:
                left = stop.end()
            elif stop.start() >= end:
                return self.trim(left, stop.start())
        return self.trim(left, right)

    def trim(self, start: int, end: int) -> Span:
        """The span without white space, commas and list bullets at its ends."""
        piece = self.text[start:end].rstrip()
        end = start + len(piece)
        return end - len(piece.lstrip().lstrip(",;").lstrip().removeprefix("- ").removeprefix("* ")), end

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
    subject: Subject = NOBODY
    corrects: str = ""
