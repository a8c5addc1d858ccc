import httpx
import pytest

from tests.gateway.chat import Gateway
from tests.support import stack
from tests.support.upstream import Upstream


@pytest.fixture(scope="session")
def running(server):
    """A gateway on the shared server's database, so that `client` reads the logs as another replica would."""
    with Upstream() as upstream, stack.Process(server.url, "--no-worker", **upstream.settings) as process:
        yield upstream, process


@pytest.fixture
def upstream(running):
    running[0].reset()
    yield running[0]
    assert not running[0].faults


@pytest.fixture(scope="session")
def http(running):
    with httpx.Client(base_url=f"{running[1].http}/v1", timeout=60) as http:
        yield http


@pytest.fixture
def gateway(http, upstream, client):
    return Gateway(http, upstream, client)
