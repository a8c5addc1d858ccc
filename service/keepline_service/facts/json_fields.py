"""Reads the values of a JSON text together with their positions.

A parser would lose the positions that quotes need, and would refuse a text that is cut off or very deep.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import msgspec

_MAX_TOKENS = 20_000
_MAX_DEPTH = 32

# The closing quote is optional so that an unterminated string is read once, not once for each escape in it.
_STRING = r'"((?:[^"\\]++|\\.)*+)"?'
_TOKEN = re.compile(rf"(?:{_STRING}\s*+:\s*+)?(?:{_STRING}|([\w.+-]++|[\[\]{{}}]))", re.DOTALL)
_OPENS = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[\[\]{"\d-])')
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")


class Node:
    """An object or an array. One that is an element of an array takes the array's name."""

    __slots__ = ("depth", "is_array", "name", "parent")

    def __init__(self, written: str, parent: "Node | None", *, is_array: bool) -> None:
        self.name: str = snake_case(written) if written or not parent else parent.name
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.is_array = is_array


class Field(msgspec.Struct):
    """A value in `node`. One that opens an object or an array is empty; an array's elements have no name."""

    node: Node
    name: str
    value: str
    start: int
    end: int


def is_json(text: str) -> bool:
    return _OPENS.match(text) is not None


def fields(text: str) -> Iterator[Field]:
    """Names and values come as written, without their quotes."""
    node = Node("", None, is_array=False)
    depth = 0
    for token in islice(_TOKEN.finditer(text), _MAX_TOKENS):
        name, string, bare = token.groups()
        if bare == "{" or bare == "[":
            depth += 1
            if depth <= _MAX_DEPTH:
                if name:
                    yield Field(node, name, "", token.start(), token.end(1) + 1)
                node = Node(name or "", node, is_array=bare == "[")
        elif bare == "}" or bare == "]":
            if depth <= _MAX_DEPTH:
                node = node.parent or node
            depth = max(0, depth - 1)
        elif depth <= _MAX_DEPTH:
            yield Field(node, name or "", string or bare or "", *token.span())


def unescape(written: str) -> str:
    if "\\" not in written:
        return written
    try:
        return msgspec.json.decode(f'"{written}"', type=str)
    except (msgspec.DecodeError, UnicodeError):
        return ""


def snake_case(name: str) -> str:
    return _snake_case(name) if len(name) <= 80 else ""


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", unescape(name)).strip("_").lower()
