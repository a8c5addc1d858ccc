"""A database that version 0.1.0 wrote."""

import subprocess
from pathlib import Path

from keepline_service.store.embedded import binary

RELEASED = Path(__file__).parents[1] / "store/released"
SECRETS = ("738291", "4111 1111 1111 1111", "Tr0mbone77x", "11010519491231002X", "482913", "905617")


def restore(url):
    command = [binary("psql"), "-q1", "-v", "ON_ERROR_STOP=1", "-f", RELEASED / "dump.sql", url]
    subprocess.run(command, capture_output=True, check=True)
