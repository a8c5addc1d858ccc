"""Lays one turn over a stored step: its own block, and what has to make way for recall."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from keepline_service.context.blocks import Block, Line
from keepline_service.context.digest import Digest
from keepline_service.context.documents import Shelf, turn_claim
from keepline_service.context.plan import Plan
from keepline_service.context.report import NO_ROOM, Omission
from keepline_service.context.shaping import Shown, stand_in_tokens
from keepline_service.context.state import Archive, Recall, Step, View
from keepline_service.context.tiers import RECENT_TURNS, REQUIRED, take_step
from keepline_service.context.units import Unit
from keepline_service.context.window import Window
from keepline_service.model import Fact, Rank

_FOR_RECALL = "it made way for recall"
_FACT_TOKENS = 16


class Layout:
    """Everything that a context will hold. `spare` is what is left of the budget."""

    def __init__(self, window: Window, view: View) -> None:
        self.window, self.view = window, view
        self.plan = plan = window.plan
        step = window.step
        self.shown: Sequence[Shown] = window.shown
        self.start = step.start
        self.memory: Sequence[Line] = step.lines
        self.turn = Block(plan.type)
        self.document_ids: list[str] = []
        self.omissions: list[Omission] = []

        self.ends = window.ends
        self.stand_in_tokens = stand_in_tokens(plan, *self.ends)
        self._room = plan.room - window.block_tokens - window.tokens - self.stand_in_tokens

        shelf = Shelf(view.documents, plan) if view.documents else None
        required = shelf.required_tokens if shelf else 0
        # What the step may not crowd out. If this is negative, the build cannot go on with this step.
        self.least_spare = self._room - (required + plan.type.frame if required else 0)
        self.crowded = self.least_spare < 0 or (
            plan.settings.mode != "full" and self.least_spare < turn_claim(plan, shelf)
        )
        limit = self._room - plan.type.frame - required
        if plan.state and not self.turn.add(plan.state, limit):
            self.omissions.append(Omission("state", "left_out", NO_ROOM))
        if plan.remembers and (newer := self._newer_facts()):
            missing = self._add_facts(newer, limit)
            self.crowded |= missing > 0
        if shelf:
            lines, self.document_ids, omissions = shelf.take(limit - self.turn.tokens)
            for line in lines:
                self.turn.add(line, plan.room)
            self.omissions += omissions

    @property
    def spare(self) -> int:
        return self._room - (self.turn.tokens + self.plan.type.frame if self.turn.lines else 0)

    @property
    def stale(self) -> bool:
        """The step no longer serves, and a new one would do better."""
        step, view, plan = self.window.step, self.view, self.plan
        if self.crowded or (step.start > 1 and any(seq > step.at_seq for seq in self.window.orphans)):
            return True
        if not plan.raw_turns:
            return False
        oldest = (shown.unit.turn for shown in self.shown if shown.unit.seq >= step.start)
        return view.last_turn - max(next(oldest, view.last_turn), 1) >= plan.raw_turns

    def recall_room(self, displacing: bool) -> tuple[int, int]:
        """The tokens that recall may take, and the seq from which messages stay in view anyway."""
        shares, free = self.plan.settings.shares, self._room - self.turn.tokens - self.plan.type.frame
        share = shares.recall / (shares.recall + shares.facts + shares.summaries + shares.window or 1)
        if not displacing:
            return int(min(free - self._loop_room(), self.plan.room / 8) * bool(share)), self.start
        movable = self.shown[: self._movable(RECENT_TURNS)]
        free += sum(shown.tokens for shown in movable if not self._stays(shown.unit)) - self._loop_room()
        free += sum(line.tokens for line in self.memory if not line.core)
        start = max(self.shown[len(movable)].unit.seq, self.start) if movable else self.start
        return int(free * (bool(share) if self.plan.settings.mode == "auto" else share)), start

    def affordable(self, recall: Recall) -> Recall:
        """The recall with only the lines that find room while the recent turns stay and a tool loop can begin."""
        trial = Layout(self.window, self.view)
        if recall.displaces:
            trial._make_way(trial._needed(recall) + self._loop_room(), RECENT_TURNS)
        return replace(recall, lines=trial._add_lines(recall, self._loop_room()))

    def add_recall(self, recall: Recall) -> None:
        needed = self._needed(recall)
        if recall.displaces:
            self._make_way(needed + self._loop_room(), RECENT_TURNS)
        # It stays for the whole tool loop, at the cost of all but the previous turn.
        self._make_way(needed, 2)
        if dropped := len(recall.lines) - len(self._add_lines(recall, 0)):
            self.omissions.append(Omission("recall", "left_out", NO_ROOM, count=dropped))

    def _needed(self, recall: Recall) -> int:
        return self.turn.tokens + self.plan.type.frame + self.plan.type.cost(recall.lines)

    def _add_lines(self, recall: Recall, kept_back: int) -> tuple[Line, ...]:
        """Returns the lines that were added, or that say what is in view anyway."""
        present = self.turn.facts.union(*(line.facts for line in self.memory))
        limit = self._room - self.plan.type.frame - kept_back
        return tuple(
            line
            for line in recall.lines
            if (line.seq >= self.start if line.zone == "recall" else line.facts[0] in present)
            or self.turn.add(line, limit)
        )

    def _make_way(self, needed: int, turns_kept: int) -> None:
        """Frees room by leaving out the oldest turns, then summaries and lesser facts."""
        if self._room < needed and self.window.step.compressed:
            movable = self._movable(turns_kept)
            moved = self._core_facts(self.shown[movable].unit.seq if movable else 0)
            needed += min(_FACT_TOKENS * len(moved), self.plan.room // 10)
            self._drop_turns(movable, needed)
            self._drop_lesser_lines(needed)

    def _drop_turns(self, movable: int, needed: int) -> None:
        """The core facts of the turns that leave join this turn's block."""
        referred = [(shown.refers_to, seq) for seq, shown in self.window.altered.items() if shown.refers_to]
        cut = freed = gained = reach = 0
        for position, (shown, following) in enumerate(pairwise(self.shown[: movable + 1]), 1):
            if not self._stays(shown.unit):
                gained, reach = gained + shown.tokens, max(reach, shown.unit.last_seq)
            seq = following.unit.seq
            # Not inside a turn, nor between a call and its late result, nor between a result and its repeat.
            parts = following.unit.turn == shown.unit.turn or reach >= seq or any(a < seq <= b for a, b in referred)
            if seq >= self.start and not parts:
                cut, freed = position, gained
                if self._room + freed >= needed:
                    break
        if cut:
            moved = self._core_facts(start := self.shown[cut].unit.seq)
            self.shown = [shown for shown in self.shown[:cut] if self._stays(shown.unit)] + list(self.shown[cut:])
            self.start, self._room = start, self._room + freed
            self._add_facts(moved, min(self.turn.tokens + self.plan.room // 10, self._room - self.plan.type.frame))

    def _drop_lesser_lines(self, needed: int) -> None:
        lines, short = [], needed - self._room
        for line in reversed(self.memory):
            if short > 0 and not line.core:
                short -= line.tokens
                self.omissions.append(Omission(line.zone, "left_out", _FOR_RECALL, line.seq, line.seq))
            else:
                lines.append(line)
        if len(lines) < len(self.memory):
            self._room += self.plan.type.cost(self.memory) - self.plan.type.cost(lines)
            self.memory = lines[::-1]

    def _movable(self, turns_kept: int) -> int:
        """How many of the oldest units lie before the turns that are kept."""
        oldest = self.view.last_turn - turns_kept + 1
        return next((i for i, shown in enumerate(self.shown) if shown.unit.turn >= oldest), 0)

    def _stays(self, unit: Unit) -> bool:
        return unit.seq in self.plan.pinned_seqs or unit.last_seq >= self.view.user_seq

    def _loop_room(self) -> int:
        """Room kept back so that the first steps of a tool loop change nothing above them."""
        used = sum([shown.tokens for shown in self.shown if shown.unit.seq > self.view.user_seq])
        return max(self.plan.room // (8 if self.plan.tools else 25) - used, 0)

    def _core_facts(self, before: int) -> list[Fact]:
        return [f for f in self.view.facts if self.start <= f.origin_seq < before and f.rank in Rank.STATED]

    def _newer_facts(self) -> list[Fact]:
        """Facts that came after the step and that no raw message shows."""
        step = self.window.step
        newer = [
            fact
            for fact in self.view.facts
            if fact.id > step.at_fact and (fact.origin_seq < step.start or fact.extractor == "operator")
        ]
        return newer + [fact for fact in self.view.shared if not step.knew.issuperset(fact.refs)]

    def _add_facts(self, facts: Sequence[Fact], limit: int) -> int:
        """Returns how many found no room."""
        digest = Digest(self.plan, self.view.session_pk, facts, [])
        digest.pack(self.turn, digest.core + digest.lesser + digest.trivia, limit, lambda _: True)
        digest.list_identifiers(self.turn, limit, lambda _: True)
        if missing := len({fact.ref for fact in digest.facts} - self.turn.facts):
            self.omissions.append(Omission("facts", "left_out", NO_ROOM, count=missing))
        return missing


def follow(plan: Plan, step: Step, view: View, window: Window | None = None) -> Layout:
    """Lays the turn over a stored step. `window` is an earlier layout's, and is extended if it still serves."""
    if window is None or window.plan is not plan or (window.step is not step and window.step != step):
        window = Window(plan, step)
    window.extend(view.messages)
    return Layout(window, view)


def start_afresh(plan: Plan, view: View, archive: Archive) -> Layout:
    """Takes a new step, and lays the turn over it."""
    step = take_step(plan, view, archive)
    facts = [fact for fact in archive.facts if fact.id >= step.first_fact]
    layout = follow(plan, step, replace(view, messages=archive.messages, facts=facts))
    if layout.least_spare < 0:
        raise plan.overflow(plan.room - layout.least_spare, REQUIRED)
    return layout
