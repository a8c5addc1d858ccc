"""PgBouncer may refuse Keepline's planner settings or drop them. `make test-pgbouncer` runs all tests on the first."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), reason="needs pgbouncer")
def test_a_pooler_that_ignores_the_planner_settings():
    tests = [sys.executable, "-m", "pytest", "-q", "-x", "tests/service/test_log.py"]
    run = subprocess.run(
        ["tests/deploy/with-postgres.sh", "--pgbouncer", *tests],
        cwd=ROOT,
        env=os.environ | {"PGBOUNCER_IGNORES": "enable_seqscan,jit,plan_cache_mode"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
