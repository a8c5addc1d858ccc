"""Passes the upstream's reply on to the caller, whole or as a stream, and has it checked and stored."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from keepline_service.doors.errors import report
from keepline_service.gateway.chunks import (
    DONE,
    EventReader,
    Reply,
    choices_of,
    delta_of,
    event,
    is_finish,
    json_object,
)
from keepline_service.gateway.errors import error_body
from keepline_service.gateway.sentences import SentenceGate
from keepline_service.gateway.turn import METHOD, Turn
from keepline_service.gateway.upstream import Answer, UpstreamError
from keepline_service.model import Json

_WITHHELD = "content_filter"
# What a guarded stream passes on at once. The rest waits for the check, so a blocked reply's tools never run.
_UNGUARDED_FIELDS = frozenset({"role", "reasoning", "reasoning_content", "reasoning_details"})


async def whole(turn: Turn, data: bytes) -> bytes:
    """The body to send for a reply that was not streamed."""
    body, is_changed = json_object(data), False
    choices = [choice for choice in choices_of(body) if isinstance(choice.get("message"), dict)]
    for choice in choices:
        if await turn.blocks(_text(choice["message"])):
            choice |= {"message": {"role": "assistant", "content": ""}, "logprobs": None, "finish_reason": _WITHHELD}
            is_changed = True
    await turn.end(choices[0]["message"] | {"role": "assistant"} if choices else None)
    return msgspec.json.encode(body) if is_changed else data


class Stream:
    """The end of a stream waits until the reply is stored, so that the caller's next request finds it."""

    def __init__(self, turn: Turn, send: Callable[[bytes], Awaitable[None]]) -> None:
        self._turn, self._send = turn, send
        guards = turn.place.log.settings.guards
        self._gate = SentenceGate(guards) if guards else None
        self._delivered = Reply()
        self._waiting: list[Json] = []
        # The id, model and time that every chunk repeats.
        self._envelope: Json = {}
        self._is_finished = False

    async def relay(self, answer: Answer) -> bytes:
        """Returns the last bytes to send."""
        try:
            return await self._relay(answer) or await self._finish()
        except Exception as error:  # noqa: BLE001  The status line has gone, so the error must go as an event.
            return event(error_body(report(error, METHOD), 502))
        finally:
            await self._turn.end(self._delivered.message)

    async def _relay(self, answer: Answer) -> bytes | None:
        """Returns the upstream's own error event, if it sends one."""
        reader = EventReader()
        while True:
            piece = await answer.next_piece()
            ready: list[tuple[bytes, Json]] = []
            failure = None
            # The last event of a stream may lack the blank line that ends it.
            for data in reader.feed(piece or b"\n\n"):
                chunk = json_object(data)
                if chunk.get("error"):
                    failure = event(data)
                    break
                if data == DONE:
                    self._is_finished, piece = True, b""
                    break
                ready += await self._pass(data, chunk)
            if ready:
                await self._send(b"".join([sent for sent, _ in ready]))
                for _, chunk in ready:
                    self._delivered.add(chunk)
            if failure or not piece:
                return failure

    async def _pass(self, data: bytes, chunk: Json) -> list[tuple[bytes, Json]]:
        """What can be sent now that this chunk has come, as bytes and as read."""
        if not data:
            return [(event(data), {})]
        self._is_finished |= is_finish(chunk)
        if self._gate is None:
            if not self._is_finished:
                return [(event(data), chunk)]
            self._waiting.append(chunk)
            return []

        self._envelope |= {key: value for key, value in chunk.items() if key not in ("choices", "usage")}
        delta = delta_of(chunk)
        now = {key: value for key in list(delta) if key in _UNGUARDED_FIELDS and (value := delta.pop(key))}
        if isinstance(delta.get("content"), str) and (chars := self._gate.add(delta.pop("content"))):
            released = await asyncio.to_thread(self._gate.release, chars)
            now |= {"content": released} if released else {}
        has_more = any(delta.values()) or any(choice.get("logprobs") for choice in choices_of(chunk))
        if has_more or self._is_finished or chunk.get("usage"):
            self._waiting.append(chunk)
        return [(event(own := self._chunk(now)), own)] if now else []

    async def _finish(self) -> bytes:
        if not self._is_finished:
            raise UpstreamError("The upstream broke off its reply.")
        last = self._waiting
        if self._gate and self._gate.held:
            last = [self._chunk({"content": self._gate.held}), *last]
        rest = Reply()
        for chunk in last:
            rest.add(chunk)
        if await self._turn.blocks(_text(self._delivered.message) + _text(rest.message)):
            usage: list[Json] = [chunk | {"choices": []} for chunk in last if chunk.get("usage")]
            last = [self._chunk({}, _WITHHELD), *usage[-1:]]
        for chunk in last:
            self._delivered.add(chunk)
        return b"".join(map(event, last)) + event(DONE)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return self._envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _text(message: Json) -> str:
    content = message.get("content")
    parts = [part.get("text") for part in content if isinstance(part, dict)] if isinstance(content, list) else [content]
    return "".join([text for text in parts if isinstance(text, str)])
