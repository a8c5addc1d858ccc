"""The databases that people bring: hosted ones, pooled ones, and ones with their extensions put away."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme

from keepline_service.errors import SetupError
from keepline_service.store.pool import connect
from keepline_service.store.upgrading import upgrade
from keepline_service.store.url import connect_options
from tests.support import stack
from tests.support.model import Model
from tests.support.talk import user

NEON = "sslmode=require&channel_binding=require"


def adding(url, options):
    return f"{url}{'&' if '?' in url else '?'}{options}"


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&channel_binding=prefer&gssencmode=disable",
        "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5&gssencmode=prefer",
    ],
)
async def test_libpq_options_connect(database, options):
    url = adding(database, f"{options}&application_name=a%20b")
    await upgrade(url)
    async with connect(url, 1) as pool:
        assert [tuple(row) for row in await pool.fetch("SHOW application_name")] == [("a b",)]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://u@127.0.0.1/d?gssencmode=require", "no GSSAPI encryption"),
        ("postgresql://u@127.0.0.1/d?channel_binding=require&sslmode=disable", "needs TLS"),
        ("postgresql://u@/d?host=/tmp/none&channel_binding=require", "needs TLS"),
        ("postgresql://u@127.0.0.1/d?channel_binding=required", "must be one of"),
        ("postgresql://u@127.0.0.1/d?sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("postgresql://u@127.0.0.1/d?connect_timeout=soon", "whole number"),
    ],
)
def test_a_safeguard_that_cannot_be_met_is_refused(url, cause):
    with pytest.raises(SetupError, match=cause):
        connect_options(url)


@asynccontextmanager
async def front(url, *, certificate=None, silent=False):
    """A port before the database, which ends TLS as a hosted service does. Yields its URL and what came in."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    received = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                received.append(data)
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            await reader.readexactly(8)
            if silent:
                await reader.read()
            elif certificate:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                certificate.configure_cert(context)
                writer.write(b"S")
                await writer.start_tls(context)
                if "host" in query:
                    back = await asyncio.open_unix_connection(f"{query['host']}/.s.PGSQL.{query.get('port', 5432)}")
                else:
                    back = await asyncio.open_connection(parts.hostname, parts.port)
                await asyncio.gather(pipe(reader, back[1]), pipe(back[0], writer))
            else:
                writer.write(b"N")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        yield f"postgresql://{parts.netloc.rpartition('@')[0]}@127.0.0.1:{port}{parts.path}", received


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """The only one that the system trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("HOME", str(tmp_path))
    return authority


async def test_channel_binding_connects_to_a_server_that_proves_its_name(database, authority):
    async with front(database, certificate=authority.issue_cert("127.0.0.1")) as (url, _):
        await upgrade(f"{url}?{NEON}")
        async with connect(f"{url}?{NEON}", 1) as pool:
            assert await pool.fetch("SELECT FROM keepline.sessions") == []


@pytest.mark.parametrize("impostor", ["another name", "another authority", "no TLS"])
async def test_channel_binding_tells_an_impostor_nothing(database, authority, impostor):
    certificates = {
        "another name": authority.issue_cert("other.example"),
        "another authority": trustme.CA().issue_cert("127.0.0.1"),
    }
    async with front(database, certificate=certificates.get(impostor)) as (url, received):
        with pytest.raises(SetupError, match=r"certificate|rejected SSL"):
            async with connect(f"{url}?channel_binding=require", 1):
                pass
    assert not received


async def test_connect_timeout_is_kept(database):
    async with front(database, silent=True) as (url, _), asyncio.timeout(3):
        with pytest.raises(SetupError, match="timed out"):
            async with connect(f"{url}?connect_timeout=1", 1):
                pass


def test_pgvector_outside_the_search_path(database):
    if not stack.sql(database, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this Postgres has no pgvector")
    stack.sql(database, 'CREATE SCHEMA "Put away"')
    stack.sql(database, 'CREATE EXTENSION vector SCHEMA "Put away"')

    def embeddings(request):
        near = [any(word in text for word in ("puppy", "dog")) for text in request["input"]]
        return {"data": [{"index": n, "embedding": [int(is_near), int(not is_near)]} for n, is_near in enumerate(near)]}

    with Model(embeddings) as model:
        settings = {"embedding_model": "e", "embedding_base_url": model.url, "recall_timeout": 30}
        with stack.Process(database, **settings) as server, server.client() as client:
            session = client.session("s", max_input_tokens=900)
            session.append([user("The puppy is Biscuit."), *(user(f"It rained on day {n}.") for n in range(200))])
            session.consolidate()
            stack.eventually(lambda: len(server.sql("SELECT FROM keepline.vectors")) == 201)
            context = session.build_context(append=[user("What did I say my dog was called?")])
            assert "semantic" in context.report.recall and "fell back" not in context.report.recall
