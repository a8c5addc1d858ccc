"""Builds patterns from lists of words, and tries many patterns at once."""

from collections.abc import Mapping, Sequence

import re2


class Cues:
    """Named groups of RE2 patterns, all tried in one linear pass."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names = list(groups)
        options = re2.Options()
        # A ceiling on the cache of automaton states. With too little, it thrashes.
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
