"""Groups messages into exchanges: the pieces that enter or leave a context together."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.model import Api, Call, Message, Opaque, Result

_PROVIDERS_CALLS = ("program", "server_tool_use", "mcp_tool_use")
# After one of these Responses items it is the model's turn.
_AWAITING_THE_MODEL = ("program_output", "mcp_approval_response", "compaction_trigger")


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
    # The ids of the provider's own calls, such as a search or a program, that have no output yet. Until they have,
    # the assistant's messages belong to this exchange.
    running: frozenset[str] = frozenset()

    @property
    def seqs(self) -> set[int]:
        return {message.seq for message in self.messages} | {m.seq for m, _ in self.answers.values()}

    @property
    def is_reply(self) -> bool:
        return not self.from_user and not self.calls and not self.running

    @property
    def steps(self) -> list[list[Message]]:
        """Its messages, divided wherever results came between them."""
        steps = [[self.messages[0]]]
        for message in self.messages[1:]:
            if message.seq == steps[-1][-1].seq + 1:
                steps[-1].append(message)
            else:
                steps.append([message])
        return steps

    @property
    def ends_with_results(self) -> bool:
        return bool(self.calls) and any(message.calls for message in self.steps[-1])

    @property
    def resumed_by(self) -> Api | None:
        """The API whose model carries on from here with no new message, as after Anthropic's `pause_turn`."""
        last = self.messages[-1]
        part = last.parts[-1] if last.parts else None
        if isinstance(part, Opaque) and part.standalone:
            return part.api if part.item["type"] in _AWAITING_THE_MODEL else None
        is_paused = (self.running or "paused" in (last.extras or ())) and not self.from_user
        return "anthropic" if is_paused and "responses" not in (last.extras or ()) else None


class Grouper:
    """Takes messages in order. A result joins the latest unanswered call with its id, however late."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.exchanges: list[Exchange] = []
        # Messages with a result whose call is not here.
        self.orphans: list[int] = []
        # For each call id: the place of the exchange, and of the call in it.
        self._unanswered: dict[str, list[tuple[int, int]]] = {}
        # A local shell's output may name its call by the item's id.
        self._shell_calls: dict[str, str] = {}
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> list[Exchange]:
        """Returns the exchanges that the message made or changed."""
        exchanges = self.exchanges
        answers: dict[int, dict[int, tuple[Message, Result]]] = {}
        for result in message.results:
            call_id = self._shell_calls.get(result.call_id, result.call_id)
            if not call_id and (nameless := self._take_next_call(message.name)):
                answers.setdefault(nameless[0], {})[nameless[1]] = (message, result)
            elif waiting := self._unanswered.get(call_id):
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
        if not exchanges[-1].from_user:
            self._follow_providers_calls(message)
        calls = exchanges[-1].calls
        for position in reversed(range(len(calls) - len(message.calls), len(calls))):
            self._unanswered.setdefault(calls[position].id, []).append((len(exchanges) - 1, position))
        return [*changed, exchanges[-1]]

    def _take_next_call(self, name: str) -> tuple[int, int] | None:
        """For a result with no id: the latest message's first unanswered call, of that name if there is one."""
        if not self.exchanges:
            return None
        place, last = len(self.exchanges) - 1, self.exchanges[-1]
        latest = range(len(last.calls) - len(last.messages[-1].calls), len(last.calls))
        if not (waiting := [position for position in latest if position not in last.answers]):
            return None
        position = next((one for one in waiting if last.calls[one].name == name), waiting[0])
        self._unanswered[last.calls[position].id].remove((place, position))
        return place, position

    def _follow_providers_calls(self, message: Message) -> None:
        last = self.exchanges[-1]
        running = last.running
        for part in opaque_parts(message):
            if begun := call_begun(part):
                running |= {begun}
            elif ended := call_ended(part):
                running -= {ended}
        if running != last.running:
            self.exchanges[-1] = replace(last, running=running)
        for call in message.calls:
            item = (call.extras or {}).get("responses", {})
            if item.get("type") == "local_shell_call" and isinstance(item.get("id"), str):
                self._shell_calls[item["id"]] = call.id


def opaque_parts(message: Message) -> Iterator[Opaque]:
    return (part for part in message.parts if isinstance(part, Opaque))


def call_begun(part: Opaque) -> str:
    """The id of the call, if this is one that the provider runs itself."""
    kind = part.item.get("type", "")
    return str(part.item.get("call_id" if kind == "program" else "id")) if kind in _PROVIDERS_CALLS else ""


def call_ended(part: Opaque) -> str:
    """The id of the call, if this is the output of one that the provider ran itself."""
    return str(part.item.get("call_id" if part.item.get("type") == "program_output" else "tool_use_id") or "")


def is_system_pin(message: Message) -> bool:
    return message.pin and (message.role == "system" or message.role == "developer")


def _continues(exchange: Exchange, message: Message) -> bool:
    """The Responses API spreads one assistant step over several items, and a provider's own call can span several."""
    previous = exchange.messages[-1]
    if message.role != "assistant" or exchange.from_user or message.pin or previous.pin:
        return False
    if exchange.running:
        return True
    if previous.seq != message.seq - 1:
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
