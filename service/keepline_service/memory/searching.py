"""SearchMessages, over one session or over one user's sessions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.indexing import index, without_secrets
from keepline_service.memory.recalling import by_meaning
from keepline_service.model import Ref, Utterance
from keepline_service.recall import postings as packing
from keepline_service.recall.passage import passage
from keepline_service.recall.query import Query
from keepline_service.recall.ranking import best, rank
from keepline_service.store import messages as message_store
from keepline_service.store import postings, sessions

MAX_HITS = 1000
_MAX_SESSIONS = 1000


@dataclass(slots=True)
class Hit:
    session_id: str
    said: Utterance
    passage: str
    score: float


async def search(
    memory: Memory, tenant: str, session_id: str, user_id: str, text: str, skip: int, count: int
) -> list[Hit]:
    limits.at_most(len(text), limits.QUERY_CHARS, "characters in a query")
    if not text.strip():
        raise InvalidError("query is required")
    if session_id:
        rows = [await memory.find(Ref(tenant, session_id))]
    else:
        rows = await sessions.page(memory.pool, tenant, user_id, "", 0, _MAX_SESSIONS)
    query = Query.of(text, datetime.now(UTC).date())

    # The sessions are laid end to end and ranked as one log, so that their scores are comparable.
    logs, starts, size = [], [], 0
    for row in reversed(rows):
        if row["indexed_seq"] < row["last_seq"]:
            await index(memory, row["pk"])
        _, entries = await postings.read(memory.pool, row["pk"], query.buckets)
        logs.append((row, entries))
        starts.append(size)
        size += row["last_seq"]
    similar = (await by_meaning(memory, rows[0]["pk"], text))[1] if session_id else []
    ranking = rank(query, packing.end_to_end([(row["last_seq"], entries) for row, entries in logs]), size)
    scores = ranking.fused(similar) * ranking.speakers
    places = best(scores, min(skip + count, MAX_HITS))[skip:]

    hits = {}
    for (row, _), start in zip(logs, starts, strict=True):
        if seqs := [place - start for place in places if start < place <= start + row["last_seq"]]:
            found = await message_store.readable_at(memory.pool, row["pk"], seqs)
            # Hits from a user's sessions are read in other sessions than their own.
            for said in found if session_id else await without_secrets(memory, row["pk"], found):
                words = await offload(len(said.text), partial(passage, said.text, query))
                hits[start + said.seq] = Hit(row["id"], said, words, float(scores[start + said.seq]))
    return [hits[place] for place in places if place in hits]
