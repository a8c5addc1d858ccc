"""Real Postgres and real `keepline` processes, for the tests and the benchmarks."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg

from keepline import Client
from keepline_service.store.embedded import embedded_postgres

# As root, Postgres is started by a real fork. gRPC would start its threads again in that child, and they crash it
# when it closes their files.
_FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"
os.environ[_FORK_SUPPORT] = "0"
# As the `keepline` command does. OpenBLAS's threads would spin after each of the classifier's small products.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

KEEPLINE = [sys.executable, "-m", "keepline_service"]


@contextmanager
def postgres():
    """KEEPLINE_TEST_DATABASE_URL is a server's URL, or "testcontainers". Unset, the embedded server runs."""
    given = os.environ.get("KEEPLINE_TEST_DATABASE_URL")
    if given == "testcontainers":
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("pgvector/pgvector:pg18", driver=None) as container:
            yield container.get_connection_url()
    elif given:
        yield given
    else:
        with (
            tempfile.TemporaryDirectory(prefix="keepline-") as folder,
            embedded_postgres(Path(folder)) as url,
        ):
            yield url


def sql(url, query, *args):
    async def run():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            return await connection.fetch(query, *args)
        finally:
            await connection.close()

    # A loop of its own in another thread, so that async tests can call this too.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


@contextmanager
def database(server_url, *, copy_of=None):
    """The URL of a new database: an empty one, or a copy of the one at another URL."""
    name, template = f"test_{uuid4().hex}", "template0"
    if copy_of:
        template = urlsplit(copy_of).path[1:]
        # A pooler keeps its connections open, and Postgres copies only a database that has none.
        sql(server_url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", template)
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8'")
    parts = urlsplit(server_url)
    try:
        yield f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}".removesuffix("?")
    finally:
        sql(server_url, f"DROP DATABASE {name} WITH (FORCE)")


def environment(url=None, **settings):
    """This process's environment, with only the given Keepline settings."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("KEEPLINE_", _FORK_SUPPORT))}
    settings |= {"database_url": url} if url else {}
    return kept | {k if k.isupper() else f"KEEPLINE_{k.upper()}": str(v) for k, v in settings.items()}


def keepline(*args, url=None, input=None, **settings):
    """Runs one command to its end."""
    command = [*KEEPLINE, *map(str, args)]
    return subprocess.run(
        command, env=environment(url, **settings), input=input, capture_output=True, text=True, timeout=100
    )


class Process:
    """`keepline serve` on free ports, or another long-running command. Keywords are KEEPLINE_* settings."""

    def __init__(self, url, *args, command="serve", **settings):
        self.url = url
        ports = ["--port", "0", "--http-port", "0"] if command == "serve" else []
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*KEEPLINE, command, *ports, *map(str, args)], env=environment(url, **settings), stderr=self._log
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def ready(self):
        def line():
            found = [line for line in self.log.splitlines(keepends=True) if '"ready"' in line and line[-1] == "\n"]
            assert found or self.process.poll() is None, self.log
            return found

        ready = json.loads(eventually(line, 60)[0])
        self.address, self.http = ready["grpc"], f"http://127.0.0.1:{ready['http_port']}"
        return self

    def client(self, *args, **options):
        return Client(self.address, *args, **options)

    def sql(self, query, *args):
        return sql(self.url, query, *args)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        try:
            return self.ready()
        except BaseException:
            self.process.kill()
            raise

    def __exit__(self, *_):
        self.stop()
        faults = [line for line in self.log.splitlines() if '"fault"' in line or "Traceback" in line]
        assert not faults, self.log


def eventually(condition, seconds=20):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.02)
    return value
