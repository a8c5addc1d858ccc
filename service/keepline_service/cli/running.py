"""Starts and stops the long-running processes: the service and the worker."""

import asyncio
import gc
import ipaddress
import multiprocessing
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

import uvloop

from keepline_service import logs
from keepline_service.cli.database import database
from keepline_service.cli.terminal import CommandError, note
from keepline_service.config import Config
from keepline_service.doors.calls import Calls
from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory, open_memory
from keepline_service.rpc import server as rpc
from keepline_service.web import server as web
from keepline_service.worker import Worker, measure

# How long a thread that works on a large text keeps the GIL from the event loop. A call needs it dozens of times.
_SWITCH_SECONDS = 0.0001
# Collections are pauses, so they are rarer than by default. A full one still comes after about a million new objects.
_GC_THRESHOLDS = 20_000, 10, 5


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


@asynccontextmanager
async def service(config: Config, url: str, listen: Listen) -> AsyncIterator[Listen]:
    """Everything that one process runs. Yields `listen` with the ports that it got."""
    local = _is_local(listen.host)
    async with AsyncExitStack() as stack:
        memory = await stack.enter_async_context(open_memory(config, url))
        calls = Calls(memory, await _gate(memory, listen.host, local)) if listen.port is not None else None
        if listen.http_port is not None:
            http_port = await stack.enter_async_context(web.serving(config, calls, listen.host, listen.http_port))
            listen = replace(listen, http_port=http_port)
        if calls:
            server = rpc.serving(calls, listen.address, shared_port=listen.processes > 1)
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
    uvloop.run(_until_stopped(config, url, listen))


def _child(config: Config, url: str, listen: Listen) -> None:
    try:
        _process(config, url, listen)
    except SetupError as error:
        note(str(error))
        sys.exit(1)


@asynccontextmanager
async def _beside(config: Config, url: str, listen: Listen, stop: asyncio.Event) -> AsyncIterator[None]:
    """Runs one more server process. If it ends, all stop; if it failed, the exit status tells a supervisor so."""
    child = multiprocessing.get_context("spawn").Process(target=_child, args=(config, url, listen))
    child.start()
    asyncio.get_running_loop().add_reader(child.sentinel, stop.set)
    try:
        yield
    finally:
        asyncio.get_running_loop().remove_reader(child.sentinel)
        child.terminate()
        await asyncio.to_thread(child.join)
    # A process that is still starting has no handler for these signals yet.
    if child.exitcode not in (0, -signal.SIGINT, -signal.SIGTERM):
        raise CommandError(f"server process {child.pid} ended with status {child.exitcode}, so the others stopped")


async def _until_stopped(config: Config, url: str, listen: Listen) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for which in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(which, stop.set)
    async with service(config, url, listen) as bound, AsyncExitStack() as stack:
        # What start-up made lives for ever, and would make each full collection a pause that callers see.
        gc.freeze()
        gc.set_threshold(*_GC_THRESHOLDS)
        sys.setswitchinterval(_SWITCH_SECONDS)
        if starter := multiprocessing.parent_process():
            loop.add_reader(starter.sentinel, stop.set)
        else:
            for number in range(1, listen.processes):
                # Each has an HTTP port of its own, because each has its own metrics.
                own = replace(bound, http_port=listen.http_port and listen.http_port + number)
                await stack.enter_async_context(_beside(config, url, own, stop))
        logs.log.info(
            "ready",
            grpc=bound.address if bound.port else None,
            http_port=bound.http_port,
            worker=bound.worker,
        )
        await stop.wait()
        logs.log.info("stopping")


def _is_local(host: str) -> bool:
    try:
        addresses = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)]
    except (socket.gaierror, UnicodeError):
        raise SetupError(f"--host {host} is not an address of this machine") from None
    return all(address.is_loopback for address in addresses)


async def _gate(memory: Memory, host: str, local: bool) -> Gate:
    if not local and await Gate(memory.pool, may_be_open=True).is_open():
        raise SetupError(
            f"refusing to listen on {host} with no API key, since anyone could read every conversation. "
            "Run `keepline keys create --tenant NAME` first."
        )
    return Gate(memory.pool, may_be_open=local)
