"""Decides which process starts, restarts and stops the server. Three file locks coordinate them:

- `gate` is held by whoever is starting or stopping the server.
- `holders` is shared by everyone inside `embedded_postgres`. Whoever can take it alone is the last.
- `server` is inherited by every Postgres process. When it is free, none is left, whatever a pid file says.
"""

import fcntl
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil

from keepline_service import logs
from keepline_service.errors import SetupError
from keepline_service.store.embedded import programs
from keepline_service.store.embedded.address import PORT, Address
from keepline_service.store.embedded.cluster import ROLE, Cluster
from keepline_service.store.embedded.files import opened, try_lock

_PATIENCE_SECONDS = 120
_WATCH_SECONDS = 1.0


@contextmanager
def embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Yields the URL of the Postgres in `data_dir`. The first to enter starts it; the last stops it."""
    with ExitStack() as stack:
        try:
            cluster = Cluster(data_dir.expanduser().resolve() / "postgres")
            address = Address(cluster.data, stack)
            server = _Server(cluster, address)
            holding = stack.enter_context(server.lock_file("holders"))
            stack.callback(server.leave, holding)
            server.join(holding)
            password = cluster.password_file.read_text().strip()
        except OSError as error:
            raise SetupError(f"Cannot run the embedded Postgres in {data_dir}: {error}") from error
        leaving = threading.Event()
        watcher = threading.Thread(target=server.watch, args=[leaving], name="postgres-watch", daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(leaving.set)
        yield f"postgresql://{ROLE}:{password}@/postgres?host={quote(str(address.host))}&port={PORT}"


class _Server:
    def __init__(self, cluster: Cluster, address: Address) -> None:
        self._cluster = cluster
        self._address = address

    def lock_file(self, name: str) -> AbstractContextManager[int]:
        return opened(self._cluster.home / f"{name}.lock")

    def join(self, holding: int) -> None:
        with self._gate():
            fcntl.flock(holding, fcntl.LOCK_SH)
            self._ensure_running()

    def leave(self, holding: int) -> None:
        # Someone may have deleted the folder, and Postgres then stops by itself.
        with suppress(FileNotFoundError), self._gate(), self.lock_file("server") as lock:
            last = try_lock(holding)
            fcntl.flock(holding, fcntl.LOCK_UN)
            if not last:
                return
            self._address.mend()
            signalled = False
            for _ in self._patiently("stop"):
                if try_lock(lock):
                    break
                if not signalled and (pid := self._postmaster()):
                    with suppress(psutil.NoSuchProcess):
                        # A server in another container has a pid that means something else here.
                        if psutil.Process(pid).name() != "postgres":
                            return
                        psutil.Process(pid).send_signal(signal.SIGINT)
                    signalled = True
            programs.remove_copy(self._cluster.programs_link)

    def watch(self, leaving: threading.Event) -> None:
        """Bounds the log, keeps the URL working, and restarts a server that was killed."""
        delay, killed = _WATCH_SECONDS, False
        while not leaving.wait(delay):
            try:
                self._cluster.trim_log()
                self._address.mend()
                # With the lock free, only a server that was killed has left a pid file.
                if killed := killed or (self._cluster.pid_file.exists() and self._all_gone()):
                    with self._gate():
                        self._ensure_running()
                delay, killed = _WATCH_SECONDS, False
            except (OSError, SetupError) as error:
                logs.log.error("embedded_postgres_down", error=str(error))
                delay = min(2 * delay, 60)

    @contextmanager
    def _gate(self) -> Iterator[None]:
        with self.lock_file("gate") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def _ensure_running(self) -> None:
        """Call with the gate held. Waits out whatever a killed process left starting or stopping."""
        self._cluster.check_version()
        started = False
        for _ in self._patiently("start"):
            if self._postmaster(ready=True):
                return
            with self.lock_file("server") as lock:
                if try_lock(lock):
                    if started:
                        raise self._cluster.failure("did not start")
                    self._cluster.launch(lock)
                    started = True

    def _all_gone(self) -> bool:
        with self.lock_file("server") as lock:
            return try_lock(lock)

    def _postmaster(self, *, ready: bool = False) -> int | None:
        """The server's pid, if it listens. The socket shows that the pid file is not stale."""
        try:
            lines = self._cluster.pid_file.read_text(errors="replace").splitlines()
            if ready and lines[-1].strip() != "ready":
                return None
            return int(lines[0]) if self._address.answers() else None
        except (OSError, IndexError, ValueError):
            return None

    def _patiently(self, verb: str) -> Iterator[None]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(0.005)
        raise self._cluster.failure(f"did not {verb} in {_PATIENCE_SECONDS} s")
