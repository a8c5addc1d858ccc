import json

import grpc
import pytest

from keepline import KeeplineError, Session
from keepline_service.cli import importing

CALL = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": '{"id": "A1"}'}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "我的订单号是 20240518001\u2028\0", "metadata": {"big": 2**70}},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"status": "shipped"}'},
    {"role": "assistant", "content": "It has shipped."},
    {"role": "user", "content": "OK"},
    {"role": "user", "content": "OK"},
]
TOOL = {"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}
HUGE_PIN = {"role": "system", "content": "rule " * 9000}


def lines(values, end="\n"):
    return "".join(json.dumps(value, ensure_ascii=False) + end for value in values)


def log(client, name):
    return [message.to_dict() for message in client.get_session(name).messages()]


FORMS = {
    "array": json.dumps(CHAT),
    "indented array": json.dumps(CHAT, indent=2),
    "lines": lines(CHAT),
    "indented objects": "\n".join(json.dumps(message, indent=2) for message in CHAT),
    "request": json.dumps({"messages": CHAT, "temperature": 0, "tools": None}, indent=2),
    "windows": "\ufeff" + lines(CHAT, "\r\n\r\n"),
    "joined files": "\ufeff" + lines(CHAT[:3]) + "\ufeff" + lines(CHAT[3:]),
    "capitals": lines(
        m | {"role": m["role"].upper() + " " if n % 2 else m["role"].title()} for n, m in enumerate(CHAT)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(form, run, client, name, tmp_path):
    file = tmp_path / "chat"
    file.write_bytes(FORMS[form].encode())
    assert run("import", file, "--session", name).stdout == f"{name}: added 7 messages\n"
    assert log(client, name) == CHAT
    assert client.get_session(name).info().pinned_seqs == [1]


def test_a_message_keeps_its_bytes(load, client, name):
    text = '{ "content":"caf\\u00e9",  "role":"user", "metadata":{"price":1.10} }'
    load(text)
    assert [message.json for message in client.get_session(name).messages()] == [text]


def test_another_encoding_is_named_and_never_guessed(load, refused, client, name):
    data = lines(CHAT).encode("gb18030")
    error = refused("import", "-", "--session", name, input=data)
    assert "line 2" in error and "--encoding" in error
    for other in ("gb-eighteen", "hex", "punycode"):
        assert "not a known encoding" in refused("import", "-", "--encoding", other, input="[{}]")
    load(data, "--encoding", "gb18030")
    assert log(client, name) == CHAT


def test_a_request_body_brings_its_settings_and_options_win(load, client, name):
    system = [{"type": "text", "text": "Be kind."}]
    load([{"model": "claude-sonnet-4-5", "system": system, "tools": [TOOL], "messages": CHAT[1:]}], "--user-id", name)
    info = client.get_session(name).info()
    assert (info.user_id, info.settings.model, info.settings.system) == (name, "claude-sonnet-4-5", "Be kind.")
    assert json.loads(info.settings.tools_json) == [TOOL]

    load([{"model": "claude-sonnet-4-5", "messages": CHAT[1:]}], "--model", "gpt-4.1", "--max-input-tokens", 3000)
    settings = client.get_session(name).info().settings
    assert (settings.model, settings.max_input_tokens) == ("gpt-4.1", 3000)


def test_responses_input(load, client, name):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Run it"}]},
        {"type": "custom_tool_call", "call_id": "c1", "name": "shell", "input": "ls"},
    ]
    load([{"instructions": "Be brief.", "input": items}, {"input": "Hello"}])
    assert log(client, name) == items
    assert client.get_session(name).info().settings.system == "Be brief."
    assert log(client, f"{name}-2") == [{"role": "user", "content": "Hello"}]
    assert load(items[1:], session=f"{name}-item")[0]["added"] == 1


def test_conversations_keep_their_sessions_as_the_file_grows(load, client, name):
    load([{"messages": CHAT[:2]}])
    outcomes = load([{"messages": CHAT}, CHAT[5:]])
    assert [(o["session_id"], o["added"], o["already_stored"]) for o in outcomes] == [(name, 5, 2), (f"{name}-2", 2, 0)]
    assert (log(client, name), log(client, f"{name}-2")) == (CHAT, CHAT[5:])


def test_importing_again_adds_only_what_is_new(load, client, name):
    assert load(CHAT[:6])[0]["added"] == 6
    assert load(CHAT)[0]["added"] == 1
    revision = client.get_session(name).info().revision
    assert load(FORMS["capitals"])[0]["added"] == 0
    assert "gone on past" in load(CHAT[:2])[0]["warnings"][0]
    assert log(client, name) == CHAT
    assert client.get_session(name).info().revision == revision


def test_a_repeated_id_is_stored_once(load, client, name):
    first, second = ({"role": "user", "content": "Hi", "id": id} for id in "ab")
    assert [load([first, first, second])[0]["added"] for _ in range(2)] == [2, 0]
    assert log(client, name) == [first, second]


def test_an_interrupted_import_goes_on_from_where_it_stopped(load, refused, client, name, monkeypatch):
    append = Session.append

    def fail_later(session, *args, **options):
        if append(session, *args, **options).last_seq > 2:
            raise KeeplineError("No answer.", grpc.StatusCode.UNAVAILABLE, "")
        return append(session, [])

    monkeypatch.setattr(importing, "_BATCH_MESSAGES", 2)
    with monkeypatch.context() as broken:
        broken.setattr(Session, "append", fail_later)
        assert "run it again" in refused("import", "-", "--session", name, input=lines(CHAT))
    assert load(CHAT)[0]["already_stored"] == 4
    assert log(client, name) == CHAT


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"role": "user", "content": "cut sho', "not valid JSON"),
        ('{"role": "user", "content": "Hi"', "not valid JSON"),
        ('{"role": "user", "content": "Hi",', "not valid JSON"),
        ("Hello", "not valid JSON"),
        ("42", "must be a JSON object"),
        ('{"role": "user", "content": "\\ud800"}', "not valid JSON"),
        ('{"role": "User", "content": NaN}', "JSON"),
        ('{"role": "robot", "content": "Hi"}', '"role" must be one of'),
        ('{"role": "tool", "content": "Hi"}', "tool_call_id"),
        ('{"role": "user", "text": "Hi"}', 'no "content"'),
        ('{"role": "system", "content": null}', "only a message with content"),
        ('{"role": "assistant", "reply": "Hi"}', "its keys are role, reply"),
        ('{"role": "assistant", "text": "Hi"}', 'cannot be read: it has no "content"'),
        ('{"type": "human", "role": "user", "content": "Hi"}', "cannot be read: it is a LangChain message"),
        ('{"type": "user", "content": "Hi"}', 'cannot be read: it has a "type" where'),
        ('{"type": "text", "text": "Hi"}', "cannot be read: it is one part of a message"),
        ('{"role": "assistant", "parts": [{"text": "Hi"}]}', "cannot be read: it is in Gemini's own form"),
        ('{"role": "assistant", "content": [{"type": "tool-call"}]}', "cannot be read: it is a Vercel AI SDK"),
        ('{"role": "user", "content": "Hi", "created_at": "01/02/2024"}', "ISO 8601"),
        ('{"role": "user", "content": "Other", "id": "m1"}', "ids unique"),
        (json.dumps({"role": "user", "content": "Hi", "name": "n" * 300}), "past the limit"),
        ('{"messages": []}', "mixes them"),
        pytest.param("[" * 5000, "too deeply", id="deep"),
    ],
)
def test_a_bad_file_names_its_line_and_stores_nothing(line, cause, refused, client, name):
    text = '{"role": "user", "content": "Hi", "id": "m1"}\n\n' + line + '\n{"role": "user", "content": "Bye"}\n'
    error = refused("import", "-", "--session", name, input=text)
    assert "line 3," in error and cause in error
    assert not list(client.sessions(query=name))


