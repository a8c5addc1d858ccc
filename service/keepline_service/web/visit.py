"""What a page is given: a tenant that has been checked, and the way to that tenant's sessions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.responses import Response

from keepline_service.errors import NotFoundError
from keepline_service.limits import check_id
from keepline_service.memory.core import Memory
from keepline_service.memory.session import not_found
from keepline_service.model import Ref
from keepline_service.store import inspection
from keepline_service.store.database import Db, Row
from keepline_service.store.inspection import Build
from keepline_service.web.params import Params
from keepline_service.web.questions import Questions
from keepline_service.web.rendering import render, url


@dataclass(slots=True)
class Visit:
    memory: Memory
    tenant: str
    signed_in: bool
    params: Params
    posted: bool
    questions: Questions

    @property
    def db(self) -> Db:
        return self.memory.pool

    async def session(self) -> Row:
        """The id is a query parameter, because browsers rewrite a path segment such as `..`."""
        ref = Ref(self.tenant, check_id(self.params.text("id"), "“id”"))
        if (row := await inspection.session.one(self.db, tenant=ref.tenant, id=ref.id)) is None:
            raise not_found(ref)
        return row

    async def build(self, session: Row, seq: int, build_id: int | None = None) -> Build:
        """A build that was made when the log ended at `seq`: by default, the latest."""
        found = await inspection.builds_at(self.db, session["pk"], seq, 1, build_id or inspection.MAX_BUILD_ID)
        if not found or build_id not in (None, found[0].id):
            raise NotFoundError(
                f"No context was recorded at message {seq}, or its record has gone. A rewind removes the records "
                f"after it, and the others are kept for {self.memory.config.record_days:g} days."
            )
        return found[0]

    def show(self, template: str, session: Row | None = None, **values: Any) -> Response:
        link = partial(url, id=session["id"]) if session else url
        values["days"] = self.memory.config.record_days
        return render(template, tenant=self.tenant, signed_in=self.signed_in, session=session, link=link, **values)
