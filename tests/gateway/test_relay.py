"""What passes between the caller and the upstream: fields, errors, streams and the reply check."""

import asyncio
import json
import threading

import httpx
import openai
import pytest
from aiohttp import web

from tests.gateway.chat import assistant, events, request, text_of, user
from tests.support import stack
from tests.support.upstream import USAGE, calling, chunk, chunks, echo

TOOLS = [{"type": "function", "function": {"name": "pay", "parameters": {"type": "object", "properties": {}}}}]


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5"])
def test_fields_pass_through_and_the_callers_headers_do_not(gateway, upstream, name, model):
    fields = {"model": model, "tools": TOOLS, "top_k": 3, "made_up": {"a": [1.5, None]}, "user": "u"}
    response = gateway.post([user("Hi")], name, {"Authorization": "Bearer sk-mine", "Cookie": "a=mine"}, **fields)
    assert response.json()["usage"] == USAGE
    assert {key: value for key, value in upstream.requests[0].items() if key != "messages"} == fields
    assert gateway.http.get("/models").json()["data"][0]["id"] == "gpt-4o"
    assert "mine" not in str(upstream.headers) and name not in str(upstream.headers)


@pytest.mark.parametrize("stream", [False, True])
def test_an_upstream_error_passes_through(gateway, upstream, name, stream):
    error = {"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}
    upstream.script = lambda body: web.json_response(error, status=429, headers={"Retry-After": "7"})
    response = gateway.post([user("Hi")], name, stream=stream)
    assert (response.status_code, response.json(), response.headers["Retry-After"]) == (429, error, "7")


def test_a_redirect_is_not_followed(gateway, upstream, name):
    upstream.script = lambda body: web.Response(status=307, headers={"Location": f"{upstream.url}/chat/completions"})
    assert gateway.post([user("Hi")], name).status_code == 502 and len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"content": b"[1", "headers": {"Content-Type": "application/json"}}, "JSON object"),
        (request("Hi"), '"messages" must be a list'),
        (request([]), "needs a message"),
        (request([user("Hi"), {"role": "robot", "content": "x"}]), "message 2"),
        (request([user("Hi"), 7]), "message 2"),
        (request([user("Hi")], tools={}), '"tools"'),
        (request([user("Hi")], tools=[7]), "each tool"),
        (request([user("Hi")], headers={"X-Keepline-Max-Input-Tokens": "lots"}), "whole number"),
        (request([user("word " * 900)], headers={"X-Keepline-Max-Input-Tokens": "500"}), "the budget is 500"),
    ],
)
def test_a_bad_request_gets_its_cause_in_openais_shape(gateway, upstream, asked, cause):
    response = gateway.http.post("/chat/completions", **asked)
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error") and cause in error["message"]
    assert not upstream.requests


def test_with_no_upstream_it_says_how_to_set_one(server):
    with pytest.raises(openai.BadRequestError, match="KEEPLINE_UPSTREAM_BASE_URL"):
        openai.OpenAI(base_url=f"{server.http}/v1", api_key="any").chat.completions.create(model="m", messages=[])


def test_a_web_page_cannot_call_it(gateway, upstream):
    assert gateway.post([user("Hi")], headers={"Origin": "https://example.com"}).status_code == 403
    body = json.dumps(request([user("Hi")])["json"])
    assert gateway.http.post("/chat/completions", content=body, headers={"Content-Type": "text/plain"}).is_client_error
    assert not upstream.requests


def test_a_stream_is_passed_on_unchanged_and_stored(gateway, upstream, name):
    reply = calling("pay", amount=5) | {"content": "One moment, 请稍等。", "reasoning_content": "Pay it."}
    upstream.script = lambda body: reply
    response = gateway.post([user("Pay")], name, stream=True)
    assert list(events(response.iter_lines())) == list(chunks(reply)) and response.text.endswith("data: [DONE]\n\n")
    assert gateway.log() == [user("Pay"), reply]


@pytest.mark.parametrize("named", [True, False])
def test_a_caller_who_leaves_stops_the_model_and_what_they_got_is_stored(gateway, upstream, name, named):
    stopped, session = threading.Event(), name if named else ""

    async def endless(body):
        try:
            yield chunk(assistant("Once upon"))
            await asyncio.sleep(60)
        finally:
            stopped.set()

    upstream.script = endless
    with gateway.stream([user(name)], session) as response:
        assert text_of([next(events(response.iter_lines()))]) == "Once upon"
    assert stopped.wait(10)
    session_id, history = response.headers["X-Session-Id"], [user(name), assistant("Once upon")]
    stack.eventually(lambda: gateway.log(session_id) == history)
    upstream.script = echo
    assert gateway.talk(history, ["Go on"], session) == gateway.log(session_id)


