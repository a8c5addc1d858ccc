"""The raw window of one step. It grows a message at a time, so a turn shapes only what is new."""

from collections.abc import Sequence
from itertools import takewhile

from keepline_service.context.blocks import Tally, write
from keepline_service.context.plan import Plan
from keepline_service.context.shaping import Shaper, Shown
from keepline_service.context.state import Step
from keepline_service.context.units import Grouper, Unit, is_system_pin
from keepline_service.model import Json, Message


class Window:
    def __init__(self, plan: Plan, step: Step) -> None:
        self.plan = plan
        self.step = step
        self.shown: list[Shown] = []
        self.wire: list[Json] = []
        self.tokens = 0
        # The units that have something to report.
        self.altered: dict[int, Shown] = {}
        self.block = write(step.lines, compressed=step.compressed) if step.lines or step.compressed else ""
        self.block_tokens = plan.type.cost(step.lines) + plan.type.compressed * step.compressed
        self.block_tokens += plan.type.frame if self.block else 0
        self.block_tally = Tally(step.lines)
        self.system_seqs: list[int] = []
        self._grouper = Grouper()
        self._shaper = Shaper(plan)
        self._last_seq = 0

    @property
    def orphans(self) -> list[int]:
        return self._grouper.orphans

    @property
    def ends(self) -> tuple[Unit | None, Unit | None]:
        """The first and the last unit on the wire. The first is None when the memory block opens the list."""
        first = None if self.block else next((shown.unit for shown in self.shown if shown.wire), None)
        return first, next((shown.unit for shown in reversed(self.shown) if shown.wire), None)

    def extend(self, messages: Sequence[Message]) -> None:
        """Takes in those of `messages` that it has not seen."""
        first = len(messages)
        while first and messages[first - 1].seq > self._last_seq:
            first -= 1
        changed: dict[int, Unit] = {}
        for message in messages[first:]:
            self._last_seq = message.seq
            if self.holds(message.seq):
                if is_system_pin(message):
                    self.system_seqs.append(message.seq)
                changed.update((unit.seq, unit) for unit in self._grouper.add(message))
        if changed and self.shown and min(changed) < self.shown[-1].unit.seq:
            # A late result: later units may now repeat it, so shape all again, as a cold replica would.
            self.shown, self.wire, self.tokens, self.altered = [], [], 0, {}
            self._shaper = Shaper(self.plan)
            changed = {unit.seq: unit for unit in self._grouper.units}
        for seq in sorted(changed):
            self._show(changed[seq])

    def unseen_chars(self, messages: Sequence[Message]) -> int:
        return sum([len(m.body) for m in takewhile(lambda m: m.seq > self._last_seq, reversed(messages))])

    def holds(self, seq: int) -> bool:
        return seq >= self.step.start or seq in self.step.keep

    def _show(self, unit: Unit) -> None:
        if self.shown and self.shown[-1].unit is unit:
            stale = self.shown.pop()
            self.tokens -= stale.tokens
            del self.wire[len(self.wire) - len(stale.wire) :]
            self.altered.pop(unit.seq, None)
        shown = self._shaper.show(unit, self.step.caps.get(unit.seq))
        self.shown.append(shown)
        self.wire += shown.wire
        self.tokens += shown.tokens
        if shown.omissions:
            self.altered[unit.seq] = shown
