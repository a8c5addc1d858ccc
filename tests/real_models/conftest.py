import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import stack

HOME = Path(__file__).parents[2] / ".cache/real-models"


@contextmanager
def llama(model, *options):
    """A llama-server on a free loopback port."""
    weights = HOME / f"{model}.gguf"
    assert weights.exists(), "run tests/real_models/setup.sh first"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Its threads spin while they wait for each other, so on a busy machine one is faster than two.
    command = [HOME / "llama/bin/llama-server", "-m", weights, "--host", "127.0.0.1", "--port", port, "-t", 1, *options]
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)

        def loaded():
            assert process.poll() is None, Path(log.name).read_text()
            connection = HTTPConnection("127.0.0.1", port, timeout=5)
            with suppress(OSError):
                connection.request("GET", "/health")
                return connection.getresponse().status == 200

        def stop():
            process.kill()
            process.wait()

        try:
            stack.eventually(loaded, 120)
            yield SimpleNamespace(model=model, url=f"http://127.0.0.1:{port}/v1", process=process, stop=stop)
        finally:
            stop()


@pytest.fixture
def chat():
    with llama("SmolLM2-135M-Instruct", "--ctx-size", 4096, "--parallel", 1) as server:
        yield server


@pytest.fixture
def embeddings():
    with llama("all-MiniLM-L6-v2", "--embeddings", "--pooling", "mean") as server:
        yield server
