"""Matches a session's guards against a draft, whatever its width and spacing."""

import re
from collections.abc import Iterator
from contextlib import suppress

from keepline_service.errors import InvalidError
from keepline_service.facts.passage import Passage, Span, narrow
from keepline_service.facts.patterns import compiled
from keepline_service.model import Guard

_MAX_MATCHES = 200
_HAN = "\u3400-\u9fff"
_INVISIBLE = (
    r"\xad\u034f\u061c\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e0fff"
)
# Invisible characters, emphasis, spaces beside a Chinese character, and all but the first of a run of spaces.
# A space between two digits stays, so that no new number appears.
_PADDING = re.compile(rf"[{_INVISIBLE}*]++|(?<=[{_HAN} ])[ \t]++|[ \t]++(?=[{_HAN}])")
_SPACE_IN_PATTERN = re.compile(rf"(?<=[{_HAN}]) (?![*+?{{])|(?<!\\) (?=[{_HAN}])")
_WIDE = re.compile("[\uff01-\uff5e￥]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def violations(draft: Passage, guard: Guard) -> list[Span]:
    """Where the guard's pattern matches, outside the sentences that its `unless` excuses."""
    limit = compiled(guard.pattern, ignore_case=True).affordable(draft.raw, _MAX_MATCHES)
    spans = sorted(set(_matches(guard.pattern, draft.raw, limit)))
    # Matches past the limit go unread, so excusing the first ones could let a later one through.
    unless = guard.unless if len(spans) < limit else ""
    found: list[Span] = []
    for start, end in spans:
        if found and start < found[-1][1]:
            continue
        left, right = draft.sentence_at(start, end)
        if not unless or not any(_matches(unless, draft.raw[left:right].strip(), _MAX_MATCHES)):
            found.append((start, end))
    return found


def _matches(source: str, raw: str, limit: int) -> Iterator[Span]:
    pattern = compiled(source, ignore_case=True)
    text = narrow(raw)
    yield from pattern.spans(text, limit)
    # Full-width digits would pass for `\D`, so only a full-width pattern sees the text as written.
    if text != raw and not source.isascii() and narrow(source) != source:
        yield from pattern.spans(_SURROGATE.sub("\n", raw), limit)
    plain = _SPACE_IN_PATTERN.sub("", _WIDE.sub(lambda wide: re.escape(narrow(wide[0])), source))
    if plain == source and not _PADDING.search(text):
        return
    with suppress(InvalidError):
        pattern = compiled(plain, ignore_case=True)
    if spans := list(pattern.spans(_PADDING.sub("", text), limit)):
        offsets = _unpadded_offsets(text)
        yield from ((offsets[start], offsets[end - 1] + 1) for start, end in spans)


def _unpadded_offsets(text: str) -> list[int]:
    """Where in `text` each character stands that is not padding."""
    offsets: list[int] = []
    position = 0
    for padding in _PADDING.finditer(text):
        offsets += range(position, padding.start())
        position = padding.end()
    offsets += range(position, len(text))
    return offsets
