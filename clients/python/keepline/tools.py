"""Tools with which a model reads its own conversation's log. The server runs them.

Give `SCHEMAS` to the session with your own tools, and pass the calls that it names to `MemoryTools`.
"""

import json
from collections.abc import Mapping
from typing import Any

from keepline._client import AsyncSession, Session
from keepline._steps import Steps, run, run_async
from keepline._transport import Call
from keepline._types import Json
from keepline.v1 import memory_pb2 as pb

__all__ = [
    "DEFAULT_MAX_CHARS",
    "MARK",
    "NAMES",
    "SCHEMAS",
    "WRITE_NAMES",
    "WRITE_SCHEMAS",
    "AsyncMemoryTools",
    "MemoryTools",
]

# Small enough that a page in any script is seldom shortened again in the context.
DEFAULT_MAX_CHARS = 2000
MIN_CHARS = 500
# Opens every answer. What follows repeats the log, and is no new evidence from a tool.
MARK = "[from memory] "


def _schema(name: str, description: str, required: str, **types: str) -> Json:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": [required]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


# In Chat Completions form. A session returns them in the form of its own profile. The server lists these too.
SCHEMAS: list[Json] = [
    _schema("search_history", "Search this and the user's earlier conversations by keywords.", "query", query="string"),
    _schema(
        "find_evidence",
        "Show the exact words behind a remembered fact, and whether it still holds. Give its key or value.",
        "query",
        query="string",
    ),
    _schema("read_turn", 'Read the messages of a turn that memory cites as "turn N".', "turn", turn="integer"),
    _schema(
        "fetch_message",
        'Read a page of a message that is marked "fetch seq N". '
        "Start at character `offset`, or at the next occurrence of the text `find`.",
        "seq",
        seq="integer",
        offset="integer",
        find="string",
    ),
]
NAMES = frozenset(schema["function"]["name"] for schema in SCHEMAS)
WRITE_SCHEMAS: list[Json] = [
    _schema(
        "remember",
        "Keep one short, self-contained note for this and the user's later conversations. No passwords or keys.",
        "text",
        text="string",
    ),
    _schema(
        "forget", "Withdraw a note or fact that is wrong or unwanted. Give its exact value.", "text", text="string"
    ),
]
WRITE_NAMES = frozenset(schema["function"]["name"] for schema in WRITE_SCHEMAS)


class MemoryTools:
    """Answers calls to the tools in `SCHEMAS` from one session, in at most `max_chars` characters.

    `allow_writes` adds those in `WRITE_SCHEMAS`. A model's mistake gets an answer that says what to change. A failure
    of the service raises.
    """

    def __init__(self, session: Session, *, max_chars: int = DEFAULT_MAX_CHARS, allow_writes: bool = False) -> None:
        self._session, self._max_chars, self._allow_writes = session, checked_size(max_chars), allow_writes

    def call(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        steps = answer(self._session.id, name, arguments, self._max_chars, allow_writes=self._allow_writes)
        return run(self._session._transport, steps)


class AsyncMemoryTools:
    """`MemoryTools`, with a method to await."""

    def __init__(
        self, session: AsyncSession, *, max_chars: int = DEFAULT_MAX_CHARS, allow_writes: bool = False
    ) -> None:
        self._session, self._max_chars, self._allow_writes = session, checked_size(max_chars), allow_writes

    async def call(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        steps = answer(self._session.id, name, arguments, self._max_chars, allow_writes=self._allow_writes)
        return await run_async(self._session._transport, steps)


def checked_size(max_chars: int) -> int:
    if max_chars < MIN_CHARS:
        raise ValueError(f"max_chars must be at least {MIN_CHARS}")
    return max_chars


def answer(
    session_id: str,
    name: str,
    arguments: str | Mapping[str, Any],
    max_chars: int = DEFAULT_MAX_CHARS,
    *,
    allow_writes: bool = False,
) -> Steps[str]:
    text = arguments if isinstance(arguments, str) else json.dumps(dict(arguments), default=str)
    request = pb.CallMemoryToolRequest(
        session_id=session_id,
        name=_sendable(name),
        arguments_json=_sendable(text),
        max_chars=max_chars,
        allow_writes=allow_writes,
    )
    said: str = yield Call("CallMemoryTool", request, lambda reply: reply.text)
    return said


def _sendable(text: str) -> str:
    """A model may write half a surrogate pair. Escaped, it reaches the server, which tells the model what is wrong."""
    return text.encode(errors="backslashreplace").decode()
