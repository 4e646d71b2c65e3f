"""A PostgreSQL cluster of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.programs import require


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, *, durable=False, parent=None, standby_of=None):
        """`standby_of` is the port from which it is copied, and then streams."""
        self._programs = Path(require("initdb")).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="driftlog-pg-", dir=parent))
        self.port = free_port()
        self._options = (
            f"-p {self.port} -k '' -h 127.0.0.1 -c max_connections=300 -c fsync={'on' if durable else 'off'}"
        )
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        if standby_of:
            source = f"postgresql://driftlog@127.0.0.1:{standby_of}"
            self._run("pg_basebackup", "-D", "data", "-d", source, "-R", "-c", "fast", "--no-sync", "--no-manifest")
        else:
            self._run("initdb", "-D", "data", "-U", "driftlog", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", self._options, "start")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "-D", "data", "-m", mode, "-w", "stop")

    def promote(self):
        self._run("pg_ctl", "-D", "data", "-w", "promote")

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, name="postgres"):
        return f"postgresql://driftlog@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
