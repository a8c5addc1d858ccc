"""The least that a turn can cost behind grpc.aio: each call makes one durable insert, and nothing else."""

import asyncio
import sys

import asyncpg
import grpc
import uvloop


async def main(url):
    connection = await asyncpg.connect(url)
    await connection.execute("CREATE TABLE floor (body bytea)")

    async def store(request, context):
        await connection.fetch("INSERT INTO floor VALUES ($1)", request)
        return b""

    server = grpc.aio.server()
    server.add_registered_method_handlers("Floor", {"Store": grpc.unary_unary_rpc_method_handler(store)})
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    # It ends when the benchmark closes its input.
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(None)


if __name__ == "__main__":
    uvloop.run(main(sys.stdin.readline().strip()))
