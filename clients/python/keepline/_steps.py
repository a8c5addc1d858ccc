"""Work that takes several calls, written once as a generator that yields each call and is sent its answer."""

import asyncio
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from keepline import _calls as calls
from keepline._errors import ConflictError, KeeplineError, NotFoundError
from keepline._transport import Awaiting, Blocking, Call
from keepline._types import Context, Json, StoredMessage

T = TypeVar("T")
Steps = Generator[Call[Any], Any, T]

_PAGE = 1000
_BUILD_ATTEMPTS = 8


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
        raise TypeError(f"An adapter does not take {', '.join(taken)}: it pins the agent's own prompt and tools.")
    return {name: value for name, value in settings.items() if value is not None}


class Link:
    """An adapter's hold on one session. It sends the agent's settings only when the server may lack them.

    The revision tells: while it moves only by this link's writes, nobody else has changed the settings.
    """

    def __init__(self, session_id: str) -> None:
        self.id = session_id
        self._known: tuple[Json, int] | None = None

    def append(self, settings: Json, messages: Sequence[Any]) -> Steps[None]:
        """Creates the session, with `settings`, if there is none."""
        known, self._known = self._known, None
        try:
            appended = yield calls.append(self.id, messages)
        except NotFoundError:
            known = None
            yield calls.open_session(self.id, dict(settings))
            appended = yield calls.append(self.id, messages)
        if known and appended.revision == known[1] + (appended.last_seq >= appended.first_seq):
            self._known = (known[0], appended.revision)

    def build(self, settings: Json, **options: Any) -> Steps[Context | None]:
        """Builds with one call, or does nothing and returns None if `settings` have to be sent first."""
        known, self._known = self._known, None
        if not known or known[0] != settings:
            return None
        try:
            context: Context = yield calls.build_context(self.id, expected_revision=known[1], **options)
        except (ConflictError, NotFoundError):
            return None
        self._known = (settings, context.revision)
        return context

    def open_and_build(self, settings: Json, **options: Any) -> Steps[Context]:
        """Another agent may set its own prompt between the two calls, and then both are made again."""
        opening = replace(calls.open_session(self.id, dict(settings)), read=lambda reply: reply.session.revision)
        attempts = _BUILD_ATTEMPTS
        while True:
            revision = yield opening
            try:
                context: Context = yield calls.build_context(self.id, expected_revision=revision, **options)
            except ConflictError:
                if not (attempts := attempts - 1):
                    raise
            else:
                self._known = (settings, context.revision)
                return context
