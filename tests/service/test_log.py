"""The log: nothing is lost, doubled or reordered."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from openai.types.chat import ChatCompletionMessage

from keepline import AsyncClient, ConflictError, KeeplineError, NotFoundError
from tests.support import stack
from tests.support.talk import assistant, call, chatter, picture, result, user

ODD = [
    user("nul \0 and \\u0000 and 😀", metadata={"k\0": ["\0", 10**30, 1.5]}, name="张伟"),
    call("c1", arguments='{"a": "\0"}', reasoning_content="hm", unknown={"z": 1, "a": 2}),
    result("c1", ""),
    user([{"type": "text", "text": "look"}, picture()], created_at="2020-01-02T03:04:05+08:00"),
    assistant([{"type": "thinking", "thinking": "t", "signature": "s"}, {"type": "text", "text": "hi"}]),
    {"type": "web_search_call", "id": "ws_1", "status": "completed"},
]


def log(session):
    return [message.to_dict() for message in session.messages()]


def test_messages_come_back_as_sent_after_a_restart(database):
    with stack.Process(database) as server, server.client() as client:
        client.session("s").append(ODD)
        server.process.kill()
    with stack.Process(database) as server, server.client() as client:
        assert json.dumps(log(client.get_session("s"))) == json.dumps(ODD)
        assert client.get_session("s").build_context().input_tokens > 0
        assert server.sql("SELECT content FROM keepline.session_messages WHERE seq = 1")[0][0].startswith("nul ␀")
        assert server.stop() == 0


def test_user_messages_in_a_row_share_a_turn(client, name):
    session = client.session(name)
    session.append([user("I want to return it"), user([picture()])])
    session.append([user("Order 20240518001")])
    session.append([user("hello?"), assistant("Yes."), user("Thanks")])
    assert [(m.seq, m.turn) for m in session.messages()] == [(1, 1), (2, 1), (3, 1), (4, 1), (5, 1), (6, 2)]


def test_order_is_by_seq_whatever_the_times_say(client, name):
    times = ["2025-01-02T00:00:00Z", "2025-01-02T00:00:00Z", "2024-01-01T00:00:00Z"]
    session = client.session(name)
    session.append([user(str(n), created_at=time) for n, time in enumerate(times)])
    assert [m["content"] for m in session.build_context().messages[1:]] == ["0", "1", "2"]


def test_a_retry_is_stored_once_and_gets_the_first_answer(client, replica, name):
    session = client.session(name)
    first = session.append([user("OK")], request_id="r1", expected_revision=0)
    session.append([assistant("Fine."), user("OK")])
    assert session.append([user("OK")], request_id="r1", expected_revision=0) == first
    assert replica.get_session(name).append([user("OK")], request_id="r1") == first
    assert session.build_context(append=[user("OK")], request_id="r1").appended == first
    assert len(log(session)) == 3


def test_a_request_id_cannot_hide_a_different_write(client, name):
    session = client.session(name)
    session.append([user("one")], request_id="r")
    with pytest.raises(KeeplineError) as refusal:
        session.append([user("two")], request_id="r")
    assert refusal.value.reason == "REQUEST_ID_REUSED"


def test_a_resent_history_stores_only_new_ids(client, name):
    history = [user("a", id="1"), assistant("b", id="2"), user("a", id="3"), user("a", id="3")]
    session = client.session(name)
    session.append(history[:2])
    appended = session.append(history)
    assert (appended.first_seq, appended.last_seq, appended.skipped) == (3, 3, 3)
    assert session.append(history).revision == appended.revision
    assert log(session) == history[:3]


def test_only_one_of_two_backends_answers_a_message(client, replica, name):
    revision = client.session(name).build_context(append=[user("Hi")]).revision
    client.get_session(name).consolidate()
    replica.get_session(name).append([assistant("first")], expected_revision=revision)
    with pytest.raises(ConflictError) as conflict:
        client.get_session(name).append([assistant("second")], expected_revision=revision)
    assert conflict.value.details["revision"] == str(revision + 1)
    client.get_session(name).append([user("Next")], expected_revision=revision + 1)


def test_concurrent_writers_on_two_replicas_leave_no_gap(client, replica, name):
    client.session(name, max_input_tokens=500)

    def write(n):
        session = (client, replica)[n % 2].get_session(name)
        context = session.build_context(append=[user(f"message {n // 2}")], request_id=f"r{n // 2}")
        return context.appended.first_seq

    with ThreadPoolExecutor(8) as threads:
        seqs = list(threads.map(write, range(160)))
    assert seqs[::2] == seqs[1::2] and sorted(seqs[::2]) == list(range(1, 81))
    stored = log(client.get_session(name))
    assert [stored[seq - 1]["content"] for seq in seqs[::2]] == [f"message {n}" for n in range(80)]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "robot", "content": "x"}, '"role" must be one of'),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        (user({"a": 1}), '"content" must be'),
        (user("x", created_at="yesterday"), "ISO 8601"),
        (call("c", pin=True), "pinned"),
        ({"role": "user", "text": "x"}, 'no "content"'),
        ("hello", "JSON object"),
    ],
)
def test_one_bad_message_refuses_the_whole_append_and_is_named(client, name, message, cause):
    session = client.session(name)
    with pytest.raises(KeeplineError, match=f"message 2: .*{cause}") as refusal:
        session.append([user("fine"), message])
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT
    assert log(session) == []


def test_sdk_objects_can_be_appended(client, name):
    session = client.session(name)
    session.append([user("Hi"), ChatCompletionMessage.model_validate(call("c1"))])
    assert log(session)[1] == call("c1")


def test_lists_page(client, name):
    session = client.session(name, user_id=name)
    session.append(chatter(6))
    assert [m.seq for m in session.messages(after_seq=3, page_size=2)] == list(range(4, 13))
    session.append([user(f"Order number {10**9 + n}.") for n in range(1005)])
    assert len(session.facts()) == 1005
    for n in range(104):
        client.session(f"{name}-{n}", user_id=name)
    assert [s.id for s in client.sessions(user_id=name)] == [*(f"{name}-{n}" for n in reversed(range(104))), name]


def test_a_handle_never_creates_a_session(client, name):
    for use in (lambda s: s.append([user("x")]), lambda s: s.build_context(), lambda s: s.facts(), log):
        with pytest.raises(NotFoundError, match=name):
            use(client.get_session(name))


def test_opening_again_changes_only_what_is_given(client, name):
    first = client.session(name, user_id="u", system="A", blocks={"x": "1", "y": "2"}, max_input_tokens=900).info()
    assert client.session(name, system="A", model="gpt-4o").info().revision == first.revision
    settings = client.session(name, blocks={"x": "", "z": "3"}).info().settings
    assert (settings.system, settings.max_input_tokens, dict(settings.blocks)) == ("A", 900, {"y": "2", "z": "3"})
    client.session(name, state={"paid": 1})
    assert client.session(name, state={"paid": True}).info().settings.state_json == '{"paid":true}'
    with pytest.raises(KeeplineError, match="user_id"):
        client.session(name, user_id="someone else")


async def test_the_async_client_has_the_same_shape(server, name):
    async with AsyncClient(server.address) as client:
        session = await client.session(name, user_id=name, system="Be brief.")
        await asyncio.gather(*(session.append([user(f"Ticket number T-100{n}")]) for n in range(5)))
        assert (await session.build_context()).messages[0]["content"].startswith("Be brief.")
        assert [message.seq async for message in session.messages(page_size=2)] == [1, 2, 3, 4, 5]
        assert len(await session.facts()) == 5
        assert await client.delete_user(name) == 1
        with pytest.raises(NotFoundError):
            await session.info()


def test_a_step_that_a_crash_undid_does_not_leave_a_cache_believing_itself(client, replica, server, name):
    session = client.session(name)
    session.append([user("one")])
    ((version,),) = server.sql("SELECT version FROM keepline.sessions WHERE id = $1", name)
    session.build_context()
    server.sql("UPDATE keepline.sessions SET version = $2, carry = '' WHERE id = $1", name, version)
    replica.get_session(name).append([assistant("two")])
    assert session.build_context().report.last_seq == 2
