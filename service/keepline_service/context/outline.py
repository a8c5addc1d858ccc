"""A JSON value that can be written out at any length, and stays JSON."""

import json
import re
from json.encoder import encode_basestring as quote
from typing import Any

from msgspec import Struct

from keepline_service.context.blobs import BLOB_LENGTH, without_blobs

# A word as long as this is no identifier or key.
_LONG_WORD = 64
_WORD = re.compile(rf"[\w-]{{0,{_LONG_WORD}}}", re.A)
# Of a cut text's room. The rest goes to its tail.
_HEAD_PERCENT = 60
_VITAL_KEY = re.compile(r"(?i:status|state|summary|error|message|code|success|_projected|(?:\b|_)id$)|[a-z]Id$")

# Strings are cut down to this before any item or field is left out.
_LEAN_STRING = 120
# The length of a mark. A cut to less than this would save nothing.
_MARK = 32
# A scalar is not cut unless it is longer than this.
_SHORT_SCALAR = _MARK + 8
# The least that a field takes, as in `"a":1,`.
_FIELD_CHARS = 6
_MAX_DEPTH = 64


def parse(text: str) -> Any:
    """Reads objects as tuples of pairs and numbers as their bytes, so that no key or digit is lost.

    `NaN` and `Infinity`, which JSON lacks, become strings.
    """
    return json.loads(
        text,
        object_pairs_hook=tuple,
        parse_int=str.encode,
        parse_float=str.encode,
        parse_constant=str,
        strict=False,
    )


def ends(text: str, room: int) -> tuple[str, str]:
    """The head and tail of `text`. Half an identifier looks like a whole one, so none is split."""
    room = max(0, min(room, len(text) - 1))
    stop = room * _HEAD_PERCENT // 100
    start = len(text) - (room - stop)
    head, tail = text[:stop], text[start:]
    if _word_length(text[stop : stop + 1]):
        head = head[: stop - _word_length(head[-_LONG_WORD:][::-1])]
    if _word_length(text[start - 1 : start]):
        tail = tail[_word_length(tail) :]
    return head, tail


def _word_length(text: str) -> int:
    """The length of the word that opens `text`, or 0 if it is too long to be an identifier."""
    match = _WORD.match(text)
    return match.end() if match and match.end() < _LONG_WORD else 0


class _Node(Struct, gc=False):
    # Its length written whole, and with its long strings cut.
    full: int
    lean: int
    # A scalar's JSON, or a container's brackets.
    text: str
    # A string's own text, or a container's leading members.
    string: str = ""
    members: "list[_Node] | None" = None
    # The characters or members that it had in the source.
    total: int = 0
    # Its key and colon, in an object.
    label: str = ""


