"""One call's dealings with memory: store what is new and fit the context, then check and store the reply."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from msgspec.structs import replace

from keepline_service import limits
from keepline_service.context.output import Built
from keepline_service.context.profiles import profile_for
from keepline_service.doors.errors import report
from keepline_service.errors import BudgetError, ConflictError
from keepline_service.gateway.placing import Caller, Place, Placer
from keepline_service.gateway.request import ChatRequest, History
from keepline_service.memory import appending, building, checking
from keepline_service.memory.appending import Batch
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.session import Overrides, pinned_chars
from keepline_service.model import MAX_BUDGET, Json

METHOD = "ChatCompletions"
BUDGET_HEADER = "X-Keepline-Max-Input-Tokens"
# With no budget given, this is what the history gets beside the system prompt and the tools.
DEFAULT_ROOM = 24_000
# How often a history is placed anew because another replica wrote to its session meanwhile.
_TRIES = 5
# A reply too long for one check is checked in parts that overlap by this much.
_OVERLAP_CHARS = 2000


class Turns:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.placer = memory, Placer(memory)
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def begin(self, caller: Caller, request: ChatRequest, budget: int | None) -> "Turn":
        async with AsyncExitStack() as stack:
            if caller.session_id:
                name = caller.tenant, caller.session_id
                await stack.enter_async_context(self._locks.setdefault(name, asyncio.Lock()))
            for _ in range(_TRIES - 1):
                with suppress(ConflictError):
                    return await self._begin(caller, request, budget)
            return await self._begin(caller, request, budget)

    async def _begin(self, caller: Caller, request: ChatRequest, budget: int | None) -> "Turn":
        history = request.history
        place = await self.placer.place(caller, history.fingerprints, {"model": request.model} if request.model else {})
        overrides = await self._overrides(place, request, budget)
        batch, revision = await self.store_all_but_last_batch(place, history)
        asked = building.Request(batch, expected_revision=revision, overrides=overrides)
        try:
            built = await building.build(self.memory, place.log.ref, asked)
        except BudgetError as error:
            if error.details.get("stored") or not batch:
                await self.placer.note_ending(caller, place, _seq_after(place, history), history.fingerprints)
            raise _budget_error(error, place) from None
        return Turn(self, caller, request, place, built.context, built.revision)

    async def store_all_but_last_batch(self, place: Place, history: History) -> tuple[Batch | None, int]:
        """Returns the last batch of the new messages, and the revision at which to append it."""
        batch, revision = None, place.log.revision
        for first in range(place.known, len(history.bodies), limits.MESSAGES_PER_APPEND):
            if batch:
                revision = (await appending.append(self.memory, place.log.ref, batch, "", revision)).revision
            end = first + limits.MESSAGES_PER_APPEND
            batch = await offload(sum(map(len, history.bodies[first:end])), partial(_batch, history, first, end))
        return batch, revision

    async def _overrides(self, place: Place, request: ChatRequest, budget: int | None) -> Overrides:
        settings = place.log.settings
        model = request.model or settings.model
        overrides: Overrides = (("model", model), ("tools", request.tools_json))
        if request.system is not None:
            overrides += (("system", request.system),)
        # The upstream takes Chat Completions, even for a model whose maker has another API.
        if profile_for(replace(settings, model=model)).api != "chat":
            overrides += (("profile", "openai"),)
        if budget is None and not place.log.has_budget:
            async with self.memory.lock(place.log.ref) as locked:
                session = await locked.cached()
                config = session.configs.get(overrides) or await offload(
                    pinned_chars(overrides), partial(session.config, overrides)
                )
            budget = min(config.pinned_tokens + DEFAULT_ROOM, MAX_BUDGET)
        return overrides if budget is None else (*overrides, ("max_input_tokens", budget))


@dataclass(slots=True)
class Turn:
    """It holds no lock and no connection, so the model may take as long as it likes."""

    _turns: Turns
    _caller: Caller
    request: ChatRequest
    place: Place
    context: Built
    _revision: int
    _ending: asyncio.Task[None] | None = None

    async def blocks(self, reply: str) -> bool:
        """Only a guard can block, so without guards a check that fails does not cost the caller the reply."""
        memory, log = self._turns.memory, self.place.log
        with _noting_failure(is_fatal=bool(log.settings.guards)):
            for start in range(0, len(reply), limits.DRAFT_CHARS - _OVERLAP_CHARS):
                part = reply[start : start + limits.DRAFT_CHARS]
                if (await checking.check_reply(memory, log.ref, part, self.request.system))[0] == "block":
                    return True
        return False

    async def end(self, reply: Json | None) -> None:
        """Stores the reply, or notes that there is none. Only the first call counts, and it outlasts a cancellation."""
        self._ending = self._ending or asyncio.create_task(self._end(reply))
        await asyncio.shield(self._ending)

    async def _end(self, reply: Json | None) -> None:
        # The caller gets the reply even so, and it is stored when they send it back.
        with _noting_failure(is_fatal=False):
            history, place, seq = self.request.history, self.place, self.context.report.last_seq
            answered = history.with_reply(reply) if reply else history
            if answered is not history:
                if (stored := await self._store(answered)) is None:
                    return
                place, seq = stored
            await self._turns.placer.note_ending(self._caller, place, seq, answered.fingerprints)

    async def _store(self, answered: History) -> tuple[Place, int] | None:
        turns, ref, count = self._turns, self.place.log.ref, len(answered.bodies)
        reply = await offload(len(answered.bodies[-1]), partial(_batch, answered, count - 1, count))
        try:
            return self.place, (await appending.append(turns.memory, ref, reply, "", self._revision)).last_seq
        except ConflictError:
            if (place := await turns.placer.place_late_reply(self._caller, ref, answered.fingerprints)) is None:
                return None
        batch, revision = await turns.store_all_but_last_batch(place, answered)
        assert batch
        return place, (await appending.append(turns.memory, place.log.ref, batch, "", revision)).last_seq


def _batch(history: History, first: int, end: int) -> Batch:
    return Batch.read(history.to_store(first, end))


def _seq_after(place: Place, history: History) -> int:
    return place.log.last_seq + len(history.fingerprints) - place.known


def _budget_error(error: BudgetError, place: Place) -> BudgetError:
    required, budget = error.details["required"], error.details["budget"]
    return error.reworded(
        f"The system prompt, the tools and the latest message need {required} tokens, and the budget is {budget}. "
        f"Shorten them, or raise it with the header {BUDGET_HEADER}.",
        session_id=place.log.ref.id,
    )


@contextmanager
def _noting_failure(*, is_fatal: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_fatal:
            raise
        report(error, METHOD)
