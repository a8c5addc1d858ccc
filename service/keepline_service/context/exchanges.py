"""Groups messages into exchanges: the pieces that enter or leave a context together."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.model import Call, Message, Opaque, Result


class Exchange(Struct, frozen=True):
    """One user message, or one assistant step: its reasoning, text, calls and their results."""

    seq: int
    turn: int
    from_user: bool
    messages: tuple[Message, ...]
    last_seq: int
    calls: tuple[Call, ...] = ()
    # By position in `calls`.
    answers: dict[int, tuple[Message, Result]] = {}

    @property
    def seqs(self) -> set[int]:
        return {message.seq for message in self.messages} | {m.seq for m, _ in self.answers.values()}

    @property
    def is_reply(self) -> bool:
        return not self.from_user and not self.calls


class Grouper:
    """Takes messages in order. A result joins the latest unanswered call with its id, however late."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.exchanges: list[Exchange] = []
        # Messages with a result whose call is not here.
        self.orphans: list[int] = []
        # For each call id: the place of the exchange, and of the call in it.
        self._unanswered: dict[str, list[tuple[int, int]]] = {}
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> list[Exchange]:
        """Returns the exchanges that the message made or changed."""
        exchanges = self.exchanges
        answers: dict[int, dict[int, tuple[Message, Result]]] = {}
        for result in message.results:
            if waiting := self._unanswered.get(result.call_id):
                place, position = waiting.pop()
                answers.setdefault(place, {})[position] = (message, result)
            else:
                self.orphans.append(message.seq)
        for place, new in answers.items():
            exchanges[place] = replace(exchanges[place], answers=exchanges[place].answers | new, last_seq=message.seq)
        changed = [exchanges[place] for place in answers]
        if message.role == "tool" or is_system_pin(message):
            return changed

        if exchanges and _continues(last := exchanges[-1], message):
            calls = last.calls + message.calls
            exchanges[-1] = replace(last, messages=(*last.messages, message), last_seq=message.seq, calls=calls)
        else:
            from_user = message.role != "assistant"
            exchanges.append(Exchange(message.seq, message.turn, from_user, (message,), message.seq, message.calls))
        calls = exchanges[-1].calls
        for position in reversed(range(len(calls) - len(message.calls), len(calls))):
            self._unanswered.setdefault(calls[position].id, []).append((len(exchanges) - 1, position))
        return [*changed, exchanges[-1]]


def is_system_pin(message: Message) -> bool:
    return message.pin and (message.role == "system" or message.role == "developer")


def _continues(exchange: Exchange, message: Message) -> bool:
    """The Responses API spreads one assistant step over several items."""
    previous = exchange.messages[-1]
    if message.role != "assistant" or exchange.from_user or previous.seq != message.seq - 1:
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
