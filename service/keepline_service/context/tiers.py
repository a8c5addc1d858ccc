"""Takes a step: decides, tier by tier, what the window and the memory block hold until the next one."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from keepline_service.context.blocks import Block
from keepline_service.context.digest import Digest, Wanted
from keepline_service.context.documents import Shelf, turn_claim
from keepline_service.context.plan import Plan
from keepline_service.context.report import STEPPED_PAST, Omission
from keepline_service.context.selection import Selection
from keepline_service.context.shaping import stand_in_tokens
from keepline_service.context.state import Archive, Step, View
from keepline_service.context.units import Grouper, latest_step
from keepline_service.context.window import Window
from keepline_service.model import Fact, Rank
from keepline_service.text import codes

RECENT_TURNS = 3
REQUIRED = "the latest message, tool step and required documents"
# A step fills this much of the room. The rest is for the window to grow into while the prefix is cached.
_FILL = 0.25
# What a step leaves free when that lets every core fact stay, and when some have to go anyway.
_TIGHT, _ROOMY = 1 / 5, 1 / 3
# Tool text that has to shrink to stay in the window keeps at least this many tokens.
_LEAST_CAP = 48
_OLDER_SHARED = Omission(
    "facts", "left_out", f"only the newest {Rank.SHARED} of a kind come from other sessions", count=0
)


def take_step(plan: Plan, view: View, archive: Archive) -> Step:
    tiers = _Tiers(plan, view, archive)
    if step := tiers.whole_history():
        return step
    tiers.required()
    tiers.core_facts()
    tiers.recent_turns()
    tiers.the_rest()
    return tiers.step()


class _Tiers:
    """Which facts need showing depends on where the window starts, and the window gets what facts leave.
    So the tiers first reserve room in `trial` for every fact, and `step` then packs those still needed."""

    def __init__(self, plan: Plan, view: View, archive: Archive) -> None:
        self.plan, self.view, self.archive = plan, view, archive
        self.shelf = Shelf(view.documents, plan)
        self.units = Grouper(archive.messages).units
        self.raw = Selection(plan, self.units, archive.floor, view.last_seq)
        shared = view.shared if plan.remembers else []
        self.digest = Digest(plan, view.session_pk, archive.facts, shared, archive.messages)
        self.trial = Block(plan.type)
        self.blank = Step(
            plan.fingerprint,
            view.last_seq,
            view.last_fact,
            first_fact=view.last_fact + 1,
            knew=frozenset(ref for fact in view.shared for ref in fact.refs),
            omissions=(_OLDER_SHARED,) * (Rank.SHARED in Counter(fact.rank for fact in shared).values()),
        )
        # What the window and the block's lines may take together.
        self.room = plan.room - (self.shelf.required_tokens + plan.type.frame if self.shelf.required_tokens else 0)
        self.compressed = True
        self.cap: int | None = None
        self.for_core = self.for_identifiers = self.for_lesser = self.for_summaries = 0

    @property
    def left(self) -> int:
        return self.room - self.raw.tokens - self.trial.tokens

    def whole_history(self) -> Step | None:
        """The step that leaves no message out, if there is one."""
        plan, view, must = self.plan, self.view, self.plan.settings.mode == "full"
        if self.archive.floor > 1 and must:
            raise plan.overflow(max(view.history_tokens, plan.room + 1), "the whole history")
        if self.archive.floor > 1 or 0 < plan.raw_turns < view.last_turn:
            return None
        window = Window(plan, self.blank)
        window.extend(self.archive.messages)
        left = self.room - window.tokens - stand_in_tokens(plan, *window.ends)
        if left < 0 and must:
            raise plan.overflow(plan.room - left, "the whole history")

        block = Block(plan.type)
        limit = left - plan.type.frame if must else plan.room // 2
        self.digest.pack(block, self.digest.core, limit, self._standing)
        self.digest.pack(block, self.digest.lesser + self.digest.trivia, limit, self._standing)
        left -= block.tokens + plan.type.frame if block.lines else 0
        if left < turn_claim(plan, self.shelf) and not must:
            return None
        omissions = _left_out(block, list(filter(self._standing, self.digest.facts)), more=False)
        return replace(self.blank, lines=tuple(block.lines), omissions=(*self.blank.omissions, *omissions))

    def required(self) -> None:
        """Tiers 0 and 1: pinned messages, the latest user message and the latest tool step."""
        plan, raw, units = self.plan, self.raw, self.units
        self.room -= stand_in_tokens(plan, None, units[-1] if units else None)
        raw.add(u for u in units if u.seq in plan.pinned_seqs or (u.from_user and u.seq == self.view.user_seq))
        latest = [unit] if (unit := latest_step(units, self.view.user_seq)) else []
        first = min([*latest, *(shown.unit for shown in raw.chosen.values())], key=lambda u: u.seq, default=None)
        opening = stand_in_tokens(plan, first, None) - stand_in_tokens(plan, None, None)
        if (short := raw.cost(latest, 0) + opening - self.left) > 0:
            raise plan.overflow(plan.room + short, REQUIRED)

        frame = plan.type.frame + plan.type.compressed
        # A large result gives up to a third of the room to the facts that are needed to act on it.
        needed = Block(plan.type)
        if latest:
            self.digest.pack(needed, self.digest.core, self.left // 3, self._earlier)
            self.digest.list_identifiers(needed, self.left // 3, self._earlier)
        raw.add(latest, raw.cap_to_fit(latest, self.left - frame - needed.tokens))
        self.compressed = frame <= self.left
        self.room = self.room - frame if self.compressed else raw.tokens

    def core_facts(self) -> None:
        """Tier 2: working state and core facts, in up to half of what is left; then what tools identified."""
        plan, trial, left = self.plan, self.trial, self.left
        frame = plan.type.frame if not self.shelf.required_tokens and (plan.state or self.shelf.tokens) else 0
        state = plan.state.tokens + frame if plan.state and plan.state.tokens + frame <= left // 2 else 0
        self.digest.pack(trial, self.digest.core, left // 2 - state, self._earlier)
        self.for_core = trial.tokens
        limit = min(trial.tokens + max(left // 12, min(left // 2, 400)), left * 2 // 3 - state)
        self.digest.list_identifiers(trial, limit, self._earlier)
        self.for_identifiers = trial.tokens - self.for_core
        self.room -= min(state or frame, self.left)

    def recent_turns(self) -> None:
        """Tier 3: the rest of this turn, and the last few turns."""
        raw, left = self.raw, self.left
        if self.plan.raw_turns:
            raw.turns = [turn for turn in raw.turns if turn[0].turn > self.view.last_turn - self.plan.raw_turns]
        recent = [unit for turn in raw.turns[-RECENT_TURNS - 1 :] for unit in turn]
        self.cap = raw.cap_to_fit(recent, max(int(left * _FILL), min(left * 2 // 3, 600)), _LEAST_CAP)
        limit = raw.tokens + left
        current = raw.turns[-1] if raw.turns else []
        if any(unit.calls for unit in current) and raw.cost(current, self.cap) > left * 3 // 4:
            # A tool loop that hardly fits gives way far, so that it does not cause a step on every call.
            limit -= left // 2
        for age in range(RECENT_TURNS + 1):
            raw.take_turn(limit, self.cap, split=age < 2)

    def the_rest(self) -> None:
        """Tier 4: documents; then what would otherwise be lost; then the others, by share."""
        plan, raw, trial = self.plan, self.raw, self.trial
        self.room -= min(self.shelf.claim(), self.left)
        self._more_core_facts()
        while self.archive.awaits_model and raw.start > self.view.consolidated_seq + 1:
            if not raw.take_turn(raw.tokens + self.left, self.cap):
                break
        # With a cap on raw turns the window steps on every turn, so there is no use in leaving room.
        while plan.raw_turns and raw.take_turn(raw.tokens + self.left, self.cap):
            pass

        filled, reserved = self.room - self.left, trial.tokens
        unfilled = int(self.room * _FILL) - filled
        pool = self.left if plan.raw_turns else max(unfilled, self.left // 14, min(self.left // 2, 150))
        self._pack_lesser(trial, reserved + pool, self._earlier)
        summaries = sum(len(summary.text) // 2 + 12 for summary in self.archive.summaries)
        wants = [trial.tokens - reserved, summaries, max(unfilled, 0) if raw.turns and not raw.closed else 0]
        shares = plan.settings.shares
        self.for_lesser, self.for_summaries, for_window = _divide(
            pool, wants, [shares.facts, shares.summaries, shares.window]
        )
        limit = raw.tokens + for_window
        while raw.take_turn(limit, max(pool // 8, _LEAST_CAP) if self.cap is None else self.cap):
            pass

    def step(self) -> Step:
        plan, raw, digest, archive = self.plan, self.raw, self.digest, self.archive
        whole = archive.floor == 1 and len(raw.chosen) == len(self.units)
        start = 1 if whole else raw.start
        in_view = {seq: shown for shown in raw.chosen.values() for seq in shown.unit.seqs}

        results = "\n".join([result for shown in raw.chosen.values() for result in shown.results])
        legible = set(codes(results))

        def hidden(fact: Fact) -> bool:
            if fact.rank == Rank.LISTED and fact.value in legible and not fact.subject.text:
                return False
            if self._standing(fact) or (shown := in_view.get(fact.origin_seq)) is None:
                return True
            cut = fact.source == "tool" and shown.omissions
            return bool(cut) and not any(fact.value in result for result in shown.results)

        block, most = Block(plan.type), self.room - raw.tokens
        limit = min(self.for_core + self.for_lesser, most)
        digest.pack(block, digest.firm, limit, hidden, core=True)
        digest.pack(block, digest.core, min(limit, self.room // 5), hidden, core=True)
        digest.pack(block, digest.core, limit, hidden)
        digest.list_identifiers(block, min(block.tokens + self.for_identifiers, most), hidden, core=True)
        self._pack_lesser(block, min(self.for_core + self.for_identifiers + self.for_lesser, most), hidden)
        omissions = _left_out(block, list(filter(hidden, digest.facts)), more=bool(archive.partial_ranks))

        summaries = [summary for summary in archive.summaries if summary.first_seq < start]
        # A share too small for any summary is stretched to the latest one.
        least = plan.type.cost([plan.type.summary(summaries[0])]) if summaries and self.for_summaries else 0
        limit = min(block.tokens + max(self.for_summaries, min(least, (most - block.tokens) // 3)), most)
        while summaries and block.add(plan.type.summary(summaries[0]), limit):
            del summaries[0]
        if summaries:
            omissions.append(Omission("summaries", "left_out", STEPPED_PAST, 1, summaries[0].last_seq, len(summaries)))
        return replace(
            self.blank,
            start=start,
            keep=tuple(sorted(seq for seq, shown in in_view.items() if shown.unit.seq < start)),
            caps=raw.caps,
            lines=tuple(block.lines),
            compressed=self.compressed and not whole,
            omissions=(*self.blank.omissions, *omissions),
            first_fact=min([self.blank.first_fact, *(fact.id for fact in archive.facts if fact.origin_seq >= start)]),
        )

    def _more_core_facts(self) -> None:
        """Facts may crowd the window only if that saves them all. A long session would otherwise step on every turn."""
        digest, trial = self.digest, self.trial
        most = trial.tokens + self.left * 9 // 10

        def leaving(share: float) -> int:
            return most if self.plan.raw_turns else min(most, self.room - self.raw.tokens - int(self.room * share))

        for facts, ranks, limit in ((digest.firm, Rank.BINDING, most), (digest.core, Rank.STATED, leaving(_TIGHT))):
            if self.archive.partial_ranks.isdisjoint(ranks) and digest.fit(trial, facts, limit, self._earlier):
                digest.pack(trial, facts, limit, self._earlier)
        digest.pack(trial, digest.core, leaving(_ROOMY), self._earlier)
        self.for_core = trial.tokens - self.for_identifiers

    def _pack_lesser(self, block: Block, limit: int, wanted: Wanted) -> None:
        self.digest.pack(block, self.digest.lesser, limit, wanted)
        self.digest.add_quotes(block, (block.tokens + limit) // 2)
        self.digest.list_identifiers(block, limit, wanted)
        self.digest.add_quotes(block, limit)
        self.digest.pack(block, self.digest.trivia, limit, wanted)

    def _standing(self, fact: Fact) -> bool:
        """No raw message can stand in for this fact."""
        return any(one.extractor == "operator" or one.session_pk != self.view.session_pk for one in (fact, *fact.later))

    def _earlier(self, fact: Fact) -> bool:
        return fact.origin_seq != self.view.user_seq or self._standing(fact)


def _left_out(block: Block, wanted: Sequence[Fact], *, more: bool) -> list[Omission]:
    present = block.facts
    seqs = [fact.origin_seq for fact in wanted if fact.ref not in present]
    reason = f"{STEPPED_PAST}; older ones were not counted" if more else STEPPED_PAST
    return [Omission("facts", "left_out", reason, 1 if more else min(seqs), max(seqs), len(seqs))] if seqs else []


def _divide(pool: int, wants: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Splits the pool by share. What one does not want flows to the others."""
    given = [0] * len(wants)
    waiting = sorted((i for i, share in enumerate(shares) if share), key=lambda i: wants[i] / shares[i])
    for position, i in enumerate(waiting):
        given[i] = min(wants[i], int(pool * shares[i] / sum(shares[j] for j in waiting[position:])))
        pool -= given[i]
    return given
