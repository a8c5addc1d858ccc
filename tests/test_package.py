"""What users install works outside the checkout."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import stack

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[1]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, env=stack.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(folder, *requirements):
    venv.create(folder / "venv", with_pip=True)
    run(folder, folder / "venv/bin/pip", "install", "--quiet", *requirements)
    return folder / "venv/bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(tmp_path, source):
    if source == "wheel":
        run(tmp_path, sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", tmp_path, ROOT)
    programs = install(tmp_path, next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    assert "parcel locker" in run(tmp_path, programs / "keepline", "demo")


def test_the_client_installs_alone_and_works_with_its_oldest_dependencies(tmp_path, server):
    programs = install(tmp_path, ROOT / "clients/python", "grpcio==1.71.0", "protobuf==5.29.*", "msgspec==0.19.0")
    assert "sqlalchemy" not in run(tmp_path, programs / "pip", "freeze").lower()
    program = f"""
import keepline
session = keepline.Client("{server.address}").session("alone")
print(session.build_context(append=[{{"role": "user", "content": "Hello"}}]).messages[-1]["content"])
"""
    assert run(tmp_path, programs / "python", "-c", program) == "Hello\n"
