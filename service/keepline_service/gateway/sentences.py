"""Holds a streamed reply back until each sentence is whole and no guard matches it. Pure."""

from collections.abc import Sequence

from keepline_service.facts.guards import violations
from keepline_service.facts.passage import MAX_QUOTE, Passage
from keepline_service.model import Guard

# Enough to see the abbreviation before a full stop, or the number after "No.".
_CONTEXT_CHARS = 12
_STOPS = frozenset(".!?\n。！？")


class SentenceGate:
    """After a guard has matched, nothing more is released: the check of the whole reply decides."""

    def __init__(self, guards: Sequence[Guard]) -> None:
        self._guards = guards
        self._held: list[str] = []
        self._held_chars = 0
        # The ends of what is held and of what was released. A pattern may reach back into earlier sentences.
        self._held_end = self._released_end = ""
        self._suspect = False

    @property
    def held(self) -> str:
        return "".join(self._held)

    def add(self, text: str) -> int:
        """Returns how many of the held characters are whole sentences, for `release`."""
        self._held.append(text)
        self._held_chars += len(text)
        recent = self._held_end + text
        self._held_end = recent[-2 * _CONTEXT_CHARS :]
        if self._suspect or _STOPS.isdisjoint(recent):
            return 0
        # A stop at the very end may yet turn out to be the point in "3.5". One at the start was judged before.
        first = len(recent) - len(text) - _CONTEXT_CHARS
        ends = [end for _, end in Passage(recent).sentences() if first < end < len(recent)]
        return self._held_chars - (len(recent) - ends[-1]) if ends else 0

    def release(self, chars: int) -> str:
        """Those characters, or none if a guard matches. This runs the guards, which may take long."""
        held = self.held
        draft = Passage(self._released_end + held[:chars])
        self._suspect = any(violations(draft, guard) for guard in self._guards)
        if self._suspect:
            return ""
        rest = held[chars:]
        self._held, self._held_chars, self._held_end = [rest], len(rest), rest[-2 * _CONTEXT_CHARS :]
        self._released_end = draft.raw[-2 * MAX_QUOTE :]
        return held[:chars]
