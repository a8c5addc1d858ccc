"""One session as a process caches it. Postgres holds the truth; `version` says whether this still is it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from keepline_service.context.cache import BuildCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.state import MAX_AGENTS, BuildState, LogTail, digest_of
from keepline_service.errors import InvalidError, NotFoundError
from keepline_service.facts.live import LiveFact, LiveFacts
from keepline_service.facts.types import FactTypes, fact_types
from keepline_service.formats import from_json
from keepline_service.memory.settings import Template, read_settings
from keepline_service.memory.tool_schemas import with_tools_read
from keepline_service.model import Document, Fact, Message, Ref, Settings
from keepline_service.recall.cached_index import CachedIndex
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store import snapshots
from keepline_service.store.database import Db, Row
from keepline_service.tokens import Meter

Meters = Callable[[str], Meter]
# Per-call replacements for settings, as (name, value) pairs. "tools" is JSON text, so that the pairs can be a key.
Overrides = tuple[tuple[str, Any], ...]

_read_documents = msgspec.json.Decoder(list[Document]).decode
_read_state = msgspec.msgpack.Decoder(BuildState).decode
# Rough sizes in memory: a session's fixed part, a message with its rendered form, and each of the smaller things.
_SESSION_BYTES, _MESSAGE_BYTES = 8000, 1500
_FACT_BYTES, _LIVE_FACT_BYTES, _SLOT_BYTES, _LINE_BYTES = 600, 2000, 80, 400
# And for each character of their texts, most of which are held in several forms.
_PER_SETTINGS_CHAR, _PER_MESSAGE_CHAR, _PER_TEXT_CHAR = 6, 3, 2
# A session with many facts has its slots read once so many appends have had to look for repeats without them.
_BLIND_READS, _MAX_SLOTS = 8, 50_000
_CONFIGS_KEPT = 2 * MAX_AGENTS


@dataclass(slots=True, eq=False)
class Session:
    ref: Ref
    user_id: str
    revision: int
    version: int
    rewinds: int
    # The settings in force, which are those of `template` under those in `own_json`.
    settings_json: str
    settings: Settings
    pinned: list[int]
    tail: LogTail
    state: BuildState
    meters: Meters
    template: Template = field(default_factory=Template)
    own_json: str = "{}"
    # The user's revision at which `tail.shared` was read.
    shared_revision: int | None = None
    shared_is_stale: bool = False
    message_bytes: int = 0
    # The last read found that another replica had written, so the next call reads before it tries to write.
    contended: bool = False
    # Every slot that may hold an active fact, or None while there are too many to have been worth reading.
    slots: set[int] | None = None
    blind_reads: int = 0
    # Only in a trial's copy of the session: the messages at the end of `tail` that Postgres does not have.
    unstored: Sequence[Message] = ()

    # Derived, and kept only to save work.
    configs: dict[Overrides, BuildConfig] = field(default_factory=dict)
    cache: BuildCache = field(default_factory=BuildCache)
    index: CachedIndex = field(default_factory=CachedIndex)
    was_searched: bool = False
    # What later words are compared with: this session's facts, whether those are current, and the shared ones.
    live: LiveFacts = field(default_factory=LiveFacts)
    live_is_stale: bool = True
    live_shared: list[LiveFact] = field(default_factory=list)
    # The messages and facts that the reply check last read, after the version at which it read them.
    evidence: tuple[int, list[Message], list[Fact]] | None = None

    @property
    def pk(self) -> int:
        return self.tail.session_pk

    @property
    def takes_from_others(self) -> bool:
        return bool(self.user_id) and self.settings.takes_memory

    @property
    def fact_types(self) -> FactTypes:
        return fact_types(self.settings.fact_types)

    @property
    def size(self) -> int:
        tail, state = self.tail, self.state
        lines = sum([len(one.lines) for one in state.in_use]) + sum([len(one.lines) for one in state.recalls])
        size = _SESSION_BYTES + self.message_bytes + self.index.size
        size += _PER_SETTINGS_CHAR * (len(self.settings_json) + sum(map(pinned_chars, list(self.configs))))
        size += _FACT_BYTES * (len(tail.facts) + len(tail.shared)) + _SLOT_BYTES * len(self.slots or ())
        size += _LIVE_FACT_BYTES * (len(self.live) + len(self.live_shared))
        size += _LINE_BYTES * (lines + len(state.ledger.entries))
        size += _PER_TEXT_CHAR * (self.cache.texts.cut_chars + sum([len(document.text) for document in tail.documents]))
        if self.evidence:
            _, messages, facts = self.evidence
            size += bytes_of(messages) + _FACT_BYTES * len(facts)
        return size

    def config(self, overrides: Overrides = ()) -> BuildConfig:
        if (config := self.configs.get(overrides)) is None:
            if len(self.configs) >= _CONFIGS_KEPT:
                self.configs.clear()
            config = self.configs[overrides] = self.config_for(self.settings_with(overrides), self.pins)
        return config

    def settings_with(self, overrides: Overrides) -> Settings:
        given = dict(overrides)
        if "tools" not in given:
            return replace(self.settings, **given)
        given["tools"] = from_json(given["tools"], "tools_json")
        if not isinstance(given["tools"], list):
            raise InvalidError("tools_json must be a JSON array of tool schemas")
        return with_tools_read(replace(self.settings, **given))

    def config_for(self, settings: Settings, pins: list[Message]) -> BuildConfig:
        return BuildConfig.of(settings, pins, self.meters(settings.model))

    @property
    def pins(self) -> list[Message]:
        pinned = set(self.pinned)
        return [message for message in self.tail.messages if message.seq in pinned] if pinned else []

    def note_progress(self, row: Row) -> None:
        if row["consolidated_seq"] != self.tail.consolidated_seq:
            self.tail = replace(self.tail, consolidated_seq=row["consolidated_seq"])
        if row["shared_revision"] != self.shared_revision:
            self.shared_revision, self.shared_is_stale = row["shared_revision"], True

    async def facts_in(self, db: Db, slots: set[int]) -> list[Fact]:
        """The active facts in those slots. Knowing which slots are taken saves most appends this read."""
        if self.slots is None:
            self.blind_reads += 1
            if self.blind_reads == _BLIND_READS and self.tail.last_fact <= _MAX_SLOTS:
                self.slots = {slot for (slot,) in await fact_store.slots(db, pk=self.pk)}
        slots = slots if self.slots is None else slots & self.slots
        return fact_store.read(await fact_store.in_slots(db, pk=self.pk, slots=list(slots))) if slots else []

    async def read_shared(self, db: Db) -> None:
        """Brings up to date the facts from the user's other sessions, and the later words that those have added."""
        if self.shared_is_stale:
            shared = await fact_store.shared(db, self.ref.tenant, self.user_id, self.pk)
            facts = await fact_store.with_later_words(db, self.tail.facts)
            self.tail = replace(self.tail, facts=facts, shared=shared, shared_digest=digest_of(shared))
            self.live_is_stale |= any(one.fact.successor_id for one in self.live)
            self.evidence = None
            self.live_shared = LiveFact.renewed(self.tail.shared, self.live_shared)
            self.shared_is_stale = False

    async def read_live(self, db: Db) -> None:
        if self.live_is_stale:
            stored = await fact_store.live(db, self.pk) if self.tail.last_fact else []
            self.live, self.live_is_stale = LiveFacts(LiveFact.renewed(stored, self.live)), False


