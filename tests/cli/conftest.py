import json

import pytest
from typer.testing import CliRunner

from keepline_service.cli import app


@pytest.fixture
def run(server):
    """Runs a client command in this process, and checks its exit status."""

    def run(*args, input=None, status=0, **env):
        env = {"KEEPLINE_ADDRESS": server.address, "KEEPLINE_API_KEY": None, "FORCE_COLOR": None} | env
        result = CliRunner().invoke(app, list(map(str, args)), input=input, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def refused(run):
    """Runs a command that must fail, and returns its one line."""

    def refused(*args, **options):
        result = run(*args, status=1, **options)
        (line,) = result.stderr.splitlines()
        assert line.startswith("keepline: ") and not result.stdout
        return line

    return refused


@pytest.fixture
def load(run, name):
    """Imports text, or values as JSON Lines, into the test's session. Returns what the command reports."""

    def load(content, *options, session=name):
        text = content if isinstance(content, str | bytes) else "\n".join(map(json.dumps, content))
        return json.loads(run("import", "-", "--session", session, "--json", *options, input=text).stdout)

    return load
