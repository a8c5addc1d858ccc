"""Other tools' files."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

from tests.cli.test_import import TOOL, log

ROOT = "00000000-0000-4000-8000-000000000000"


def said(client, name):
    return [(message["role"], message["content"]) for message in log(client, name)]


def turns(*pairs):
    return [{"from": speaker, "value": value} for speaker, value in pairs]


def node(parent, role, *parts, kind="text", **more):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}


def chatgpt(own_id="c1", **changes):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://f"}
    mapping = {
        "root": {"parent": None, "message": None},
        "blank": node("root", "system", "", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("blank", "user", picture, "What is this café?", kind="multimodal_text", create_time=1716024600.5),
        "think": node("ask", "assistant", kind="thoughts"),
        "search": node("think", "assistant", "search('café')", recipient="web"),
        "found": node("search", "tool", "Café Lume"),
        "kept": node("found", "assistant", "It is Café Lume.", recipient="all", create_time=1716024610),
        "newer": node("ask", "assistant", "I cannot tell.", create_time=1716024700),
    }
    return {"conversation_id": own_id, "title": "Café", "mapping": mapping, "current_node": "kept"} | changes


def claude(**changes):
    def message(uuid, parent, sender, minute, text, **more):
        fields = {"uuid": uuid, "parent_message_uuid": parent, "created_at": f"2025-05-18T09:{minute}:00.000000Z"}
        return fields | {"sender": sender, "text": text, "content": [{"type": "text", "text": text}]} | more

    blocks = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Take the tram."}]
    plan = [{"file_name": "plan.txt", "extracted_content": "Arrive at 9."}]
    messages = [
        message("a", ROOT, "human", 10, "Plan Porto."),
        message("b", "a", "assistant", 11, "Walk."),
        message("d", "c", "assistant", 21, "Hmm. Take the tram.", content=blocks),
        message("c", ROOT, "human", 20, "Plan Lisbon.", attachments=plan, files=[{"file_name": "map.png"}]),
        message("e", "c", "assistant", 20, "Cycle."),
    ]
    return {"uuid": "u1", "name": "Trip", "chat_messages": messages} | changes


def sharegpt():
    calls = json.dumps([{"name": "get_order", "arguments": {"id": order}} for order in ("A1", "B2")])
    pairs = [
        ("human", "订单呢？"),
        ("function_call", calls),
        ("observation", '[{"n": 1}, {"n": 2}]'),
        ("gpt", "到了。"),
    ]
    return {"id": "x", "conversations": turns(*pairs), "system": "Be brief.", "tools": json.dumps([TOOL["function"]])}


def history():
    blocks = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "s"},
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "c1", "name": "get_order", "input": {"id": "A1"}},
    ]
    return [
        SystemMessage("Be brief."),
        HumanMessage("Where is A1?", name="ana"),
        AIMessage(blocks, tool_calls=[{"id": "c1", "name": "get_order", "args": {"id": "A1"}}]),
        ToolMessage("shipped", tool_call_id="c1"),
        ChatMessage("It has shipped.", role="assistant"),
    ]


def test_sharegpt(load, client, name):
    load(json.dumps([sharegpt(), {"conversations": turns(("system", "Hi."), ("User", "Yes")), "tools": ""}]))
    ask, calls, first, second, answer = log(client, name)
    assert (ask, answer) == ({"role": "user", "content": "订单呢？"}, {"role": "assistant", "content": "到了。"})
    arguments = {call["id"]: json.loads(call["function"]["arguments"]) for call in calls["tool_calls"]}
    answered = [(arguments[one["tool_call_id"]], one["content"]) for one in (first, second)]
    assert answered == [({"id": "A1"}, '{"n": 1}'), ({"id": "B2"}, '{"n": 2}')]
    body = client.get_session(name).build_context().body
    assert body["tools"] == [TOOL] and body["messages"][0]["content"].startswith("Be brief.")
    assert said(client, f"{name}-2") == [("system", "Hi."), ("user", "Yes")]


def test_chatgpt_gives_the_branch_last_on_show_and_counts_the_rest(load, client, name):
    (outcome,) = load([chatgpt()])
    assert said(client, name) == [("user", "[image]\n\nWhat is this café?"), ("assistant", "It is Café Lume.")]
    assert log(client, name)[0]["created_at"] == "2024-05-18T09:30:00.500000+00:00"
    assert [warning[-1] for warning in outcome["warnings"]] == ["1", "1", "2"]


def test_a_later_export_in_another_order_adds_only_what_is_new(run, name):
    def added(*conversations):
        outcomes = json.loads(run("import", "-", "--json", input=json.dumps(conversations)).stdout)
        return {outcome["session_id"]: outcome["added"] for outcome in outcomes}

    assert added(chatgpt(name, current_node="ask")) == {f"chatgpt-{name}": 1}
    later = claude(uuid=name), claude(chat_messages=[]), chatgpt(name)
    assert added(*later) == {f"claude-{name}": 2, f"chatgpt-{name}": 1}


@pytest.mark.parametrize(
    ("changes", "texts"),
    [
        ({}, ["Plan Lisbon.\n\n[plan.txt]\nArrive at 9.\n\n[map.png]", "Take the tram."]),
        ({"current_leaf_message_uuid": "b"}, ["Plan Porto.", "Walk."]),
        (
            {"chat_messages": [{"sender": "human", "text": "Hi"}, {"sender": "assistant", "text": "Yes?"}]},
            ["Hi", "Yes?"],
        ),
    ],
)
def test_claude(load, client, name, changes, texts):
    load([claude(**changes)])
    assert said(client, name) == list(zip(["user", "assistant"], texts, strict=True))


@pytest.mark.parametrize("write", [messages_to_dict, dumpd, lambda messages: [one.model_dump() for one in messages]])
def test_langchain(load, client, name, write):
    (outcome,) = load(json.dumps(write(history())))
    call = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": '{"id":"A1"}'}}
    assert log(client, name) == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where is A1?", "name": "ana"},
        {"role": "assistant", "content": [{"type": "text", "text": "One moment."}], "tool_calls": [call]},
        {"role": "tool", "content": "shipped", "tool_call_id": "c1"},
        {"role": "assistant", "content": "It has shipped."},
    ]
    assert outcome["warnings"] == ["left out reasoning blocks: 1"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"conversations": turns(("narrator", "Once"))}, 'the speaker "narrator"'),
        ({"conversations": [{"from": "human", "text": "Hi"}]}, "`value`"),
        ({"conversations": turns(("function_call", "look it up"))}, "must be JSON"),
        ({"conversations": turns(("human", "\ud83d"))}, "surrogate"),
        (chatgpt(current_node="gone"), '"gone"'),
        (chatgpt(current_node=None), "current_node"),
        (chatgpt(mapping={"kept": node("kept", "user", "Hi")}), "circle"),
        (claude(chat_messages=[{"sender": "human", "body": "Hi"}]), 'neither "text" nor "content"'),
        (claude(chat_messages=[]), "no messages"),
        ({"type": "human", "data": {"text": "Hi"}}, "`content`"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(refused, name, value, cause):
    assert cause in refused("import", "-", "--session", name, input=json.dumps(value))


def test_an_archive_is_named(refused, name):
    assert "conversations.json" in refused("import", "-", "--session", name, input=b"PK\x03\x04\xff")
