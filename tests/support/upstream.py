"""A strict Chat Completions server on loopback, for the gateway to call. `script` decides each reply."""

import asyncio
import inspect
import json
import threading
import traceback
from uuid import uuid4

from aiohttp import web

from tests.support import providers

KEY = "upstream-key"
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4o"}
USAGE = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{uuid4().hex[:12]}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return _ENVELOPE | {"object": "chat.completion.chunk", "choices": [choice]}


def chunks(message, size=7):
    yield chunk({"role": "assistant", "content": ""})
    for field in ("reasoning_content", "content"):
        yield from (chunk({field: piece}) for piece in _pieces(message.get(field) or "", size))
    for index, call in enumerate(message.get("tool_calls", ())):
        yield chunk({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        for piece in _pieces(call["function"]["arguments"], size):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, _finish_reason(message))
    yield chunk({}) | {"choices": [], "usage": USAGE}


def echo(body):
    return f"You said: {providers.text_of(body['messages'][-1])}"


class Upstream:
    """`script(body)` gives a text, a message or a response, maybe after a wait. For a stream it may yield chunks."""

    def __init__(self, *, strict=True):
        self.strict = strict
        self.reset()

    def reset(self):
        self.script, self.requests, self.headers, self.faults = echo, [], [], []

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        app = web.Application(client_max_size=2**27)
        app.add_routes([web.post("/v1/chat/completions", self._chat), web.get("/v1/models", self._models)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1, access_log=None)
        self._run(self._runner.setup())
        self._run(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=512).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self.settings = {"upstream_base_url": self.url, "upstream_api_key": KEY}
        return self

    def __exit__(self, *_):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _models(self, request):
        self.headers.append(dict(request.headers))
        return web.json_response({"object": "list", "data": [{"id": "gpt-4o", "object": "model"}]})

    async def _chat(self, request):
        body = await request.json()
        if self.strict:
            self.requests.append(body)
            self.headers.append(dict(request.headers))
            try:
                assert request.headers["Authorization"] == f"Bearer {KEY}"
                providers.check(body)
            except (AssertionError, KeyError, ValueError):
                self.faults.append(traceback.format_exc())
                return web.json_response({"error": {"message": self.faults[-1]}}, status=400)
        reply = self.script(body)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, web.Response):
            return reply
        reply = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
        if not body.get("stream"):
            choice = {"index": 0, "message": reply, "finish_reason": _finish_reason(reply)}
            return web.json_response(_ENVELOPE | {"object": "chat.completion", "choices": [choice], "usage": USAGE})

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            async for one in _each(reply) if isinstance(reply, dict) else reply:
                await response.write(f"data: {json.dumps(one)}\n\n".encode())
            await response.write_eof(b"data: [DONE]\n\n")
        except ConnectionError:
            request.transport and request.transport.close()
        return response


async def _each(message):
    for one in chunks(message):
        yield one


def _pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def _finish_reason(message):
    return "tool_calls" if message.get("tool_calls") else "stop"
