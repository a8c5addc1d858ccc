"""The commands that work on the database itself."""

import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support import stack


def test_serve_fails_when_one_of_its_processes_is_killed(server):
    with stack.Process(server.url, "--no-worker", "--processes", 2) as several:
        children = psutil.Process(several.process.pid).children
        (child,) = stack.eventually(lambda: [one for one in children() if "--multiprocessing-fork" in one.cmdline()])
        child.kill()
        assert several.process.wait(60) == 1
    assert f"keepline: server process {child.pid} ended" in several.log


@pytest.mark.slow
def test_serve_fails_when_a_later_process_cannot_have_its_port(server):
    with _taken_after_a_free_port() as taken:
        port = taken.getsockname()[1]
        options = ["--port", 0, "--http-port", port - 1, "--processes", 2]
        done = stack.keepline("serve", "--no-worker", *options, url=server.url)
    assert done.returncode == 1
    assert f"keepline: cannot listen on 127.0.0.1:{port}" in done.stderr and "Traceback" not in done.stderr


def _taken_after_a_free_port():
    """Below the range that the kernel gives out, so that nothing takes the free one meanwhile."""
    for port in range(20_000, 21_000):
        try:
            with socket.create_server(("127.0.0.1", port)):
                return socket.create_server(("127.0.0.1", port + 1))
        except OSError:
            continue


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_host_that_is_no_name(command, server):
    done = stack.keepline(command, "--host", "a..b", "--http-port", 0, url=server.url)
    assert (done.returncode, done.stderr) == (1, "keepline: --host a..b is not an address of this machine\n")


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
@pytest.mark.parametrize("place", ["after the user", "in the query"])
def test_psql_signs_in_without_a_password_in_its_arguments(place, server):
    parts = urlsplit(server.url)
    password, url = parts.password or "unused", server.url
    if place == "in the query":
        url = url.replace(f":{password}@", "@") + ("&" if parts.query else "?") + f"password={password}"
    done = stack.keepline("psql", "-wAt", "-c", "select 40 + 2", "-c", "\\! cat /proc/$PPID/cmdline", url=url)
    assert "42\n" in done.stdout and "--dbname" in done.stdout
    assert f":{password}@" not in done.stdout and "password=" not in done.stdout


def test_psql_explains_a_malformed_url():
    done = stack.keepline("psql", url="postgresql://user:secret@[::1/db")
    (line,) = done.stderr.splitlines()
    assert done.returncode and "IPv6" in line and "secret" not in line


def test_keys_are_listed_whole(run, database):
    def keys(*args):
        return run("keys", *args, KEEPLINE_DATABASE_URL=database, COLUMNS="80")

    assert "no keys" in keys("list").stderr
    tenant, name = "t" * 100, "the key of the night shift's back office"
    key_id = keys("create", "--tenant", tenant, "--name", name).stdout[3:11]
    _, row = keys("list").stdout.splitlines()
    assert row.split()[:2] == [key_id, tenant] and row.endswith(name)
    (listed,) = json.loads(keys("list", "--json").stdout)
    assert (listed["id"], listed["name"], listed["revoked_at"]) == (key_id, name, None)
