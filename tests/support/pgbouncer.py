"""A real PgBouncer on loopback, before a cluster of the tests' own."""

import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.daemon import eventually
from tests.support.postgres import free_port
from tests.support.programs import require


@contextmanager
def pgbouncer(cluster, **settings):
    """Yields the URL of a new database behind it."""
    program, port = require("pgbouncer"), free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    lines = ["[databases]", f"* = host=127.0.0.1 port={cluster.port} user=driftlog", "[pgbouncer]"]
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        file.write("\n".join([*lines, *(f"{name} = {value}" for name, value in settings.items()), ""]))
        file.flush()
        Path(file.name).chmod(0o644)
        # It refuses to run as root.
        with subprocess.Popen([program, "-q", file.name], user="nobody" if os.geteuid() == 0 else None) as process:
            try:
                eventually(lambda: _listens(port))
                yield cluster.new_database().replace(f":{cluster.port}/", f":{port}/")
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
