"""Which session a history belongs to, and that each message is stored once."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.gateway.chat import assistant, user
from tests.support import providers, stack
from tests.support.upstream import calling, echo


@pytest.fixture(params=["named", "unnamed"])
def session(request, name):
    return name if request.param == "named" else ""


def test_a_resent_history_is_stored_once_and_the_system_prompt_never(gateway, session, name):
    history, ids = [], set()
    for turn in range(4):
        system = {"role": "system", "content": f"It is {turn} o'clock."}
        history = gateway.reply([system, *history, user(f"{name} {turn}")], session)[1:]
        ids.add(gateway.session_id)
    assert gateway.log() == history and len(ids) == 1
    assert "3 o'clock" in gateway.seen and "2 o'clock" not in gateway.seen


def test_a_history_whose_start_is_trimmed_keeps_its_memory(gateway, session, name):
    history = gateway.talk([], [f"{name}: my order number is 77120045."], session)
    for turn in range(6):
        history += gateway.talk(history[-4:], [f"{name} {turn}"], session)[-2:]
    assert gateway.log() == history and "77120045" in gateway.seen
    edited = gateway.talk(history[-6:-2], ["Rather this"], session)
    assert gateway.log() == history[:-2] + edited[-2:]
    further, branch = gateway.talk(edited, ["And then"], session), gateway.session_id
    further = gateway.talk(further[-4:], ["And at last"], session)
    assert gateway.session_id == branch and gateway.log() == history[:-2] + edited[-2:] + further[-4:]


def test_a_reply_that_comes_back_in_another_form_is_not_stored_again(gateway, upstream, session, name):
    step = calling("track", order=name, fast=True) | {"reasoning_content": "Look it up."}
    upstream.script = lambda body: step if body["messages"][-1]["content"] == name else "It is **late**.\n"
    gateway.reply([user(name)], session)
    call = step["tool_calls"][0]
    rewritten = call | {"function": {"name": "track", "arguments": json.dumps({"fast": True, "order": name}, indent=1)}}
    result = {"role": "tool", "tool_call_id": call["id"], "content": "late"}
    history = [user(name), assistant("") | {"tool_calls": [rewritten]}, result]
    gateway.reply(history, session)
    gateway.reply([*history, assistant([{"type": "text", "text": "It is late."}]), user("Why?")], session)
    assert gateway.log()[:5] == [user(name), step, result, assistant("It is **late**.\n"), user("Why?")]


@pytest.mark.parametrize("window", [100, 4])
def test_callers_who_open_with_the_same_words_never_meet(gateway, name, window):
    opening = [f"Hello {name}", "I need help", "It is about a parcel"]
    histories = {who: gateway.talk([], opening) for who in ("walrus", "heron")}
    for turn in range(3):
        for who, other in (("walrus", "heron"), ("heron", "walrus")):
            histories[who] = gateway.talk(histories[who][-window:], [f"I am the {who}, turn {turn}"])
            assert who in gateway.seen and other not in gateway.seen + str(gateway.log())
    gateway.talk([], [*opening, "Who am I?"])
    assert "walrus" not in gateway.seen and "heron" not in gateway.seen


def test_opening_with_another_callers_latest_words_shows_nothing_of_their_earlier_ones(gateway, name):
    words = [f"yes {name}", "thanks", "bye"]
    gateway.talk([], ["I am the walrus", *words[:2]])
    history = gateway.talk([], words[:2])
    for _ in range(2):
        gateway.talk(history, words[2:])
        assert "walrus" not in gateway.seen


def test_callers_who_say_the_same_at_once_get_a_session_each(gateway, name):
    def converse(number):
        history = gateway.talk([], [name, "Go on", f"I am number {number}"])
        response = gateway.post([*history, user("Bye")])
        return history, response.headers["X-Session-Id"]

    with ThreadPoolExecutor(8) as threads:
        outcomes = list(threads.map(converse, range(8)))
    assert all(gateway.log(session_id)[:-2] == history for history, session_id in outcomes)


def test_a_history_finds_only_its_own_users_session(gateway, name):
    ada = {"X-User-Id": f"ada-{name}"}
    history, hers = gateway.talk([], ["I am the walrus", name, "b", "c"], headers=ada), gateway.session_id
    for headers in ({}, {"X-User-Id": f"bob-{name}"}):
        gateway.talk(history[-4:], ["Who am I?"], headers=headers, user=ada["X-User-Id"])
        assert gateway.session_id != hers and "walrus" not in gateway.seen
    assert gateway.post([user("Hi")], hers, {"X-User-Id": "bob"}).status_code == 400
    gateway.talk(history[-4:], ["Who am I?"], headers=ada)
    assert gateway.session_id == hers


def test_a_regenerate_and_an_edit_keep_the_id_and_leave_branches(gateway, upstream, name):
    ada = {"X-User-Id": name}
    first = gateway.talk([], ["Hello", "My phone number is 13800138000."], name, ada)
    upstream.script = lambda body: "Noted."
    second = gateway.reply(first[:-1], name, ada)
    assert "You said: My phone" not in gateway.seen
    third = gateway.talk(first[:2], ["I would rather not say."], name, ada)
    assert "13800138000" not in gateway.seen
    assert gateway.log(name) == third and gateway.branches(name) == [second, first]
    gateway.talk([], ["What is my phone number?"], f"other-{name}", ada)
    assert "13800138000" not in gateway.seen


@pytest.mark.parametrize("kept", [0, 2])
def test_an_edit_further_back_gets_the_id_once_it_is_continued(gateway, name, kept):
    old = gateway.talk([], ["one", "two", "the walrus", "four"], name)
    new = gateway.talk(old[:kept], ["changed"], name)
    assert gateway.log() == new and gateway.log(name) == old and "walrus" not in gateway.seen
    new = gateway.talk(new, ["further"], name)
    assert gateway.log(name) == new and old in gateway.branches(name) and "walrus" not in gateway.seen


def test_an_edit_with_no_id_leaves_the_old_session(gateway, name):
    old, old_id = gateway.talk([], [name, "the walrus"]), gateway.session_id
    new = gateway.talk(old[:2], ["the heron"])
    assert (gateway.log(), gateway.log(old_id)) == (new, old) and "walrus" not in gateway.seen


@pytest.mark.parametrize("quoted", [slice(0), slice(1), slice(2), slice(-2, None), slice(None)], ids=str)
def test_a_side_request_harms_nothing(gateway, name, quoted):
    history = gateway.talk([], ["My order number is 77120045.", "two", "three"], name)
    for turn in range(2):
        gateway.talk(history[quoted], ["Write a title"], name)
        history += gateway.talk(history[-2:], [f"turn {turn}"], name)[-2:]
        assert gateway.log(name) == history and "77120045" in gateway.seen and "title" not in gateway.seen


def test_a_title_that_is_asked_for_first_does_not_keep_the_id(gateway, name):
    gateway.talk([], ["Write a title for: one"], name)
    assert gateway.talk([], ["one", "two"], name) == gateway.log(name)


def test_a_retry_after_an_upstream_failure_doubles_nothing(gateway, upstream, session, name):
    history, ids = [], set()
    for turn in range(4):
        asked = [*history[-4:], user(f"{name} {turn}")]
        upstream.script = lambda body: web.json_response({"error": {"message": "Busy"}}, status=503)
        for _ in range(2):
            assert gateway.post(asked, session).status_code == 503
            ids.add(gateway.session_id)
        upstream.script = echo
        history += gateway.reply(asked, session)[-2:]
    assert gateway.log() == history and ids == {gateway.session_id}


def test_a_reply_that_is_overtaken_goes_to_a_branch(gateway, upstream, name):
    history, overtaken = gateway.talk([], ["one"], name), threading.Event()

    async def slow(body):
        await asyncio.to_thread(overtaken.wait, 20)
        return "Slow"

    upstream.script = lambda body: slow(body) if len(upstream.requests) == 2 else "Quick"
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(gateway.talk, history, ["two"], name)
        stack.eventually(lambda: len(upstream.requests) == 2)
        second = gateway.talk(history, ["two"], name)
        overtaken.set()
    assert gateway.log(name) == second and gateway.branches(name) == [first.result()]


def test_what_staff_write_or_erase_stays_so(gateway, upstream, client, name):
    history = gateway.talk([], ["Hello"], name)
    upstream.script = lambda body: "Noted."
    history = gateway.talk(history, ["I am the walrus"], name)
    client.get_session(name).erase_message(3)
    client.get_session(name).append([assistant("A colleague will call.") | {"author": "operator"}])
    gateway.reply([*history, user("Fine") | {"author": "operator", "pin": True}], name)
    assert "colleague" in gateway.seen and "walrus" not in gateway.seen
    assert gateway.log(name)[5:] == [user("Fine"), assistant("Noted.")] and not gateway.branches(name)


def test_the_budget_is_the_pins_plus_24000_unless_one_is_given(gateway, upstream, client, name):
    system = {"role": "system", "content": "Be kind. " * 3000}
    history = [
        system,
        *(say(f"{n} " + "lorem ipsum " * 200) for n in range(40) for say in (user, assistant)),
        user("?"),
    ]
    response = gateway.post(history, name)
    pins, sent = providers.count([system]), providers.count(upstream.requests[-1])
    assert pins + 8000 < sent <= pins + 24_000
    assert int(response.headers["X-Keepline-Tokens-Saved"]) == pytest.approx(providers.count(history) - sent, rel=0.05)
    gateway.post(history[1:], name, {"X-Keepline-Max-Input-Tokens": "3000"})
    assert providers.count(upstream.requests[-1]) <= 3000
    client.session(name, max_input_tokens=8000)
    gateway.post(history[1:], name)
    assert 3000 < providers.count(upstream.requests[-1]) <= 8000


def test_a_template_gives_its_prompt_budget_and_guards(gateway, client, session, name):
    client.template(name, system="Speak like a sailor.", max_input_tokens=900, guards=[{"pattern": "refund"}])
    headers = {"X-Keepline-Template": name}
    history = gateway.talk([], ["Hello"], session, headers)
    assert "sailor" in gateway.seen
    (choice,) = gateway.post([*history, user("refund")], session, headers).json()["choices"]
    assert choice["finish_reason"] == "content_filter"
    assert "the budget is 900" in gateway.post([*history, user("word " * 999)], session, headers).text
    missing = gateway.post(history[:1], session, {"X-Keepline-Template": "no-such"})
    assert (missing.status_code, missing.json()["error"]["code"]) == (404, "template_not_found")
