"""Work that takes several calls, written once as a generator that yields each call and is sent its answer."""

import asyncio
from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeVar

from keepline import _calls as calls
from keepline._errors import KeeplineError, NotFoundError
from keepline._transport import Awaiting, Blocking, Call
from keepline._types import Context, Json, SessionSettings, StoredMessage

T = TypeVar("T")
Steps = Generator[Call[Any], Any, T]

_PAGE = 1000
# The settings that agents on one session may differ in, and so send with each call.
_PER_CALL = ("model", "max_input_tokens", "mode", "profile")


def run(transport: Blocking | Awaiting, steps: Steps[T]) -> T:
    if isinstance(transport, Awaiting):
        raise TypeError("A blocking call needs keepline.Client, which also serves async calls.")
    try:
        call = next(steps)
        while True:
            try:
                answer = transport.run(call)
            except KeeplineError as error:
                call = steps.throw(error)
            else:
                call = steps.send(answer)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


async def run_async(transport: Blocking | Awaiting, steps: Steps[T]) -> T:
    if isinstance(transport, Blocking):
        return await asyncio.to_thread(run, transport, steps)
    try:
        call = next(steps)
        while True:
            try:
                answer = await transport.run(call)
            except KeeplineError as error:
                call = steps.throw(error)
            else:
                call = steps.send(answer)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


def read(session_id: str, first: int, last: int) -> Steps[list[StoredMessage]]:
    """Messages `first` to `last`, or as many of them as there are."""
    found: list[StoredMessage] = []
    after = max(first, 1) - 1
    while after < last and (page := list((yield calls.messages(session_id, after, min(last - after, _PAGE))))):
        found += page
        after = page[-1].seq
    return found


def tail(session_id: str, count: int | None) -> Steps[list[StoredMessage]]:
    """The last `count` messages, or all of them. An unknown session has none."""
    try:
        last = (yield calls.info(session_id)).last_seq
        return (yield from read(session_id, 1 if count is None else last - count + 1, last))
    except NotFoundError:
        return []


def adapter_settings(settings: Mapping[str, Any]) -> Json:
    if taken := sorted({"system", "tools", "unpin", "expected_revision"}.intersection(settings)):
        raise TypeError(f"An adapter does not take {', '.join(taken)}: it sends the agent's own prompt and tools.")
    if unknown := sorted(settings.keys() - SessionSettings.__annotations__):
        raise TypeError(f"Client.session has no setting {', '.join(unknown)}.")
    return {name: value for name, value in settings.items() if value is not None}


class Link:
    """An adapter's hold on one session. It opens the session when its settings are new, or the session is gone."""

    def __init__(self, session_id: str) -> None:
        self.id = session_id
        self._opened_with: Json | None = None

    def append(self, settings: Json, messages: Sequence[Any]) -> Steps[None]:
        yield from self._opening_if_missing(settings, calls.append(self.id, messages))

    def build(self, settings: Json, **options: Any) -> Steps[Context]:
        per_call: Json = {name: settings.get(name) for name in _PER_CALL}
        call = calls.build_context(self.id, **per_call, **options)
        if settings != self._opened_with:
            yield from self._open(settings)
        return (yield from self._opening_if_missing(settings, call))

    def _opening_if_missing(self, settings: Json, call: Call[T]) -> Steps[T]:
        answer: T
        try:
            answer = yield call
        except NotFoundError:
            yield from self._open(settings)
            answer = yield call
        return answer

    def _open(self, settings: Json) -> Steps[None]:
        yield calls.open_session(self.id, dict(settings))
        self._opened_with = settings
