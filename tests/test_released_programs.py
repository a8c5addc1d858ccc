"""The programs in the manual of version 0.1.0 run against this server, with that version's own client."""

import io
import json
import subprocess
import sys
import tarfile

import pytest

from tests.support import stack
from tests.support.manual import ROOT, snippets
from tests.support.model import Model
from tests.support.responses import reply

RELEASED_COMMIT = "4e9f0ea"
# Each page's snippets build on each other, and start from no sessions.
RUNNER = """
import json, sys
import keepline

assert keepline.__file__.startswith(sys.argv[1]), keepline.__file__
for page in json.load(sys.stdin):
    names = {}
    for code in page:
        exec(code, names)
    with keepline.Client(sys.argv[2]) as client:
        made = [session.id for session in client.sessions()]
        assert made and all(client.get_session(name).delete() for name in made)
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The manual and the Python client, as they were released."""
    command = ["git", "-C", ROOT, "archive", RELEASED_COMMIT, "README.md", "README.zh.md", "docs", "clients/python"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have commit {RELEASED_COMMIT}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def test_its_python_and_its_sql(released, database):
    pages = sorted(released.rglob("*.md"))
    with stack.Process(database) as server, Model(lambda request: reply(request, "It arrived today.")) as model:
        programs = [[code.replace("127.0.0.1:50051", server.address) for code in snippets(p, "python")] for p in pages]
        programs = [program for program in programs if program]
        openai = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        done = subprocess.run(
            [sys.executable, "-c", RUNNER, str(released), server.address],
            input=json.dumps(programs),
            env=stack.environment(PYTHONPATH=released / "clients/python", **openai),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert len(programs) >= 3 and model.requests

        with server.client() as client:
            client.session("demo").append([{"role": "user", "content": "My order number is 20240518001."}])
        first, *_ = [server.sql(query) for query in snippets(released / "docs/sql.md", "sql")]
        assert [row["value"] for row in first] == ["20240518001"]
