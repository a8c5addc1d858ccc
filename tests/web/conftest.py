from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest

from keepline_service.memory.access import create_key
from tests.support import stack
from tests.web import story
from tests.web.keys import on_database
from tests.web.reading import Page


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.http, trust_env=False) as http:
        yield http


@pytest.fixture(scope="session")
def page(http):
    return lambda path, **params: Page(http.get(path, params=params or None))


@pytest.fixture(scope="session")
def played(server, client):
    """One conversation that tests read and never change."""
    session, context = story.play(server, client, f"ticket-{uuid4().hex[:8]}")
    return SimpleNamespace(id=session.id, session=session, context=context, report=context.report)


@pytest.fixture(scope="session")
def keyed(postgres):
    """A server that needs keys, with the tenants "acme" and "other"."""
    settings = {"http_hosts": '["Keepline.example.com"]', "log_level": "debug"}
    with stack.database(postgres) as url, stack.Process(url, "--no-worker", **settings) as server:
        server.keys = {tenant: on_database(url, create_key, tenant, "") for tenant in ("acme", "other")}
        with server.client(server.keys["acme"]) as client:
            session = client.session("plans", user_id="u1")
            context = session.build_context([story.user("My order number is NW-48213907, a secret.")])
            story.recorded(server, "plans", context)
        yield server
