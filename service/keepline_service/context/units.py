"""Groups messages into units: the pieces that enter or leave a context whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from keepline_service.model import Call, Message, Opaque, Result


@dataclass(slots=True, eq=False)
class Unit:
    """One user message, or one assistant step: its reasoning, text, calls and their results."""

    seq: int
    turn: int
    from_user: bool
    messages: list[Message]
    last_seq: int
    calls: list[Call] = field(default_factory=list)
    # By position in `calls`.
    answers: dict[int, tuple[Message, Result]] = field(default_factory=dict)

    @property
    def seqs(self) -> set[int]:
        return {message.seq for message in self.messages} | {m.seq for m, _ in self.answers.values()}


class Grouper:
    """Takes messages in order. A result joins the latest unanswered call with its id, however late."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.units: list[Unit] = []
        # Messages with a result whose call is not here.
        self.orphans: list[int] = []
        self._waiting: dict[str, list[tuple[Unit, int]]] = {}
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> list[Unit]:
        """Returns the units that the message made or changed."""
        changed = []
        for result in message.results:
            if waiting := self._waiting.get(result.call_id):
                unit, position = waiting.pop()
                unit.answers[position] = (message, result)
                unit.last_seq = message.seq
                changed.append(unit)
            else:
                self.orphans.append(message.seq)
        if message.role == "tool" or is_system_pin(message):
            return changed

        if self.units and _continues(self.units[-1], message):
            unit = self.units[-1]
            unit.messages.append(message)
            unit.last_seq = message.seq
        else:
            unit = Unit(message.seq, message.turn, message.role != "assistant", [message], message.seq)
            self.units.append(unit)
        if message.calls:
            first = len(unit.calls)
            unit.calls += message.calls
            for position in reversed(range(first, len(unit.calls))):
                self._waiting.setdefault(unit.calls[position].id, []).append((unit, position))
        changed.append(unit)
        return changed


def is_system_pin(message: Message) -> bool:
    return message.pin and (message.role == "system" or message.role == "developer")


def latest_step(units: list[Unit], user_seq: int) -> Unit | None:
    """The tool step that the model has to act on: the last one to move since the user spoke."""
    steps = [unit for unit in units if unit.calls and unit.last_seq >= user_seq]
    return max(steps, key=lambda unit: unit.last_seq, default=None)


def _continues(unit: Unit, message: Message) -> bool:
    """The Responses API spreads one assistant step over several items."""
    previous = unit.messages[-1]
    if message.role != "assistant" or unit.from_user or previous.seq != message.seq - 1:
        return False
    if message.pin or previous.pin:
        return False
    last = previous.parts[-1] if previous.parts else None
    if isinstance(last, Opaque) and last.standalone:
        return True
    return _is_item(previous) and _is_item(message)


def _is_item(message: Message) -> bool:
    extras = message.calls[0].extras if message.calls else message.extras
    return bool(extras and "responses" in extras) or any(
        isinstance(part, Opaque) and part.standalone for part in message.parts
    )
