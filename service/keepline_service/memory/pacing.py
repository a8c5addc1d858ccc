"""Keeps one caller's work, or the worker's, from holding up the other calls on the event loop."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter
from typing import TypeVar

from keepline_service.limits import INLINE_CHARS

T = TypeVar("T")
Item = TypeVar("Item")

# Paced work lets other tasks run after so many seconds.
_SLICE_SECONDS = 0.0002
# On a busy loop it goes on for this share of the time that they took, so that it is never starved.
_SHARE_WHEN_BUSY = 0.5


async def offload(chars: int, work: Callable[[], T]) -> T:
    """Runs work on a lot of text in a thread, and work on a little right here."""
    return await asyncio.to_thread(work) if chars > INLINE_CHARS else work()


async def paced(work: Callable[[Item], T], items: Iterable[Item], chars: Callable[[Item], int]) -> list[T]:
    """Like `map`, for many small pieces of work. A piece with a lot of text goes to a thread.

    In a thread, all of them together would delay other calls more: each would wait for the GIL many times over.
    """
    results = []
    until = perf_counter() + _SLICE_SECONDS
    for item in items:
        if (paused := perf_counter()) > until:
            await asyncio.sleep(0)
            resumed = perf_counter()
            until = resumed + max(_SLICE_SECONDS, (resumed - paused) * _SHARE_WHEN_BUSY)
        results.append(await offload(chars(item), partial(work, item)))
    return results
