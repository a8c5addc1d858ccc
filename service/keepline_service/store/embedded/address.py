"""How clients reach the server's socket, which lies in a data folder whose path may be long or odd."""

import hashlib
import os
import re
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from keepline_service.store.embedded.files import is_own_folder, kept_from_cleaners

PORT = 5432
SOCKET = f".s.PGSQL.{PORT}"
# macOS allows a socket's path 103 bytes. Clients read a comma or a colon as a list of hosts.
_PLAIN_PATH = re.compile(rf"[\w /.-]{{1,{102 - len(SOCKET)}}}", re.A)


class Address:
    """`host` is the data folder, or a short link to it."""

    def __init__(self, data: Path, stack: ExitStack) -> None:
        self._data = data
        self.host = data if _PLAIN_PATH.fullmatch(str(data)) else _short_name(data, stack)
        self.mend()

    def mend(self) -> None:
        # macOS clears out what has lain in /tmp for a few days.
        if self.host != self._data and not self.host.is_symlink() and _claim(self.host.parent):
            with suppress(FileExistsError):
                self.host.symlink_to(self._data)

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            return probe.connect_ex(str(self.host / SOCKET)) == 0


def _short_name(target: Path, stack: ExitStack) -> Path:
    """A private place for a link to `target`: the same in every process, and after a restart."""
    folder = Path(f"/tmp/keepline-{os.geteuid()}")
    if not _claim(folder):
        # Whoever made it could lead the link to a server of their own.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keepline-", dir="/tmp")))
    stack.enter_context(kept_from_cleaners(folder))
    return folder / hashlib.sha256(bytes(target)).hexdigest()[:20]


def _claim(folder: Path) -> bool:
    """Makes a private folder. False if something else has its name."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    return is_own_folder(folder) and not folder.stat().st_mode & 0o077
