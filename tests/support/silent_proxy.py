"""A TCP proxy that fails as a NAT does when it forgets a connection: nothing passes, and nothing is closed."""

import socket
import threading
from contextlib import suppress


class SilentProxy:
    """The first connection goes silent, in both directions, once `trigger` passes through it."""

    def __init__(self, target, trigger):
        host, _, port = target.rpartition(":")
        self._target, self._trigger = (host, int(port)), trigger
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._silent = threading.Event()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for one in self._sockets:
            with one, suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._target)
                self._sockets += ends
                self.connections += 1
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pump, args=(*pair, self.connections == 1), daemon=True).start()

    def _pump(self, source, sink, first):
        with suppress(OSError):
            while data := source.recv(2**16):
                if first and self._trigger in data:
                    self._silent.set()
                if not (first and self._silent.is_set()):
                    sink.sendall(data)
