"""ShareGPT's turns of `from` and `value`, with the tool calls of LLaMA-Factory's data sets."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from keepline_service.cli.located import Located
from keepline_service.cli.readers.common import Chat, role_of, shaped, tool_call
from keepline_service.errors import InvalidError
from keepline_service.formats import split

_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "assistant", "chatgpt", "bing", "bard", "model"], "assistant"),
    **dict.fromkeys(["observation", "tool", "function_response"], "tool"),
    "function_call": "call",
    "system": "system",
}


class _Turn(Struct):
    speaker: str = field(name="from")
    value: str


class _Call(Struct):
    name: str
    arguments: Any = None


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "from" in value and "role" not in value


def read(places: Sequence[Located]) -> Chat:
    """Calls have no ids here, so each is given one, and results answer them in order."""
    chat = Chat()
    unanswered: deque[str] = deque()
    for number, place in enumerate(places, 1):
        turn = shaped(place, _Turn, "a ShareGPT turn")
        role = role_of(place, turn.speaker, _ROLES)
        if role == "call":
            calls = [tool_call(f"call_{number}_{n}", c.name, c.arguments) for n, c in enumerate(_calls(place, turn), 1)]
            unanswered += [call["id"] for call in calls]
            chat.messages.append(place.rewritten({"role": "assistant", "content": None, "tool_calls": calls}))
        elif role == "tool":
            for text in _results(turn.value, len(unanswered)):
                call_id = unanswered.popleft() if unanswered else f"call_{number}"
                chat.messages.append(place.rewritten({"role": "tool", "tool_call_id": call_id, "content": text}))
        else:
            unanswered.clear()
            chat.messages.append(place.rewritten({"role": role, "content": turn.value}))
    return chat


def _calls(place: Located, turn: _Turn) -> list[_Call]:
    try:
        calls: _Call | list[_Call] = msgspec.json.decode(turn.value, type=_Call | list[_Call])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise place.error(f'a function_call must be JSON with "name" and "arguments": {error}') from None
    return calls if isinstance(calls, list) else [calls]


def _results(text: str, calls: int) -> list[str]:
    """Calls that were made together may be answered by one list."""
    with suppress(InvalidError, UnicodeError):
        if calls > 1 and len(results := split(text)) == calls:
            return results
    return [text]
