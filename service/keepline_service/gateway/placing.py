"""Decides which session a history belongs to, and makes a branch where it leaves that session's log."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass

from keepline_service.errors import NotFoundError
from keepline_service.gateway.fingerprints import Fingerprint, key_of
from keepline_service.gateway.logs import Log, Logs
from keepline_service.gateway.matching import Match, count_replies, last_reply, match
from keepline_service.limits import ID_CHARS
from keepline_service.memory import forking, opening, rewinding
from keepline_service.memory.core import Memory
from keepline_service.memory.pending_write import revision_mismatch
from keepline_service.model import Json, Ref
from keepline_service.store import endings

# A history that has lost its start is recognised by so many messages in a row.
_RECENT_MESSAGES = 4
# The previous call's log ends at the history's last reply or, if that call failed, at one of so many last messages.
_LAST_PLACES = 4
# A regenerate or an edit of the last turn replaces at most so many messages.
_LAST_TURN_MESSAGES = 12
# Words that were edited away, or a request for a title, must not reach the user's other sessions, nor the reverse.
_APART: Json = {"gives_memory": False, "takes_memory": False}
_BRANCH_SUFFIX = re.compile("~[0-9a-f]{12}$")


@dataclass(frozen=True, slots=True)
class Caller:
    """Who sent a request. All but the tenant may be empty."""

    tenant: str
    user_id: str
    session_id: str
    template: str

    @property
    def scope(self) -> tuple[str, ...]:
        """A history finds only sessions that were made with all of these the same."""
        return self.tenant, self.user_id, self.session_id, self.template


@dataclass(frozen=True, slots=True)
class Place:
    """The history's first `known` messages end the log, and the rest are to be appended."""

    log: Log
    known: int


