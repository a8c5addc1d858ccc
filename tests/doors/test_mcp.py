"""The MCP SDK's own client, over HTTP in both eras of the protocol, and over stdio."""

import httpx
import pytest

from tests.doors.clients import TOOL_CALLS, over_http, over_stdio, text_of
from tests.support import stack
from tests.support.talk import user


@pytest.mark.parametrize("way", ["auto", "legacy", pytest.param("stdio", marks=pytest.mark.slow)])
async def test_a_model_reads_remembers_and_forgets_for_its_own_user(server, client, name, way):
    chat = client.session(name, user_id=name)
    chat.append([user("The walnut desk arrived scratched.")])
    client.session(f"{name}-stranger", user_id=f"{name}-2").append([user("My walnut desk hides a diary.")])
    note = {"text": "Wants oak next time."}
    door = over_stdio(server, "--user-id", name) if way == "stdio" else over_http(server, {"X-User-Id": name}, mode=way)
    async with door as mcp:
        tools = (await mcp.list_tools()).tools
        assert [tool.name for tool in tools] == list(TOOL_CALLS)
        assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["remember", "forget"]

        found = text_of(await mcp.call_tool("search_history", {"query": "walnut desk"}))
        assert "scratched" in found and "diary" not in found
        for field in ("user_id", "session_id"):
            refused = await mcp.call_tool("search_history", {"query": "walnut", field: f"{name}-2"})
            assert refused.is_error and f"unknown field `{field}`" in text_of(refused)

        assert not (await mcp.call_tool("remember", note)).is_error
        assert "oak" in str(chat.build_context().messages)
        assert "from the assistant" in text_of(await mcp.call_tool("find_evidence", {"query": "oak"}))
        assert not (await mcp.call_tool("forget", note)).is_error
        assert "oak" not in str(chat.build_context().messages)


async def test_a_session_is_read_only_by_its_own_user(server, client, name):
    client.session(f"{name}-会话", user_id=name).append([user("Hello there.")])
    session = {"X-Session-Id": f"{name}-会话".encode()}
    async with over_http(server, session) as mcp:
        assert "Hello there." in text_of(await mcp.call_tool("read_turn", {"turn": 1}))
    async with over_http(server, session | {"X-User-Id": "someone-else"}) as mcp:
        refused = await mcp.call_tool("read_turn", {"turn": 1})
        assert refused.is_error and "another user_id" in text_of(refused)


def test_a_caller_that_names_nobody_is_told_how(server):
    answer = httpx.post(f"{server.http}/mcp", json={}, trust_env=False)
    assert answer.status_code == 400 and "X-User-Id" in answer.json()["error"]["message"]


@pytest.mark.slow
def test_the_command_needs_a_user_or_a_session():
    refused = stack.keepline("mcp", input="")
    assert refused.returncode == 1 and "--user-id" in refused.stderr


@pytest.mark.parametrize(
    "body",
    [b"", b"[okapi", b'["okapi"]', b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"okapi": 1}}'],
)
def test_a_bad_message_is_refused_and_stays_out_of_the_log(server, name, body):
    headers = {"X-User-Id": name, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    answer = httpx.post(f"{server.http}/mcp", content=body, headers=headers, trust_env=False, timeout=30)
    assert answer.status_code < 500 and "error" in answer.json() and "okapi" not in server.log
