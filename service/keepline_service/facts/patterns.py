"""A session's own keywords and patterns. They run on RE2, so that none can hang the server."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

import re2

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.facts import lexicon
from keepline_service.facts.passage import MAX_QUOTE, Mention, Passage, Span, narrow
from keepline_service.model import FactRule, Guard

MAX_PATTERN = 2000
MAX_MATCHES = 50
# Instructions times characters, for all searches of one pattern in one text. At the worst that is some seconds.
_MAX_WORK = 4 * 10**9

_VALUE_AFTER_KEYWORD = re.compile(
    r"(?:[ :=#*\"'是为]|(?:number|no\.?|id|code|is|was)\b|编号|号码?|码){0,8}+"
    r"([A-Za-z0-9]++(?:[_-][A-Za-z0-9]++)*+(?:(?<=\d)(?: \d{3,}+\b)+)?)",
    re.ASCII | re.IGNORECASE,
)
# No keyword begins inside a word, so a long word is passed over in one step.
_REST_OF_WORD = re.compile(rf"(?:(?!{lexicon.CJK.pattern})[^\W\d_])++")


class Pattern:
    def __init__(self, source: str, *, ignore_case: bool) -> None:
        options = re2.Options()
        options.log_errors = False
        options.case_sensitive = not ignore_case
        options.max_mem = 1 << 20
        self._compiled = re2.compile(source, options)
        self.size: int = self._compiled.programsize

    def affordable(self, text: str, searches: int) -> int:
        """How many of the searches to make. One is linear, but each may read to the end of the text."""
        return max(1, min(searches, _MAX_WORK // (self.size * len(text) + 1)))

    def matches(self, text: str) -> bool:
        return self._compiled.search(text) is not None

    def spans(self, text: str, limit: int, *, prefer_group: bool = False) -> Iterator[Span]:
        """Those of the first `limit` matches that are not empty. `text` must hold no lone surrogate."""
        group = 1 if prefer_group and self._compiled.groups else 0
        for match in islice(self._compiled.finditer(text), limit):
            start, end = match.span(group)
            if start < end:
                yield start, end


@lru_cache(maxsize=512)
def compiled(source: str, *, ignore_case: bool = False) -> Pattern:
    if len(source) > MAX_PATTERN:
        raise InvalidError(f"the pattern {source[:40]!r}… is longer than {MAX_PATTERN} characters")
    if r"\C" in source.replace(r"\\", ""):
        raise InvalidError(f"the pattern {source!r} uses \\C, which can match half a character; use a dot")
    try:
        return Pattern(source, ignore_case=ignore_case)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InvalidError(
            f"the pattern {source!r} is not valid RE2, which has no lookaround or backreferences: {reason}"
        ) from None


def validate(custom: Sequence[FactRule], guards: Sequence[Guard]) -> None:
    """Raises `InvalidError` for the first rule or guard that cannot work, or that takes them past a limit."""
    keywords = [keyword for rule in custom for keyword in rule.keywords]
    limits.at_most(len(keywords), limits.KEYWORDS, "keywords in fact_rules")
    limits.at_most(max(map(len, keywords), default=0), limits.KEYWORD_CHARS, "characters in a keyword")
    size = 0
    for index, rule in enumerate(custom):
        where = f"fact_rules[{index}]"
        if not rule.key.strip() or not rule.key.isprintable() or len(rule.key) > 64:
            raise InvalidError(f"{where}: give a key of 1 to 64 printable characters")
        if not rule.pattern and not rule.keywords:
            raise InvalidError(f"{where}: give keywords or a pattern")
        if not all(keyword.strip() and keyword.isprintable() for keyword in rule.keywords):
            raise InvalidError(f"{where}: a keyword is blank or holds a control character")
        if rule.pattern:
            size += _require(f"{where}.pattern", rule.pattern, ignore_case=False)
            limits.at_most(size, limits.PATTERN_SIZE, "RE2 instructions in fact_rules")
    size = 0
    for index, guard in enumerate(guards):
        size += _require(f"guards[{index}].pattern", guard.pattern, ignore_case=True)
        if guard.unless:
            size += _require(f"guards[{index}].unless", guard.unless, ignore_case=True)
        limits.at_most(size, limits.PATTERN_SIZE, "RE2 instructions in guards")


def custom_mentions(passage: Passage, rule: FactRule) -> Iterator[Mention]:
    """What a rule finds: the pattern's first group or whole match, and the code after a keyword.

    For kinds other than `entity`, a keyword marks the sentence that holds it.
    """
    spans: list[Span] = []
    if rule.pattern:
        pattern = compiled(rule.pattern)
        spans += pattern.spans(passage.text, pattern.affordable(passage.text, MAX_MATCHES), prefer_group=True)
    for keyword in filter(passage.low.__contains__, _folded(rule.keywords)):
        for start, end in islice(_occurrences(passage.low, keyword), MAX_MATCHES):
            if rule.kind != "entity":
                spans.append((start, end))
            elif (value := _VALUE_AFTER_KEYWORD.match(passage.text, end)) and (
                any(map(str.isdigit, value[1])) or (value[1].isupper() and len(value[1]) > 2)
            ):
                spans.append(value.span(1))
    for start, end in spans:
        text = passage.text[start:end]
        # A line break may stand for a NUL.
        if end - start <= MAX_QUOTE and text.strip() and "\n" not in text:
            yield Mention(rule.key, text, start, end)


@lru_cache(maxsize=512)
def _folded(keywords: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(narrow(keyword).lower() for keyword in keywords))


def _occurrences(low: str, keyword: str) -> Iterator[Span]:
    start = low.find(keyword)
    while keyword and start >= 0:
        end = start + len(keyword)
        if not _one_word(low[start - 1 : start] + keyword[0]) and not _one_word(low[end - 1 : end + 1]):
            yield start, end
        elif rest := _REST_OF_WORD.match(low, start):
            end = max(end, rest.end())
        start = low.find(keyword, end)


def _one_word(pair: str) -> bool:
    return len(pair) == 2 and pair.isalpha() and not lexicon.CJK.search(pair)


def _require(where: str, source: str, *, ignore_case: bool) -> int:
    """The size of a pattern that is fit for use."""
    try:
        pattern = compiled(source, ignore_case=ignore_case)
    except InvalidError as error:
        raise InvalidError(f"{where}: {error}") from None
    if pattern.matches(""):
        raise InvalidError(f"{where}: the pattern {source!r} matches empty text; make it require something")
    return pattern.size
