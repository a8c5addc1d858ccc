"""Keys and tenants at the gateway."""

import asyncpg
import httpx

from keepline_service.memory.access import create_key
from keepline_service.store.upgrading import upgrade
from tests.gateway.chat import Gateway, user
from tests.support import stack


async def test_a_tenant_reaches_only_its_own_sessions_and_no_key_goes_upstream(database, upstream):
    await upgrade(database)
    db = await asyncpg.connect(database, statement_cache_size=0)
    keys = [await create_key(db, tenant, "") for tenant in ("acme", "rival")]
    await db.close()
    acme, rival = ({"Authorization": f"Bearer {key}", "X-User-Id": "ada"} for key in keys)
    with (
        stack.Process(database, "--no-worker", **upstream.settings) as process,
        process.client(keys[0]) as client,
        httpx.Client(base_url=f"{process.http}/v1") as http,
    ):
        gateway = Gateway(http, upstream, client)
        for headers in ({}, {"Authorization": "Bearer sk-other"}, {"Authorization": f"Bearer {keys[0]}x"}):
            assert gateway.post([user("Hi")], "private", headers).json()["error"]["type"] == "authentication_error"
            assert http.get("/models", headers=headers).status_code == 401
        assert not upstream.headers

        for session in ("private", ""):
            history = gateway.talk([], ["My order number is 77001122.", "b", "c"], session, acme)
            theirs = gateway.session_id
            for guess in (session, theirs):
                gateway.talk(history[-4:], ["What is my order number?"], guess, rival)
                assert "77001122" not in gateway.seen
            assert gateway.log(theirs) == history
        assert not any(key in str([upstream.headers, upstream.requests]) for key in keys)
