"""The tools that write. Anyone in a conversation can talk a model into calling them, so they have no authority."""

from typing import Annotated

from msgspec import Meta, Struct

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.facts.concealing import conceal, secrets_in
from keepline_service.facts.making import essence
from keepline_service.facts.secrets import just_before
from keepline_service.facts.types import NOTE
from keepline_service.memory import curating
from keepline_service.memory.listing import ListedFact
from keepline_service.memory.pacing import offload
from keepline_service.memory.tools.common import MistakeError, Scope, best_matches, fit
from keepline_service.model import REMEMBERED, Fact, Proposal
from keepline_service.store import messages as message_store

_NOTE_CHARS = 500
# How far back the log is searched for secrets that a note may repeat without their label.
_SECRET_MESSAGES = 200
_SECRET_BYTES = 256 * 1024
# So many letters of a fact's value name it, if no other has them. A long value is shown cut.
_NAMING_CHARS = 20
_SUGGESTIONS = 5


class Note(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=_NOTE_CHARS, pattern=r"\S")]


class Named(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=limits.VALUE_CHARS, pattern=r"\S")]


async def remember(scope: Scope, given: Note) -> str:
    text = " ".join(given.text.split())
    if conceal(text, await _recent_secrets(scope)) != text:
        raise MistakeError("nothing was remembered. A note cannot hold a password, card number, code, key or id.")
    try:
        await curating.put(
            scope.memory,
            scope.ref,
            Proposal("entity", NOTE, text, ""),
            extractor=REMEMBERED,
            origin_seq=0,
            origin_date="",
            supersedes=curating.FactName(0, ""),
            outcome="superseded",
            scope=None,
            request_id="",
            expected=None,
        )
    except InvalidError as error:
        raise MistakeError(f"nothing was remembered: {error}") from None
    return "Remembered, as the assistant's own note."


async def _recent_secrets(scope: Scope) -> set[str]:
    last = scope.session["last_seq"]
    span = {"first": last - _SECRET_MESSAGES + 1, "last": last, "size": _SECRET_BYTES}
    rows = await message_store.backwards(scope.memory.pool, pk=scope.session["pk"], **span)

    def find() -> set[str]:
        log = message_store.read(rows)
        return {secret for at, one in enumerate(log) for secret in secrets_in(one, just_before(log, at))}

    return await offload(message_store.size_of(rows), find)


async def forget(scope: Scope, given: Named) -> str:
    facts = await scope.facts(history=False)
    named = await offload(len(facts) * len(given.text), lambda: _named(facts, given.text, scope.room))
    going = {listed.fact.ref for listed in named}
    qualifying = {listed.fact.successor for listed in facts if listed.fact.ref not in going}
    allowed = [listed for listed in named if _may_forget(listed.fact) and listed.fact.ref not in qualifying]
    if not allowed:
        if any(_may_forget(listed.fact) for listed in named):
            raise MistakeError("nothing was forgotten. Those words change an earlier fact; forget that one first.")
        raise MistakeError("nothing was forgotten. Only an operator can withdraw a promise or an operator's fact.")
    for listed in allowed:
        await curating.retract(scope.memory, scope.ref, curating.FactName(listed.fact.id, listed.session_id), None)
    kept = " Another fact with the same words cannot be forgotten, and stays." if len(allowed) < len(named) else ""
    return f"Forgotten: it is no longer shown as a fact. The messages that said it stay in the log.{kept}"


def _may_forget(fact: Fact) -> bool:
    return fact.source != "operator" and fact.kind != "promise"


def _named(facts: list[ListedFact], text: str, room: int) -> list[ListedFact]:
    """The facts with that value, of which each of a user's sessions may have one. It never guesses."""
    wanted = essence(text.strip("«»… "))
    values = [essence(listed.fact.value) for listed in facts]
    containing = {value for value in values if wanted in value} if len(wanted) >= _NAMING_CHARS else set()
    if len(containing) == 1:
        (wanted,) = containing
    if found := [listed for listed, value in zip(facts, values, strict=True) if value == wanted]:
        return found
    near = [(listed.fact.key, listed.fact.value) for listed in best_matches(facts, text)[:_SUGGESTIONS]]
    advice = "Call forget again with one of these values, if it is the one meant." if near else "Try find_evidence."
    raise MistakeError("\n".join([f"nothing was forgotten, as no fact has that value. {advice}", *fit(near, room)]))
