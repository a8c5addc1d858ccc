"""Stores the records of builds with their recipes, writes their contexts again, and deletes them when they are old."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec.structs import astuple

from keepline_service.context.output import Built
from keepline_service.context.recipe import Recipe, checksum
from keepline_service.context.report import Report
from keepline_service.context.state import Checkpoint, LogTail
from keepline_service.formats import to_json
from keepline_service.memory.pacing import paced
from keepline_service.memory.session import Meters
from keepline_service.model import Json
from keepline_service.store import builds
from keepline_service.store import messages as message_store
from keepline_service.store.database import Db, Row
from keepline_service.store.inspection import Build
from keepline_service.store.pool import Pool

# Why a context cannot be written again: its words were erased, it has no recipe, or the recipe gives something else.
Lost = Literal["erased", "report_only", "differs"]

_DIGEST_BYTES = 16
_EXPIRED_AT_ONCE = 500
# When a record expires, so do those of its session with less than this share of their time left, which saves visits.
_EARLY = 0.01


@dataclass(slots=True)
class Record:
    """A build that is waiting to be stored."""

    session_pk: int
    tenant: str
    user_id: str
    # What the build saw of these two. A removal since then has raised one of them.
    rewinds: int
    user_revision: int
    turn: int
    built_at: datetime
    report: Report
    recipe: Recipe
    body: Json


@dataclass(slots=True)
class _Encoded:
    record: Record
    checksum: int
    # The recipe's fields in order, each with its digest.
    parts: list[tuple[bytes, bytes]]
    quotes: set[int] = field(default_factory=set)


async def store(pool: Pool, records: Sequence[Record]) -> list[Record]:
    """Returns the records that have to be tried again, because someone holds their lock."""
    encoded = await paced(partial(_encode, {}), records, lambda record: record.report.tokens.total)
    async with pool.transaction() as db:
        is_free = await builds.try_lock(db, {record.session_pk for record in records})
        encoded = [one for one in encoded if is_free.get(one.record.session_pk)]
        for one in encoded:
            one.quotes = await _quoted_sessions(db, one.record)
        pks = {pk for one in encoded for pk in (one.record.session_pk, *one.quotes)}
        standing = {row["pk"]: row for row in await builds.standing(db, pks=list(pks))}

        rows = []
        parts: dict[tuple[int, bytes], bytes] = {}
        for one in encoded:
            record, own = one.record, standing[one.record.session_pk]
            if own["rewinds"] != record.rewinds:
                continue
            if one.quotes and (own["erased_revision"] > record.user_revision or not one.quotes <= standing.keys()):
                rows.append(_row(_Encoded(record, checksum=0, parts=[]), standing))
            else:
                rows.append(_row(one, standing))
                parts |= {(record.session_pk, digest): data for digest, data in one.parts}
        await _add_parts(db, parts)
        await builds.add(db, builds=to_json(rows))
    return [record for record in records if is_free.get(record.session_pk) is False]


def _encode(latest: dict[int, _Encoded], record: Record) -> _Encoded:
    """`latest` has each session's previous record, with which this one shares most parts."""
    before = latest.get(record.session_pk)
    parts = []
    for position, value in enumerate(astuple(record.recipe)):
        if before and _is_unchanged(value, astuple(before.record.recipe)[position]):
            parts.append(before.parts[position])
        else:
            data = msgspec.json.encode(value)
            parts.append((blake2b(data, digest_size=_DIGEST_BYTES).digest(), data))
    encoded = latest[record.session_pk] = _Encoded(record, checksum(record.body), parts)
    return encoded


def _is_unchanged(part: object, before: object) -> bool:
    # Equal tool schemas may have their keys in another order, and so be other text to the model.
    return part is before or (isinstance(part, Checkpoint) and part == before)


async def _quoted_sessions(db: Db, record: Record) -> set[int]:
    if not record.user_id:
        return set()
    quoted = record.recipe.quoted_sessions
    if record.recipe.has_untraced_words:
        quoted |= {pk for (pk,) in await builds.sessions_with_facts(db, tenant=record.tenant, user_id=record.user_id)}
        # Their session may be gone already. With its own pk listed, the record is checked against the user's erasures.
        return quoted | {record.session_pk}
    return quoted - {record.session_pk}


def _row(one: _Encoded, standing: dict[int, Row]) -> Json:
    record, report, quotes = one.record, one.record.report, sorted(one.quotes - {one.record.session_pk})
    return {
        "session_pk": record.session_pk,
        "last_seq": report.last_seq,
        "turn": record.turn,
        "input_tokens": report.tokens.total,
        "history_tokens": report.history_tokens,
        "built_at": record.built_at,
        "report": report,
        "erased": not one.parts,
        "checksum": one.checksum,
        "parts": [f"\\x{digest.hex()}" for digest, _ in one.parts],
        "quotes": quotes,
        "quoted_seqs": [standing[pk]["last_seq"] for pk in quotes],
    }


async def _add_parts(db: Db, parts: dict[tuple[int, bytes], bytes]) -> None:
    """Most are stored already, so only the others are sent."""
    if missing := await builds.missing_parts(db, pks=[pk for pk, _ in parts], digests=[digest for _, digest in parts]):
        pks, digests = zip(*missing, strict=True)
        await builds.add_parts(db, pks=pks, digests=digests, data=[parts[pk, digest] for pk, digest in missing])


async def write_again(db: Db, meters: Meters, pk: int, build: Build) -> Built | Lost:
    """The context of a recorded build, only ever as it was sent."""
    if not build.parts:
        return "erased" if build.erased else "report_only"
    stored = {row["digest"]: row["data"] for row in await builds.parts(db, pk=pk, digests=build.parts)}
    if not stored.keys() >= set(build.parts):
        return "erased"
    try:
        parts = {name: msgspec.Raw(stored[d]) for name, d in zip(Recipe.__struct_fields__, build.parts, strict=False)}
        recipe = msgspec.json.decode(msgspec.json.encode(parts), type=Recipe)
    except msgspec.ValidationError:
        return "differs"
    last_seq = build.report.last_seq
    rows = await message_store.at(db, pk=pk, seqs=recipe.seqs(last_seq))

    def follow() -> Built | Lost:
        built = recipe.follow(LogTail(pk, last_seq, build.turn, messages=message_store.read(rows)), meters)
        return built if checksum(built.body) == build.checksum else "differs"

    return await asyncio.to_thread(follow)


async def expire(pool: Pool, retention: timedelta) -> None:
    """Deletes one batch of the records that are older than `retention`."""
    if old := await builds.with_older(pool, age=retention, limit=_EXPIRED_AT_ONCE):
        async with pool.transaction() as db:
            locks = await builds.try_lock(db, {pk for (pk,) in old})
            await builds.delete_older(db, [pk for pk, is_free in locks.items() if is_free], retention * (1 - _EARLY))