def test_a_bad_message_in_an_indented_file_names_its_own_line(refused, name):
    text = json.dumps({"messages": [CHAT[0], {"role": "robot"}]}, indent=2)
    assert "line 7, column 5" in refused("import", "-", "--session", name, input=text)


@pytest.mark.parametrize("text", ["", "[]", '{"messages": []}', '{"messages": null}'])
def test_an_empty_file_makes_no_session(text, refused, client, name):
    assert "messages" in refused("import", "-", "--session", name, input=text)
    assert not list(client.sessions(query=name))


def test_a_refusal_by_the_server_undoes_every_conversation(load, refused, client, name, monkeypatch):
    monkeypatch.setattr(importing, "_BATCH_MESSAGES", 2)
    load(CHAT[:1])
    before = client.get_session(name).info()
    text = lines([{"messages": CHAT, "tools": [TOOL], "model": "gpt-4"}, CHAT, [*CHAT, HUGE_PIN]])
    error = refused("import", "-", "--session", name, "--user-id", name, input=text)
    assert "line 3," in error and "--max-input-tokens" in error
    after = client.get_session(name).info()
    assert [session.id for session in client.sessions(query=name)] == [name]
    assert (after.settings, after.user_id, after.last_seq) == (before.settings, "", 1)
    assert client.get_session(name).facts(history=True) == []

    load(text, "--max-input-tokens", 20_000, "--user-id", name)
    assert len(list(client.sessions(user_id=name))) == 3


def test_another_conversation_or_user_is_refused(load, refused, client, name):
    load(CHAT, "--user-id", name)
    other = lines([CHAT[0], CHAT[5]])
    assert "line 2," in refused("import", "-", "--session", name, input=other)
    assert "another user" in refused("import", "-", "--session", name, "--user-id", "x", input=lines(CHAT))
    assert log(client, name) == CHAT


def test_more_messages_than_one_append_takes(load, client, name):
    chat = [{"role": ("user", "assistant")[n % 2], "content": "Hi"} for n in range(10_001)]
    assert load(chat)[0]["added"] == client.get_session(name).info().last_seq == 10_001
    client.get_session(name).delete()
