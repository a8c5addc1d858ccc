"""Writes a layout out as the provider's request body, with its report."""

from collections.abc import Collection, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keepline_service.context.blocks import Line, Tally, write
from keepline_service.context.layout import Layout
from keepline_service.context.rendering import RenderedExchange, stand_ins
from keepline_service.context.report import KEPT_FREE, Omission, Report, Zones, condense, ranges_without
from keepline_service.context.signing import after_build
from keepline_service.context.state import MAX_AGENTS, BuildState, Recall
from keepline_service.model import Json, Mode

UNSIGNED = "the text before it has changed"
# An exchange or the lines of a block, with the provider's messages for it.
Piece = tuple[RenderedExchange | Sequence[Line], list[Json]]


class Built(Struct, frozen=True):
    body: Json
    report: Report
    # For the next build.
    state: BuildState
    # What it was written from. The next build on the same cache changes this layout's window.
    layout: Layout
    # The seqs of the exchanges that went without their reasoning.
    unsigned: Collection[int]


def write_out(layout: Layout, state: BuildState, recall: Recall | None, *, stepped: bool) -> Built:
    config, tail, window, checkpoint = layout.config, layout.tail, layout.window, layout.checkpoint
    profile, rendered = config.profile, window.rendered
    turn_block = write(layout.turn_lines) if layout.turn_lines else ""
    memory_at, turn_at = _block_places(layout)
    recalled = sorted({line.seq for line in layout.turn_lines if line.zone == "recall" and not line.session_pk})
    out_of_view = _out_of_view(layout)
    omissions = _omissions(layout, out_of_view, recalled)

    # The reasoning that was signed under other text: the seq of its exchange, and what it would have cost.
    unsigned: dict[int, int] = {}
    if config.binds_reasoning:
        state = _note_prefix(layout, state, [window.block, turn_block, turn_at if turn_block else 0], omissions)
        reasoned = ((one.exchange.seq, one.reasoning_tokens) for one in rendered if one.reasoning_tokens)
        unsigned = {seq: tokens for seq, tokens in reasoned if not state.signings[-1].covers(seq)}
    wire = window.wire
    if memory_at or turn_block or unsigned:
        wire = [message for _, piece in pieces(layout, turn_block, unsigned) for message in piece]
        omissions += [Omission("provider_content", "left_out", UNSIGNED, seq, seq) for seq in unsigned]
    opening, closing = stand_ins(*window.ends)
    if opening:
        wire = [profile.user_text(opening), *wire]
        omissions.append(Omission("messages", "stand_in", "the list must open with the user"))
    if closing and not (window.ends[1] and window.ends[1].resumed_by == profile.api):
        wire = [*wire, profile.user_text(closing)]
        omissions.append(Omission("messages", "stand_in", "the list must end with the user or a tool"))

    tally = Tally((*checkpoint.lines, *layout.turn_lines)) if turn_block else window.block_tally
    unstable = _tokens(rendered[turn_at:], unsigned) if turn_block else 0
    stable = config.system_tokens + config.tool_tokens + window.block_tokens + window.tokens - sum(unsigned.values())
    unconsolidated = tail.consolidated_seq + 1
    mode, reason = _mode(layout, recall)
    without_recall = "not needed: the turn is under way" if config.recalls else "off"
    report = Report(
        budget=config.budget,
        mode=mode,
        mode_reason=reason,
        profile=profile.name,
        estimated=config.meter.estimate,
        tokens=_zones(layout, tally, unsigned),
        omissions=condense(omissions),
        uncovered_messages=sum([max(last - max(first, unconsolidated) + 1, 0) for first, last in out_of_view]),
        stable_prefix_tokens=stable - unstable,
        stepped=stepped,
        window_start_seq=checkpoint.start,
        last_seq=tail.last_seq,
        history_tokens=tail.history_tokens,
        recall=recall.note if recall else without_recall,
        recalled_seqs=recalled,
        fact_ids=[id for session_pk, id in tally.facts if session_pk == tail.session_pk],
        document_ids=layout.document_ids,
    )
    body = profile.body(config.system, "" if memory_at else window.block, wire, config.tools)
    return Built(body, report, state, layout, unsigned)


def _block_places(layout: Layout) -> tuple[int, int]:
    """How many exchanges come before the memory block, and how many before the turn's block.

    Each goes as late as it can, so that what is above it stays in the provider's cache.
    """
    rendered, after = layout.window.rendered, layout.checkpoint.block_after
    memory_at = next((i + 1 for i, one in enumerate(rendered) if one.exchange.seq == after), 0) if after else 0
    turn_at = len(rendered)
    while turn_at > memory_at and rendered[turn_at - 1].exchange.turn == layout.tail.last_turn:
        turn_at -= 1
    return memory_at, turn_at


