"""What the assembler is given, and what one build hands on to the next."""

from dataclasses import dataclass

from msgspec import Struct

from keepline_service.context.blocks import Line
from keepline_service.context.report import Omission
from keepline_service.model import Document, Fact, Message, Summary

# A view always holds so many of the latest messages, because the rules read a new one together with them.
EARLIER = 6


class Step(Struct, frozen=True, array_like=True):
    """Where the window starts and what the memory block holds. It is stored, so every replica agrees."""

    fingerprint: bytes
    # The log's last seq and last fact id when the step was taken.
    at_seq: int
    at_fact: int
    start: int = 1
    # Messages before `start` that stay: pins, the request behind a long tool loop, a late-answered call.
    keep: tuple[int, ...] = ()
    # The cap on the tool text of a unit, by the unit's seq.
    caps: dict[int, int] = {}
    lines: tuple[Line, ...] = ()
    # The block says that earlier messages are not shown.
    compressed: bool = False
    omissions: tuple[Omission, ...] = ()
    # Following the step needs no fact with a lower id.
    first_fact: int = 0
    # The facts from the user's other sessions that it chose among.
    knew: frozenset[tuple[int, int]] = frozenset()

    def summarises(self, seq: int) -> bool:
        """Whether a summary in the block may cover that message."""
        return any(line.zone == "summaries" and line.seq <= seq <= self.at_seq for line in self.lines)

    def is_outdated_by(self, shared: list[Fact]) -> bool:
        """Whether it shows a fact from another session that has since ended or gained later words."""
        if not self.knew:
            return False
        gone = set(self.knew).difference(*(fact.refs for fact in shared))
        return self.shows(gone | {fact.ref for fact in shared if fact.later and not self.knew.issuperset(fact.refs)})

    def shows(self, facts: set[tuple[int, int]]) -> bool:
        return any(fact in facts for line in self.lines for fact in line.facts)


class Recall(Struct, frozen=True, array_like=True):
    """What was fetched for one user message, best first. It is stored, so a tool loop does not change it."""

    user_seq: int
    fingerprint: bytes
    lines: tuple[Line, ...]
    # The question is about the past, so older messages and lesser facts make way.
    displaces: bool
    note: str


class Carry(Struct, frozen=True, array_like=True):
    # One for the session's settings, and one for each recent per-call override; the latest last.
    steps: tuple[Step, ...] = ()
    recall: Recall | None = None
    # For providers that bind reasoning to its prefix: the last prefix, and the first seq signed under it.
    prefix: bytes = b""
    reasoning_from: int = 0


class View(Struct):
    """The recent end of a session."""

    session_pk: int
    last_seq: int = 0
    last_turn: int = 0
    # The latest user message.
    user_seq: int = 0
    last_fact: int = 0
    history_tokens: int = 0
    consolidated_seq: int = 0
    # Every message from `floor` on, and older ones that pins or steps keep.
    floor: int = 1
    messages: list[Message] = []
    # The active facts from the steps' `first_fact` on.
    facts: list[Fact] = []
    # Facts that follow the user from other sessions.
    shared: list[Fact] = []
    documents: list[Document] = []
    carry: Carry = Carry()


@dataclass(slots=True)
class Archive:
    """The wider read that a step needs."""

    # Enough to fill the budget; complete from `floor` on.
    floor: int
    messages: list[Message]
    # The best few of each rank, and the ranks that have more.
    facts: list[Fact]
    partial_ranks: set[int]
    # Newest first.
    summaries: list[Summary]
    # A model is extracting, so messages past the watermark are not covered by facts yet.
    awaits_model: bool = False
