"""A loopback proxy in front of a test's own server, whose connections can be made to fail as real ones do."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Line(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.open = set()
        self.silent = set()
        self.is_down = False

    def cut(self):
        for connection in list(self.open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def go_silent(self):
        """Let the open connections carry nothing from now on, as after a change of network. New ones work."""
        self.silent |= self.open

    @contextmanager
    def down(self):
        self.is_down = True
        self.cut()
        yield
        self.is_down = False


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.is_down:
            return
        self.server.open.add(self.request)
        with socket.create_connection(self.server.target) as upstream:
            threading.Thread(target=self.carry, args=(upstream, self.request), daemon=True).start()
            self.carry(self.request, upstream)
        self.server.open.discard(self.request)

    def carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if self.request not in self.server.silent:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
