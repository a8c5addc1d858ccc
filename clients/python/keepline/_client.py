"""The blocking and the async client. Both are made from the operations in `_calls.py`."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, Unpack

from keepline import _calls as calls
from keepline._transport import TLS, Awaiting, Blocking, Call
from keepline._types import Fact, FlaggedReply, Hit, SessionSettings, Settings, StoredMessage, Usage
from keepline.v1 import memory_pb2 as pb

P = ParamSpec("P")
T = TypeVar("T")
DEFAULT_ADDRESS = "127.0.0.1:50051"


def _method(operation: Callable[..., Call[Any]], send: Callable[[Any, Call[Any]], Any]) -> Any:
    @wraps(operation)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return send(self._transport, operation(self.id, *args, **kwargs))

    return method


def _blocking(operation: Callable[Concatenate[str, P], Call[T]]) -> Callable[Concatenate["Session", P], T]:
    return _method(operation, Blocking.run)  # type: ignore[no-any-return]


def _awaiting(
    operation: Callable[Concatenate[str, P], Call[T]],
) -> Callable[Concatenate["AsyncSession", P], Coroutine[Any, Any, T]]:
    return _method(operation, Awaiting.run)  # type: ignore[no-any-return]


class Session:
    """A handle on one session. It holds no state, so it can be shared between threads."""

    def __init__(self, transport: Blocking, session_id: str) -> None:
        self.id = session_id
        self._transport = transport

    append = _blocking(calls.append)
    build_context = _blocking(calls.build_context)
    check_reply = _blocking(calls.check_reply)
    consolidate = _blocking(calls.consolidate)
    delete = _blocking(calls.delete)
    erase_message = _blocking(calls.erase_message)
    info = _blocking(calls.info)
    put_fact = _blocking(calls.put_fact)
    retract_fact = _blocking(calls.retract_fact)
    rewind = _blocking(calls.rewind)
    search = _blocking(calls.search)

    def fork(self, session_id: str, seq: int | None = None, *, request_id: str | None = None) -> "Session":
        """Makes an independent session with that id from messages 1 to `seq`, or from all of them."""
        self._transport.run(calls.fork(self.id, session_id, seq, request_id))
        return Session(self._transport, session_id)

    def messages(self, *, after_seq: int = 0, page_size: int = 1000) -> Iterator[StoredMessage]:
        """Iterates over the log, fetching it a page at a time."""
        return self._transport.pages(calls.messages(self.id, after_seq, page_size))

    def facts(self, *, history: bool = False, own_only: bool = False) -> list[Fact]:
        """The active facts, with those from the user's other sessions. `history` adds the retired ones."""
        return list(self._transport.pages(calls.facts(self.id, history, own_only)))


class AsyncSession:
    """`Session`, with methods to await."""

    def __init__(self, transport: Awaiting, session_id: str) -> None:
        self.id = session_id
        self._transport = transport

    append = _awaiting(calls.append)
    build_context = _awaiting(calls.build_context)
    check_reply = _awaiting(calls.check_reply)
    consolidate = _awaiting(calls.consolidate)
    delete = _awaiting(calls.delete)
    erase_message = _awaiting(calls.erase_message)
    info = _awaiting(calls.info)
    put_fact = _awaiting(calls.put_fact)
    retract_fact = _awaiting(calls.retract_fact)
    rewind = _awaiting(calls.rewind)
    search = _awaiting(calls.search)

    async def fork(self, session_id: str, seq: int | None = None, *, request_id: str | None = None) -> "AsyncSession":
        await self._transport.run(calls.fork(self.id, session_id, seq, request_id))
        return AsyncSession(self._transport, session_id)

    def messages(self, *, after_seq: int = 0, page_size: int = 1000) -> AsyncIterator[StoredMessage]:
        return self._transport.pages(calls.messages(self.id, after_seq, page_size))

    async def facts(self, *, history: bool = False, own_only: bool = False) -> list[Fact]:
        return [fact async for fact in self._transport.pages(calls.facts(self.id, history, own_only))]


