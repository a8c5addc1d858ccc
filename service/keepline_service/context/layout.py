"""Lays the current turn over a checkpoint: the window so far, and the turn's own block in the room that is left."""

from msgspec import Struct

from keepline_service.context.blocks import Block, Line
from keepline_service.context.cache import BuildCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.documents import Documents
from keepline_service.context.fact_packer import FactPacker
from keepline_service.context.report import NO_ROOM, Omission
from keepline_service.context.state import Checkpoint, LogTail, Recall
from keepline_service.context.window import Window
from keepline_service.model import Fact

# A turn has just begun while it has no more than so many messages after the user's: a first call and its result.
_FIRST_MESSAGES = 2


class Layout(Struct, frozen=True):
    """Everything that a context will hold."""

    config: BuildConfig
    tail: LogTail
    window: Window
    # Working state, facts newer than the checkpoint, documents and recall.
    turn_lines: list[Line]
    # The recalled lines that are among them, or whose messages are in the window anyway.
    recalled: tuple[Line, ...]
    document_ids: list[str]
    omissions: list[Omission]
    # What is left of the budget.
    spare: int
    # The checkpoint no longer serves, and a new one would do better.
    outgrown: bool

    @property
    def checkpoint(self) -> Checkpoint:
        return self.window.checkpoint

    @property
    def turn_has_just_begun(self) -> bool:
        return self.tail.last_seq - self.tail.user_seq <= _FIRST_MESSAGES


def lay_out(
    config: BuildConfig,
    tail: LogTail,
    checkpoint: Checkpoint,
    recall: Recall | None,
    cache: BuildCache,
    *,
    last_try: bool = False,
) -> Layout:
    """With `last_try`, the checkpoint is new, so if what is required does not fit, nothing can make it."""
    window = Window.following(config, checkpoint, tail.messages, cache)
    documents = Documents(tail.documents, config)
    room, frame = config.room - window.total_tokens, config.writer.frame
    left_by_required = room - (documents.required_tokens + frame if documents.required_tokens else 0)
    if left_by_required < 0 and last_try:
        raise config.overflow(config.room - left_by_required)
    crowded = left_by_required < (0 if config.settings.mode == "full" else documents.claim_with_state())

    block, omissions = Block(config.writer), []
    limit = room - frame - documents.required_tokens
    if config.state_line and not block.add(config.state_line, limit):
        omissions.append(Omission("state", "left_out", NO_ROOM))
    if config.remembers and (newer := _newer_facts(tail, checkpoint)):
        packer = FactPacker(config, tail.session_pk, newer, [])
        if missing := packer.pack_all(block, limit):
            omissions.append(Omission("facts", "left_out", NO_ROOM, count=missing))
            crowded = True
    lines, document_ids, left_out = documents.take(limit - block.tokens)
    for line in lines:
        block.add(line, config.room)
    omissions += left_out

    wanted = recall.lines if recall else ()
    recalled = tuple([line for line in wanted if window.shows(line) or block.add(line, room - frame)])
    if len(recalled) < len(wanted):
        omissions.append(Omission("recall", "left_out", NO_ROOM, count=len(wanted) - len(recalled)))
        crowded = True

    spare = room - (block.tokens + frame if block.lines else 0)
    outgrown = crowded or window.lacks_a_call or window.has_too_many_turns(tail.last_turn)
    return Layout(config, tail, window, block.lines, recalled, document_ids, omissions, spare, outgrown)


def _newer_facts(tail: LogTail, checkpoint: Checkpoint) -> list[Fact]:
    """Facts that came after the checkpoint and that no message in the window shows."""
    own = [
        fact
        for fact in tail.facts
        if fact.id > checkpoint.at_fact and (fact.origin_seq < checkpoint.start or fact.extractor == "operator")
    ]
    if checkpoint.shared_digest == tail.shared_digest:
        return own
    return own + [fact for fact in tail.shared if not checkpoint.shared_facts.issuperset(fact.refs)]
