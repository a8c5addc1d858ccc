"""Answers the gateway's two routes from the upstream."""

import asyncio
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from keepline_service.doors.calls import Call
from keepline_service.doors.http import id_header
from keepline_service.errors import BudgetError, InvalidError
from keepline_service.gateway import relaying
from keepline_service.gateway.placing import Caller
from keepline_service.gateway.request import ChatRequest
from keepline_service.gateway.turn import BUDGET_HEADER, Turn, Turns
from keepline_service.gateway.upstream import Upstream
from keepline_service.memory.pacing import offload
from keepline_service.model import MAX_BUDGET

# Most of a request was seen before, and is only hashed.
_BYTES_PER_CHAR_OF_WORK = 10


async def models(upstream: Upstream, call: Call, request: Request, body: bytes) -> Response:
    call.start_waiting()
    async with upstream.call("models") as answer:
        return Response(await answer.read(), answer.status, answer.headers)


async def chat_completions(upstream: Upstream, turns: Turns, call: Call, request: Request, body: bytes) -> Response:
    names = (id_header(request, name) for name in ("X-User-Id", "X-Session-Id", "X-Keepline-Template"))
    caller, budget = Caller(call.tenant, *names), _budget(request)
    chat = await offload(len(body) // _BYTES_PER_CHAR_OF_WORK, partial(ChatRequest.read, body))
    try:
        turn = await turns.begin(caller, chat, budget)
    except BudgetError as error:
        call.session_id = str(error.details["session_id"])
        raise
    return _Completion(upstream, call, turn)


class _Completion(Response):
    """Calls the upstream while it watches the caller, so that a caller who leaves stops the model."""

    def __init__(self, upstream: Upstream, call: Call, turn: Turn) -> None:
        self._upstream, self._call, self._turn = upstream, call, turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answering = asyncio.create_task(self._answer(scope, receive, send))
        # The body has been read, so all that is left to receive is the news that the caller has gone.
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            if answering.cancel():
                await asyncio.wait([answering])
            await self._turn.end(None)
        if not answering.cancelled():
            answering.result()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_body(body: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        turn, chat = self._turn, self._turn.request
        if chat.stream and chat.choices > 1 and turn.place.log.settings.guards:
            raise InvalidError('A session with guards streams one choice. Leave out "n", or "stream".')
        self._call.start_waiting()
        async with self._upstream.call("chat/completions", chat.with_messages(turn.context.body["messages"])) as answer:
            headers = answer.headers | _headers(turn)
            if answer.is_stream:
                # Without the second, nginx would collect the stream before passing it on.
                headers |= {"cache-control": "no-cache", "x-accel-buffering": "no"}
                raw = [(name.encode(), value.encode()) for name, value in headers.items()]
                await send({"type": "http.response.start", "status": 200, "headers": raw})
                return await send_body(await relaying.Stream(turn, send_body).relay(answer), more=False)
            body = await answer.read()
        if answer.status == 200:
            body = await relaying.whole(turn, body)
        await turn.end(None)
        await Response(body, answer.status, headers)(scope, receive, send)


def _headers(turn: Turn) -> dict[str, str]:
    report = turn.context.report
    unfitted = report.tokens.pinned + report.tokens.tools + report.history_tokens
    return {
        "x-session-id": quote(turn.place.log.ref.id, safe="!#$&'()*+,/:;=?@[]"),
        "x-keepline-input-tokens": str(report.tokens.total),
        "x-keepline-tokens-saved": str(max(unfitted - report.tokens.total, 0)),
    }


def _budget(request: Request) -> int | None:
    if not (given := request.headers.get(BUDGET_HEADER)):
        return None
    if not (given.isdecimal() and len(given) <= len(str(MAX_BUDGET)) and 0 < int(given) <= MAX_BUDGET):
        raise InvalidError(f"{BUDGET_HEADER} must be a whole number between 1 and {MAX_BUDGET:,}")
    return int(given)
