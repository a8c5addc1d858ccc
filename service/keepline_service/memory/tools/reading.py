"""The tools that only read."""

from typing import Annotated

from msgspec import Meta, Struct

from keepline.tools import NAMES, WRITE_NAMES
from keepline_service import limits
from keepline_service.memory import searching
from keepline_service.memory.listing import ListedFact
from keepline_service.memory.pacing import offload
from keepline_service.memory.tools.common import EXCERPT_CHARS, MistakeError, Scope, best_matches, fit, quote
from keepline_service.memory.tools.transcript import Said, said_in
from keepline_service.model import RECOLLECTION
from keepline_service.store import messages as message_store

_HITS = 8
# Some hits are dropped, so more are asked for.
_HITS_SEARCHED = 3 * _HITS
# An answer's room divided by these: the least for one hit, the most for later words, and the lead before a found text.
_HIT_DIVISOR, _LATER_WORDS_DIVISOR, _LEAD_DIVISOR = 4, 3, 8
_FACTS = 50
_CLAIM_CHARS = 120
_TOOL_NAMES = NAMES | WRITE_NAMES
_OWN_OPENINGS = (RECOLLECTION, *NAMES, *(f"{name}(" for name in WRITE_NAMES))

_Number = Annotated[int, Meta(ge=1, le=2**30)]
_Words = Annotated[str, Meta(max_length=1000, pattern=r"\S")]


class Search(Struct, forbid_unknown_fields=True):
    query: _Words


class Turn(Struct, forbid_unknown_fields=True):
    turn: _Number


class Fetch(Struct, forbid_unknown_fields=True):
    seq: _Number
    offset: Annotated[int, Meta(ge=0)] | None = None
    find: Annotated[str, Meta(max_length=1000)] | None = None


async def search_history(scope: Scope, given: Search) -> str:
    ref = scope.ref
    hits = await searching.search(
        scope.memory, ref.tenant, ref.id, "", given.query, 0, _HITS_SEARCHED, with_others=True
    )
    # These tools' own calls and answers repeat the words that were searched for.
    hits = [hit for hit in hits if hit.said.name not in _TOOL_NAMES and not hit.passage.startswith(_OWN_OPENINGS)]
    if not hits:
        return "No message matches. Try other words, or an exact name or number. find_evidence searches notes."
    lines = fit(
        [(_place(hit, ref.id), hit.passage) for hit in hits[:_HITS]], scope.room, least=scope.room // _HIT_DIVISOR
    )
    return "\n".join(["Best matches first. fetch_message gives the whole of one that has a seq.", *lines])


def _place(hit: searching.Hit, session_id: str) -> str:
    said = hit.said
    place = f"seq {said.seq}, turn {said.turn}" if hit.session_id == session_id else "earlier session"
    return f"{place}, {said.created_at:%Y-%m-%d}, {said.role}" + (" (since superseded)" if said.outdated else "")


async def find_evidence(scope: Scope, given: Search) -> str:
    facts = await scope.facts(history=True)
    found = await offload(len(facts) * len(given.query), lambda: best_matches(facts, given.query))
    if not found:
        return "No fact matches. Give its key or value as memory shows it, or use search_history."
    lines = fit([_evidence(listed, scope) for listed in found[:_FACTS]], scope.room)
    return "\n".join([f"{len(lines)} of {len(found)} matching facts, each with its source's words.", *lines])


def _evidence(listed: ListedFact, scope: Scope) -> tuple[str, str]:
    """Later words go into the heading, which is never cut to make room for other facts."""
    heading, words, later = _heading(listed, scope.ref.id), listed.fact.quote or listed.fact.value, listed.later_words
    if not later:
        return heading, words
    # The newest words matter most, so a long run of them loses its start.
    cap = scope.room // _LATER_WORDS_DIVISOR
    later = later if len(later) <= cap else "…" + later[1 - cap :]
    return f"{heading}, followed later by {quote(later, cap)}; first said as", words


def _heading(listed: ListedFact, session_id: str) -> str:
    fact = listed.fact
    if listed.session_id != session_id:
        place = "in an earlier session"
    else:
        place = f"in seq {fact.origin_seq}, turn {fact.origin_turn}" if fact.origin_seq else "with no message cited"
    about = f" of {fact.subject.text}" if fact.subject.text else ""
    claim = quote(f"{fact.key}: {fact.value}{about}", _CLAIM_CHARS)
    due = f", due {fact.due}" if fact.due else ""
    return f"{fact.status} {fact.kind} {claim}, from the {fact.source} {place}, {fact.origin_date}{due}"


async def read_turn(scope: Scope, given: Turn) -> str:
    last_seq, last_turn = scope.session["last_seq"], scope.session["last_turn"]
    if given.turn > last_turn:
        raise MistakeError(f"there is no turn {given.turn}. The latest is turn {last_turn}.")
    # The log is read by seq, and turns only rise along it.
    low, high = given.turn, last_seq
    while low < high:
        middle = (low + high) // 2
        probe = await message_store.turn_at.one(scope.memory.pool, pk=scope.session["pk"], seq=middle)
        low, high = (middle + 1, high) if probe and probe["turn"] < given.turn else (low, middle)

    following = await _read(scope, low, low + scope.room // EXCERPT_CHARS + 1)
    messages = [message for message in following if message.turn == given.turn]
    lines = fit([(f"seq {message.seq}, {message.speaker}", message.text) for message in messages], scope.room)
    whole = len(lines) == len(messages) and (len(messages) < len(following) or low + len(lines) > last_seq)
    more = "" if whole else f" It may go on at seq {low + len(lines)}."
    return "\n".join([f"Turn {given.turn}.{more} fetch_message gives the whole of one that has a seq.", *lines])


async def fetch_message(scope: Scope, given: Fetch) -> str:
    if not (found := await _read(scope, given.seq, given.seq)):
        raise MistakeError(f"there is no seq {given.seq}. The latest is seq {scope.session['last_seq']}.")
    (message,) = found
    text, start = message.text, given.offset or 0
    if start and start >= len(text):
        raise MistakeError(f"seq {given.seq} has {len(text)} characters. Give an offset below that.")
    if given.find:
        if (at := text.find(given.find, start)) < 0:
            return f"That exact text is not in seq {given.seq} from offset {start} on. Try a shorter `find`."
        start = max(start, at - scope.room // _LEAD_DIVISOR)
    end = min(start + scope.room, len(text))
    onward = f"Continue with offset {end}." if end < len(text) else "This is the end."
    place = f"seq {message.seq}, turn {message.turn}, {message.speaker}"
    return f"{place}: characters {start} to {end} of {len(text)}. {onward}\n{text[start:end]}"


async def _read(scope: Scope, first: int, last: int) -> list[Said]:
    span = {"first": first, "last": last, "size": limits.PAGE_BYTES}
    rows = await message_store.forwards(scope.memory.pool, pk=scope.session["pk"], **span)
    return await offload(message_store.size_of(rows), lambda: list(map(said_in, rows)))
