"""Makes untrusted text safe to read: nothing in it hides, reorders its neighbours or runs on for ever."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

# Controls, direction marks, zero-width characters and the tag block, which models read and people cannot.
# The two joiners are spared, since emoji and Persian need them.
_HIDDEN = re.compile(
    "\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    return _HIDDEN.sub(_stand_in, text)


def _stand_in(match: re.Match[str]) -> str:
    point = ord(match[0])
    return chr(0x2400 + point) if point < 0x20 else f"⟨U+{point:04X}⟩"


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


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
    words = sorted(set(re.findall(r"\w+(?:-\w+)*", query)), key=len, reverse=True)[:20]
    # An ASCII word is marked where a word starts; other scripts may have no spaces to go by.
    pattern = "|".join([("(?<![a-z])" if word.isascii() else "") + re.escape(word) for word in words])
    return marked(text, [match.span() for match in re.finditer(pattern, text, re.I)] if words else [])
