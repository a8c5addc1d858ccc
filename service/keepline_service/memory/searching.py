"""SearchMessages, over one session or over one user's sessions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.memory.core import Memory
from keepline_service.memory.indexing import index, without_secrets
from keepline_service.memory.meaning import by_meaning
from keepline_service.memory.pacing import offload
from keepline_service.memory.ranking import rankings_for
from keepline_service.model import Ref, Utterance
from keepline_service.recall import postings as packing
from keepline_service.recall.passages import excerpt
from keepline_service.recall.query import Query
from keepline_service.recall.ranking import Ranking, rank
from keepline_service.store import finding, forks, links, postings, recalled

MAX_HITS = 1000
_MAX_SESSIONS = 1000


@dataclass(slots=True)
class Hit:
    session_id: str
    said: Utterance
    passage: str
    score: float


async def search(
    memory: Memory,
    tenant: str,
    session_id: str,
    user_id: str,
    text: str,
    skip: int,
    count: int,
    *,
    with_others: bool = False,
) -> list[Hit]:
    """`with_others` adds to a session what recall would take from the user's other sessions."""
    limits.at_most(len(text), limits.QUERY_CHARS, "characters in a query")
    if not text.strip():
        raise InvalidError("query is required")
    query, pool = Query.of(text, datetime.now(UTC).date()), memory.pool
    if session_id:
        async with memory.lock(Ref(tenant, session_id)) as locked:
            session = await locked.current()
            widely = with_others and session.takes_from_others
            (ranking,) = await rankings_for(memory, session, [query], with_others=widely)
        _, similar, _ = await by_meaning(memory, session.pk, text)
        best = ranking.with_meaning(similar).best(min(skip + count, MAX_HITS))[skip:]
        said = await recalled.at(pool, session.pk, [place for place, _ in best], searching=True)
    else:
        best = (await _rank_sessions(memory, tenant, user_id, query)).best(min(skip + count, MAX_HITS))[skip:]
        said = {}
        for pk in {place.session_pk for place, _ in best}:
            found = await recalled.at(pool, pk, [place for place, _ in best if place.session_pk == pk], searching=True)
            # These hits are shown outside the session that they were said in, so secrets are masked.
            said |= {(pk, one.seq): one for one in await without_secrets(memory, pk, list(found.values()))}

    ids: dict[int, str] = {}
    if with_others or not session_id:
        ids = dict(map(tuple, await links.session_ids(pool, pks=list({pk for pk, _ in said}))))
    hits = []
    for place, score in best:
        if one := said.get(place.message):
            words = await offload(len(one.text), partial(excerpt, one.text, set(query.terms), place.passage))
            hits.append(Hit(ids.get(place.session_pk, session_id), one, words, score))
    return hits


async def _rank_sessions(memory: Memory, tenant: str, user_id: str, query: Query) -> Ranking:
    """Over each session's own index, which has its tool results too, whether or not it gives its memory to others."""
    rows = await finding.page(memory.pool, tenant, user_id, "", 0, _MAX_SESSIONS)
    entries = []
    for row in rows:
        if row["indexed_seq"] < row["last_seq"]:
            await index(memory, row["pk"])
        entries.append((await postings.read(memory.pool, row["pk"], query.buckets))[1])
    copies = await forks.copied_in(memory.pool, pks=[row["pk"] for row in rows])
    originals = packing.without_openings(packing.joined(entries), [(pk, seq) for pk, seq in copies])
    return rank(query, originals, sum([row["last_seq"] for row in rows]))