class Client:
    """Make one and share it. `timeout` is each call's deadline in seconds, retries included.

    A busy client reuses streams for its calls. With `streams=False`, each call is an RPC of its own.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        api_key: str | None = None,
        *,
        tls: TLS | None = None,
        timeout: float = 60,
        streams: bool = True,
    ) -> None:
        self._transport = Blocking(address, api_key, tls, timeout, streams)

    def session(self, session_id: str, **settings: Unpack[SessionSettings]) -> Session:
        """Creates the session, or changes the settings that are given."""
        self._transport.run(calls.open_session(session_id, dict(settings)))
        return self.get_session(session_id)

    def get_session(self, session_id: str) -> Session:
        """A handle, with no call to the server. Its calls fail if there is no such session."""
        return Session(self._transport, session_id)

    def sessions(self, *, user_id: str = "", query: str = "") -> Iterator[pb.Session]:
        """Iterates over the sessions, newest first. `query` is part of an id, or an order number, phone or email."""
        return self._transport.pages(calls.sessions(user_id, query))

    def promises(self, *, user_id: str = "", overdue: bool = False) -> Iterator[Fact]:
        """Iterates over the open promises of all sessions, the earliest due first."""
        return self._transport.pages(calls.promises(user_id, overdue))

    def flagged_replies(
        self, *, session_id: str = "", action: Literal["review", "block"] | None = None
    ) -> Iterator[FlaggedReply]:
        """Iterates over the drafts that `check_reply` did not allow, newest first."""
        return self._transport.pages(calls.flagged_replies(session_id, action))

    def user_facts(self, user_id: str, *, everything: bool = False) -> Iterator[Fact]:
        """Iterates over the facts that follow a user or, with `everything`, all those in the user's sessions."""
        return self._transport.pages(calls.user_facts(user_id, everything))

    def usage(self) -> Iterator[Usage]:
        """Iterates over the tokens saved and spent on each day, newest first."""
        return self._transport.pages(calls.usage())

    def template(
        self, name: str, *, replace: bool = False, expected_version: int | None = None, **settings: Unpack[Settings]
    ) -> pb.Template:
        """Creates the template, or makes a version with the given settings changed. `replace` keeps no others."""
        return self._transport.run(
            calls.put_template(name, dict(settings), replace=replace, expected_version=expected_version)
        )

    def restore_template(self, name: str, version: int, *, expected_version: int | None = None) -> pb.Template:
        """Makes a new version with the settings of an earlier one."""
        return self._transport.run(
            calls.put_template(name, {}, restore_version=version, expected_version=expected_version)
        )

    def get_template(self, name: str, version: int | None = None) -> pb.Template:
        """That version, or the latest."""
        return self._transport.run(calls.get_template(name, version))

    def templates(self) -> Iterator[pb.Template]:
        """Iterates over the latest version of each template, without its settings."""
        return self._transport.pages(calls.templates())

    def template_versions(self, name: str) -> Iterator[pb.Template]:
        """Iterates over a template's versions, newest first, without their settings."""
        return self._transport.pages(calls.template_versions(name))

    def search_user(self, user_id: str, query: str, *, limit: int = 10) -> list[Hit]:
        """The best matches among all of a user's sessions."""
        return self._transport.run(calls.search_user(user_id, query, limit))

    def delete_user(self, user_id: str) -> int:
        """Erases every session of a user. Returns how many there were."""
        return self._transport.run(calls.delete_user(user_id))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, with methods to await. It connects at its first call, once for each event loop."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        api_key: str | None = None,
        *,
        tls: TLS | None = None,
        timeout: float = 60,
        streams: bool = True,
    ) -> None:
        self._transport = Awaiting(address, api_key, tls, timeout, streams)

    async def session(self, session_id: str, **settings: Unpack[SessionSettings]) -> AsyncSession:
        await self._transport.run(calls.open_session(session_id, dict(settings)))
        return self.get_session(session_id)

    def get_session(self, session_id: str) -> AsyncSession:
        return AsyncSession(self._transport, session_id)

    def sessions(self, *, user_id: str = "", query: str = "") -> AsyncIterator[pb.Session]:
        return self._transport.pages(calls.sessions(user_id, query))

    def promises(self, *, user_id: str = "", overdue: bool = False) -> AsyncIterator[Fact]:
        return self._transport.pages(calls.promises(user_id, overdue))

    def flagged_replies(
        self, *, session_id: str = "", action: Literal["review", "block"] | None = None
    ) -> AsyncIterator[FlaggedReply]:
        return self._transport.pages(calls.flagged_replies(session_id, action))

    def user_facts(self, user_id: str, *, everything: bool = False) -> AsyncIterator[Fact]:
        return self._transport.pages(calls.user_facts(user_id, everything))

    def usage(self) -> AsyncIterator[Usage]:
        return self._transport.pages(calls.usage())

    async def template(
        self, name: str, *, replace: bool = False, expected_version: int | None = None, **settings: Unpack[Settings]
    ) -> pb.Template:
        return await self._transport.run(
            calls.put_template(name, dict(settings), replace=replace, expected_version=expected_version)
        )

    async def restore_template(self, name: str, version: int, *, expected_version: int | None = None) -> pb.Template:
        return await self._transport.run(
            calls.put_template(name, {}, restore_version=version, expected_version=expected_version)
        )

    async def get_template(self, name: str, version: int | None = None) -> pb.Template:
        return await self._transport.run(calls.get_template(name, version))

    def templates(self) -> AsyncIterator[pb.Template]:
        return self._transport.pages(calls.templates())

    def template_versions(self, name: str) -> AsyncIterator[pb.Template]:
        return self._transport.pages(calls.template_versions(name))

    async def search_user(self, user_id: str, query: str, *, limit: int = 10) -> list[Hit]:
        return await self._transport.run(calls.search_user(user_id, query, limit))

    async def delete_user(self, user_id: str) -> int:
        return await self._transport.run(calls.delete_user(user_id))

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
