"""JSON values that know their own text and line, so that messages keep their bytes and errors name a place."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from keepline_service.cli.terminal import CommandError

_decode = json.JSONDecoder().raw_decode
# Files that were joined with `cat` have byte-order marks in the middle.
_BLANK = re.compile(r"[\s\ufeff]*")
_PUNCTUATION = re.compile(r"[\s,:]*")
# On each side of a syntax error.
_QUOTED_CHARS = 20


@dataclass(slots=True)
class Located:
    file: str
    document: str
    start: int
    end: int
    value: Any
    is_rewritten: bool = False

    @property
    def text(self) -> str:
        if self.is_rewritten:
            return json.dumps(self.value, ensure_ascii=False)
        return self.document[self.start : self.end]

    def rewritten(self, value: Any) -> "Located":
        """Another value, whose faults are blamed on this place."""
        return replace(self, value=value, is_rewritten=True)

    def error(self, problem: object) -> CommandError:
        line = self.document.count("\n", 0, self.start) + 1
        column = self.start - self.document.rfind("\n", 0, self.start)
        return CommandError(f"{self.file}, line {line}, column {column}: {problem}")

    def items(self) -> Iterator["Located"]:
        """The elements of an array; of an object, its keys and values in turn."""
        at = self.start + 1
        while (at := _after(_PUNCTUATION, self.document, at)) < self.end - 1:
            value, end = _decode(self.document, at)
            yield Located(self.file, self.document, at, end, value)
            at = end

    def members(self) -> dict[str, "Located"]:
        """An object's members, without those that are null."""
        items = self.items()
        return {key.value: item for key, item in zip(items, items, strict=True) if item.value is not None}


def values(document: str, file: str) -> Iterator[Located]:
    """The JSON values that follow one another in a file, each on one line or on many."""
    at = 0
    while (at := _after(_BLANK, document, at)) < len(document):
        found = Located(file, document, at, at, None)
        try:
            found.value, found.end = _decode(document, at)
        except json.JSONDecodeError as error:
            # A line that was cut short is noticed only where the next one starts, or at the end of the file.
            last = len(document[: error.pos].rstrip())
            cut_short = "\n" in document[last : error.pos] and "\n" not in document[at:last] and last > at + 1
            found.start = last if cut_short else error.pos
            near = document[max(found.start - _QUOTED_CHARS, at) : found.start + _QUOTED_CHARS]
            cause = error.msg.removesuffix(" at").lower()
            raise found.error(f"this is not valid JSON near “{' '.join(near.split())}”: {cause}") from None
        except (RecursionError, ValueError):
            raise found.error("this JSON nests too deeply, or has a number that is too long") from None
        yield found
        at = found.end


def _after(pattern: re.Pattern[str], document: str, at: int) -> int:
    match = pattern.match(document, at)
    return match.end() if match else at
