"""What the readers share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from keepline_service.cli.located import Located
from keepline_service.formats import to_json
from keepline_service.model import Json

T = TypeVar("T")

OTHER_BRANCHES = "messages on other branches"


@dataclass(slots=True)
class Chat:
    """One conversation, as a reader understood it."""

    messages: list[Located] = field(default_factory=list)
    # How many of each kind of thing were not taken.
    left_out: Counter[str] = field(default_factory=Counter)
    session_id: str = ""

    def add(self, place: Located, role: str, texts: list[str], time: datetime | None) -> None:
        if content := "\n\n".join(text for text in texts if text.strip()):
            time = time.astimezone(UTC) if time and time.tzinfo else time
            dated = {"created_at": time.isoformat()} if time else {}
            self.messages.append(place.rewritten({"role": role, "content": content} | dated))


def shaped(place: Located, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(place.value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise place.error(f"this is not {what}: {error}") from None


def role_of(place: Located, speaker: str, roles: Mapping[str, str]) -> str:
    if (role := roles.get(speaker.strip().lower())) is None:
        raise place.error(f'the speaker "{speaker}" is not one of {", ".join(roles)}')
    return role


def branch(place: Located, parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root of a tree of messages down to `leaf`."""
    path: list[str] = []
    while leaf:
        if leaf not in parents:
            raise place.error(f'this conversation refers to a message "{leaf}", which it does not hold')
        if len(path) == len(parents):
            raise place.error("this conversation's messages follow each other in a circle")
        path.append(leaf)
        leaf = parents[leaf]
    return path[::-1]


def tool_call(call_id: str, name: str, arguments: Any) -> Json:
    text = arguments if isinstance(arguments, str) else to_json(arguments or {})
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