def pinned_chars(overrides: Overrides) -> int:
    """The size of a call's own system prompt and tools."""
    return sum([len(value) for name, value in overrides if name in ("system", "tools")])


def bytes_of(messages: list[Message]) -> int:
    return _PER_MESSAGE_CHAR * sum([len(message.body) for message in messages]) + _MESSAGE_BYTES * len(messages)


def not_found(ref: Ref) -> NotFoundError:
    return NotFoundError(f"There is no session {ref.id!r}. Open it first, or check the id and the API key.")


async def load(db: Db, ref: Ref, meters: Meters, old: Session | None) -> Session:
    """Reads the session in one statement. Messages that `old` holds are not read or rendered again."""
    known = (old.pk, old.rewinds, old.tail.floor, old.tail.last_seq) if old else (0, 0, 0, 0)
    names = ("known_pk", "known_rewinds", "known_floor", "known_seq")
    row = await snapshots.load.one(db, tenant=ref.tenant, id=ref.id, **dict(zip(names, known, strict=True)))
    if row is None:
        raise not_found(ref)
    if old and (old.pk, old.rewinds) != (row["pk"], row["rewinds"]):
        old = None
    kept = [m for m in old.tail.messages if row["floor"] <= m.seq < row["read_from"]] if old else []
    tail = LogTail(
        row["pk"],
        row["last_seq"],
        row["last_turn"],
        row["user_seq"],
        row["last_fact"],
        row["history_tokens"],
        floor=row["floor"],
        messages=message_store.read(row["held"]) + kept + message_store.read(row["messages"]),
        facts=await fact_store.with_later_words(db, fact_store.read(row["facts"])),
        shared=old.tail.shared if old else [],
        shared_digest=old.tail.shared_digest if old else 0,
        documents=_read_documents(row["documents"]),
    )
    template = Template.followed_by(row)
    if old and (old.template, old.own_json) == (template, row["settings"]):
        settings_json, settings = old.settings_json, old.settings
    else:
        settings_json = template.under(row["settings"])
        settings = read_settings(settings_json)
    session = Session(
        ref=ref,
        user_id=row["user_id"],
        revision=row["revision"],
        version=row["version"],
        rewinds=row["rewinds"],
        settings_json=settings_json,
        settings=settings,
        pinned=row["pinned"],
        tail=tail,
        state=_read_state(row["carry"]) if row["carry"] else BuildState(),
        meters=meters,
        template=template,
        own_json=row["settings"],
        message_bytes=bytes_of(tail.messages),
        slots=None if row["slots"] is None else set(row["slots"]),
    )
    if old:
        session.contended = session.revision != old.revision
        session.cache, session.index, session.was_searched = old.cache, old.index, old.was_searched
        session.live, session.live_shared = old.live, old.live_shared
        session.live_is_stale = old.live_is_stale or old.version != session.version
        session.shared_revision, session.shared_is_stale = old.shared_revision, old.shared_is_stale
        session.shared_is_stale |= bool(session.user_id) and settings.takes_memory != old.settings.takes_memory
        if settings is old.settings and session.pinned == old.pinned:
            session.configs = old.configs
    session.note_progress(row)
    return session
