"""Takes a step: decides, tier by tier, what the window and the memory block hold until the next one."""

from collections.abc import Sequence

from msgspec.structs import replace

from keepline_service.context.blocks import Block
from keepline_service.context.digest import Digest, pack_summaries
from keepline_service.context.documents import Shelf
from keepline_service.context.plan import Plan
from keepline_service.context.report import NO_ROOM, Omission
from keepline_service.context.selection import Selection
from keepline_service.context.shaping import stand_in_tokens
from keepline_service.context.state import Archive, Step, View
from keepline_service.context.units import Grouper, Unit, latest_step
from keepline_service.context.window import Window
from keepline_service.model import Fact

RECENT_TURNS = 3
# A step fills this much of the room. The rest is for the window to grow into while the prefix is cached.
_FILL = 0.3
# Tool text that has to shrink to stay in the window keeps at least this many tokens.
_LEAST_CAP = 48


def take_step(plan: Plan, view: View, archive: Archive) -> Step:
    shelf = Shelf(view.documents, plan)
    own, shared = (archive.facts, view.shared) if plan.remembers else ([], [])
    state = plan.state.tokens if plan.state else 0
    if step := _whole_history(plan, view, archive, shelf, Digest(plan, view.session_pk, own, shared)):
        return step

    units = Grouper(archive.messages).units
    raw = Selection(plan, units, archive.floor, view.last_seq)
    digest = Digest(plan, view.session_pk, own, shared, archive.messages)
    frame = plan.type.frame + plan.type.compressed
    room = plan.room - stand_in_tokens(plan, None, units[-1] if units else None)
    room -= shelf.required_tokens + plan.type.frame if shelf.required_tokens else 0

    def older(fact: Fact) -> bool:
        return _always(fact, view) or fact.origin_seq != view.user_seq

    # Tiers 0 and 1: pins, the latest user message and the latest tool step.
    raw.add(unit for unit in units if unit.seq in plan.pinned_seqs or (unit.from_user and unit.seq == view.user_seq))
    latest = [unit] if (unit := latest_step(units, view.user_seq)) else []
    if (needed := raw.tokens + raw.cost(latest, 0)) > room:
        raise plan.overflow(plan.room - room + needed, "the latest message, tool step and required documents")
    # A large result gives up a third of the room to the facts that are needed to act on it.
    trial = Block(plan.type)
    digest.pack(trial, digest.core, (room - raw.tokens) // 3, older, core=True)
    digest.pack(trial, digest.from_tools, (room - raw.tokens) // 3, older)
    raw.add(latest, raw.cap_to_fit(latest, room - raw.tokens - frame - trial.tokens))
    compressed = raw.tokens + frame <= room
    room = room - frame if compressed else raw.tokens

    # Tier 2: working state and core facts, in up to half of what is left; then what tools identified.
    turn_frame = plan.type.frame if not shelf.required_tokens and (state or shelf.tokens) else 0
    half = (room - raw.tokens) // 2
    state = state if state + turn_frame <= half else 0
    trial = Block(plan.type)
    digest.pack(trial, digest.core, half - state, older, core=True)
    core = trial.tokens
    digest.pack(trial, digest.from_tools, min(core + max(room // 8, min(half // 2, 300)), half - state), older)
    reserved = trial.tokens
    room = max(room - state - turn_frame, raw.tokens + reserved)

    # Tier 3: the rest of this turn, and the last few turns.
    oldest_turn = view.last_turn - plan.raw_turns + 1 if plan.raw_turns else 0
    raw.turns = [turn for turn in raw.turns if turn[0].turn >= oldest_turn]
    left = room - reserved - raw.tokens
    recent = [unit for turn in raw.turns[-RECENT_TURNS - 1 :] for unit in turn]
    cap = raw.cap_to_fit(recent, max(int(left * _FILL), min(left * 2 // 3, 600)), _LEAST_CAP)
    for count in range(RECENT_TURNS + 1):
        # A tool loop that cannot fit gives way far, so that it does not cause a step on every call.
        loops = bool(raw.turns) and count == 0 and raw.cost(raw.turns[-1], cap) > left
        loops = loops and any(unit.calls for unit in raw.turns[-1])
        raw.take_turn(raw.tokens + left // 2 if loops else room - reserved, cap, split=count < 2)

    # Tier 4. First what would otherwise be lost: core facts, and messages that the model has yet to read.
    room = max(room - shelf.claim(), raw.tokens + reserved)
    digest.pack(trial, digest.core, reserved + (room - raw.tokens - reserved) * 4 // 5, older, core=True)
    core, reserved = core + trial.tokens - reserved, trial.tokens
    while archive.awaits_model and raw.start > view.consolidated_seq + 1 and raw.take_turn(room - reserved, cap):
        pass
    left = room - reserved - raw.tokens
    pool = left if plan.raw_turns else min(left, max(int(room * _FILL) - reserved - raw.tokens, left // 6))
    summaries = archive.summaries if plan.remembers else []
    digest.pack(trial, digest.lesser + digest.from_tools, reserved + pool, older)
    digest.add_quotes(trial, reserved + pool)
    wants = [
        trial.tokens - reserved,
        sum(len(summary.text) // 2 + 12 for summary in summaries),
        pool * bool(raw.turns),
    ]
    shares = plan.settings.shares
    for_facts, for_summaries, for_window = _divide(pool, wants, [shares.facts, shares.summaries, shares.window])
    limit = raw.tokens + (pool if plan.raw_turns else for_window)
    while raw.take_turn(limit, cap if cap is not None else max(pool // 8, _LEAST_CAP)):
        pass

    if archive.floor == 1 and len(raw.chosen) == len(units):
        raw.start, compressed = 1, False

    # Now that the window is known, the block needs only what it does not show.
    texts = {seq: shown.results for shown in raw.chosen.values() for seq in shown.unit.seqs}
    cut = {seq for shown in raw.chosen.values() if shown.omissions for seq in shown.unit.seqs}

    def hidden(fact: Fact) -> bool:
        if _always(fact, view) or fact.origin_seq not in texts:
            return True
        return fact.source == "tool" and fact.origin_seq in cut and fact.value not in "\n".join(texts[fact.origin_seq])

    block = Block(plan.type)
    most = room - raw.tokens
    digest.pack(block, digest.core, min(core + for_facts, most), hidden, core=True)
    digest.pack(block, digest.from_tools, min(block.tokens + reserved - core, most), hidden)
    limit = min(reserved + for_facts, most)
    digest.pack(block, digest.lesser, limit, hidden)
    digest.add_quotes(block, limit)
    digest.pack(block, digest.from_tools, limit, hidden)
    summaries = [summary for summary in summaries if summary.first_seq < raw.start]
    pack_summaries(plan, block, summaries, min(block.tokens + for_summaries, most))

    keep = sorted({seq for shown in raw.chosen.values() if shown.unit.seq < raw.start for seq in shown.unit.seqs})
    omissions = _left_out(block, [fact for fact in digest.facts if hidden(fact)], archive.more_facts)
    if unshown := summaries[sum(line.zone == "summaries" for line in block.lines) :]:
        omissions.append(Omission("summaries", "left_out", NO_ROOM, 1, unshown[0].last_seq, len(unshown)))
    return Step(
        plan.fingerprint,
        view.last_seq,
        view.last_fact,
        raw.start,
        tuple(keep),
        raw.caps,
        tuple(block.lines),
        compressed,
        tuple(omissions),
        min((fact.id for fact in own if fact.origin_seq >= raw.start), default=view.last_fact + 1),
        _ids(view.shared),
    )


def _whole_history(plan: Plan, view: View, archive: Archive, shelf: Shelf, digest: Digest) -> Step | None:
    """The step that leaves no message out, if there is one."""
    must = plan.settings.mode == "full"
    if archive.floor > 1 and must:
        raise plan.overflow(max(view.history_tokens, plan.room + 1), "the whole history")
    if archive.floor > 1 or (plan.raw_turns and view.last_turn > plan.raw_turns):
        return None
    window = Window(plan, Step(plan.fingerprint, view.last_seq, view.last_fact))
    window.extend(archive.messages)
    units: Sequence[Unit] = [shown.unit for shown in window.shown if shown.wire] or []
    needed = window.tokens + stand_in_tokens(plan, *([units[0], units[-1]] if units else [None, None]))
    needed += shelf.required_tokens + plan.type.frame if shelf.required_tokens else 0
    if needed > plan.room and must:
        raise plan.overflow(needed, "the whole history")

    standing = [fact for fact in digest.facts if _always(fact, view)]
    block = Block(plan.type)
    limit = (plan.room - needed - plan.type.frame) if must else plan.room // 4
    for facts in (digest.core, digest.lesser, digest.from_tools):
        digest.pack(block, facts, limit, lambda fact: _always(fact, view), core=facts is digest.core)
    needed += block.tokens + plan.type.frame if block.lines else 0
    if not must and needed + turn_claim(plan, shelf) > plan.room:
        return None
    omissions = tuple(_left_out(block, standing, False))
    return replace(
        window.step,
        lines=tuple(block.lines),
        omissions=omissions,
        first_fact=view.last_fact + 1,
        knew=_ids(view.shared),
    )


def turn_claim(plan: Plan, shelf: Shelf | None) -> int:
    """The room that the window must leave for the working state and the optional documents."""
    claim = plan.state.tokens if plan.state and plan.state.tokens <= plan.room // 2 else 0
    claim += shelf.claim() if shelf else 0
    return claim + plan.type.frame if claim and not (shelf and shelf.required_tokens) else claim


def _always(fact: Fact, view: View) -> bool:
    """No raw message can stand in for this fact."""
    return fact.extractor == "operator" or fact.session_pk != view.session_pk


def _ids(facts: Sequence[Fact]) -> frozenset[tuple[int, int]]:
    return frozenset((fact.session_pk, fact.id) for fact in facts)


def _left_out(block: Block, wanted: Sequence[Fact], more: bool) -> list[Omission]:
    present = {fact for line in block.lines for fact in line.facts}
    seqs = [fact.origin_seq for fact in wanted if (fact.session_pk, fact.id) not in present]
    reason = f"{NO_ROOM}; older ones were not counted" if more else NO_ROOM
    return [Omission("facts", "left_out", reason, 1 if more else min(seqs), max(seqs), len(seqs))] if seqs else []


def _divide(pool: int, wants: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Splits the pool by share. What one does not want flows to the others."""
    given = [0] * len(wants)
    waiting = sorted((i for i, share in enumerate(shares) if share), key=lambda i: wants[i] / shares[i])
    for position, i in enumerate(waiting):
        given[i] = min(wants[i], int(pool * shares[i] / sum(shares[j] for j in waiting[position:])))
        pool -= given[i]
    return given
