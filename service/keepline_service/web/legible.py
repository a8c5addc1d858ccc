"""Makes untrusted text safe to read: nothing in it hides, reorders its neighbours or runs on for ever."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from keepline_service.recall.analysis import is_unspaced, terms
from keepline_service.text import fold

# Controls, direction marks, zero-width characters and the tag block, which models read and people cannot.
# The two joiners are spared, since emoji and Persian need them.
_HIDDEN = re.compile(
    "\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
# An identifier or a word in Latin, Greek or Cyrillic letters, or else a run of any other script.
_WORD = re.compile(r"[0-9A-Za-zÀ-ԯ]+(?:[-_][0-9A-Za-z]+)*|[^\W0-9A-Za-zÀ-ԯ]+")


def visible(text: str) -> str:
    return _HIDDEN.sub(_stand_in, text)


def _stand_in(match: re.Match[str]) -> str:
    point = ord(match[0])
    return chr(0x2400 + point) if point < 0x20 else f"⟨U+{point:04X}⟩"


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    """The text as HTML, with the spans highlighted. They may overlap."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        start, end = max(start, done), min(end, len(text))
        if start < end:
            pieces += [escape(visible(text[done:start])), Markup("<mark>%s</mark>") % visible(text[start:end])]
            done = end
    return Markup().join([*pieces, visible(text[done:])])


def marked_words(text: str, query: str) -> Markup:
    """Marks what the search matched: words in any of their forms, and pairs of characters where there are no spaces."""
    wanted = set(terms(query))
    spans = [word.span() for word in _WORD.finditer(text) if not is_unspaced(word[0]) and wanted & set(terms(word[0]))]
    unspaced = set(filter(is_unspaced, wanted))
    spans += [(at, at + 2) for at in range(len(text) - 1) if fold(text[at : at + 2]) in unspaced]
    # One character says little beside a longer match.
    spans = spans or [(at, at + 1) for at, character in enumerate(text) if fold(character) in unspaced]
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return marked(text, joined)
