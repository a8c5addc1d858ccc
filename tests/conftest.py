import gc
from uuid import uuid4

import pytest

from tests.support import stack

# The SDKs that the tests import make millions of objects, which each full collection would look through again.
gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session")
def postgres():
    with stack.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def migrated(postgres):
    """Copying this database is quicker than migrating a new one."""
    with stack.database(postgres) as url:
        assert stack.keepline("migrate", url=url).returncode == 0
        yield url


@pytest.fixture
def database(postgres, migrated):
    """A database with no sessions, for a test that starts processes of its own."""
    with stack.database(postgres, copy_of=migrated) as url:
        yield url


@pytest.fixture
def empty_database(postgres):
    """One that does not have Keepline's schema either."""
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
