"""The log: a page of it, a search of it, and one message in full."""

import asyncio
from collections import defaultdict

from starlette.responses import Response

from keepline_service.context.origins import Mark, marks_by_seq
from keepline_service.context.output import Built
from keepline_service.errors import NotFoundError
from keepline_service.memory import recipes, searching
from keepline_service.store import inspection
from keepline_service.store.database import Row
from keepline_service.store.inspection import Build
from keepline_service.web import bubbles
from keepline_service.web.legible import marked_words
from keepline_service.web.visit import Visit

_PAGE = 50
_HITS = 25
_CHARS = 1500
_FACTS_PER_MESSAGE = 8
_MESSAGE_CHARS = 50_000


async def listing(visit: Visit) -> Response:
    params, db = visit.params, visit.db
    first, turn, at_build = params.number("start"), params.number("turn"), params.number("context")
    session = await visit.session()
    pk, last_seq = session["pk"], session["last_seq"]
    if turn is not None:
        found = await inspection.start_of_turn.one(db, pk=pk, turn=turn)
        first = found[0] if found else None
    first = max(last_seq - _PAGE + 1 if first is None or first > last_seq else first, 1)
    seqs = list(range(first, min(first + _PAGE, last_seq + 1)))

    if at_build is None:
        build = next(iter(await inspection.builds_before(db, pk, last_seq + 1, 1)), None)
    else:
        build = await visit.build(session, at_build)
    facts: dict[int, list[Row]] = defaultdict(list)
    for fact in await inspection.facts_from(db, pk=pk, seqs=seqs, limit=_FACTS_PER_MESSAGE + 1):
        facts[fact["origin_seq"]].append(fact)
    summaries = await inspection.summaries_before(db, pk=pk, last=first + _PAGE - 1, limit=_PAGE + 1)
    return visit.show(
        "transcript",
        session,
        messages=await bubbles.stored(db, pk, seqs, _CHARS),
        first=first,
        page=_PAGE,
        build=build,
        at_build=at_build,
        marks=await _marks(visit, pk, build) if build else {},
        turn=turn,
        facts=facts,
        most_facts=_FACTS_PER_MESSAGE,
        summaries={row["last_seq"]: row for row in summaries if row["text"]},
    )


async def _marks(visit: Visit, pk: int, build: Build) -> dict[int, list[Mark]]:
    """Without its recipe, a build can tell only what it recalled."""
    built = await recipes.write_again(visit.db, visit.memory.meters, pk, build)
    if isinstance(built, Built):
        return await asyncio.to_thread(marks_by_seq, built)
    return {seq: ["recalled"] for seq in build.report.recalled_seqs}


async def search(visit: Visit) -> Response:
    query, skip = visit.params.text("q").strip(), visit.params.number("skip", 0, searching.MAX_HITS) or 0
    at_build, session = visit.params.number("context"), await visit.session()
    hits = (
        await searching.search(visit.memory, visit.tenant, session["id"], "", query, skip, _HITS + 1) if query else []
    )
    rows = await inspection.about(visit.db, pk=session["pk"], seqs=[hit.said.seq for hit in hits[:_HITS]])
    about = {row["seq"]: row for row in rows}
    shown = [(hit.said, about[hit.said.seq], marked_words(hit.passage, query)) for hit in hits if hit.said.seq in about]
    return visit.show(
        "search", session, query=query, hits=shown, skip=skip, page=_HITS, more=len(hits) > _HITS, at_build=at_build
    )


async def message(visit: Visit) -> Response:
    params = visit.params
    seq, skip, view = params.required_number("seq"), params.number("skip") or 0, params.choice("view", ["json"])
    session = await visit.session()
    read = inspection.body_from if view else inspection.text_from
    row = await read.one(visit.db, pk=session["pk"], seq=seq, skip=skip, chars=_MESSAGE_CHARS)
    if row is None:
        raise NotFoundError(f"This session has no message {seq}.")
    return visit.show("message", session, row=row, view=view, page=_MESSAGE_CHARS, at_build=params.number("context"))
