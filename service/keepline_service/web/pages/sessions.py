"""The list of sessions, and one session at a glance."""

from starlette.responses import Response

from keepline_service.context.profiles import profile_for
from keepline_service.memory.settings import in_force
from keepline_service.store import finding, inspection, jobs
from keepline_service.web import chart
from keepline_service.web.params import MAX_PK
from keepline_service.web.visit import Visit

_PAGE = 50
_CHART_POINTS = 120


async def listing(visit: Visit) -> Response:
    query, user_id = visit.params.text("q").strip(), visit.params.text("user")
    before = visit.params.number("before", 1, MAX_PK) or 0
    rows = await finding.page(visit.db, visit.tenant, user_id, query, before, _PAGE + 1)
    older = rows[_PAGE - 1]["pk"] if len(rows) > _PAGE else None
    found = await finding.matched_facts(visit.db, pks=[row["pk"] for row in rows], query=query) if query else []
    matched = {fact["session_pk"]: fact for fact in found}
    return visit.show(
        "sessions", rows=rows[:_PAGE], matched=matched, query=query, user=user_id, before=before, older=older
    )


async def overview(visit: Visit) -> Response:
    session = await visit.session()
    pk, settings = session["pk"], in_force(session)
    builds = await inspection.sampled_builds(visit.db, pk, session["last_seq"], _CHART_POINTS)
    return visit.show(
        "overview",
        session,
        settings=settings,
        due_turns=jobs.DUE_TURNS,
        profile=profile_for(settings).name,
        latest=builds[-1] if builds else None,
        chart=chart.plot(builds) if builds else None,
        facts={row[0]: row[1] for row in await inspection.fact_counts(visit.db, pk=pk)},
        flagged={row[0]: row[1] for row in await inspection.flagged_counts(visit.db, pk=pk)},
    )
