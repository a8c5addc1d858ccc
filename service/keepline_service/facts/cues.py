"""Builds patterns from lists of words, and tries many patterns at once."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase

import re2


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
    """A pattern for any of the space-separated words, longest first."""
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)) + ")"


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
