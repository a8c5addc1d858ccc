"""Tools with which a model reads its own conversation's log.

Give `SCHEMAS` to the session with your own tools, and pass the calls that it names to `MemoryTools`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from keepline import _calls as calls
from keepline._client import AsyncSession, Session
from keepline._steps import Steps, read, run, run_async
from keepline._types import Fact, Json, StoredMessage

__all__ = ["DEFAULT_MAX_CHARS", "MARK", "NAMES", "SCHEMAS", "AsyncMemoryTools", "MemoryTools"]

# Small enough that a page in any script is seldom shortened again in the context.
DEFAULT_MAX_CHARS = 2000
# Opens every answer. What follows repeats the log, and is no new evidence from a tool.
MARK = "[from memory] "
_MIN_CHARS = 500
_HITS = 8
# Room for a result's first line, and the least text worth showing of one message.
_HEAD_CHARS = 200
_EXCERPT_CHARS = 160

_Number = Annotated[int, msgspec.Meta(ge=1, le=2**30)]
_Words = Annotated[str, msgspec.Meta(max_length=1000, pattern=r"\S")]


class _Search(msgspec.Struct, forbid_unknown_fields=True):
    query: _Words


class _Turn(msgspec.Struct, forbid_unknown_fields=True):
    turn: _Number


class _Fetch(msgspec.Struct, forbid_unknown_fields=True):
    seq: _Number
    offset: Annotated[int, msgspec.Meta(ge=0)] | None = None
    find: Annotated[str, msgspec.Meta(max_length=1000)] | None = None


def _schema(name: str, description: str, required: str, **types: str) -> Json:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": [required]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


# In Chat Completions form. A session returns them in the form of its own profile.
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


class MemoryTools:
    """Answers calls to the tools in `SCHEMAS` from one session, in at most `max_chars` characters.

    A model's mistake gets an answer that says what to change. A failure of the service raises.
    """

    def __init__(self, session: Session, *, max_chars: int = DEFAULT_MAX_CHARS) -> None:
        self._session, self._max_chars = session, checked_size(max_chars)

    def call(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        return run(self._session._transport, answer(self._session.id, name, arguments, self._max_chars))


class AsyncMemoryTools:
    """`MemoryTools`, with a method to await."""

    def __init__(self, session: AsyncSession, *, max_chars: int = DEFAULT_MAX_CHARS) -> None:
        self._session, self._max_chars = session, checked_size(max_chars)

    async def call(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        return await run_async(self._session._transport, answer(self._session.id, name, arguments, self._max_chars))


def checked_size(max_chars: int) -> int:
    if max_chars < _MIN_CHARS:
        raise ValueError(f"max_chars must be at least {_MIN_CHARS}")
    return max_chars


def answer(
    session_id: str, name: str, arguments: str | Mapping[str, Any], max_chars: int = DEFAULT_MAX_CHARS
) -> Steps[str]:
    if name not in _TOOLS:
        return f"{MARK}Error: there is no such tool. The memory tools are {', '.join(_TOOLS)}."
    shape, tool, example = _TOOLS[name]
    try:
        # Not strict, since models often quote their numbers.
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(dict(arguments))
        given: Any = msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        return f"{MARK}Error: {str(error)[:200]}. Call {name} again with arguments like {example}"
    return (yield from tool(session_id, given, max_chars - _HEAD_CHARS))


def _search_history(session_id: str, given: _Search, room: int) -> Steps[str]:
    hits = yield calls.search(session_id, given.query, limit=3 * _HITS, with_other_sessions=True)
    # These tools' own calls and answers repeat the words that were searched for.
    hits = [hit for hit in hits if hit.name not in NAMES and not hit.text.startswith((MARK, *NAMES))]
    if not hits:
        return f"{MARK}No message matches. Try other words, or an exact name or number."
    entries = [
        (
            (f"seq {hit.seq}, turn {hit.turn}" if hit.session_id == session_id else "earlier session")
            + f", {hit.created_at:%Y-%m-%d}, {hit.role}"
            + " (since superseded)" * hit.outdated,
            hit.text,
        )
        for hit in hits[:_HITS]
    ]
    lines = _fit(entries, room, least=room // 4)
    return "\n".join([f"{MARK}Best matches first. fetch_message gives the whole of one that has a seq.", *lines])


def _find_evidence(session_id: str, given: _Search, room: int) -> Steps[str]:
    call = calls.facts(session_id, True, False)
    facts: list[Fact] = []
    while True:
        page = yield replace(call, read=lambda page: page)
        facts += call.read(page)
        if not page.next_page_token:
            break
        call.request.page_token = page.next_page_token

    words = set(given.query.casefold().replace("_", " ").strip("«»\"' ").split())

    def matched(fact: Fact) -> int:
        text = f"{fact.kind} {fact.key} {fact.value} {fact.about} {fact.quote} {fact.later_words}".casefold()
        return sum(len(word) for word in words if word in text)

    if not (best := max(map(matched, facts), default=0)):
        return f"{MARK}No fact matches. Give its key or value as memory shows it, or use search_history."
    found = sorted((f for f in reversed(facts) if matched(f) == best), key=lambda fact: fact.status != "active")
    lines = _fit([_evidence(fact, session_id, room) for fact in found[:50]], room)
    return "\n".join([f"{MARK}{len(lines)} of {len(found)} matching facts, each with its source's words.", *lines])


def _evidence(fact: Fact, session_id: str, room: int) -> tuple[str, str]:
    """Later words go into the heading, which is never cut to make room for other facts."""
    heading, words = _heading(fact, session_id), fact.quote or fact.value
    if not fact.later_words:
        return heading, words
    # The newest words matter most, so a long run of them loses its start.
    cap = room // 3
    later = fact.later_words if len(fact.later_words) <= cap else "…" + fact.later_words[1 - cap :]
    return f"{heading}, followed later by {_quote(later, cap)}; first said as", words


def _heading(fact: Fact, session_id: str) -> str:
    if fact.session_id != session_id:
        place = "in an earlier session"
    else:
        place = f"in seq {fact.origin_seq}, turn {fact.origin_turn}" if fact.origin_seq else "with no message cited"
    claim = _quote(f"{fact.key}: {fact.value}" + f" of {fact.about}" * bool(fact.about), 120)
    due = f", due {fact.due}" if fact.due else ""
    return f"{fact.status} {fact.kind} {claim}, from the {fact.source} {place}, {fact.origin_date}{due}"


def _read_turn(session_id: str, given: _Turn, room: int) -> Steps[str]:
    session = yield calls.info(session_id)
    if given.turn > session.last_turn:
        return f"{MARK}Error: there is no turn {given.turn}. The latest is turn {session.last_turn}."
    # The log is read by seq, and turns only rise along it.
    low, high = given.turn, session.last_seq
    while low < high:
        middle = (low + high) // 2
        probe = yield from read(session_id, middle, middle)
        low, high = (middle + 1, high) if probe and probe[0].turn < given.turn else (low, middle)

    following = yield from read(session_id, low, low + room // _EXCERPT_CHARS + 1)
    messages = [message for message in following if message.turn == given.turn]
    lines = _fit([(f"seq {message.seq}, {_speaker(message)}", _text(message)) for message in messages], room)
    whole = len(lines) == len(messages) and (len(messages) < len(following) or low + len(lines) > session.last_seq)
    more = "" if whole else f" It may go on at seq {low + len(lines)}."
    return "\n".join([f"{MARK}Turn {given.turn}.{more} fetch_message gives the whole of one that has a seq.", *lines])


def _fetch_message(session_id: str, given: _Fetch, room: int) -> Steps[str]:
    if not (found := (yield from read(session_id, given.seq, given.seq))):
        return f"{MARK}Error: there is no seq {given.seq}. The latest is seq {(yield calls.info(session_id)).last_seq}."
    (message,) = found
    text, start = _text(message), given.offset or 0
    if start and start >= len(text):
        return f"{MARK}Error: seq {given.seq} has {len(text)} characters. Give an offset below that."
    if given.find:
        if (at := text.find(given.find, start)) < 0:
            return f"{MARK}That exact text is not in seq {given.seq} from offset {start} on. Try a shorter `find`."
        start = max(start, at - room // 8)
    end = min(start + room, len(text))
    onward = f"Continue with offset {end}." if end < len(text) else "This is the end."
    place = f"seq {message.seq}, turn {message.turn}, {_speaker(message)}"
    return f"{MARK}{place}: characters {start} to {end} of {len(text)}. {onward}\n{text[start:end]}"


_TOOLS: dict[str, tuple[type, Callable[[str, Any, int], Steps[str]], str]] = {
    "search_history": (_Search, _search_history, '{"query": "delivery address"}'),
    "find_evidence": (_Search, _find_evidence, '{"query": "order_number"}'),
    "read_turn": (_Turn, _read_turn, '{"turn": 3}'),
    "fetch_message": (_Fetch, _fetch_message, '{"seq": 12, "offset": 0}'),
}


def _fit(entries: list[tuple[str, str]], room: int, least: int = _EXCERPT_CHARS) -> list[str]:
    """A line for each of the first (heading, text) entries. Long texts share what the short ones leave."""

    def cost(shown: Iterable[tuple[str, str]], cap: int) -> int:
        return sum(len(heading) + min(len(text), cap) + len(": «»\n") for heading, text in shown)

    while len(entries) > 1 and cost(entries, least) > room:
        entries = entries[:-1]
    cap = next((cap for cap in range(room, 0, -10) if cost(entries, cap) <= room), 1)
    return [f"{heading}: {_quote(text, cap)}" for heading, text in entries]


def _quote(text: str, cap: int) -> str:
    """One line that cannot end its own quotation, as in the memory blocks."""
    short = text if len(text) <= cap else text[: cap - 1] + "…"
    return "«" + " ".join(short.split()).replace("«", "‹").replace("»", "›") + "»"


def _speaker(message: StoredMessage) -> str:
    item = message.to_dict()
    content = item.get("content")
    if item.get("author"):
        return "operator"
    if isinstance(content, list) and content and all(_kind(block) == "tool_result" for block in content):
        return "tool"
    return str(item.get("role") or ("tool" if _kind(item).endswith("_output") else "assistant"))


def _text(message: StoredMessage) -> str:
    return "\n".join(_pieces(message.to_dict()))


def _pieces(node: Any) -> Iterator[str]:
    """What was said in a message of any of the three APIs. Metadata and reasoning are not for a model."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for child in node:
            yield from _pieces(child)
    elif isinstance(node, dict) and _kind(node) not in ("reasoning", "thinking", "redacted_thinking"):
        if "name" in node and (arguments := node.get("arguments", node.get("input"))) is not None:
            written = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
            yield f"{node['name']}({written})"
        elif keys := [key for key in _SAID if key in node]:
            for key in keys:
                yield from _pieces(node[key] or None)
        else:
            yield f"[{_kind(node) or 'attachment'}]"


_SAID = ("content", "text", "output", "refusal", "tool_calls", "function", "function_call", "custom")


def _kind(node: Any) -> str:
    return str(node.get("type") or "") if isinstance(node, dict) else ""
