"""Makes and revokes keys without the cost of starting the command line."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import asyncpg


def on_database(url, operation, *args):
    async def run():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            return await operation(connection, *args)
        finally:
            await connection.close()

    # Playwright keeps an event loop running in the test's own thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()
