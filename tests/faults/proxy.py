"""A TCP proxy on loopback that can cut, lose a reply, go silent, or lead somewhere else."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._flowing, self._doomed = set(), threading.Event(), None
        self.replies_lost = 0
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        _shut(*self._sockets.copy())

    def switch(self, target_port):
        """With None it leads nowhere. Once this returns, nothing more comes from the old target."""
        self._target = target_port
        self.cut()

    def lose_reply_to(self, marker):
        """The next request that holds these bytes arrives, and its connection is cut when the reply comes."""
        self._doomed = marker

    def freeze(self):
        self._flowing.clear()

    def thaw(self):
        self._flowing.set()

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()
        self.thaw()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, client):
        if not (target := self._target):
            client.close()
            return
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.update((client, server))
            if target != self._target:  # The switch came too early to cut this one.
                _shut(client, server)
            doomed = threading.Event()
            replies = threading.Thread(target=self._replies, args=(server, client, doomed), daemon=True)
            replies.start()
            self._requests(client, server, doomed)
            replies.join()
            self._sockets.difference_update((client, server))

    def _requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(65536):
                self._flowing.wait()
                if (marker := self._doomed) and marker in data:
                    self._doomed = None
                    doomed.set()
                server.sendall(data)
        _shut(client, server)

    def _replies(self, server, client, doomed):
        with suppress(OSError):
            while data := server.recv(2**18):
                self._flowing.wait()
                if doomed.is_set():
                    self.replies_lost += 1
                    break
                client.sendall(data)
        _shut(client, server)


def _shut(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
