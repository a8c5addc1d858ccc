import pytest

from keepline import AsyncClient
from tests.clients.shop import clerk
from tests.support.model import Model


@pytest.fixture
def model(monkeypatch):
    """The scripted model, which the SDKs find through the environment. Their tracing is off."""
    with Model(clerk) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_BASE", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        monkeypatch.setenv("LANGSMITH_TRACING", "false")
        monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
        yield model


@pytest.fixture
async def async_client(server):
    async with AsyncClient(server.address) as client:
        yield client
