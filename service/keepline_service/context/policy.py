"""What a checkpoint keeps. `choose_checkpoint` is the whole policy, in order, and these are all of its numbers.

The room is the budget less the pinned zone. Shares are of that room, unless they say "of what is free".
"""

from collections import Counter

from msgspec.structs import astuple

from keepline_service.context.cache import TextCache
from keepline_service.context.checkpoint_draft import CheckpointDraft
from keepline_service.context.config import BuildConfig
from keepline_service.context.exchanges import Exchange
from keepline_service.context.layout import Layout
from keepline_service.context.ledger import Entry, Ledger
from keepline_service.context.state import Checkpoint, History, LogTail, Recall
from keepline_service.model import Rank

# How full a new checkpoint leaves the room. The rest is for the window to grow into while the provider's cache holds.
CHAT_FILL = 0.5
LOOP_FILL = 0.8
# A loop's next few steps need so many tokens, so a small room is filled less, but no less than this.
NEXT_STEPS_TOKENS, LEAST_LOOP_FILL = 2200, 2 / 3
# A turn with so many calls is a tool loop.
LOOP_CALLS = 4

# A large latest result gives up this much of what is free to the facts that are needed to act on it.
FACTS_BESIDE_A_LARGE_RESULT = 1 / 3
# Of what is free. Facts from other sessions get as much while the whole history still fits.
CORE_FACTS = 1 / 2
# When older messages make way for recall, so do the facts: binding ones keep the first share, and all the second.
BINDING_FACTS_BESIDE_RECALL, CORE_FACTS_BESIDE_RECALL = 1 / 5, 1 / 12
# While the whole history fits, the lesser facts from other sessions, such as preferences, get this share.
PROFILE = 1 / 5
# Identifiers from tool results get this share, or these tokens if that is more, but never over half of what is free.
TOOL_IDENTIFIERS, TOOL_IDENTIFIER_TOKENS = 1 / 12, 400
# Core facts may crowd the window up to these shares: if then all binding ones fit, if all fit, and in any case.
FULL_OF_BINDING_FACTS, FULL_OF_ALL_FACTS, FULL_OF_SOME_FACTS = 0.92, 0.8, 2 / 3

# The user's messages before the latest one that stay, and the share that they may take.
RECENT_USER_MESSAGES, USER_MESSAGES = 6, 0.4
# An older reply that is longer than twice this is shortened to it.
REPLY_OPENING_TOKENS = 60
# The ledger may take this share to name all that was touched, and the second to list every call with its result.
LEDGER, LEDGER_WITH_DETAILS = 0.3, 0.08
# Either way it takes at most this much of what is free.
MOST_LEDGER = 3 / 4
# With fewer than so many calls in so many turns, a session is mostly talk. Its ledger gets less.
BUSY_CALLS, BUSY_TURNS, LEDGER_IN_A_CHAT = 12, 3, 0.05
# The latest replies and calls, which stay whole if that leaves the room no fuller than this.
RECENT_STEPS, FULL_OF_RECENT_STEPS = 3, 0.92
# Cut to less than this, a call tells no more than its line in the ledger.
LEAST_WORTH_CUTTING_TO = 200
# The agent is working on what its last few calls named, and on what any of more calls changed.
WORKING_CALLS, CHANGING_CALLS = 4, 30
# So many older calls on those things come back into the window, even after they had left it.
CALLS_BROUGHT_BACK = 12

# Lesser facts and summaries get at least this much of what is free, or these tokens, however full the room is.
LEAST_POOL, LEAST_POOL_TOKENS = 1 / 14, 150
# The most that recall gets at the start of a turn, and at a new checkpoint later in its tool loop.
MOST_RECALL, RECALL_IN_A_LOOP = 0.85, 0.04
# Recall leaves this share free so that a turn's first calls change nothing above them, and less without tools.
FIRST_CALLS, FIRST_CALLS_WITHOUT_TOOLS = 1 / 8, 1 / 25


def choose_checkpoint(
    config: BuildConfig, tail: LogTail, history: History, ledger: Ledger, recall: Recall | None, cache: TextCache
) -> Checkpoint:
    draft = CheckpointDraft(config, tail, history, ledger, cache)
    for_recall = config.writer.cost(recall.lines) + _for_first_calls(config) if recall and recall.lines else 0
    if everything := draft.with_every_message(CORE_FACTS, PROFILE, leaving=for_recall):
        return everything

    draft.keep_required(FACTS_BESIDE_A_LARGE_RESULT)
    _reserve_core_facts(draft, beside_recall=bool(for_recall))
    replies = _keep_the_users_recent_messages(draft)
    _keep_openings(draft, replies[:RECENT_STEPS])
    draft.reserve_for_turn(for_recall)
    _keep_openings(draft, replies[RECENT_STEPS:])
    _reserve_the_ledger(draft)
    _keep_recent_steps(draft)
    draft.reserve_for_turn(draft.documents.claim())
    _reserve_more_core_facts(draft)
    _keep_what_no_fact_covers_yet(draft)
    if _is_a_tool_loop(draft):
        _keep_the_work_in_hand(draft)
    _share_the_rest(draft)
    return draft.finish()


