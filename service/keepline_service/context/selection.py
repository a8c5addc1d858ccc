"""Chooses the raw units of a step, newest first, shrinking tool text before anything leaves."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby

from keepline_service.context.plan import Plan
from keepline_service.context.shaping import Shaper, Shown
from keepline_service.context.units import Unit


class Selection:
    def __init__(self, plan: Plan, units: Sequence[Unit], floor: int, last_seq: int) -> None:
        self._plan = plan
        self._floor = floor
        self._shapes: dict[tuple[int, int | None], Shown] = {}
        self.turns = [list(turn) for _, turn in groupby(units, lambda unit: unit.turn)]
        self.chosen: dict[int, Shown] = {}
        self.caps: dict[int, int] = {}
        self.tokens = 0
        # Every unit from here on is chosen.
        self.start = last_seq + 1
        # A turn was split, or did not fit, so nothing older can join.
        self.closed = False

    def cost(self, units: Iterable[Unit], cap: int | None = None) -> int:
        """Of those not chosen yet. Each is shaped alone, which never costs less than in a window."""
        return sum(self._shape(unit, cap).tokens for unit in units if unit.seq not in self.chosen)

    def add(self, units: Iterable[Unit], cap: int | None = None) -> None:
        for unit in units:
            if unit.seq not in self.chosen:
                shown = self.chosen[unit.seq] = self._shape(unit, cap)
                self.tokens += shown.tokens
                if cap is not None and unit.calls:
                    self.caps[unit.seq] = cap

    def cap_to_fit(self, units: Sequence[Unit], room: int, least: int = 0) -> int | None:
        """A cap on tool text under which the units fit, as high as a few tries find, or else `least`."""
        if self._fits(units, room):
            return None
        spare = room - self.cost(units, least)
        sizes = sorted(
            self._plan.tokens(message)
            for unit in units
            if unit.calls and unit.seq not in self.chosen
            for message in (*unit.messages, *(message for message, _ in unit.answers.values()))
        )
        # The level to which the spare room fills texts of these sizes.
        cap = least
        for position, size in enumerate(sizes):
            share = spare // (len(sizes) - position)
            cap = least + max(share, 0)
            if size >= cap:
                break
            spare -= max(size - least, 0)
        # Rounded down to three leading bits, so that the next step can reuse what this one cut.
        cap = max(cap >> (shift := max(cap.bit_length() - 3, 0)) << shift, least)
        while cap > least and self.cost(units, cap) > room:
            cap = max(cap * 3 // 4, least)
        return cap

    def take_turn(self, limit: int, cap: int | None, *, split: bool = False) -> bool:
        """Takes the newest turn that is left, if the selection stays within `limit`. With `split`, a turn
        that is too long gives its user messages and its latest steps."""
        if self.closed or not self.turns:
            return False
        turn = self.turns[-1]
        self.closed = self.tokens + self.cost(turn, cap) > limit
        if not self.closed:
            self.add(self.turns.pop(), cap)
            self.start = turn[0].seq
        elif split:
            for unit in reversed(turn):
                if unit.from_user and self.tokens + self.cost([unit]) <= limit:
                    self.add([unit])
            for unit in reversed(turn):
                if self.tokens + self.cost([unit], cap) > limit:
                    break
                self.add([unit], cap)
                self.start = unit.seq
        if self.start < self._floor:
            # Below the floor there are only the few messages that a step kept, with gaps between them.
            self.start, self.closed = self._floor, True
        return not self.closed

    def _fits(self, units: Sequence[Unit], room: int) -> bool:
        """Stops at the first unit too many, so that the older ones need not be shaped."""
        return all(total <= room for total in accumulate(self.cost([unit]) for unit in reversed(units)))

    def _shape(self, unit: Unit, cap: int | None) -> Shown:
        key = (unit.seq, cap if unit.calls else None)
        if key not in self._shapes:
            self._shapes[key] = Shaper(self._plan).show(unit, key[1])
        return self._shapes[key]
