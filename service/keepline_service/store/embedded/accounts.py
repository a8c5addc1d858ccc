"""Whom Postgres's programs run as: this process's user or, since they refuse to run as root, another."""

import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from keepline_service.errors import SetupError

# The caller's PG* variables and locale must not reach the server.
_ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "PATH": os.defpath}


def is_root() -> bool:
    return os.geteuid() == 0


def initdb_uid() -> int:
    """Unlike the server, initdb insists on a user that has a name."""
    try:
        return pwd.getpwnam("nobody").pw_uid if is_root() else os.geteuid()
    except KeyError:
        raise SetupError("As root, the embedded Postgres needs the account `nobody` to exist.") from None


def server_uid() -> int:
    """For root, an id with no account, so that no other program shares the server's access to the data."""
    if not is_root():
        return os.geteuid()
    # Debian and systemd give out no ids in this range, and containers map it.
    for uid in range(65529, 65519, -1):
        try:
            pwd.getpwuid(uid)
        except KeyError:
            return uid
    raise SetupError("No user id is free for the embedded Postgres. Run Keepline as an ordinary user.")


def spawn(command: list[str], data: Path, uid: int, **options: Any) -> "subprocess.Popen[bytes]":
    """Runs a program on a data folder, in a session of its own, where the terminal's Ctrl-C does not reach it."""
    if is_root():
        # The child enters the folder before it gives up root, and from then on this link leads there
        # without passing through the parents.
        command = [*command, "-D", "/proc/self/cwd"]
        options |= {"user": uid, "group": uid, "extra_groups": []}
    else:
        command = [*command, "-D", str(data)]
    return subprocess.Popen(command, cwd=data, env=_ENVIRONMENT, start_new_session=True, **options)