def _reserve_core_facts(draft: CheckpointDraft, *, beside_recall: bool) -> None:
    """Working state, then promises, constraints and what people stated, then the identifiers in tool results."""
    free = draft.free
    draft.reserve_state(int(free * CORE_FACTS))
    if beside_recall:
        draft.reserve_facts(draft.facts.firm, int(free * BINDING_FACTS_BESIDE_RECALL) - (free - draft.free))
    share = CORE_FACTS_BESIDE_RECALL if beside_recall else CORE_FACTS
    draft.reserve_facts(draft.facts.core, int(free * share) - (free - draft.free))
    draft.reserve_identifiers(min(max(draft.share(TOOL_IDENTIFIERS), TOOL_IDENTIFIER_TOKENS), draft.free // 2))


def _keep_the_users_recent_messages(draft: CheckpointDraft) -> list[Exchange]:
    """They are short and say the most, so they come before the replies to them, which are returned newest first."""
    limit = draft.window.tokens + min(draft.share(USER_MESSAGES), draft.free)
    oldest = draft.tail.user_seq
    for exchange in [one for one in draft.newest_first if one.from_user][: RECENT_USER_MESSAGES + 1]:
        if draft.window.keep_within(exchange, limit - draft.window.tokens):
            oldest = min(oldest, exchange.seq)
    return [one for one in draft.newest_first if one.is_reply and one.seq > oldest][: RECENT_USER_MESSAGES + 1]


def _keep_openings(draft: CheckpointDraft, replies: list[Exchange]) -> None:
    for exchange in replies:
        draft.window.keep_within(exchange, draft.free_below(FULL_OF_ALL_FACTS), REPLY_OPENING_TOKENS)


def _reserve_the_ledger(draft: CheckpointDraft) -> None:
    turns = [one.seq for one in draft.newest_first if one.from_user]
    since = turns[BUSY_TURNS - 1] if len(turns) >= BUSY_TURNS else 0
    busy = sum(entry.seq > since for entry in draft.ledger.entries) >= BUSY_CALLS or not since
    most = min(draft.share(LEDGER if busy else LEDGER_IN_A_CHAT), int(draft.free * MOST_LEDGER))
    draft.reserve_ledger(most, draft.share(LEDGER_WITH_DETAILS))


def _keep_recent_steps(draft: CheckpointDraft) -> None:
    for exchange in [one for one in draft.newest_first if not one.from_user][:RECENT_STEPS]:
        if not draft.window.keep_within(exchange, draft.free_below(FULL_OF_RECENT_STEPS)):
            _keep_cut(draft, exchange, draft.free_below(LEAST_LOOP_FILL))


def _reserve_more_core_facts(draft: CheckpointDraft) -> None:
    """Facts crowd the window only if that saves them all. Otherwise every turn would need a new checkpoint."""
    facts, unread = draft.facts, draft.history.partial_ranks
    for wanted, ranks, share in (
        (facts.firm, Rank.BINDING, FULL_OF_BINDING_FACTS),
        (facts.core, Rank.STATED, FULL_OF_ALL_FACTS),
    ):
        if unread.isdisjoint(ranks):
            draft.reserve_facts(wanted, draft.free_below(share), all_or_none=True)
    draft.reserve_facts(facts.core, draft.free_below(FULL_OF_SOME_FACTS))


def _keep_what_no_fact_covers_yet(draft: CheckpointDraft) -> None:
    if draft.history.awaits_model:
        unread = [one for one in draft.newest_first if one.last_seq > draft.tail.consolidated_seq]
        _keep_whole(draft, unread, draft.free_below(FULL_OF_RECENT_STEPS))


def _share_the_rest(draft: CheckpointDraft) -> None:
    """Lesser facts, summaries and older messages share what is left below the fill, by the session's `shares`."""
    shares, fill = draft.config.settings.shares, _fill(draft)
    least = max(int(draft.free * LEAST_POOL), min(draft.free // 2, LEAST_POOL_TOKENS))
    # In a loop the ledger says what summaries would.
    pool = max(draft.free_below(fill), 0 if _is_a_tool_loop(draft) else least)
    wants = [draft.lesser_facts_want(pool), draft.summaries_want(), pool]
    for_facts, for_summaries, for_window = _divide(pool, wants, [shares.facts, shares.summaries, shares.window])
    draft.reserve_lesser(for_facts, for_summaries)

    limit = draft.window.tokens + min(for_window, draft.free_below(fill))
    seen: set[tuple[tuple[str, str], ...]] = set()
    for exchange in draft.newest_first:
        calls = tuple((call.name, call.arguments) for call in exchange.calls)
        if exchange.seq not in draft.window.kept and not (calls and calls in seen):
            opening = REPLY_OPENING_TOKENS if exchange.is_reply else None
            # The ledger has a call that does not fit, so older and smaller things may still come in.
            if not draft.window.keep_within(exchange, limit - draft.window.tokens, opening) and not calls:
                break
        seen.add(calls)
    # Whatever room that left goes to making shortened things whole again, or longer.
    for exchange in draft.newest_first:
        wanted = exchange.seq in draft.window.kept or exchange.calls
        if wanted and not draft.window.keep_within(exchange, limit - draft.window.tokens):
            _keep_cut(draft, exchange, limit - draft.window.tokens)


def _keep_the_work_in_hand(draft: CheckpointDraft) -> None:
    """Older calls that read or changed what the agent is working on, such as a file. Then simply the newest."""
    wanted = {entry.seq: entry.target for entry in _work_in_hand(draft.ledger)}
    fill = _fill(draft)
    full: set[str] = set()
    for exchange in draft.newest_first:
        target = wanted.get(exchange.seq)
        # An older result is not shown without the later calls that changed the thing.
        if target and target not in full and not draft.window.keep_within(exchange, draft.free_below(fill)):
            full.add(target)
    _keep_whole(draft, draft.newest_first, draft.free_below(fill))


def _work_in_hand(ledger: Ledger) -> list[Entry]:
    """A call that failed or was made again has nothing more to show than its line."""
    targets = {entry.target for entry in ledger.entries[-WORKING_CALLS:]}
    targets |= {entry.target for entry in ledger.entries[-CHANGING_CALLS:] if entry.outcome == "changed"}
    times = Counter(entry.arguments for entry in ledger.entries)
    return [
        e
        for e in ledger.entries
        if e.target in targets and e.outcome != "failed" and (e.outcome == "changed" or times[e.arguments] == 1)
    ]


def _keep_whole(draft: CheckpointDraft, exchanges: list[Exchange], room: int) -> None:
    """Stops at the first that does not fit, so that no result is shown without the later calls that changed it."""
    limit = draft.window.tokens + room
    for exchange in exchanges:
        if not draft.window.keep_within(exchange, limit - draft.window.tokens):
            return


def _keep_cut(draft: CheckpointDraft, exchange: Exchange, room: int) -> None:
    if exchange.calls and room >= LEAST_WORTH_CUTTING_TO:
        limit = draft.window.limit_to_fit(exchange, room)
        if limit is None or limit > draft.window.limits.get(exchange.seq, 0):
            draft.window.keep_within(exchange, room, limit)


def _is_a_tool_loop(draft: CheckpointDraft) -> bool:
    in_the_ledger = sum(entry.seq > draft.tail.user_seq for entry in draft.ledger.entries)
    in_the_tail = sum(len(one.calls) for one in draft.newest_first if one.seq > draft.tail.user_seq)
    return max(in_the_ledger, in_the_tail) >= LOOP_CALLS


def _fill(draft: CheckpointDraft) -> float:
    if not _is_a_tool_loop(draft):
        return CHAT_FILL
    return min(LOOP_FILL, max(1 - NEXT_STEPS_TOKENS / max(draft.config.room, 1), LEAST_LOOP_FILL))


def calls_to_bring_back(ledger: Ledger) -> tuple[int, ...]:
    """The seqs of older calls, and of their results, on what the agent is working on."""
    entries = _work_in_hand(ledger)[-CALLS_BROUGHT_BACK:]
    return tuple(seq for entry in entries for seq in range(entry.seq, entry.result_seq + 1))


def room_for_recall(layout: Layout) -> tuple[int, int]:
    """The tokens that recall may have as things stand, and the most that it may have with a leaner checkpoint."""
    config, shares = layout.config, layout.config.settings.shares
    if not shares.recall:
        return 0, 0
    # The same for a turn's first call as for the build before it, so that both recall the same lines.
    first_call = sum([one.tokens for one in layout.window.rendered[-1:] if one.exchange.seq > layout.tail.user_seq])
    frame = 0 if layout.turn_lines else config.writer.frame
    if not layout.turn_has_just_begun:
        room = max(min(layout.spare - frame, int(config.room * RECALL_IN_A_LOOP)), 0)
        return room, room
    spare = min(layout.spare + first_call - _for_first_calls(config), layout.spare) - frame
    share = 1 if config.settings.mode == "auto" else shares.recall / (sum(astuple(shares)) - shares.documents)
    return max(spare, 0), int(config.room * share * MOST_RECALL)


def always_shown_from(layout: Layout) -> int:
    """The seq from which messages stay whole in any checkpoint, as far as can be told without choosing one."""
    turn = [one.exchange.seq for one in layout.window.rendered if one.exchange.turn >= layout.tail.last_turn - 1]
    return max(turn[0] if turn else 0, layout.checkpoint.start)


def _for_first_calls(config: BuildConfig) -> int:
    return int(config.room * (FIRST_CALLS if config.tools else FIRST_CALLS_WITHOUT_TOOLS))


def _divide(pool: int, wants: list[int], shares: list[float]) -> list[int]:
    """Splits the pool by share. What one does not want flows to the others."""
    given = [0] * len(wants)
    waiting = sorted((i for i, share in enumerate(shares) if share), key=lambda i: wants[i] / shares[i])
    for position, i in enumerate(waiting):
        given[i] = min(wants[i], int(pool * shares[i] / sum(shares[j] for j in waiting[position:])))
        pool -= given[i]
    return given
