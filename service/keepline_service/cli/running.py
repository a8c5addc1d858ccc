"""Starts and stops the long-running processes: the service and the worker."""

import asyncio
import gc
import ipaddress
import multiprocessing
import signal
import socket
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import uvloop

from keepline_service import logs
from keepline_service.config import Config
from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory, open_memory
from keepline_service.rpc import server as rpc
from keepline_service.store.embedded import embedded_postgres
from keepline_service.web import server as web
from keepline_service.worker import Worker, measure

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Listen:
    host: str = "127.0.0.1"
    # For either port, 0 picks a free one and None serves nothing.
    port: int | None = 50051
    http_port: int | None = 8051
    worker: bool = True
    processes: int = 1

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@contextmanager
def database(config: Config) -> Iterator[str]:
    """The URL of the configured Postgres, or of the embedded one, which runs for as long as this is open."""
    if config.database_url:
        yield config.database_url.get_secret_value()
    else:
        with embedded_postgres(config.data_dir) as url:
            yield url


def run(work: Coroutine[Any, Any, T]) -> T:
    return uvloop.run(work)


@asynccontextmanager
async def service(config: Config, url: str, listen: Listen) -> AsyncIterator[Listen]:
    """Everything that one process runs. Yields `listen` with the ports that it got."""
    async with AsyncExitStack() as stack:
        memory = await stack.enter_async_context(open_memory(config, url))
        gate = await _gate(memory, listen.host) if listen.port is not None else None
        if listen.http_port is not None:
            http_port = await stack.enter_async_context(web.serving(memory, gate, listen.host, listen.http_port))
            listen = replace(listen, http_port=http_port)
        if gate:
            server = rpc.serving(memory, gate, listen.address, shared_port=listen.processes > 1)
            listen = replace(listen, port=await stack.enter_async_context(server))
        for work in (measure(memory), *([Worker(memory).run()] if listen.worker else [])):
            task = asyncio.create_task(work)
            stack.push_async_callback(asyncio.wait, [task])
            stack.callback(task.cancel)
        yield listen


def serve(config: Config, listen: Listen) -> None:
    """Runs until SIGINT or SIGTERM."""
    # Until the event loop takes over, a SIGTERM must still unwind, so that the embedded Postgres stops.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), database(config) as url:
        _process(config, url, listen)


def _process(config: Config, url: str, listen: Listen) -> None:
    logs.configure(config.log_level)
    run(_until_stopped(config, url, listen))


async def _until_stopped(config: Config, url: str, listen: Listen) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for which in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(which, stop.set)
    async with service(config, url, listen) as bound, AsyncExitStack() as stack:
        # What start-up made lives for ever, and would make each full collection a pause that callers see.
        gc.freeze()
        gc.set_threshold(20_000, 20, 50)
        if starter := multiprocessing.parent_process():
            loop.add_reader(starter.sentinel, stop.set)
        else:
            for number in range(1, listen.processes):
                # Each has an HTTP port of its own, because each has its own metrics.
                own = replace(bound, http_port=listen.http_port and listen.http_port + number)
                child = multiprocessing.get_context("spawn").Process(target=_process, args=(config, url, own))
                child.start()
                loop.add_reader(child.sentinel, stop.set)
                stack.push_async_callback(asyncio.to_thread, child.join)
                stack.callback(child.terminate)
        logs.log.info(
            "ready",
            grpc=bound.address if bound.port else None,
            http_port=bound.http_port,
            worker=bound.worker,
        )
        await stop.wait()
        logs.log.info("stopping")


async def _gate(memory: Memory, host: str) -> Gate:
    try:
        addresses = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)]
    except socket.gaierror:
        raise SetupError(f"--host {host} is not an address of this machine") from None
    local = all(address.is_loopback for address in addresses)
    if not local and await Gate(memory.pool, may_be_open=True).is_open():
        raise SetupError(
            f"refusing to listen on {host} with no API key, since anyone could read every conversation. "
            "Run `keepline keys create --tenant NAME` first."
        )
    return Gate(memory.pool, may_be_open=local)
