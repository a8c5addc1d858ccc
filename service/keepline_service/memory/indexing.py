"""Keeps the search index up with the log."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from keepline_service.facts import secrets, speech
from keepline_service.limits import MIB
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload, paced
from keepline_service.model import Message, Utterance
from keepline_service.recall import postings as packing
from keepline_service.recall.passages import INDEXED_CHARS
from keepline_service.recall.postings import Entries
from keepline_service.store import messages as message_store
from keepline_service.store import postings
from keepline_service.store.database import Row, storable

_BATCH_BYTES = 2 * MIB


async def index(memory: Memory, pk: int) -> None:
    """Indexes what is in the log now. Any number of processes may do this at once."""
    pool, goal = memory.pool, None
    while at := await postings.progress.one(pool, pk=pk):
        done, goal = at["indexed_seq"], min(goal or at["last_seq"], at["last_seq"])
        if done >= goal:
            return
        if said := await message_store.readable_span(pool, pk, done + 1, done + packing.CHUNK, _BATCH_BYTES):
            entries, last = await entries_of(said), said[-1].seq
            shared, texts = await _to_share(memory, said, entries) if at["shares"] else (None, {})
            await postings.extend(pool, pk, at, last, entries, shared, texts)


async def _to_share(memory: Memory, said: Sequence[Utterance], entries: Entries) -> tuple[Entries, dict[int, str]]:
    """The entries for the user's index, and the text that other sessions get where it is not the whole message's."""
    pk, first, last = said[0].session_pk, said[0].seq, said[-1].seq
    rows = await message_store.at(memory.pool, pk=pk, seqs=[*secrets.seqs_before(first), *range(first, last + 1)])
    log = await read_log(rows)

    def spoken_at(position: int) -> tuple[int, str]:
        return log[position].seq, _spoken(log[position], secrets.just_before(log, position))

    spoken = dict(await paced(spoken_at, range(len(log)), lambda at: len(log[at].body)))
    texts = {one.seq: text for one in said if (text := spoken.get(one.seq, "")) != one.text}
    same = entries[~np.isin(packing.seqs(entries["place"]), list(texts))]
    others = await entries_of([replace(one, text=texts[one.seq]) for one in said if texts.get(one.seq)])
    return packing.joined([same, others]), texts


def _spoken(message: Message, earlier: Sequence[Message]) -> str:
    """Only what was said. Calls, results and pins may belong to an agent with other rights."""
    if message.role not in ("user", "assistant") or message.pin or not message.parts:
        return ""
    prose = secrets.masked(message, earlier).prose
    if message.role == "assistant" and (aloud := speech.spoken(prose)) != prose:
        prose = aloud.replace("\0", "")
    return storable(prose)[:INDEXED_CHARS]


async def entries_of(said: Sequence[Utterance]) -> Entries:
    return packing.joined(await paced(packing.entries, said, lambda one: len(one.text)))


async def read_log(rows: Sequence[Row]) -> list[Message]:
    """Messages from their stored rows."""
    return await paced(message_store.message_of, rows, lambda row: len(row["body"]))


async def without_secrets(memory: Memory, pk: int, said: Sequence[Utterance]) -> list[Utterance]:
    """The same messages, fit to leave their session. Those before each are read too, as they may label a secret."""
    before = {one.seq: secrets.seqs_before(one.seq) for one in said}
    missing = {seq for seqs in before.values() for seq in seqs} - before.keys()
    around = await message_store.readable_at(memory.pool, pk, sorted(missing)) if missing else []
    log = {one.seq: Message(one.role, (one.text,)) for one in (*around, *said)}

    def masked(one: Utterance) -> Utterance:
        earlier = [log[seq] for seq in before[one.seq] if seq in log]
        return replace(one, text=secrets.masked(log[one.seq], earlier).prose)

    return await offload(sum([len(one.text) for one in (*around, *said)]), lambda: [masked(one) for one in said])
