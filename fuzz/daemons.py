"""A daemon of the fuzzer's own on loopback, whose log must end without a fault."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.postgres import Cluster


@contextmanager
def own_daemon(engine):
    with ExitStack() as cleanup:
        database = None
        if engine == "postgres":
            cluster = Cluster()
            cleanup.callback(cluster.remove)
            database = cluster.new_database()
        daemon = Daemon(Path(tempfile.mkdtemp(prefix=f"driftlog-fuzz-{engine}-")), database)
        cleanup.callback(daemon.stop)
        yield daemon.start()
    if "Traceback" in daemon.log.read_text():
        raise SystemExit(f"{daemon.log} has a fault")
