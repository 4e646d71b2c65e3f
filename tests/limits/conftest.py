import resource

import pytest

from tests.support.daemon import FreshDaemon

SMALL_LIMITS = """
[limits]
stalled_upload_seconds = 1
idle_connection_seconds = 1
slow_reader_seconds = 0.3
uploads_in_flight = 2
open_streams = 2
"""
MEMORY_CAP = 1280 * 2**20


@pytest.fixture(scope="session")
def capped_daemon(tmp_path_factory):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can cap another process's memory")
    daemon = FreshDaemon(tmp_path_factory.mktemp("capped"), config=SMALL_LIMITS).start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    daemon.http.headers["Connection"] = "close"
    yield daemon
    daemon.stop()


@pytest.fixture
def capped(capped_daemon):
    """A daemon with short waits and a cap on memory, which must come through well."""
    capped_daemon.log.write_text("")
    yield capped_daemon
    assert capped_daemon.get("/readyz") == {"status": "ok"}
    assert "Traceback" not in capped_daemon.log.read_text()