@pytest.mark.parametrize("failure", [None, {"error": {"message": "Overloaded"}}])
def test_a_stream_that_the_upstream_breaks_ends_in_an_error(gateway, upstream, name, failure):
    async def broken(body):
        yield chunk(assistant("Once upon"))
        await asyncio.sleep(0.05)
        if failure:
            yield failure
        raise ConnectionError

    upstream.script = broken
    *got, last = events(gateway.post([user("Hi")], name, stream=True).iter_lines())
    assert text_of(got) == "Once upon" and last["error"]["message"] in (
        "Overloaded",
        "The upstream broke off its reply.",
    )
    assert gateway.log() == [user("Hi"), assistant("Once upon")]
    upstream.script = echo
    assert gateway.reply([user("Hi")], name) == gateway.log(name)


@pytest.fixture
def guarded(client, name):
    client.session(name, guards=[{"pattern": "full refund"}, {"pattern": "two days", "when": "express"}])
    return name


def test_a_blocked_reply_is_withheld(gateway, upstream, guarded, server):
    upstream.script = lambda body: calling("pay") | {"content": "You get a full refund."}
    response = gateway.post([user("Hi")], guarded)
    (choice,) = response.json()["choices"]
    assert choice["finish_reason"] == "content_filter" and choice["message"] == assistant("")
    # A side request is guarded too.
    assert "refund" not in gateway.post([user("Write a title")], guarded).text
    upstream.script = echo
    gateway.reply([user("Hi"), choice["message"], user("Well?")], guarded)
    assert gateway.log(guarded) == [user("Hi"), user("Well?"), assistant("You said: Well?")]


def test_a_guarded_stream_is_released_by_sentences_until_one_is_blocked(gateway, upstream, guarded):
    first_arrived = threading.Event()

    async def reply(body):
        yield chunk(assistant("I am sorry. You get a fu"))
        await asyncio.to_thread(first_arrived.wait, 20)
        for one in chunks(calling("pay") | {"content": "ll refund. Goodbye."}):
            yield one

    upstream.script = reply
    with gateway.stream([user("Hi")], guarded) as response:
        got = events(response.iter_lines())
        assert text_of([next(got)]) == "I am sorry."
        first_arrived.set()
        *rest, usage = got
    assert not text_of(rest) and "pay" not in str(rest) and usage["usage"] == USAGE
    assert rest[-1]["choices"][0]["finish_reason"] == "content_filter"
    assert gateway.log(guarded) == [user("Hi"), assistant("I am sorry.")]


def test_a_guarded_stream_that_passes_arrives_whole(gateway, upstream, guarded):
    reply = calling("pay", amount=5) | {"content": "Thanks. It takes two days. Paying now"}
    upstream.script = lambda body: reply
    sdk = openai.OpenAI(base_url=str(gateway.http.base_url), api_key="any", default_headers={"X-Session-Id": guarded})
    with sdk.chat.completions.stream(model="gpt-4o", messages=[user("Hi")]) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == (reply["content"], '{"amount": 5}')
    assert gateway.log(guarded) == [user("Hi"), reply]


@pytest.mark.parametrize("stream", [False, True])
def test_a_doubtful_reply_is_delivered_and_flagged_once(gateway, upstream, server, name, stream):
    upstream.script = lambda body: "Hello. Your order number is 99887766. Bye."
    assert "content_filter" not in gateway.post([user("Hi")], name, stream=stream).text
    assert "99887766" in gateway.log()[1]["content"]
    assert len(server.sql("SELECT FROM keepline.flagged_replies WHERE session_id = $1", name)) == 1


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_200_slow_streams_hold_no_connection(database, upstream):
    streams, go_on = 200, threading.Event()

    async def slow(body):
        yield chunk(assistant("Wait"))
        while not go_on.is_set():
            await asyncio.sleep(0.1)
        yield chunk({"content": " over"}, "stop")

    async def listen(number):
        async with http.stream(
            "POST", "/chat/completions", **request([user(f"I am {number}")], stream=True)
        ) as response:
            lines = []
            async for line in response.aiter_lines():
                lines.append(line)
                begun.add(number)
        return text_of(events(lines))

    upstream.script, begun = slow, set()
    with stack.Process(database, "--no-worker", pool_size=2, **upstream.settings) as process:
        options = {"base_url": f"{process.http}/v1", "limits": httpx.Limits(max_connections=None), "timeout": 300}
        async with httpx.AsyncClient(**options) as http:
            listening = asyncio.gather(*map(listen, range(streams)))
            await asyncio.to_thread(stack.eventually, lambda: len(begun) == streams, 200)
            busy = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'"
            assert not process.sql(busy)
            # With two connections in the pool, this would wait if the streams held any.
            with process.client() as client:
                assert len(list(client.sessions())) == streams
            go_on.set()
            assert await listening == ["Wait over"] * streams
        assert process.sql("SELECT count(*) FROM keepline.messages")[0][0] == 2 * streams
