"""Writes to different sessions that come at the same moment succeed and fail one by one."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from keepline_service.config import Config
from keepline_service.formats import to_json
from keepline_service.memory import appending, opening
from keepline_service.memory.core import open_memory
from keepline_service.model import Ref
from tests.support import stack
from tests.support.talk import user

NAMES = "abcd"


@asynccontextmanager
async def with_sessions(url):
    """It has four cached sessions."""
    async with open_memory(Config(), url) as memory:
        for name in NAMES:
            await opening.open_session(memory, Ref("t", name), "", {}, set(), None)
        yield memory


def append(memory, name, text="Hello"):
    batch = appending.Batch.read([to_json(user(text))])
    return asyncio.create_task(appending.append(memory, Ref("t", name), batch, f"{name} {text}", None))


def stored(url):
    """The session of each message."""
    query = "SELECT s.id FROM keepline.messages JOIN keepline.sessions s ON pk = session_pk ORDER BY 1"
    return "".join(name for (name,) in stack.sql(url, query))


async def test_a_locked_session_holds_up_no_other(database):
    async with with_sessions(database) as memory:
        async with memory.pool.transaction() as holder:
            await holder.fetch("SELECT FROM keepline.sessions WHERE id = 'a' FOR UPDATE")
            waiting, *others = (append(memory, name) for name in NAMES)
            await asyncio.gather(*others)
            assert stored(database) == "bcd" and not waiting.done()
        assert (await waiting).last_seq == 1
    assert stored(database) == "abcd"


async def test_a_refused_write_fails_no_other(database):
    async with with_sessions(database) as memory:
        await memory.pool.fetch("ALTER TABLE keepline.messages ADD CHECK (text <> 'Refused')")
        good, bad = append(memory, "a"), append(memory, "b", "Refused")
        with pytest.raises(asyncpg.CheckViolationError):
            await bad
        assert (await good).last_seq == 1
    assert stored(database) == "a"


async def test_a_stale_or_repeated_write_is_stored_once(database):
    async with with_sessions(database) as memory, with_sessions(database) as replica:
        await append(replica, "a", "Earlier"), await append(memory, "b")
        done = await asyncio.gather(*(append(memory, name) for name in "abc"))
    assert [appended.last_seq for appended in done] == [2, 1, 1] and stored(database) == "aabc"


async def test_a_caller_that_gives_up_takes_no_other_with_it(database):
    async with with_sessions(database) as memory:
        leaving, staying = append(memory, "a"), append(memory, "b")
        await asyncio.sleep(0)
        leaving.cancel()
        assert (await staying).last_seq == 1 and leaving.cancelled()
        assert (await append(memory, "a")).last_seq == 1
    assert stored(database) == "ab"
