"""The drafts that CheckReply did not allow, in one session or in all."""

from typing import Any

from msgspec.structs import asdict
from starlette.responses import Response

from keepline_service.store import flagged
from keepline_service.web.legible import marked
from keepline_service.web.params import MAX_PK
from keepline_service.web.visit import Visit

_PAGE = 20
_CHARS, _LEAD = 3000, 600
_ACTIONS = ("block", "review")


async def listing(visit: Visit) -> Response:
    before, action = visit.params.number("before", 1, MAX_PK), visit.params.choice("action", _ACTIONS)
    session_id = visit.params.text("id")
    session = await visit.session() if session_id else None
    rows = await flagged.page(visit.db, visit.tenant, session_id, action, before or 0, _PAGE + 1)
    return visit.show(
        "flagged",
        session,
        replies=list(map(_reply, rows[:_PAGE])),
        action=action,
        actions=_ACTIONS,
        before=before,
        older=rows[_PAGE - 1].id if len(rows) > _PAGE else None,
    )


def _reply(reply: flagged.FlaggedReply) -> dict[str, Any]:
    draft, findings = reply.draft, reply.findings
    first = min([finding.start for finding in findings], default=0)
    skip = max(first - _LEAD, 0) if len(draft) > _CHARS else 0
    shown = marked(draft[skip : skip + _CHARS], [(finding.start - skip, finding.end - skip) for finding in findings])
    draft = ("…" if skip else "") + shown + ("…" if skip + _CHARS < len(draft) else "")
    return asdict(reply) | {"draft": draft}
