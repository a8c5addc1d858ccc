"""The facts, and the evidence and history of one."""

from collections import defaultdict
from typing import get_args

from starlette.responses import Response

from keepline_service.errors import NotFoundError
from keepline_service.model import Kind, Status
from keepline_service.store import inspection
from keepline_service.store.database import Row
from keepline_service.web.legible import marked
from keepline_service.web.params import MAX_NUMBER
from keepline_service.web.visit import Visit

_PAGE = 50
_ANCESTORS = 50
_REPLACED_SHOWN = 3
# How much of a long message is shown on each side of the quote.
_LEAD = 600


async def listing(visit: Visit) -> Response:
    params, db = visit.params, visit.db
    query, kind = params.text("q").strip(), params.choice("kind", get_args(Kind))
    status, at_build = params.choice("status", get_args(Status)), params.number("context")
    shared, seq = params.choice("origin", ["other"]), params.number("seq", 1)
    # For the session's own facts this is an id. Those of other sessions are few, and there it is how many to skip.
    after = params.number("after", 1)
    session = await visit.session()
    pk = session["pk"]
    build = None if at_build is None else await visit.build(session, at_build)

    wanted = {"pk": pk, "tenant": visit.tenant, "query": query, "kind": kind, "status": status, "limit": _PAGE + 1}
    replaced: dict[int, list[Row]] = defaultdict(list)
    if shared:
        rows = await inspection.shared_facts(db, user_id=session["user_id"], skip=after or 0, **wanted)
        older = (after or 0) + _PAGE if len(rows) > _PAGE else None
    else:
        ids = build.report.fact_ids if build else None
        rows = await inspection.own_facts(db, ids=ids, seq=seq, before=after or MAX_NUMBER, **wanted)
        older = rows[_PAGE - 1]["id"] if len(rows) > _PAGE else None
        for old in await inspection.replaced(
            db, pk=pk, tenant=visit.tenant, ids=[r["id"] for r in rows], limit=_REPLACED_SHOWN
        ):
            replaced[old["successor_id"]].append(old)
    return visit.show(
        "facts",
        session,
        rows=rows[:_PAGE],
        replaced=replaced,
        build=build,
        filters={"q": query, "kind": kind, "status": status, "origin": shared, "context": at_build, "seq": seq},
        kinds=get_args(Kind),
        statuses=get_args(Status),
        after=after,
        older=older,
    )


async def fact(visit: Visit) -> Response:
    number, db, tenant = visit.params.required_number("fact"), visit.db, visit.tenant
    session = await visit.session()
    pk = session["pk"]
    if (row := await inspection.fact.one(db, pk=pk, id=number, tenant=tenant)) is None:
        raise NotFoundError(f"This session has no fact {number}.")
    quote = row["quote"]
    origin = await inspection.text_around.one(
        db, pk=pk, seq=row["origin_seq"], quote=quote, lead=_LEAD, chars=len(quote) + 2 * _LEAD
    )
    text = origin["text"] if origin else ""
    start = text.find(quote)
    return visit.show(
        "fact",
        session,
        fact=row,
        origin=origin,
        evidence=marked(text, [(start, start + len(quote))] if start >= 0 else []),
        successor=await inspection.fact.one(db, pk=row["successor_session_pk"], id=row["successor_id"], tenant=tenant),
        ancestors=await inspection.ancestors(db, pk=pk, id=number, tenant=tenant, limit=_ANCESTORS + 1),
        most=_ANCESTORS,
    )
