"""What a build says about itself."""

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
    "documents",
    "state",
    "recall",
]
Effect = Literal["left_out", "shortened", "stand_in"]

NO_ROOM = "no room in the budget"
STEPPED_PAST = "no room at the last step, which leaves space for the window to grow"


class Omission(Struct, frozen=True):
    subject: Subject
    effect: Effect
    reason: str
    first_seq: int = 0
    last_seq: int = 0
    count: int = 1
    ids: tuple[str, ...] = ()


class Zones(Struct):
    pinned: int = 0
    tools: int = 0
    facts: int = 0
    summaries: int = 0
    window: int = 0
    recall: int = 0
    documents: int = 0
    state: int = 0
    framing: int = 0

    @property
    def total(self) -> int:
        return sum(structs.astuple(self))


class Report(Struct):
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


def condense(omissions: Iterable[Omission]) -> list[Omission]:
    """Makes one range of the omissions that have the same cause, so that a report stays small."""
    by_cause: dict[tuple[str, str, str], Omission] = {}
    for new in omissions:
        cause = (new.subject, new.effect, new.reason)
        if old := by_cause.get(cause):
            first, last = min(old.first_seq, new.first_seq), max(old.last_seq, new.last_seq)
            new = structs.replace(old, first_seq=first, last_seq=last, count=old.count + new.count)
        by_cause[cause] = new
    return list(by_cause.values())
