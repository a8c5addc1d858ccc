"""What can be checked without a Docker engine: the file as Compose reads it, and its commands run on the host."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from keepline_service.config import Config
from tests.support import stack

pytestmark = pytest.mark.slow
FILE = Path(__file__).parents[2] / "docker-compose.yml"


def compose(**variables):
    program = shutil.which("docker-compose")
    assert program, "run this through tests/deploy/with-tools.sh"
    command = [program, "--file", FILE, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, env=stack.environment(**variables), capture_output=True, text=True, timeout=60)


def services(**variables):
    result = compose(**{"postgres_password": "p@ss/word"} | variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("variables", [{}, {"postgres_password": ""}])
def test_there_is_no_default_password(variables):
    result = compose(**variables)
    assert result.returncode != 0 and "KEEPLINE_POSTGRES_PASSWORD" in result.stderr


def test_ports_are_published_on_loopback_only():
    assert {port["host_ip"] for one in services().values() for port in one.get("ports", [])} == {"127.0.0.1"}


def test_the_service_and_the_worker_both_get_every_model_setting():
    given = {
        f"KEEPLINE_{name.upper()}": name for name in Config.model_fields if name.startswith(("extractor", "embed"))
    }
    found = services(**given)
    for name in ("service", "worker"):
        environment = found[name]["environment"]
        assert given.items() <= environment.items()
        assert environment.pop("PGPASSWORD") == found["postgres"]["environment"]["POSTGRES_PASSWORD"] == "p@ss/word"
        assert {variable.removeprefix("KEEPLINE_").lower() for variable in environment} <= set(Config.model_fields)


def test_the_commands_run_once_there_is_a_key(database):
    found = services()
    password = urlsplit(database).password
    url = database.replace(f":{password}@", "@", 1)
    refused = stack.keepline(*found["service"]["command"], url=url, PGPASSWORD=password)
    assert refused.returncode == 1 and "keepline keys create" in refused.stderr

    key = stack.keepline("keys", "create", "--tenant", "default", url=url, PGPASSWORD=password).stdout

    def start(name):
        """On loopback and free ports, in place of the container's own network."""
        command, *args = found[name]["command"]
        overrides = ("--host", "127.0.0.1", "--http-port", 0)
        return stack.Process(url, *args, *overrides, command=command, PGPASSWORD=password, idle_seconds=0)

    with start("service") as service, start("worker"), service.client(key) as client:
        session = client.session("ticket")
        session.append([{"role": "user", "content": "Hello."}])
        stack.eventually(lambda: session.info().consolidated_seq == 1)
        check = found["service"]["healthcheck"]["test"][-1].replace("127.0.0.1:50051", service.address)
        assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0
