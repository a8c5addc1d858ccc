"""`keepline mcp`: the same tools over stdio, as a client of a running server."""

import asyncio

from mcp.server.stdio import stdio_server

from keepline import Client
from keepline.tools import MemoryTools
from keepline_service.mcp import session_for
from keepline_service.mcp.server import server


def serve(client: Client, session_id: str, user_id: str) -> None:
    """Runs until the input ends. The server is first called with the first tool, so it may start later than this."""
    session_id = session_for(session_id, user_id, "give --user-id or --session-id")

    def call_tool(name: str, arguments: str) -> str:
        session = client.session(session_id, user_id=user_id)
        return MemoryTools(session, allow_writes=True).call(name, arguments)

    async def run() -> None:
        tools = server(lambda name, arguments: asyncio.to_thread(call_tool, name, arguments))
        async with stdio_server() as (reading, writing):
            await tools.run(reading, writing, tools.create_initialization_options())

    asyncio.run(run())