class Outline:
    """Measures a parsed value once, looking no further than `reach` characters of output could."""

    def __init__(self, value: Any, reach: int, seq: int) -> None:
        self._reach = reach
        self._seq = seq
        self._blob = f"[blob of {{}} chars, seq {seq}]"
        # Whether `write` can give back everything that the value holds.
        self.lossless = True
        self._root = self._measure(value, 0)
        self.length = self._root.full

    def write(self, room: int) -> str:
        """The value in about `room` characters."""
        return self._write(self._root, room)

    def _measure(self, value: Any, depth: int) -> _Node:
        kind = type(value)
        if kind is str:
            string = value
            if len(value) >= BLOB_LENGTH:
                string = without_blobs(value, self._blob)
                self.lossless &= string == value
            text = quote(string)
            return _Node(len(text), min(len(text), _LEAN_STRING), text, string, None, len(value))
        if kind is not list and kind is not tuple:
            text = value.decode() if kind is bytes else "null" if value is None else str(value).lower()
            if len(text) <= _LEAN_STRING:
                return _Node(len(text), len(text), text)
            return _Node(len(text), _MARK, text, total=len(text))
        members: list[_Node] = []
        full = lean = 1
        if depth < _MAX_DEPTH:
            for item in value if kind is list else self._fields_in_reach(value):
                if kind is tuple:
                    member = self._measure(item[1], depth + 1)
                    member.label = quote(item[0]) + ":"
                elif lean > self._reach:
                    break
                else:
                    member = self._measure(item, depth + 1)
                members.append(member)
                full += len(member.label) + member.full + 1
                lean += len(member.label) + member.lean + 1
        if len(members) < len(value):
            self.lossless = False
            full, lean = full + _MARK, lean + _MARK
        return _Node(max(2, full), max(2, lean), "[]" if kind is list else "{}", "", members, len(value))

    def _fields_in_reach(self, fields: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, Any], ...]:
        most = self._reach // _FIELD_CHARS
        if len(fields) <= 2 * most:
            return fields
        # A status may come after thousands of data keys, which tend to hold digits.
        late = [field for field in fields[most:-most] if field[0].replace("_", "").isalpha()]
        vital = [field for field in late if _VITAL_KEY.search(field[0])]
        return (*fields[:most], *vital[:most], *fields[-most:])

    def _write(self, node: _Node, room: int) -> str:
        if node.members is None:
            return node.text if node.full <= max(room, _SHORT_SCALAR) else self._cut_scalar(node, room)
        if node.full <= room:
            pieces = [member.label + self._write(member, room) for member in node.members]
        else:
            choose = _choose_items if node.text == "[]" else _choose_fields
            pieces = self._share(choose(node.members, room), room, node.total)
        if missing := node.total - len(pieces):
            mark = f"{missing} of {node.total} {'items' if node.text == '[]' else 'keys'} cut, seq {self._seq}"
            pieces.append(f'"[{mark}]"' if node.text == "[]" else f'"…":"{mark}"')
        return node.text[0] + ",".join(pieces) + node.text[1]

    def _share(self, chosen: list[tuple[_Node, int]], room: int, total: int) -> list[str]:
        """Gives each member its least room, and an equal part of the rest to those that want more."""
        spare = room - 1 - sum(len(member.label) + least + 1 for member, least in chosen)
        spare -= _MARK if len(chosen) < total else 0
        pieces = [""] * len(chosen)
        # What a modest member leaves over goes to the hungrier ones after it.
        order = sorted(range(len(chosen)), key=lambda i: chosen[i][0].full - chosen[i][1])
        for done, i in enumerate(order):
            member, least = chosen[i]
            text = self._write(member, least + max(0, spare) // (len(order) - done))
            spare -= len(text) - least
            pieces[i] = member.label + text
        return pieces

    def _cut_scalar(self, node: _Node, room: int) -> str:
        if not node.total:
            return node.text
        if not node.string:
            # Part of a number would be another number.
            return f'"[{node.total} digits cut, seq {self._seq}]"'
        # Escapes make the written string longer than the text.
        head, tail = ends(node.string, (room - _MARK) * len(node.string) // node.full)
        return quote(f"{head}[…cut from {node.total} chars, seq {self._seq}…]{tail}")


def _choose_items(items: list[_Node], room: int) -> list[tuple[_Node, int]]:
    """The leading items that fit with their small fields intact, each with the least room that it needs."""
    if sum(item.lean + 1 for item in items) >= room:
        room -= _MARK
    chosen: list[tuple[_Node, int]] = []
    for item in items:
        if item.lean + 2 > room:
            if room > (3 * _MARK if chosen else _MARK):
                chosen.append((item, room - 2))
            break
        chosen.append((item, item.lean))
        room -= item.lean + 1
    return chosen


def _choose_fields(fields: list[_Node], room: int) -> list[tuple[_Node, int]]:
    """The fields to keep, in their own order, each with the least room that it needs."""
    if sum(len(field.label) + field.lean + 1 for field in fields) < room:
        return [(field, field.lean) for field in fields]
    # A large container can shrink to its own small fields, or to a mark.
    least = [min(field.lean, _LEAN_STRING) for field in fields]
    if sum(least) + sum(len(field.label) + 1 for field in fields) < room:
        return list(zip(fields, least, strict=True))

    def rank(i: int) -> tuple[bool, int]:
        return not _VITAL_KEY.search(fields[i].label.removesuffix('":')[-_LONG_WORD:]), (
            len(fields[i].label) + least[i]
        ) // _MARK

    room -= _MARK
    kept = []
    for i in sorted(range(len(fields)), key=rank):
        left = room - len(fields[i].label) - 1
        if left > 2 * _MARK:
            least[i] = min(least[i], left)
        if least[i] <= left:
            kept.append(i)
            room = left - least[i]
    return [(fields[i], least[i]) for i in sorted(kept)]
