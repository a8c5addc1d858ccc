"""What happens around every call, whichever door it came through.

async with calls.run("Name", key) as call:
    call.hold(len(data))
    ...  # Work for call.tenant. Whatever fails here leaves the block as a ServiceError, already counted.
"""

import time
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

from keepline_service import limits, metrics
from keepline_service.doors.errors import report
from keepline_service.doors.tracing import Headers, Span, tracer
from keepline_service.errors import BudgetError, UnavailableError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.model import Ref

_MAX_BYTES_IN_FLIGHT = 4 * limits.REQUEST_BYTES


@dataclass(slots=True)
class _Load:
    most_calls: int
    calls: int = 0
    size: int = 0

    def add(self, calls: int, size: int) -> None:
        if self.calls + calls > self.most_calls or self.size + size > _MAX_BYTES_IN_FLIGHT:
            raise UnavailableError("The server is busy. Retry with backoff.", reason="OVERLOADED")
        self.calls += calls
        self.size += size

    def remove(self, size: int) -> None:
        self.calls -= 1
        self.size -= size


class Calls:
    """One for a process, so that all doors share its limits."""

    def __init__(self, memory: Memory, gate: Gate) -> None:
        self.memory, self.gate = memory, gate
        self._working = _Load(memory.config.max_concurrent_calls)
        self._waiting = _Load(memory.config.max_concurrent_calls)
        self._trace = tracer(memory.config.otlp_endpoint)
        self._seconds: dict[str, Any] = {}

    def declare(self, method: str) -> None:
        """Starts a method's metrics at zero. A door does this once for each name that it gives to `run`."""
        self._seconds[method] = metrics.call_seconds.labels(method)
        for reason in metrics.ALERTED_REASONS:
            metrics.call_errors.labels(method, reason)

    def run(self, method: str, key: str, door: str = "grpc", headers: Headers = tuple) -> "Call":
        return Call(self, method, key, self._trace(door, method, headers) if self._trace else None)


class Call:
    """`tenant` comes from the key. A door sets `session_id`, so that the inspector can show a build that failed."""

    __slots__ = ("_calls", "_key", "_load", "_method", "_size", "_span", "_started", "session_id", "tenant")

    def __init__(self, calls: Calls, method: str, key: str, span: Span | None) -> None:
        self._calls, self._method, self._key, self._span = calls, method, key, span
        self._load: _Load | None = None
        self._size = 0
        self._started = time.perf_counter()
        self.tenant = self.session_id = ""

    async def __aenter__(self) -> Self:
        try:
            self._calls._working.add(1, 0)
            self._load = self._calls._working
            self.tenant = await self._calls.gate.tenant(self._key)
        except BaseException as error:
            self._end(error)
            raise
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self._end(error)

    def hold(self, size: int) -> None:
        """Counts bytes of the request against what the process may hold at once."""
        assert self._load, "the call has not begun"
        self._load.add(0, size)
        self._size += size

    def start_waiting(self) -> None:
        """Says that from here on the call mostly waits for someone else, as for a model's reply or its stream.

        Such calls have an allowance of their own, so that they never crowd out the quick ones, and the wait is left
        out of keepline_call_seconds. Raises if that allowance is used up, so call it before the response begins.
        """
        working, waiting = self._calls._working, self._calls._waiting
        if self._load is working:
            waiting.add(1, self._size)
            working.remove(self._size)
            self._load = waiting
            self._record_time()

    def _record_time(self) -> None:
        self._calls._seconds[self._method].observe(time.perf_counter() - self._started)

    def _end(self, error: BaseException | None) -> None:
        if self._load:
            self._load.remove(self._size)
        if self._load is not self._calls._waiting:
            self._record_time()
        told = report(error, self._method) if isinstance(error, Exception) else None
        if self._span:
            self._span(told.reason if told else "")
        if isinstance(told, BudgetError) and self.session_id:
            self._calls.memory.recorder.add_refusal(Ref(self.tenant, self.session_id))
        if told and told is not error:
            raise told from None
