"""Callers of the HTTP/JSON and MCP doors."""

import ssl
from contextlib import asynccontextmanager

import httpx

from tests.support import stack

TOOL_CALLS = {
    "search_history": {"query": "walrus"},
    "find_evidence": {"query": "order number"},
    "read_turn": {"turn": 1},
    "fetch_message": {"seq": 1},
    "remember": {"text": "Collects tide tables."},
    "forget": {"text": "77001122"},
}
# Nothing here uses TLS, and loading the system's authorities for each request is slow.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def post(server, method, body, key="", **headers):
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): one for name, one in headers.items()}
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    url = f"{server.http}/keepline.v1.MemoryService/{method}"
    content = {"json": body} if isinstance(body, dict) else {"content": body}
    return httpx.post(url, headers=headers, trust_env=False, verify=_NO_AUTHORITIES, timeout=30, **content)


@asynccontextmanager
async def over_http(server, headers, **options):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(f"{server.http}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(server, *arguments):
    from mcp import Client, StdioServerParameters

    command, *rest = [*stack.KEEPLINE, "mcp", "--address", server.address, *arguments]
    return Client(StdioServerParameters(command=command, args=rest, env=stack.environment()))


def text_of(result):
    (content,) = result.content
    return content.text