def pieces(layout: Layout, turn_block: str, unsigned: Collection[int]) -> list[Piece]:
    """The window's messages with the blocks in their places, and without reasoning that was signed under other text.

    A memory block that opens the list is not among them, since the profile places it.
    """
    profile, window = layout.config.profile, layout.window
    placed: list[Piece] = []
    for one in window.rendered:
        if one.exchange.seq in unsigned:
            bare = profile.without_reasoning(one.wire)
            placed.append((one, [item for item in bare if item.get("type") != "reasoning"]))
        else:
            placed.append((one, one.wire))
    memory_at, turn_at = _block_places(layout)
    if turn_block:
        placed.insert(turn_at, (layout.turn_lines, [profile.user_text(turn_block)]))
    if memory_at and window.block:
        placed.insert(memory_at, (layout.checkpoint.lines, [profile.user_text(window.block)]))
    return placed


def _tokens(rendered: list[RenderedExchange], unsigned: dict[int, int]) -> int:
    return sum([one.tokens - unsigned.get(one.exchange.seq, 0) for one in rendered])


def _zones(layout: Layout, tally: Tally, unsigned: dict[int, int]) -> Zones:
    config, window = layout.config, layout.window
    pinned = [one for one in window.rendered if one.exchange.seq in config.pinned_seqs] if config.pins else []
    pins, not_sent = _tokens(pinned, unsigned), sum(unsigned.values())
    messages = window.total_tokens - window.block_tokens - pins - not_sent
    zones = Zones(config.system_tokens + pins, config.tool_tokens, window=messages, **tally.tokens)
    return replace(zones, framing=config.budget - layout.spare - not_sent - zones.total)


def _out_of_view(layout: Layout) -> list[tuple[int, int]]:
    """The ranges of messages that are not in the window."""
    checkpoint = layout.checkpoint
    return ranges_without([(1, checkpoint.start - 1)], [*checkpoint.keep, *layout.config.pinned_seqs])


def _omissions(layout: Layout, out_of_view: list[tuple[int, int]], recalled: list[int]) -> list[Omission]:
    config, window = layout.config, layout.window
    reason = f"only the last {config.raw_turns} turns are sent" if config.raw_turns else KEPT_FREE
    gaps = ranges_without(out_of_view, recalled) if recalled else out_of_view
    omissions = [Omission("messages", "left_out", reason, first, last, last - first + 1) for first, last in gaps]
    omissions += [note for one in window.altered.values() for note in one.omissions]
    omissions += [Omission("tool_result", "left_out", "its call is not in view", seq, seq) for seq in window.orphans]
    omissions += [
        Omission("messages", "left_out", "a system message that was unpinned, or repeats a pin", seq, seq)
        for seq in window.system_seqs
        if seq not in config.pinned_seqs
    ]
    if names := config.incomplete_tools:
        reason = "this provider cannot take these tools, or some of their fields"
        omissions.append(Omission("provider_content", "left_out", reason, count=len(names), ids=names))
    return [*omissions, *layout.checkpoint.omissions, *layout.omissions]


def _mode(layout: Layout, recall: Recall | None) -> tuple[Mode, str]:
    config, checkpoint = layout.config, layout.checkpoint
    if config.settings.mode != "auto":
        return config.settings.mode, "it was asked for"
    if checkpoint.start == 1 and not checkpoint.limits:
        if layout.window.shortened_seqs:
            return "full", "every message is sent, but some tool results are shortened"
        return "full", "the whole history fits"
    if recall and recall.checkpoint:
        return "hybrid", "older messages made way for recall on this turn"
    return "hybrid", "the number of turns is capped" if config.raw_turns else "the whole history does not fit"


def _note_prefix(layout: Layout, state: BuildState, blocks: list[object], omissions: list[Omission]) -> BuildState:
    """When the text above the window changes, all reasoning so far was signed under other text and has to go."""
    checkpoint, rendered = layout.checkpoint, layout.window.rendered
    last = rendered[-1].exchange.seq if rendered else 0
    unanswered = [note.first_seq for note in omissions if note.effect == "stand_in" and note.first_seq < last]
    shape = [checkpoint.fingerprint, blocks, checkpoint.start, checkpoint.keep, checkpoint.limits, unanswered]
    prefix = blake2b(msgspec.msgpack.encode(shape), digest_size=12).digest()
    # A history that was appended whole, and is sent as it came, has the text that its reasoning was signed under.
    as_it_came = (
        not state.signings and not any(blocks) and not checkpoint.limits and not unanswered and checkpoint.start == 1
    )
    signings = after_build(state.signings, checkpoint.fingerprint, prefix, 0 if as_it_came else layout.tail.last_seq)
    return replace(state, signings=signings[-MAX_AGENTS:])
