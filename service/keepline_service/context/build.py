"""One build, as a pure function that asks for what it lacks.

Most builds follow the stored checkpoint and only add the new messages to its window. When that no longer fits, the
build asks for history and `policy` chooses a new checkpoint. At the start of a turn it also asks for recall. The caller
fetches what was asked for and calls again.
"""

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context import policy
from keepline_service.context.cache import BuildCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.layout import Layout, lay_out
from keepline_service.context.output import Built, write_out
from keepline_service.context.state import BuildState, Checkpoint, History, LogTail, Recall


class NeedHistory(Struct, frozen=True):
    """A new checkpoint is due. Call again with a `History`."""

    # False when the window has merely outgrown the budget, and so moves forward over messages that the tail has.
    older_messages: bool
    # Calls that left the window and that the agent is working on again.
    seqs: tuple[int, ...] = ()


class NeedRecall(Struct, frozen=True):
    """Call again with a `Recall`, which may have no lines, and with this `state`."""

    # The checkpoint in force, which tells what is in view already.
    checkpoint: Checkpoint
    # The messages in the window that are not whole, and the seq from which all would stay in a leaner one too.
    shortened: tuple[int, ...]
    always_shown_from: int
    # The tokens that are free anyway, and those that a leaner checkpoint could free.
    spare: int
    most: int
    state: BuildState

    @property
    def hides_something(self) -> bool:
        return self.checkpoint.start > 1 or bool(self.shortened)


class Supplied(Struct, frozen=True):
    """The answers to what this build has asked for so far."""

    history: History | None = None
    recall: Recall | None = None
    # From `NeedRecall`, so that a checkpoint is not chosen twice.
    state: BuildState | None = None


def build(
    config: BuildConfig, tail: LogTail, stored: BuildState, cache: BuildCache, supplied: Supplied
) -> Built | NeedHistory | NeedRecall:
    state = supplied.state or stored
    tail = supplied.history.widen(tail) if supplied.history else tail
    recall = supplied.recall or _recall_of_this_turn(config, tail, state)
    # Another session may since have erased or changed what the recall quotes.
    if withdrawn := recall is not None and recall.user_revision not in (None, tail.user_revision):
        recall, state = None, state.with_recall(config.fingerprint, tail.user_seq, None)

    checkpoint = (recall and recall.checkpoint) or state.checkpoint_for(config.fingerprint)
    usable = checkpoint and not checkpoint.is_outdated_by(tail)
    layout = lay_out(config, tail, checkpoint, recall, cache) if checkpoint and usable else None
    renewed = layout is None or layout.outgrown

    if layout is None or layout.outgrown:
        if supplied.history is None:
            return _need_history(config, tail, state, layout, recall)
        # Stored recall was sized for a window that has since grown, so it is asked for again.
        recall = supplied.recall
        ledger = state.ledger.updated(tail.messages) if config.remembers else state.ledger
        checkpoint = policy.choose_checkpoint(config, tail, supplied.history, ledger, recall, cache.texts)
        checkpoint = replace(checkpoint, outgrown_at=tail.history_tokens + config.budget)
        layout = lay_out(config, tail, checkpoint, recall, cache, last_try=True)
        state = replace(state, ledger=ledger).with_recall(config.fingerprint, tail.user_seq, None)
        if recall and recall.lines:
            recall = replace(recall, lines=layout.recalled, checkpoint=checkpoint)
        else:
            state = state.with_checkpoint(checkpoint, tail.history_tokens)

    # An agent that takes over in the middle of a turn needs what was recalled for the one before it.
    another_recalled = any(one.user_seq == tail.user_seq for one in state.recalls)
    if recall is None and config.recalls and (layout.turn_has_just_begun or renewed or withdrawn or another_recalled):
        return _need_recall(layout, state)
    # Storing it costs a write. With no tools and no call yet, another build of this turn would find the same lines.
    may_loop = bool(config.tools) or tail.last_seq > tail.user_seq
    if supplied.recall and recall and recall.lines and (recall.checkpoint or may_loop):
        state = state.with_recall(config.fingerprint, tail.user_seq, recall)
    before = stored.checkpoint_for(config.fingerprint)
    return write_out(layout, state, recall, stepped=supplied.history is not None and _moved(before, layout.checkpoint))


def _recall_of_this_turn(config: BuildConfig, tail: LogTail, state: BuildState) -> Recall | None:
    current = (one for one in state.recalls if (one.user_seq, one.fingerprint) == (tail.user_seq, config.fingerprint))
    return next(current, None) if config.recalls else None


def _need_history(
    config: BuildConfig, tail: LogTail, state: BuildState, outgrown: Layout | None, recall: Recall | None
) -> NeedHistory:
    # A lean window lacks what the usual one would keep, and a result may have come for a call that has left.
    moves_forward = outgrown and not (outgrown.window.orphans or config.raw_turns or (recall and recall.checkpoint))
    return NeedHistory(not moves_forward, policy.calls_to_bring_back(state.ledger.updated(tail.messages)))


def _need_recall(layout: Layout, state: BuildState) -> NeedRecall:
    spare, most = policy.room_for_recall(layout)
    shortened = tuple(layout.window.shortened_seqs)
    return NeedRecall(layout.checkpoint, shortened, policy.always_shown_from(layout), spare, most, state)


def _moved(old: Checkpoint | None, new: Checkpoint) -> bool:
    """Whether the provider's prompt cache will miss because of the new checkpoint."""
    if old is None:
        return new.start > 1 or bool(new.limits)
    return (old.start, old.keep, old.limits, old.lines) != (new.start, new.keep, new.limits, new.lines)
