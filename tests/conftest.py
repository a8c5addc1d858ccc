from uuid import uuid4

import pytest

from tests.support import stack


@pytest.fixture(scope="session")
def postgres():
    with stack.postgres() as url:
        yield url


@pytest.fixture
def database(postgres):
    """An empty database, for a test that starts processes of its own."""
    with stack.database(postgres) as url:
        yield url


@pytest.fixture(scope="session")
def server(postgres):
    """One server at default settings, which most tests share."""
    with stack.database(postgres) as url, stack.Process(url) as process:
        yield process


@pytest.fixture(scope="session")
def replica(server):
    """A second server on the same database, with no cache, so that each of its calls is cold."""
    with stack.Process(server.url, "--no-worker", cache_mb=0) as process, process.client() as client:
        yield client


@pytest.fixture(scope="session")
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def name():
    """An id that no other test uses."""
    return f"s-{uuid4().hex[:12]}"
