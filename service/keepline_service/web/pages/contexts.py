"""What the model was shown: the recorded builds, and a trial of one that is not stored."""

import asyncio
from typing import Any, get_args

from starlette.responses import RedirectResponse, Response

from keepline_service import limits
from keepline_service.context import origins
from keepline_service.context.origins import Sent
from keepline_service.context.output import Built
from keepline_service.context.report import Zones
from keepline_service.errors import BudgetError, NotFoundError
from keepline_service.formats import to_json
from keepline_service.memory import building, recipes
from keepline_service.memory.appending import Batch
from keepline_service.memory.recipes import Lost
from keepline_service.memory.settings import in_force
from keepline_service.model import MAX_BUDGET, Mode, Ref
from keepline_service.store import inspection
from keepline_service.web import bubbles
from keepline_service.web.bubbles import Bubble
from keepline_service.web.params import MAX_NUMBER
from keepline_service.web.rendering import url
from keepline_service.web.visit import Visit

_PAGE = 50
_FACTS, _BUILDS_AT_ONE_SEQ = 30, 20
_SENT_PAGE = 200
# A trial shows the opening of its list, which has the pins and the memory block, and one page from the end.
_OPENING = 2
_BLOCK_CHARS, _CHARS, _REPLY_CHARS = 100_000, 20_000, 1500
_LOST: dict[Lost, str] = {
    "erased": "The messages cannot be shown, because words that this context may have held were later erased, "
    "rewound or deleted, in this session or in another of the user's.",
    "report_only": "The messages cannot be shown, because an earlier version of Keepline recorded only this report. "
    "A range that it gives as left out may include messages that were sent.",
    "differs": "The messages cannot be shown, because this server would not write them exactly as they were sent. "
    "Keepline's version or tokenizers have changed since.",
}


async def listing(visit: Visit) -> Response:
    before, turn = visit.params.number("before"), visit.params.number("turn")
    session = await visit.session()
    if turn is not None:
        following = await inspection.start_of_turn.one(visit.db, pk=session["pk"], turn=turn + 1)
        before = following[0] if following else None
    builds = await inspection.builds_before(visit.db, session["pk"], before or MAX_NUMBER, _PAGE + 1)
    return visit.show(
        "contexts",
        session,
        builds=builds[:_PAGE],
        zone_names=Zones.__struct_fields__,
        before=before,
        older=builds[_PAGE - 1].report.last_seq if len(builds) > _PAGE else None,
        turn=turn,
    )


async def context(visit: Visit) -> Response:
    params, db = visit.params, visit.db
    seq, skip, view = params.required_number("seq"), params.number("skip") or 0, params.choice("view", ["json"])
    build_id = params.number("build", 1, inspection.MAX_BUILD_ID)
    session = await visit.session()
    build, pk = await visit.build(session, seq, build_id), session["pk"]
    built = await recipes.write_again(db, visit.memory.meters, pk, build)
    if view:
        if not isinstance(built, Built):
            raise NotFoundError(_LOST[built])
        return Response(await asyncio.to_thread(to_json, built.body), media_type="application/json")
    if isinstance(built, Built):
        shown = await _messages(visit, built, (skip, skip + _SENT_PAGE)) | {"lost": ""}
    else:
        shown = {"lost": _LOST[built]}
    return visit.show(
        "context",
        session,
        build=build,
        here=await inspection.builds_at(db, pk, seq, _BUILDS_AT_ONE_SEQ),
        earlier=await inspection.builds_before(db, pk, seq, 1),
        later=await inspection.builds_after(db, pk, seq, 1),
        following=await bubbles.stored(db, pk, [seq + 1], _REPLY_CHARS),
        facts=await inspection.facts_by_id(db, pk=pk, ids=build.report.fact_ids[:_FACTS]),
        skip=skip,
        page=_SENT_PAGE,
        **shown,
    )


async def trial(visit: Visit) -> Response:
    params = visit.params
    budget, mode = params.number("budget", 1, MAX_BUDGET), params.choice("mode", get_args(Mode))
    question = params.text("question", limits.QUERY_CHARS).replace("\r\n", "\n")
    session = await visit.session()
    if visit.posted:
        # A browser cannot go back to the answer to a form unless it stores it.
        ticket = visit.questions.keep(session["pk"], question) if question else None
        return RedirectResponse(url("/trial", id=session["id"], budget=budget, mode=mode, ticket=ticket), 303)
    forgotten = False
    if ticket := params.text("ticket"):
        question = visit.questions.find(session["pk"], ticket) or ""
        forgotten = not question
    form: dict[str, Any] = {"budget": budget, "mode": mode, "question": question, "modes": get_args(Mode)}
    form["settings"], form["forgotten"] = in_force(session), forgotten

    overrides = tuple((name, value) for name, value in (("max_input_tokens", budget), ("mode", mode)) if value)
    batch = Batch.read([to_json({"role": "user", "content": question})]) if question.strip() else None
    request = building.Request(batch, overrides=overrides, trial=True)
    try:
        built = (await building.build(visit.memory, Ref(visit.tenant, session["id"]), request)).context
    except BudgetError as error:
        return visit.show("trial", session, refusal=error, **form)
    ending = max(len(origins.messages_of(built.body)) - _SENT_PAGE, _OPENING)
    shown = await _messages(visit, built, (0, _OPENING), (ending, ending + _SENT_PAGE))
    return visit.show("trial", session, refusal=None, report=built.report, **shown, **form)


async def _messages(visit: Visit, built: Built, *stretches: tuple[int, int]) -> dict[str, Any]:
    """What a template needs to show those stretches of the body's messages."""

    def with_bubbles(start: int, stop: int) -> list[tuple[Sent, Bubble]]:
        return [
            (one, bubbles.sent(one.message, _BLOCK_CHARS if one.lines or place == 0 else _CHARS))
            for place, one in enumerate(origins.explain(built, start, stop), start)
        ]

    shown = await asyncio.to_thread(lambda: [with_bubbles(*stretch) for stretch in stretches])
    quoted = {line.session_pk for line in built.layout.turn_lines if line.session_pk}
    others = await inspection.session_ids(visit.db, pks=list(quoted), tenant=visit.tenant)
    return {
        "stretches": shown,
        "count": len(origins.messages_of(built.body)),
        "others": {row["pk"]: row["id"] for row in others},
        "tools": to_json(built.body["tools"]) if "tools" in built.body else "",
    }
