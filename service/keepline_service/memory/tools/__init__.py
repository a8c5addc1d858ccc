"""The tools with which a model reads its conversation's log, and keeps notes. Every door and client calls these."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from keepline.tools import DEFAULT_MAX_CHARS, MIN_CHARS, SCHEMAS, WRITE_SCHEMAS
from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.memory.core import Memory
from keepline_service.memory.tools import reading, writing
from keepline_service.memory.tools.common import MistakeError, Scope
from keepline_service.model import RECOLLECTION, Json, Ref

# Room for an answer's first line.
_HEAD_CHARS = 200
_CAUSE_CHARS = 200


class _Tool(NamedTuple):
    arguments: type
    run: Callable[[Scope, Any], Awaitable[str]]
    example: str


_TOOLS = {
    "search_history": _Tool(reading.Search, reading.search_history, '{"query": "delivery address"}'),
    "find_evidence": _Tool(reading.Search, reading.find_evidence, '{"query": "order_number"}'),
    "read_turn": _Tool(reading.Turn, reading.read_turn, '{"turn": 3}'),
    "fetch_message": _Tool(reading.Fetch, reading.fetch_message, '{"seq": 12, "offset": 0}'),
    "remember": _Tool(writing.Note, writing.remember, '{"text": "Prefers aisle seats."}'),
    "forget": _Tool(writing.Named, writing.forget, '{"text": "Prefers aisle seats."}'),
}


def schemas(*, allow_writes: bool) -> list[Json]:
    return [*SCHEMAS, *WRITE_SCHEMAS] if allow_writes else SCHEMAS


async def call(memory: Memory, ref: Ref, name: str, arguments: str, max_chars: int = 0, *, allow_writes: bool) -> str:
    """A model's mistake gets an answer that says what to change. A caller's, or a failure of the service, raises."""
    max_chars = max_chars or DEFAULT_MAX_CHARS
    if max_chars < MIN_CHARS:
        raise InvalidError(f"max_chars must be at least {MIN_CHARS}")
    limits.at_most(max_chars, limits.TOOL_ANSWER_CHARS, "characters in max_chars")
    scope = Scope(memory, ref, await memory.find(ref), max_chars - _HEAD_CHARS)
    offered = [schema["function"]["name"] for schema in schemas(allow_writes=allow_writes)]
    try:
        if name not in offered:
            raise MistakeError(f"there is no such tool. The memory tools are {', '.join(offered)}.")
        return RECOLLECTION + await _TOOLS[name].run(scope, _read(name, arguments))
    except MistakeError as mistake:
        return f"{RECOLLECTION}Error: {mistake}"


def _read(name: str, arguments: str) -> Any:
    tool = _TOOLS[name]
    try:
        # Not strict, since models often quote their numbers.
        return msgspec.json.decode(arguments, type=tool.arguments, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = str(error)[:_CAUSE_CHARS]
        raise MistakeError(f"{cause}. Call {name} again with arguments like {tool.example}") from None
