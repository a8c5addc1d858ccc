"""What is asked across sessions: open promises, one user's memory, and tokens saved and spent."""

from datetime import date

from msgspec.structs import asdict
from starlette.responses import Response

from keepline_service.limits import check_id
from keepline_service.memory import listing
from keepline_service.store import usage as usage_store
from keepline_service.web.params import MAX_PK, Params
from keepline_service.web.visit import Visit

_PAGE = 50
_LAST_DAY = date.max.toordinal()


async def promises(visit: Visit) -> Response:
    params = visit.params
    user_id, due = params.text("user"), params.choice("due", ["overdue"])
    after = (params.number("day", 1, _LAST_DAY) or 0, *_after_fact(params))
    found = await listing.promises(visit.db, visit.tenant, user_id, after, _PAGE + 1, overdue=bool(due))
    last = listing.place_of(found[_PAGE - 1].fact) if len(found) > _PAGE else None
    return visit.show(
        "promises",
        rows=found[:_PAGE],
        today=listing.today(),
        filters={"user": user_id, "due": due},
        is_first=not any(after),
        next=last and dict(zip(("day", "pk", "after"), last, strict=True)),
    )


async def user(visit: Visit) -> Response:
    params = visit.params
    user_id, show = check_id(params.text("user"), "“user”"), params.choice("show", ["everything"])
    after = _after_fact(params)
    found = await listing.of_user(visit.db, visit.tenant, user_id, after, _PAGE + 1, everything=bool(show))
    last = found[_PAGE - 1].fact if len(found) > _PAGE else None
    return visit.show(
        "user",
        rows=[asdict(one.fact) | one._asdict() | {"about": one.fact.subject.text} for one in found[:_PAGE]],
        filters={"user": user_id, "show": show},
        is_first=not any(after),
        next=last and {"pk": last.session_pk, "after": last.id},
    )


async def usage(visit: Visit) -> Response:
    before = visit.params.number("before", 1, _LAST_DAY)
    rows = await usage_store.page(visit.db, visit.tenant, date.fromordinal(before) if before else None, _PAGE + 1)
    return visit.show(
        "usage",
        rows=rows[:_PAGE],
        totals=await usage_store.totals.one(visit.db, tenant=visit.tenant),
        before=before,
        older=rows[_PAGE - 1]["day"].toordinal() if len(rows) > _PAGE else None,
    )


def _after_fact(params: Params) -> tuple[int, int]:
    return params.number("pk", 1, MAX_PK) or 0, params.number("after", 1) or 0
