"""A TCP relay between two of a test's processes, which the test can stall or cut."""

import socket
import threading
from contextlib import suppress

from tests.support.server import wait_until


class Link:
    def __init__(self, host, port):
        self._target = host, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.refused = 0
        self._sockets = []
        self._is_cut = False
        self._replying, self._withheld = threading.Event(), threading.Event()
        self._replying.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def withhold_reply(self):
        """Returns once the target has done a request whose sender does not know it."""
        self._withheld.clear()
        self._replying.clear()
        wait_until(self._withheld.is_set, "a reply to withhold")

    def cut(self):
        self._is_cut = True
        while self._sockets:
            _hang_up(self._sockets.pop())
        self._replying.set()

    def mend(self):
        self._is_cut = False
        self._replying.set()

    def close(self):
        self.cut()
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self._is_cut:
                    self.refused += 1
                    _hang_up(near)
                    continue
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, is_reply):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_reply and not self._replying.is_set():
                    self._withheld.set()
                    self._replying.wait()
                sink.sendall(data)
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
