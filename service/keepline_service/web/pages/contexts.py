"""What the model was shown: the recorded builds, and a trial of one that is not stored."""

import asyncio
from typing import Any, get_args

from starlette.responses import Response

from keepline_service import limits
from keepline_service.context.report import Zones
from keepline_service.errors import BudgetError
from keepline_service.formats import to_json
from keepline_service.memory import building
from keepline_service.memory.appending import Batch
from keepline_service.memory.settings import in_force
from keepline_service.model import MAX_BUDGET, Json, Mode, Ref
from keepline_service.store import inspection
from keepline_service.web import bubbles
from keepline_service.web.bubbles import Bubble
from keepline_service.web.params import MAX_NUMBER
from keepline_service.web.visit import Visit

_PAGE = 50
_FACTS, _RECALLED = 30, 20
# A trial shows the opening of its list, which has the pins and the memory block, and the end.
_OPENING, _ENDING = 2, 200
_BLOCK_CHARS, _CHARS = 40_000, 3000


async def listing(visit: Visit) -> Response:
    before, turn = visit.params.number("before"), visit.params.number("turn")
    session = await visit.session()
    if turn is not None:
        following = await inspection.start_of_turn.one(visit.db, pk=session["pk"], turn=turn + 1)
        before = following[0] if following else None
    builds = await inspection.builds_before(visit.db, session["pk"], before or MAX_NUMBER, _PAGE + 1)
    older = builds[_PAGE - 1].report.last_seq if len(builds) > _PAGE else None
    return visit.show(
        "contexts", session, builds=builds[:_PAGE], zone_names=Zones.__struct_fields__, before=before, older=older
    )


async def context(visit: Visit) -> Response:
    seq = visit.params.required_number("seq")
    session = await visit.session()
    build, pk = await visit.build(session, seq), session["pk"]
    return visit.show(
        "context",
        session,
        build=build,
        earlier=await inspection.builds_before(visit.db, pk, seq, 1),
        later=await inspection.builds_after(visit.db, pk, seq, 1),
        exchange=await bubbles.stored(visit.db, pk, [seq, seq + 1], 1500),
        facts=await inspection.facts_by_id(visit.db, pk=pk, ids=build.report.fact_ids[:_FACTS]),
        recalled=await bubbles.stored(visit.db, pk, build.report.recalled_seqs[:_RECALLED], 400),
    )


async def trial(visit: Visit) -> Response:
    params = visit.params
    budget, mode = params.number("budget", 1, MAX_BUDGET), params.choice("mode", get_args(Mode))
    question = params.text("question", limits.QUERY_CHARS).replace("\r\n", "\n")
    session = await visit.session()
    form: dict[str, Any] = {"budget": budget, "mode": mode, "question": question, "modes": get_args(Mode)}
    form["settings"] = in_force(session)

    overrides = tuple((name, value) for name, value in (("max_input_tokens", budget), ("mode", mode)) if value)
    batch = Batch.read([to_json({"role": "user", "content": question})]) if question.strip() else None
    request = building.Request(batch, overrides=overrides, trial=True)
    try:
        built = (await building.build(visit.memory, Ref(visit.tenant, session["id"]), request)).context
    except BudgetError as error:
        return visit.show("trial", session, refusal=error, **form)
    opening, skipped, ending = await asyncio.to_thread(_sent, built.body)
    return visit.show(
        "trial",
        session,
        refusal=None,
        report=built.report,
        opening=opening,
        skipped=skipped,
        ending=ending,
        tools=to_json(built.body["tools"]) if "tools" in built.body else "",
        **form,
    )


def _sent(body: Json) -> tuple[list[Bubble], int, list[Bubble]]:
    """The list's opening, how many messages are skipped after it, and its ending."""
    items = body.get("messages") or body.get("input") or []
    if "system" in body:
        items = [{"role": "system", "content": body["system"]}, *items]
    opening, rest = items[:_OPENING], items[_OPENING:]
    ending = rest[-_ENDING:]
    # The turn's own block comes just before the last message.
    widths = [_BLOCK_CHARS if place >= len(ending) - 2 else _CHARS for place in range(len(ending))]
    return (
        [bubbles.sent(item, _BLOCK_CHARS) for item in opening],
        len(rest) - len(ending),
        list(map(bubbles.sent, ending, widths)),
    )
