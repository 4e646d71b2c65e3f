import uuid

import pytest

from tests.cloud.support import start_over_tls


@pytest.fixture(scope="session")
def tls_daemons():
    daemons = {}
    yield daemons
    for daemon in daemons.values():
        daemon.stop()


@pytest.fixture
def host(engine, new_database, tls_daemons, tmp_path_factory):
    """The tools speak only HTTPS to a `cloud` block's host. It has a path prefix, which discovery must pass on."""
    if engine not in tls_daemons:
        tls_daemons[engine] = start_over_tls(tmp_path_factory.mktemp("host"), new_database())
    yield tls_daemons[engine]
    assert "Traceback" not in tls_daemons[engine].log.read_text()


@pytest.fixture
def organization():
    return f"acme-{uuid.uuid4().hex[:8]}"
