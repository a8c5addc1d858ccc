"""Converse: the calls of a turn, one after another on a stream that stays open."""

import asyncio
from typing import Any

import grpc

from keepline.v1 import memory_pb2 as pb
from keepline_service.doors.errors import report
from keepline_service.errors import InvalidError, ServiceError
from keepline_service.memory.access import Gate
from keepline_service.rpc.dispatch import Context, Dispatcher, abort, api_key
from keepline_service.rpc.errors import to_status

_METHODS = {"build_context": "BuildContext", "append_messages": "AppendMessages"}


class Streams:
    def __init__(self, dispatcher: Dispatcher, gate: Gate, most_idle: int) -> None:
        self._dispatcher, self._gate, self._most_idle = dispatcher, gate, most_idle
        self._idle: set[Context] = set()
        self._closing = False

    async def converse(self, _: Any, context: Context) -> None:
        try:
            return await self._answer_all(context)
        except ServiceError as error:
            status = to_status(error)
        await abort(context, status)

    async def close(self) -> None:
        """Ends the streams that wait for a call. The others end with their answer."""
        self._closing = True
        await asyncio.gather(*map(_send_away, self._idle), return_exceptions=True)

    async def _answer_all(self, context: Context) -> None:
        key = api_key(context)
        try:
            await self._gate.tenant(key)
        except Exception as error:  # noqa: BLE001
            raise report(error, "Converse") from None
        traced = any(name == "traceparent" for name, _ in context.invocation_metadata() or ())
        while await self._answer(context, key, last=traced):
            pass

    async def _answer(self, context: Context, key: str, *, last: bool) -> bool:
        """Waits for one call and answers it. Returns whether another may follow."""
        if self._closing:
            await _send_away(context)
        self._idle.add(context)
        try:
            data = await context.read()
        finally:
            self._idle.remove(context)
        if data is grpc.aio.EOF or self._closing:
            return False
        try:
            request = pb.ConverseRequest.FromString(data)
            if not (field := request.WhichOneof("call")):
                raise InvalidError("Set either build_context or append_messages.")
        except Exception as error:  # noqa: BLE001
            raise report(error, "Converse") from None
        result = await self._dispatcher.call(_METHODS[field], key, len(data), lambda: getattr(request, field), context)
        last = last or self._closing or len(self._idle) >= self._most_idle
        fields: dict[str, Any] = {field: result}
        await context.write(pb.ConverseResponse(**fields, last=last).SerializeToString())
        return not last


async def _send_away(context: Context) -> None:
    await context.abort(grpc.StatusCode.UNAVAILABLE, "The server is stopping. Retry.")
