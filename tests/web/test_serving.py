"""The port itself: TLS, a worker's share of it, and a database that has gone."""

import ssl

import httpx
import pytest
import trustme

from keepline_service.config import Config
from keepline_service.doors.calls import Calls
from keepline_service.errors import SetupError
from keepline_service.memory.access import Gate
from keepline_service.memory.core import Memory
from keepline_service.store.pool import connect
from keepline_service.web.server import serving


@pytest.fixture
async def pool(server):
    async with connect(server.url, 2) as pool:
        yield pool


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return authority


def inspector(pool, **settings):
    config = Config(**settings)
    return serving(config, Calls(Memory(config, pool), Gate(pool, may_be_open=True)), "127.0.0.1", 0)


async def get(url, tls=True):
    async with httpx.AsyncClient(verify=tls, trust_env=False) as http:
        response = await http.get(url)
        return response.status_code, response.text


def trusting(authority, issuer=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    if issuer:
        issuer.issue_cert("agent.invalid").configure_cert(context)
    return context


async def test_tls_replaces_plain_text(pool, authority, tmp_path):
    async with inspector(pool, tls_cert=tmp_path / "server.pem", tls_key=tmp_path / "server.pem") as port:
        assert (await get(f"https://127.0.0.1:{port}/", trusting(authority)))[0] == 200
        with pytest.raises(httpx.TransportError):
            await get(f"http://127.0.0.1:{port}/")


async def test_mutual_tls_needs_a_certificate_from_the_authority(pool, authority, tmp_path):
    pem = tmp_path / "server.pem"
    async with inspector(pool, tls_cert=pem, tls_key=pem, tls_client_ca=tmp_path / "ca.pem") as port:
        url = f"https://127.0.0.1:{port}/metrics"
        assert (await get(url, trusting(authority, authority)))[0] == 200
        for stranger in (None, trustme.CA()):
            with pytest.raises(httpx.TransportError):
                await get(url, trusting(authority, stranger))


async def test_a_key_that_does_not_fit_stops_the_start(pool, authority, tmp_path):
    with pytest.raises(SetupError, match="KEEPLINE_TLS_KEY"):
        async with inspector(pool, tls_cert=tmp_path / "ca.pem", tls_key=tmp_path / "server.pem"):
            pass


async def test_a_worker_serves_only_metrics():
    async with serving(Config(), None, "127.0.0.1", 0) as port:
        assert [(await get(f"http://127.0.0.1:{port}{path}"))[0] for path in ("/metrics", "/")] == [200, 404]


async def test_without_the_database_pages_say_so_and_metrics_go_on(pool):
    async with inspector(pool) as port:
        await pool.close()
        status, text = await get(f"http://127.0.0.1:{port}/")
        assert status == 503
        assert "Postgres is not answering" in text
        assert (await get(f"http://127.0.0.1:{port}/metrics"))[0] == 200
