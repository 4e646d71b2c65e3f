"""The real daemon, as a process of its own."""

import base64
import os
import secrets
import subprocess
import sys
import time

import httpx

from tests.support.forking import Forked, run_driftlog
from tests.support.postgres import free_port

DRIFTLOG = [sys.executable, "-m", "store.cli"]


def eventually(check, seconds=30):
    """Wait for what a background task will do. The deadline is only there to end a test that is failing."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Daemon:
    def __init__(self, folder, database=None, *, config=None, key=None, token=None, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.database, self.data = folder, database, folder / "data"
        self.log = folder / "daemon.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = token or secrets.token_urlsafe(24)
        self.key = key or base64.b64encode(os.urandom(32)).decode()
        self.env = {"DRIFTLOG_URL": self.url, "DRIFTLOG_TOKEN": self.token}
        self.location = ["--data", str(self.data), *(["--database", database] if database else [])]
        self._options, self._extra_env = [], env or {}
        if config is not None:
            (folder / "driftlog.toml").write_text(config)
            self._options = ["--config", str(folder / "driftlog.toml")]
        self.http = self.client(self.token)
        self.process = None

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def start(self, *, wait=True):
        arguments = ["serve", *self.location, "--listen", f"127.0.0.1:{self.port}", *self._options]
        env = os.environ | {"DRIFTLOG_ADMIN_TOKEN": self.token, "DRIFTLOG_KEY": self.key} | self._extra_env
        self.log.touch()
        self.process = self._spawn(arguments, env)
        if wait:
            self.wait_until_ready()
        return self

    def _spawn(self, arguments, env):
        return Forked(arguments, env, (os.devnull, self.log, self.log))

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self.http.get("/readyz").status_code == 200
            except httpx.TransportError:
                return False

        eventually(is_ready, 90)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *arguments, check=True, **options):
        """Run a `driftlog` command that talks to this daemon or opens its database."""
        env = os.environ | self.env | {"DRIFTLOG_KEY": self.key, "COLUMNS": "200"} | options.pop("env", {})
        done = run_driftlog(arguments, env, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def get(self, path, **query):
        reply = self.http.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, path, content=None, *, json=None, **query):
        reply = self.http.post(path, content=content, json=json, params=query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def events(self, stack, glob="*"):
        return self.get("/v1/events", stack=stack, type=glob, limit=10_000)["events"]

    def findings(self, stack, **query):
        return self.get("/v1/findings", stack=stack, **query)["findings"]

    def new_token(self, *scopes, stacks=("*",), name="ci"):
        return self.post("/v1/tokens", json={"name": name, "scopes": scopes, "stacks": stacks})["token"]


class FreshDaemon(Daemon):
    """In an interpreter of its own, for where its start or its memory is what counts."""

    def _spawn(self, arguments, env):
        with self.log.open("ab") as log:
            return subprocess.Popen([*DRIFTLOG, *arguments], env=env, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
