"""Work on many pieces leaves room for other tasks."""

import asyncio
import threading
import time

from keepline_service.limits import INLINE_CHARS
from keepline_service.memory.pacing import paced


async def test_another_task_runs_between_the_pieces():
    events = []

    def piece(number):
        time.sleep(0.001)
        events.append(number)
        return -number

    asyncio.get_running_loop().call_soon(events.append, "other")
    assert await paced(piece, range(4), lambda _: 1) == [0, -1, -2, -3]
    assert events.index("other") <= 1


async def test_only_a_large_piece_leaves_the_event_loop():
    threads = await paced(lambda _: threading.current_thread(), [1, INLINE_CHARS + 1], lambda chars: chars)
    assert [thread is threading.current_thread() for thread in threads] == [True, False]
