"""Cuts a tool result or a reply down for the context. Every cut names the `seq` that still holds the whole."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from json.encoder import encode_basestring as quote
from typing import Any

from keepline_service.context.blobs import without_blobs
from keepline_service.context.marks import encodable, free_key, origin_of
from keepline_service.context.outline import Outline, ends, parse
from keepline_service.text import codes

Count = Callable[[str], int]

# No search for the right length goes past this many characters a token.
_REACH = 12
# A result within this part of the limit is not worth another count.
_FULL_ENOUGH = 0.92
# Each new guess aims at this part of it, so that a small error still fits.
_AIM = 0.97
_REFINEMENTS = 4
_MARK_TOKENS = 16
# The first sample of a text has so many characters for each token of the limit, and some more.
_SAMPLE_CHARS_PER_TOKEN, _SAMPLE_SPARE_CHARS = 4, 64
# The end of a sample may split a word, which costs a few tokens that the whole does not.
_SPLIT_WORD_TOKENS = 8
_SHORTEST_ID = 6
_ID_SAMPLE_CHARS = 400
# Under this many tokens, a result's own small fields are worth more than a list of identifiers.
_ROOM_BEFORE_IDS = 50
_SCAN_BATCH = 1 << 14
_ESCAPE = re.compile(r"\\(?:u....|[nrtbf\\])")
_SENTENCE_END = re.compile(r"(?<!\d)[.!?:](?=\s)|[。！？\n]")
# Turns each byte that cannot be in an identifier into a space.
_WORD_BYTES = bytes(c if c < 128 and (chr(c).isalnum() or chr(c) in "_-") else ord(" ") for c in range(256))


def shorten(text: str, limit: int, seq: int, count: Count) -> str:
    """`text` in at most `limit` tokens, or the bare mark if even that is longer. JSON stays JSON."""
    text = encodable(text)
    limit = max(limit, 0)
    fits, density = _probe(text, limit, count)
    if fits:
        return text
    origin = origin_of(text, seq)
    try:
        value = parse(text)
    except RecursionError:
        # Too deep to read, so it travels as a string.
        value = (("json", text),) if text.lstrip().startswith("{") else [text]
    except ValueError:
        return _shorten_text(text, limit, origin, count, density, str)
    if isinstance(value, str):
        value = without_blobs(value, "[blob of {} chars]")
        return _shorten_text(value, limit, origin, count, density, lambda s: encodable(quote(s)))
    if not isinstance(value, list | tuple):
        return f'"[cut {origin}]"'

    outline = Outline(value, _REACH * max(limit, 1), seq)
    if outline.lossless and outline.length < len(text):
        compact = encodable(outline.write(outline.length))
        fits, density = _probe(compact, limit, count)
        if fits:
            return compact
    is_object = isinstance(value, tuple)
    key = free_key("_cut", {name for name, _ in value}) if is_object else ""
    ids = _Identifiers(_leaves(value), limit, count)

    def marked(members: str, note: str) -> str:
        members += "," if members else ""
        return f'{{{members}"{key}":"{note}"}}' if is_object else f'[{members}"[cut {note}]"]'

    def write(room: int) -> str:
        body = encodable(outline.write(room))
        return marked(body[1:-1], origin + ids.missing_from(_ESCAPE.sub(" ", body)))

    room = int((limit - ids.tokens) * density) - len(marked("", origin))
    return _search(write, room, outline.length, limit, count) or marked("", origin)


def opening_of(text: str, limit: int, seq: int, count: Count) -> str:
    """The start of a reply in about `limit` tokens, up to the end of a sentence if one is near, and a mark."""
    fits, density = _probe(text, limit, count)
    if fits:
        return text
    start = text[: int(limit * density)]
    word_end = start.rfind(" ") + 1 or len(start)
    stop = max((end.end() for end in _SENTENCE_END.finditer(start, len(start) // 2)), default=word_end)
    return f"{encodable(start[:stop]).rstrip()} […shortened {origin_of(text, seq)}]"


def _shorten_text(text: str, limit: int, origin: str, count: Count, density: float, wrap: Callable[[str], str]) -> str:
    ids = _Identifiers(_cut_at_spaces(text), limit, count)

    def write(room: int) -> str:
        head, tail = ends(text, room)
        return wrap(f"{head}\n[cut {origin}{ids.missing_from(f'{head} {tail}')}]\n{tail}")

    room = int((limit - ids.tokens - _MARK_TOKENS) * density)
    return _search(write, room, len(text), limit, count) or wrap(f"[cut {origin}]")


def _probe(text: str, limit: int, count: Count) -> tuple[bool, float]:
    """Whether `text` fits, and its characters a token, from no more of it than it takes to tell."""
    length = _SAMPLE_CHARS_PER_TOKEN * limit + _SAMPLE_SPARE_CHARS
    while True:
        sample = text[:length]
        tokens = count(sample)
        if length >= len(text) or tokens > limit + _SPLIT_WORD_TOKENS:
            return tokens <= limit, len(sample) / max(tokens, 1)
        length *= 2


def _search(write: Callable[[int], str], room: int, most: int, limit: int, count: Count) -> str:
    """The fullest `write(room)` found within `limit`, starting from a guess. Empty if none fits."""
    most = min(most, _REACH * limit)
    best, best_tokens = "", 0
    fitting, too_large = -1, most + 1
    attempts = 0
    while fitting + 1 < too_large:
        room = max(fitting + 1, min(room, too_large - 1))
        text = write(room)
        tokens = count(text)
        attempts += 1
        if tokens > limit:
            too_large = room
        else:
            fitting = room
            if tokens >= best_tokens:
                best, best_tokens = text, tokens
        if best and (best_tokens >= _FULL_ENOUGH * limit or attempts > _REFINEMENTS):
            break
        room += math.floor((_AIM * limit - tokens) * len(text) / max(tokens, 1))
        if attempts > _REFINEMENTS:
            room = min(room, too_large // 2)
        elif attempts > 1 and best and too_large <= most:
            # Length moves in steps of whole items, which can make the estimate swing from side to side.
            room = (fitting + too_large) // 2
    return best


class _Identifiers:
    """The identifiers of a result, read only as far as a mark could list them."""

    def __init__(self, pieces: Iterable[str], limit: int, count: Count) -> None:
        allowance = min(limit // 3, limit - _ROOM_BEFORE_IDS)
        self._found: dict[str, None] = {}
        # The characters that the list may take, and a guess at its cost.
        self._room = self.tokens = 0
        if allowance <= 0:
            return
        for batch in _batches(pieces):
            words = [word for word in dict.fromkeys(_code_like(batch)) if len(word) >= _SHORTEST_ID]
            self._found.update(dict.fromkeys(codes(" ".join(words))))
            # An identifier takes two tokens or more, so this many outlast both the body and the list.
            if len(self._found) > limit:
                break
        if sample := " ".join(self._found)[: min(2 * allowance, _ID_SAMPLE_CHARS)]:
            density = len(sample) / max(count(sample), 1)
            self._room = int(allowance * density)
            self.tokens = min(allowance, int(sum(len(code) + 1 for code in self._found) / density))

    def missing_from(self, kept: str) -> str:
        if not self._found:
            return ""
        shown = {word.strip("_-") for word in _words(kept)}
        listed, room = [], self._room
        for code in self._found:
            if code not in shown:
                room -= len(code) + 1
                if room < 0:
                    listed.append("…")
                    break
                listed.append(code)
        return "; ids cut: " + " ".join(listed) if listed and listed != ["…"] else ""


def _cut_at_spaces(text: str) -> Iterator[str]:
    start = 0
    while (end := text.find(" ", start + _SCAN_BATCH)) > 0:
        yield text[start:end]
        start = end
    yield text[start:]


def _words(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_WORD_BYTES).decode().split()


def _code_like(text: str) -> Iterator[str]:
    """The words that are not all letters. Most of prose is, and is dropped before it is hashed."""
    return filterfalse(str.isalpha, _words(text))


def _batches(pieces: Iterable[str]) -> Iterator[str]:
    """Joins many short strings, without their blobs, so that they are scanned together."""
    batch, length = [], 0
    for piece in pieces:
        batch.append(without_blobs(piece, " "))
        length += len(piece)
        if length > _SCAN_BATCH:
            yield " ".join(batch)
            batch, length = [], 0
    yield " ".join(batch)


def _leaves(value: Any) -> Iterator[str]:
    """Keys, strings and whole numbers, in the order of the source."""
    pending = [iter(value)]
    while pending:
        for item in pending[-1]:
            kind = type(item)
            if kind is str:
                if len(item) >= _SHORTEST_ID:
                    yield item
            elif kind is bytes:
                if len(item) >= _SHORTEST_ID and item.isdigit():
                    yield item.decode()
            elif kind is tuple or kind is list:
                pending.append(iter(item))
                break
        else:
            pending.pop()
