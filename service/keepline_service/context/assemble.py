"""Writes a layout out as the provider's request body, with its report."""

from dataclasses import dataclass
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from keepline_service.context.blocks import Tally, write
from keepline_service.context.layout import Layout
from keepline_service.context.report import STEPPED_PAST, Omission, Report, Zones, condense
from keepline_service.context.shaping import stand_ins
from keepline_service.context.state import Carry
from keepline_service.model import Json, Mode


@dataclass(slots=True)
class Context:
    body: Json
    report: Report
    carry: Carry


def assemble(layout: Layout, carry: Carry, *, stepped: bool, recall_note: str) -> Context:
    plan, window, view = layout.plan, layout.window, layout.view
    step, profile = window.step, plan.profile
    same_block = layout.memory is step.lines
    memory = window.block if same_block else write(layout.memory, compressed=step.compressed)
    turn = write(layout.turn.lines) if layout.turn.lines else ""

    # The turn's block goes before the user's message, so the history above it stays cacheable.
    opens = len(layout.shown)
    while opens and layout.shown[opens - 1].unit.turn == view.last_turn:
        opens -= 1
    gaps = _gaps(layout)
    omissions = _omissions(layout, gaps)
    if profile.binds_reasoning:
        carry = _bind(layout, carry, [memory, turn, opens if turn else 0], omissions)

    wire = window.wire
    if layout.shown is not window.shown or (profile.binds_reasoning and carry.reasoning_from):
        wire = []
        for shown in layout.shown:
            if shown.has_reasoning and profile.binds_reasoning and shown.unit.seq < carry.reasoning_from:
                seq = shown.unit.seq
                omissions.append(Omission("provider_content", "left_out", "the text before it changed", seq, seq))
                wire += profile.without_reasoning(shown.wire)
            else:
                wire += shown.wire
    if turn:
        position = len(wire) - sum([len(shown.wire) for shown in layout.shown[opens:]])
        wire = [*wire[:position], profile.user_text(turn), *wire[position:]]
    opening, closing = stand_ins(*layout.ends)
    if opening:
        wire = [profile.user_text(opening), *wire]
        omissions.append(Omission("messages", "stand_in", "the list must open with the user"))
    if closing:
        wire = [*wire, profile.user_text(closing)]
        omissions.append(Omission("messages", "stand_in", "the list must end with the user or a tool"))

    tally = window.block_tally if same_block and not turn else Tally((*layout.memory, *layout.turn.lines))
    zones = _zones(layout, tally)
    stable = plan.system_tokens + plan.tool_tokens + (window.block_tokens if same_block else 0)
    if same_block and layout.shown is window.shown:
        stable += window.tokens - (sum([shown.tokens for shown in layout.shown[opens:]]) if turn else 0)
    unconsolidated = view.consolidated_seq + 1
    mode, reason = _mode(layout)
    report = Report(
        budget=plan.budget,
        mode=mode,
        mode_reason=reason,
        profile=profile.name,
        estimated=plan.meter.estimate,
        tokens=zones,
        omissions=condense(omissions),
        uncovered_messages=sum([max(last - max(first, unconsolidated) + 1, 0) for first, last in gaps]),
        stable_prefix_tokens=stable,
        stepped=stepped,
        window_start_seq=layout.start,
        last_seq=view.last_seq,
        history_tokens=view.history_tokens,
        recall=recall_note,
        recalled_seqs=sorted([line.seq for line in layout.turn.lines if line.zone == "recall"]),
        fact_ids=tally.fact_ids.get(view.session_pk, []),
        document_ids=layout.document_ids,
    )
    return Context(profile.body(plan.system, memory, wire, plan.tools), report, carry)


def _zones(layout: Layout, tally: Tally) -> Zones:
    plan = layout.plan
    pins = sum([s.tokens for s in layout.shown if s.unit.seq in plan.pinned_seqs]) if plan.pins else 0
    raw = layout.window.tokens if layout.shown is layout.window.shown else sum(s.tokens for s in layout.shown)
    window = raw - pins + layout.stand_in_tokens
    zones = Zones(plan.system_tokens + pins, plan.tool_tokens, window=window, **tally.tokens)
    zones.framing = plan.budget - layout.spare - zones.total
    return zones


def _gaps(layout: Layout) -> list[tuple[int, int]]:
    """The ranges of messages that are out of view."""
    if layout.start == 1:
        return []
    kept = set(layout.plan.pinned_seqs)
    for shown in layout.shown:
        if shown.unit.seq >= layout.start:
            break
        kept |= shown.unit.seqs
    gaps, first = [], 1
    for seq in [*sorted([seq for seq in kept if seq < layout.start]), layout.start]:
        if seq > first:
            gaps.append((first, seq - 1))
        first = seq + 1
    return gaps


def _omissions(layout: Layout, gaps: list[tuple[int, int]]) -> list[Omission]:
    plan, window = layout.plan, layout.window
    reason = f"only the last {plan.raw_turns} turns stay raw" if plan.raw_turns else STEPPED_PAST
    omissions = [Omission("messages", "left_out", reason, a, b, b - a + 1) for a, b in gaps]
    for seq, shown in window.altered.items():
        if seq >= layout.start or any(shown is kept for kept in layout.shown):
            omissions += shown.omissions
    omissions += [Omission("tool_result", "left_out", "its call is not in view", seq, seq) for seq in window.orphans]
    omissions += [
        Omission("messages", "left_out", "a system message that was unpinned, or repeats a pin", seq, seq)
        for seq in window.system_seqs
        if seq not in plan.pinned_seqs
    ]
    return [*omissions, *window.step.omissions, *layout.omissions]


def _mode(layout: Layout) -> tuple[Mode, str]:
    mode = layout.plan.settings.mode
    if mode != "auto":
        return mode, "it was asked for"
    if layout.start == 1 and not layout.window.step.compressed:
        return "full", "the whole history fits"
    if layout.shown is not layout.window.shown or layout.memory is not layout.window.step.lines:
        return "hybrid", "the question is about the past, so recall and facts got more room"
    return "hybrid", "the whole history does not fit" if not layout.plan.raw_turns else "raw turns are capped"


def _bind(layout: Layout, carry: Carry, blocks: list[object], omissions: list[Omission]) -> Carry:
    """Notes the last message that was signed under another prefix than this one."""
    plan, step = layout.plan, layout.window.step
    last = layout.shown[-1].unit.seq if layout.shown else 0
    unanswered = [note.first_seq for note in omissions if note.effect == "stand_in" and note.first_seq < last]
    shape = [plan.fingerprint, blocks, layout.start, step.keep, step.caps, unanswered]
    prefix = blake2b(msgspec.msgpack.encode(shape), digest_size=12).digest()
    if prefix == carry.prefix:
        return carry
    untouched = not carry.prefix and not any(blocks) and not step.caps and not unanswered and layout.start == 1
    return replace(carry, prefix=prefix, reasoning_from=0 if untouched else layout.view.last_seq + 1)
