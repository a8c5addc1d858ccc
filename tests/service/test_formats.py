"""Forms of message through the service: those that are refused, and fields that hold text."""

import json

import pytest

from keepline import KeeplineError
from tests.support.talk import assistant, call, result, user

TOOL_CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "lookup", "input": {}}


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ({"type": "human", "content": "Hi"}, "LangChain.*convert_to_openai_messages"),
        ({"type": "ai", "data": {"content": "Hi"}}, "LangChain"),
        ({"lc": 1, "type": "constructor", "kwargs": {"content": "Hi"}}, "LangChain"),
        ({"type": "user", "content": "Hi"}, '"role"'),
        ({"type": "text", "text": "Hi"}, "one part of a message"),
        ({"role": "assistant", "text": "Hi"}, 'no "content"'),
        ({"role": "user", "parts": [{"type": "text", "text": "Hi"}]}, "Vercel.*Chat Completions"),
        ({"role": "assistant", "parts": [{"type": "text", "text": "Hi"}]}, "Vercel"),
        (assistant([TOOL_CALL]), "Vercel"),
        ({"role": "tool", "content": [TOOL_CALL | {"type": "tool-result"}]}, "Vercel"),
        ({"role": "model", "parts": [{"text": "Hi"}]}, "Gemini.*Chat Completions"),
        (user([{"text": "Hi"}]), "Bedrock Converse.*Chat Completions"),
        (assistant([{"toolUse": {"toolUseId": "t", "name": "lookup", "input": {}}}]), "Bedrock Converse"),
    ],
)
def test_a_form_that_is_not_read_is_refused_by_name(client, name, message, named):
    session = client.session(name)
    session.append([user("First")])
    with pytest.raises(KeeplineError, match=f"message 2: .*{named}"):
        session.append([user("Second"), message])
    assert session.info().last_seq == 1


def test_secrets_in_any_field_reach_no_fact_and_erasing_leaves_none(client, server, name):
    said = "I will refund you to card 4111 1111 1111 1111 tomorrow."
    step = call("c", reasoning_content=said, reasoning_details=[{"type": "reasoning.text", "text": said}], mood=said)
    step["tool_calls"][0]["origin"] = said
    messages = [
        user([{"type": "text", "text": "Go", "note": said}]),
        step,
        result("c", "ok") | {"note": said},
        assistant(None, audio={"id": "a", "transcript": said}),
        assistant([{"type": "text", "text": "See.", "citations": [{"cited_text": said}]}]),
        {"type": "custom_tool_call", "call_id": "d", "name": "sql", "input": said},
        {"type": "custom_tool_call_output", "call_id": "d", "output": [{"type": "input_text", "text": said}]},
    ]
    session = client.session(name, model="kimi-k2.5")
    session.append(messages)
    assert session.build_context().messages[2]["reasoning_content"] == said
    assert "refund" in str(session.facts()) and "4111" not in str(session.facts())
    for seq in range(1, len(messages) + 1):
        session.erase_message(seq)
    query = "SELECT m::text FROM keepline.messages m JOIN keepline.sessions s ON s.pk = m.session_pk WHERE s.id = $1"
    rows = server.sql(query, name)
    assert len(rows) == len(messages) and "refund" not in str(rows) + json.dumps(session.build_context().body)
