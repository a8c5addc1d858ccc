"""What a build says about itself."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from keepline_service.model import Mode, ProfileName

Subject = Literal[
    "messages",
    "tool_result",
    "tool_call",
    "provider_content",
    "facts",
    "summaries",
    "ledger",
    "documents",
    "state",
    "recall",
]
Effect = Literal["left_out", "shortened", "stand_in"]

_SINGLE_MESSAGES = ("tool_result", "tool_call", "provider_content")

NO_ROOM = "no room in the budget"
KEPT_FREE = "newer or more important content took the room, and part of the budget is kept for the coming messages"


class Omission(Struct, frozen=True):
    subject: Subject
    effect: Effect
    reason: str
    first_seq: int = 0
    last_seq: int = 0
    count: int = 1
    ids: tuple[str, ...] = ()
    # Exactly which messages, when it is not all of those in the range.
    seqs: tuple[int, ...] = ()


class Zones(Struct, frozen=True):
    pinned: int = 0
    tools: int = 0
    facts: int = 0
    summaries: int = 0
    window: int = 0
    recall: int = 0
    documents: int = 0
    state: int = 0
    framing: int = 0
    ledger: int = 0

    @property
    def total(self) -> int:
        return sum(structs.astuple(self))


class Report(Struct, frozen=True):
    """The fields are documented in the proto. It holds no conversation text."""

    budget: int
    mode: Mode
    mode_reason: str
    profile: ProfileName
    estimated: bool
    tokens: Zones
    omissions: list[Omission]
    uncovered_messages: int
    stable_prefix_tokens: int
    stepped: bool
    window_start_seq: int
    last_seq: int
    history_tokens: int
    recall: str
    recalled_seqs: list[int]
    fact_ids: list[int]
    document_ids: list[str]
    template: str = ""
    template_version: int = 0


def condense(omissions: Iterable[Omission]) -> list[Omission]:
    """Makes one entry of the notes on single messages that have the same cause, so that a report stays small.

    Messages that are left out stay exact ranges.
    """
    by_cause: dict[object, list[Omission]] = {}
    for position, one in enumerate(omissions):
        is_a_range = one.subject not in _SINGLE_MESSAGES and (one.subject != "messages" or one.effect == "left_out")
        by_cause.setdefault(position if is_a_range else (one.subject, one.effect, one.reason), []).append(one)
    return [some[0] if len(some) == 1 else _joined(some) for some in by_cause.values()]


def _joined(notes: list[Omission]) -> Omission:
    seqs = sorted({note.first_seq for note in notes})
    has_gaps = len(seqs) <= seqs[-1] - seqs[0]
    exactly = tuple(seqs) if has_gaps else ()
    return structs.replace(notes[0], first_seq=seqs[0], last_seq=seqs[-1], count=len(notes), seqs=exactly)


def ranges_without(ranges: Iterable[tuple[int, int]], seqs: Iterable[int]) -> list[tuple[int, int]]:
    """What is left of ordered ranges of seqs when some are taken out."""
    taken = sorted(seqs)
    left = []
    for first, last in ranges:
        for seq in [*taken[bisect_left(taken, first) : bisect_right(taken, last)], last + 1]:
            if seq > first:
                left.append((first, seq - 1))
            first = seq + 1
    return left