class Placer:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._logs = memory, Logs(memory)

    async def place(self, caller: Caller, history: list[Fingerprint], settings: Json) -> Place:
        """`settings` are for a session that has to be made."""
        if not caller.session_id:
            found = await self._find(caller, history)
            return found or Place(await self._open(caller, f"chat-{secrets.token_hex(12)}", settings), 0)

        log = await self._named(caller, settings)
        agreed = match(log.fingerprints, history, results_may_differ=True)
        if agreed.kept == len(log.fingerprints):
            return Place(log, agreed.known)
        if agreed.known and _is_last_turn(log.fingerprints[agreed.kept :]):
            return await self._take_over(log, agreed)
        # It is an edit further back, or a side request. Only a later request can tell which, so the log stays.
        aside = await self._find(caller, history)
        if aside and _is_the_conversation(log, agreed, aside, history):
            return await self._take_over(log, agreed)
        return aside or Place(await self._fork(log, log.seq_after(agreed.kept), _APART), agreed.known)

    async def place_late_reply(self, caller: Caller, ref: Ref, history: list[Fingerprint]) -> Place | None:
        """For a history with a reply whose session has moved on meanwhile. None if the log has the reply already."""
        log = await self._logs.read(ref)
        agreed = match(log.fingerprints, history, results_may_differ=True)
        if agreed.known == len(history):
            return None
        if agreed.kept < len(log.fingerprints):
            log = await self._fork(log, log.seq_after(agreed.kept), _APART if caller.session_id else {})
        return Place(log, agreed.known)

    async def note_ending(self, caller: Caller, place: Place, seq: int, history: list[Fingerprint]) -> None:
        """Lets the next request find the session, whose log now ends at `seq` with the last of `history`."""
        if place.log.ref.id != caller.session_id:
            # A history that lost its start is not the whole log. Another caller who opens so must not be given it.
            whole = key_of(caller.scope, history) if place.known == len(place.log.fingerprints) else None
            recent = _recent_key(caller, history)
            await endings.add(self._memory.pool, pk=place.log.pk, seq=seq, whole=whole, recent=recent)

    async def _named(self, caller: Caller, settings: Json) -> Log:
        try:
            log = await self._logs.read(Ref(caller.tenant, caller.session_id))
        except NotFoundError:
            return await self._open(caller, caller.session_id, settings)
        if caller.user_id in ("", log.user_id) and caller.template in ("", log.template):
            return log
        return await self._open(caller, caller.session_id, {})

    async def _find(self, caller: Caller, history: list[Fingerprint]) -> Place | None:
        with suppress(NotFoundError):
            return await self._find_whole(caller, history) or await self._find_trimmed(caller, history)
        return None

    async def _find_whole(self, caller: Caller, history: list[Fingerprint]) -> Place | None:
        """A session whose whole log the caller has sent, so that it can show them nothing of anyone else's."""
        ends = {last_reply(history) + 1, *range(max(len(history) - _LAST_PLACES, 0) + 1, len(history) + 1)} - {0}
        pool, keys = self._memory.pool, [key_of(caller.scope, history[:end]) for end in sorted(ends, reverse=True)]
        free = {key for (key,) in await endings.free_among(pool, wholes=keys)}
        for key in filter(free.__contains__, keys):
            if row := await endings.claim.one(pool, whole=key):
                log = await self._logs.read(Ref(caller.tenant, row["session_id"]))
                agreed = match(log.fingerprints, history, results_may_differ=False)
                if agreed.known == agreed.kept == len(log.fingerprints):
                    return Place(log, agreed.known)
        return None

    async def _find_trimmed(self, caller: Caller, history: list[Fingerprint]) -> Place | None:
        """The one session that ever had these latest messages. The caller's own did, so if two have, it is neither."""
        pool, key = self._memory.pool, _recent_key(caller, history[: last_reply(history) + 1])
        rows = await endings.first_and_last(pool, recent=key) if key else []
        if len({row["session_pk"] for row in rows}) != 1:
            return None
        log = await self._logs.read(Ref(caller.tenant, rows[0]["session_id"]))
        agreed = match(log.fingerprints, history, results_may_differ=False)
        if agreed.known <= last_reply(history):
            return None
        if agreed.kept == len(log.fingerprints) and await endings.claim_latest(pool, pk=log.pk):
            return Place(log, agreed.known)
        # A fork would also copy the session's state, which may be another caller's who opened the same way.
        if agreed.known == agreed.kept:
            return None
        return Place(await self._fork(log, log.seq_after(agreed.kept), {}), agreed.known)

    async def _take_over(self, log: Log, agreed: Match) -> Place:
        """The session keeps its id and follows the history. What it held so far stays, as a branch."""
        await self._fork(log, log.last_seq, _APART)
        await rewinding.rewind(self._memory, log.ref, log.seq_after(agreed.kept), "", log.revision)
        rewound = await self._logs.read(log.ref)
        if rewound.revision != log.revision + 1:
            raise revision_mismatch(log.revision + 1, rewound.revision)
        return Place(rewound, agreed.known)

    async def _fork(self, log: Log, seq: int, changes: Json) -> Log:
        suffix = f"~{secrets.token_hex(6)}"
        branch = Ref(log.ref.tenant, _BRANCH_SUFFIX.sub("", log.ref.id)[: ID_CHARS - len(suffix)] + suffix)
        await forking.fork(self._memory, log.ref, branch.id, seq)
        if changes:
            await opening.open_session(self._memory, branch, "", changes, set(), None)
        return await self._logs.read(branch)

    async def _open(self, caller: Caller, session_id: str, settings: Json) -> Log:
        ref = Ref(caller.tenant, session_id)
        await opening.open_session(
            self._memory, ref, caller.user_id, settings, set(), None, template=caller.template or None
        )
        return await self._logs.read(ref)


def _recent_key(caller: Caller, history: list[Fingerprint]) -> bytes | None:
    return key_of(caller.scope, history[-_RECENT_MESSAGES:]) if len(history) >= _RECENT_MESSAGES else None


def _is_last_turn(fingerprints: list[Fingerprint]) -> bool:
    return len(fingerprints) <= _LAST_TURN_MESSAGES and all(
        fingerprint.role != "user" for fingerprint in fingerprints[1:]
    )


def _is_the_conversation(log: Log, agreed: Match, aside: Place, history: list[Fingerprint]) -> bool:
    """Whether a branch that is being continued should get the session's id."""
    if aside.known == len(history):
        return False  # A retry shows nothing.
    loses_nothing = aside.known == len(aside.log.fingerprints) or last_reply(history[: agreed.known]) >= 0
    # The session itself began with a side request, as when a program asks for a title first.
    was_one_call = count_replies(log.fingerprints) <= 1
    return loses_nothing and (history[-1].role == "user" or was_one_call)
