"""What a tool is given, and how it fits its answer."""

from collections.abc import Iterable
from dataclasses import dataclass

from keepline_service.context import blocks
from keepline_service.memory import listing
from keepline_service.memory.core import Memory
from keepline_service.memory.listing import ListedFact
from keepline_service.model import Ref
from keepline_service.store.database import Row

# The least text worth showing of one message.
EXCERPT_CHARS = 160
_FACTS_PER_PAGE = 1000
# Texts are cut by so many more characters at a time until they fit.
_CAP_STEP = 10


class MistakeError(Exception):
    """The model asked for something that cannot be done. The message tells it what to change."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The one session that a tool may use. `room` is the characters that its answer has after the first line."""

    memory: Memory
    ref: Ref
    session: Row
    room: int

    async def facts(self, *, history: bool) -> list[ListedFact]:
        """With those that follow the user from other sessions."""
        found: list[ListedFact] = []
        while True:
            after = found[-1].fact.ref if found else (0, 0)
            page = await listing.page(self.memory, self.ref, after, _FACTS_PER_PAGE, history=history, own_only=False)
            found += page
            if len(page) < _FACTS_PER_PAGE:
                return found


def best_matches(facts: list[ListedFact], query: str) -> list[ListedFact]:
    """Those that have the most of the query's words: active ones first, and then the newest."""
    words = set(query.casefold().replace("_", " ").strip("«»\"' ").split())

    def matched(listed: ListedFact) -> int:
        fact = listed.fact
        text = f"{fact.kind} {fact.key} {fact.value} {fact.subject.text} {fact.quote} {listed.later_words}".casefold()
        return sum(len(word) for word in words if word in text)

    scores = list(map(matched, facts))
    best = max(scores, default=0)
    found = [listed for listed, score in zip(facts, scores, strict=True) if score == best > 0]
    found.reverse()
    return sorted(found, key=lambda listed: listed.fact.status != "active")


def fit(entries: list[tuple[str, str]], room: int, least: int = EXCERPT_CHARS) -> list[str]:
    """A line for each of the first (heading, text) entries. Long texts share what the short ones leave."""

    def cost(shown: Iterable[tuple[str, str]], cap: int) -> int:
        return sum(len(heading) + min(len(text), cap) + len(": «»\n") for heading, text in shown)

    while len(entries) > 1 and cost(entries, least) > room:
        entries = entries[:-1]
    cap = next((cap for cap in range(room, 0, -_CAP_STEP) if cost(entries, cap) <= room), 1)
    return [f"{heading}: {quote(text, cap)}" for heading, text in entries]


def quote(text: str, cap: int) -> str:
    """One line that cannot end its own quotation, as in the memory blocks."""
    short = text if len(text) <= cap else text[: cap - 1] + "…"
    return blocks.quote(short)
