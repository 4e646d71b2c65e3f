"""What the demo runs against: a daemon and a webhook receiver, both on loopback."""

import contextlib
import queue
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, Self

from standardwebhooks.webhooks import Webhook

from store.errors import SetupError, UnavailableError
from store.pipeline.uploads.client import Client

PATIENCE_SECONDS = 60


@contextlib.contextmanager
def temporary_daemon(folder: Path, env: Mapping[str, str]) -> Iterator[Client]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    token, log = secrets.token_urlsafe(32), folder / "daemon.log"
    command = [sys.executable, "-m", "store.cli", "serve", "--data", str(folder / "data"), "--listen", address]
    with log.open("wb") as output:
        env = {**env, "DRIFTLOG_ADMIN_TOKEN": token}
        daemon = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        with Client(f"http://{address}", token) as client:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _is_ready(client):
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise SetupError(f"The demo's daemon did not start: {log.read_text(errors='replace')[-500:]}")
            yield client
    finally:
        daemon.terminate()
        daemon.wait()


def _is_ready(client: Client) -> bool:
    try:
        return client.request("GET", "/readyz").is_success  # It waits between its attempts.
    except UnavailableError:
        return False


class Receiver:
    def __init__(self) -> None:
        messages: queue.Queue[tuple[bytes, dict[str, str]]] = queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.send_response(204)
                self.end_headers()
                messages.put((body, {name.lower(): value for name, value in self.headers.items()}))

            def log_message(self, format: str, *args: Any) -> None:
                """The demo prints what arrives by itself."""

        self._messages = messages
        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def verified(self, secret: str, alert: str) -> tuple[dict[str, Any], str]:
        """Wait for a message of this type, and return it with its signature."""
        while True:
            try:
                body, headers = self._messages.get(timeout=PATIENCE_SECONDS)
            except queue.Empty:
                raise UnavailableError(f"The {alert} webhook did not arrive.") from None
            message = Webhook(secret).verify(body, headers)
            if message["type"] == alert:
                return message, headers["webhook-signature"]
