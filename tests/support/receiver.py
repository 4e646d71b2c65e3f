"""A webhook receiver on loopback."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.daemon import eventually


@dataclass
class Message:
    body: bytes
    headers: dict

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`answer(message)` gives a status, or a status and headers. `messages` holds what was answered with a 2xx."""

    def __init__(self):
        self.messages, self.attempts, self.says = [], [], b""
        self.answer = lambda message: 204
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                message = Message(body, {name.lower(): value for name, value in self.headers.items()})
                receiver.attempts.append(message)
                answer = receiver.answer(message)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if 200 <= status < 300:
                    receiver.messages.append(message)
                self.send_response(status)
                for name, value in {"Content-Length": str(len(receiver.says)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(receiver.says)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def wait(self, count, seconds=30):
        eventually(lambda: len(self.messages) >= count, seconds)
        return self.messages

    def close(self):
        self._server.shutdown()
        self._server.server_close()
