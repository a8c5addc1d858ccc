"""What every operation shares: the pool, the models, and the cache with its way of surviving races."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from keepline_service.config import Config
from keepline_service.errors import NotFoundError, ServiceError
from keepline_service.limits import MIB
from keepline_service.memory.pending_write import PendingWrite, StaleError
from keepline_service.memory.records import Recorder
from keepline_service.memory.session import Session, load, not_found
from keepline_service.model import Ref
from keepline_service.store import locks, sessions, vectors
from keepline_service.store.database import Db, Row
from keepline_service.store.migrate import migrate
from keepline_service.store.pool import Pool, connect
from keepline_service.tokens import Meter, meter_for

if TYPE_CHECKING:
    from keepline_service.llm.embedder import Embedder
    from keepline_service.llm.extractor import Extractor

_METERS_KEPT = 256

T = TypeVar("T")
# Fills in a pending write. The flag says that an earlier try missed, so the request may be a retry.
Edit = Callable[[Db, PendingWrite, bool], Awaitable[T]]


class Memory:
    def __init__(self, config: Config, pool: Pool) -> None:
        self.config = config
        self.pool = pool
        self.extractor: Extractor | None = None
        self.embedder: Embedder | None = None
        self.recorder = Recorder(pool)
        self.meters = lru_cache(_METERS_KEPT)(self._meter)
        self._cache: LRUCache[Ref, Session] = LRUCache(config.cache_mb * MIB, lambda session: session.size)
        self._locks: WeakValueDictionary[Ref, asyncio.Lock] = WeakValueDictionary()

    def _meter(self, model: str) -> Meter:
        return meter_for(model, self.config.tokenizers.get(model))

    def lock(self, ref: Ref) -> "LockedSession":
        """Gives one task at a time the use of a cached session."""
        return LockedSession(self, ref, self._locks.setdefault(ref, asyncio.Lock()))

    async def find(self, ref: Ref) -> Row:
        """The session's row, for reads that have no use for the cache."""
        if (row := await sessions.find.one(self.pool, tenant=ref.tenant, id=ref.id)) is None:
            raise not_found(ref)
        return row


class LockedSession:
    """The session is out of the cache while it is locked, and goes back only if it is known to be whole."""

    __slots__ = ("_lock", "_memory", "_ref", "_session")

    def __init__(self, memory: Memory, ref: Ref, lock: asyncio.Lock) -> None:
        self._memory, self._ref, self._lock = memory, ref, lock
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        assert self._session
        return self._session

    async def __aenter__(self) -> "LockedSession":
        await self._lock.acquire()
        self._session = self._memory._cache.pop(self._ref, None)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        whole = error is None or (isinstance(error, ServiceError) and not isinstance(error, NotFoundError))
        try:
            if self._session and whole:
                self._memory._cache[self._ref] = self._session
        except ValueError:
            pass  # It is larger than the whole cache.
        finally:
            self._lock.release()

    def forget(self) -> None:
        self._session = None

    async def cached(self) -> Session:
        """The session as it was last seen, for a caller whose write will find out if it has changed."""
        return self._session or await self.load(self._memory.pool)

    async def current(self) -> Session:
        """The cached session, with all that was derived from it, if that is still the stored one."""
        pool = self._memory.pool
        if self._session:
            with suppress(StaleError):
                await PendingWrite(self._session).commit(pool)
                return self._session
        return await self.load(pool)

    async def change(self, edit: Edit[T]) -> T:
        """Tries the cached session, then a fresh read, then a lock. The first two are one write each."""
        pool = self._memory.pool
        session = self._session if self._session and not self._session.contended else await self.load(pool)
        try:
            return await _attempt(pool, session, edit, missed=False)
        except (StaleError, ServiceError):
            # A refusal counts only when it is made on fresh state, and a retry has been ruled out.
            session = await self.load(pool)
        try:
            return await _attempt(pool, session, edit, missed=True)
        except StaleError:
            async with self.transaction() as db:
                return await _attempt(db, self.session, edit, missed=True)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        """A transaction in which `session` is current and nobody else can write to it or to its user's memory."""
        try:
            async with locks.session(self._memory.pool, self._ref) as held:
                await self.load(held.db)
                yield held.db
        except locks.NoSessionError:
            raise not_found(self._ref) from None

    async def load(self, db: Db) -> Session:
        self._session = await load(db, self._ref, self._memory.meters, self._session)
        return self._session


async def _attempt(db: Db, session: Session, edit: Edit[T], *, missed: bool) -> T:
    pending = PendingWrite(session)
    outcome = await edit(db, pending, missed)
    await pending.commit(db)
    return outcome


@asynccontextmanager
async def open_memory(config: Config, url: str) -> AsyncIterator[Memory]:
    async with AsyncExitStack() as stack:
        pool = await stack.enter_async_context(connect(url, config.pool_size))
        await migrate(pool, url)
        memory = Memory(config, pool)
        for model in ("gpt-4o", *config.tokenizers):
            memory.meters(model)
        # The SDK takes half a second to import, and most installations never need it.
        if config.extractor_model:
            from keepline_service.llm.extractor import Extractor

            memory.extractor = Extractor(config)
            stack.push_async_callback(memory.extractor.close)
        if config.embedding_model:
            from keepline_service.llm.embedder import embedder_for

            memory.embedder = embedder_for(config)
            stack.push_async_callback(memory.embedder.close)
            async with pool.transaction() as db:
                await vectors.prepare(db, memory.embedder.name)
        await stack.enter_async_context(memory.recorder.running())
        yield memory
