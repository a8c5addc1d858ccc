"""The files of one Postgres, and the programs that are run on them."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from keepline_service.errors import SetupError
from keepline_service.store.embedded import accounts, programs
from keepline_service.store.embedded.address import PORT, SOCKET
from keepline_service.store.embedded.files import kept_from_cleaners, opened

ROLE = "keepline"
_LOG_BYTES = 1 << 20
_SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    # Postgres works in its data folder, so no path is too long for this.
    "unix_socket_directories": ".",
    "unix_socket_permissions": "0700",
    "max_connections": 200,
    "fsync": "on",
    "synchronous_commit": "on",
    # A plain fsync on macOS leaves the data in the drive's cache.
    "wal_sync_method": "fsync_writethrough" if sys.platform == "darwin" else "fdatasync",
    # `log` ranks above `error` here. Even an error's first line can quote a value.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
_INITDB = [
    f"--username={ROLE}",
    "--auth=scram-sha-256",
    "--pwfile=/dev/stdin",
    # Stretching a random password adds nothing, and would slow every connection.
    "--set=scram_iterations=1",
    "--encoding=UTF8",
    "--locale=C",
    "--locale-provider=builtin",
    "--builtin-locale=C.UTF-8",
    "--no-instructions",
]


class Cluster:
    def __init__(self, home: Path) -> None:
        if accounts.is_root() and sys.platform != "linux":
            raise SetupError("Run Keepline as an ordinary user, or set KEEPLINE_DATABASE_URL.")
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if home.stat().st_uid != os.geteuid():
            raise SetupError(f"{home} belongs to another user. Run as that user, or use another folder.")
        home.chmod(0o700)
        self.home = home
        self.data = home / "data"
        self.password_file = home / "password"
        self.pid_file = self.data / "postmaster.pid"
        self.programs_link = home / "programs"
        self._log = home / "postgres.log"

    def check_version(self) -> None:
        with suppress(FileNotFoundError):
            if (found := (self.data / "PG_VERSION").read_text().strip()) != programs.MAJOR:
                raise SetupError(
                    f"{self.data} was made by Postgres {found}, and this Keepline runs Postgres {programs.MAJOR}. "
                    "Dump it with the release that made it, or use another data folder."
                )

    def launch(self, lock: int) -> None:
        """Starts a server, on new data if there is none. No other may be running. Its processes inherit `lock`."""
        with ExitStack() as stack:
            folder, inherited = programs.binary("postgres").parent, [lock]
            programs.remove_copy(self.programs_link)
            if accounts.is_root() and not programs.open_to_all():
                folder = programs.make_copy(self.programs_link)
                inherited.append(stack.enter_context(kept_from_cleaners(self.programs_link)))
            self.trim_log()
            log = stack.enter_context(opened(self._log))
            options = {"stdout": log, "stderr": log, "pass_fds": inherited}
            if not self.data.exists():
                self._create(folder / "initdb", options)
            uid = accounts.server_uid()
            if self.data.stat().st_uid != uid:
                # The top folder comes last, so that an interrupted pass is repeated.
                for path in [*self.data.rglob("*"), self.data]:
                    os.lchown(path, uid, uid)
            # Postgres would believe these if another process has been given the old pid.
            self.pid_file.unlink(missing_ok=True)
            (self.data / f"{SOCKET}.lock").unlink(missing_ok=True)
            command = [str(folder / "postgres"), *(f"--{key}={value}" for key, value in _SETTINGS.items())]
            process = accounts.spawn(command, self.data, uid, stdin=subprocess.DEVNULL, **options)
        threading.Thread(target=process.wait, name="postgres-reap", daemon=True).start()

    def trim_log(self) -> None:
        # The server appends, so the file can be emptied under it.
        with suppress(FileNotFoundError):
            if self._log.stat().st_size > _LOG_BYTES:
                self._log.with_suffix(".log.old").write_bytes(self._log.read_bytes()[-_LOG_BYTES:])
                os.truncate(self._log, 0)

    def failure(self, what: str) -> SetupError:
        tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-6:])
        return SetupError(f"The embedded Postgres {what}. The end of {self._log}:\n{tail}")

    def _create(self, initdb: Path, options: dict[str, Any]) -> None:
        """Builds the data aside and renames it, so that a half-made folder is never taken for real."""
        draft = self.home / "data.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        password = secrets.token_hex(24).encode()
        with opened(self.password_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as kept:
            os.write(kept, password)
            os.fsync(kept)
        uid = accounts.initdb_uid()
        with tempfile.TemporaryFile(dir=self.home) as given:
            given.write(password)
            given.seek(0)
            if accounts.is_root():
                os.chown(draft, uid, uid)
                os.chown(given.fileno(), uid, uid)
            if accounts.spawn([str(initdb), *_INITDB], draft, uid, stdin=given, **options).wait():
                raise self.failure("could not be created")
        draft.rename(self.data)
        with opened(self.home, os.O_RDONLY) as home:
            os.fsync(home)
