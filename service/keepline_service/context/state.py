"""The values that a build is given, and the state that it hands on to the next one."""

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context.blocks import Line
from keepline_service.context.ledger import Ledger
from keepline_service.context.report import Omission
from keepline_service.context.signing import Signing
from keepline_service.model import Document, Fact, FactRef, Message, Summary

# A tail always has so many of the latest messages, because the rules read a new one together with them.
EARLIER = 6
# So many configs, such as agents with prompts of their own, can each keep a checkpoint on one session.
MAX_AGENTS = 8


class Checkpoint(Struct, frozen=True, array_like=True):
    """Which old messages stay, and what the memory block says. Builds reuse it until the window outgrows the budget."""

    # Of the `BuildConfig` that it was taken for.
    fingerprint: bytes
    # The log's last seq and last fact id when it was taken.
    at_seq: int
    at_fact: int
    # The window has every message from `start` on, and the earlier ones in `keep`.
    start: int = 1
    keep: tuple[int, ...] = ()
    # The token limit of each exchange that is shortened, by the exchange's seq.
    limits: dict[int, int] = {}
    # The memory block.
    lines: tuple[Line, ...] = ()
    # In a long tool loop the block comes after this user message, so that the message stays in the provider's cache.
    block_after: int = 0
    # The block says that earlier messages are not shown.
    incomplete: bool = False
    # The facts, summaries and ledger lines that found no room.
    omissions: tuple[Omission, ...] = ()
    # Facts with a lower id are in the block or were passed over, so later builds need not read them.
    first_fact: int = 0
    # The facts from the user's other sessions that existed when it was taken.
    shared_facts: frozenset[FactRef] = frozenset()
    # When the history has this many tokens, it has grown by a whole budget since.
    outgrown_at: int = 0
    # `digest_of` those shared facts.
    shared_digest: int = 0

    def has_message(self, seq: int) -> bool:
        return seq >= self.start or seq in self.keep

    def shows(self, facts: set[FactRef]) -> bool:
        return any(fact in facts for line in self.lines for fact in line.facts)

    def may_summarise(self, seq: int) -> bool:
        return any(line.zone == "summaries" and line.seq <= seq <= self.at_seq for line in self.lines)

    def is_outdated_by(self, tail: "LogTail") -> bool:
        """Whether it shows a fact from another session that has since ended or gained later words."""
        if not self.shared_facts or self.shared_digest == tail.shared_digest:
            return False
        shared = tail.shared
        ended = set(self.shared_facts).difference(*(fact.refs for fact in shared))
        qualified = {fact.ref for fact in shared if fact.later and not self.shared_facts.issuperset(fact.refs)}
        return self.shows(ended | qualified)


class Recall(Struct, frozen=True, array_like=True):
    """The old messages fetched for one user message, best first. It is stored, so a tool loop does not change it."""

    user_seq: int
    fingerprint: bytes
    lines: tuple[Line, ...]
    # How it ran, for the report.
    note: str
    # With lines from other sessions, it holds only while the user's revision is this one.
    user_revision: int | None = None
    # A leaner checkpoint, for this turn only, when the usual one leaves the lines no room.
    checkpoint: Checkpoint | None = None


class BuildState(Struct, frozen=True, array_like=True):
    """It is stored with the session, so that every replica sends the same bytes."""

    # Checkpoints, recalls and signings each have at most one entry for a fingerprint, and the newest comes last.
    checkpoints: tuple[Checkpoint, ...] = ()
    recalls: tuple[Recall, ...] = ()
    ledger: Ledger = Ledger()
    signings: tuple[Signing, ...] = ()

    @property
    def in_use(self) -> tuple[Checkpoint, ...]:
        """Every checkpoint that a later build may follow."""
        return (*self.checkpoints, *(one.checkpoint for one in self.recalls if one.checkpoint))

    @property
    def quoted_sessions(self) -> set[int]:
        lines = [line for checkpoint in self.in_use for line in checkpoint.lines]
        lines += [line for recall in self.recalls for line in recall.lines]
        return {line.session_pk for line in lines if line.session_pk} | {pk for line in lines for pk, _ in line.facts}

    def checkpoint_for(self, fingerprint: bytes) -> Checkpoint | None:
        return next((one for one in self.checkpoints if one.fingerprint == fingerprint), None)

    def with_checkpoint(self, new: Checkpoint, history_tokens: int) -> "BuildState":
        """Each checkpoint keeps its messages in the tail, so another's goes once it is both old and outgrown."""
        others = [one for one in self.checkpoints if one.fingerprint != new.fingerprint]
        useful = [one for one in others if one.at_seq >= new.start or history_tokens < one.outgrown_at]
        return replace(self, checkpoints=(*useful, new)[-MAX_AGENTS:])

    def with_recall(self, fingerprint: bytes, user_seq: int, new: Recall | None) -> "BuildState":
        """Replaces one config's recall, and drops those of earlier turns."""
        others = tuple(one for one in self.recalls if one.fingerprint != fingerprint and one.user_seq == user_seq)
        return replace(self, recalls=(*others, new)[-MAX_AGENTS:] if new else others)


class LogTail(Struct, frozen=True):
    """The recent end of a session: all that a build needs while it can follow a checkpoint."""

    session_pk: int
    last_seq: int = 0
    last_turn: int = 0
    # The latest user message.
    user_seq: int = 0
    last_fact: int = 0
    history_tokens: int = 0
    consolidated_seq: int = 0
    # Every message from `floor` on, and older ones that pins or checkpoints keep.
    floor: int = 1
    messages: list[Message] = []
    # The active facts from the checkpoints' `first_fact` on.
    facts: list[Fact] = []
    # Facts that follow the user from other sessions.
    shared: list[Fact] = []
    # `digest_of` them, so that a build need not look through them to know that they are the same.
    shared_digest: int = 0
    # It rises whenever something that other sessions may show is changed or removed.
    user_revision: int = 0
    documents: list[Document] = []


def digest_of(shared: list[Fact]) -> int:
    """Python hashes whole numbers alike in every process."""
    return hash(tuple([ref for fact in shared for ref in fact.refs])) if shared else 0


class History(Struct, frozen=True):
    """The wider read that a new checkpoint needs. Its size follows from the budget, never from the session's length."""

    # The tail's messages and enough older ones to fill the budget. None is missing from `floor` on.
    floor: int
    messages: list[Message]
    # The newest few of each rank, and the ranks that have more.
    facts: list[Fact] = []
    partial_ranks: set[int] = set()
    # Newest first.
    summaries: list[Summary] = []
    # A model is extracting, so messages past the watermark are not covered by facts yet.
    awaits_model: bool = False

    def widen(self, tail: LogTail) -> LogTail:
        facts = {fact.id: fact for fact in (*tail.facts, *self.facts)}
        return replace(tail, floor=self.floor, messages=self.messages, facts=[facts[id] for id in sorted(facts)])
