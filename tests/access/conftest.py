import pytest

from tests.access.support import AUDIENCE, Issuer
from tests.support.daemon import Daemon

CONFIG = """
path_prefix = "/tools/driftlog/"
trusted_proxies = ["127.0.0.1"]

[[oidc]]
issuer = "{issuer}"
audience = "{audience}"

[[oidc.rules]]
claims = {{ repository_owner = "acme", ref = "refs/heads/main" }}
scopes = ["read", "record", "state:read", "state:write"]
stacks = ["{{repository}}/*"]

[[oidc.rules]]
claims = {{ repository = "acme/*" }}
scopes = ["read"]
stacks = ["*"]
"""


@pytest.fixture(scope="session")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="session")
def guarded(issuer, tmp_path_factory):
    """A daemon that knows the issuer, has a path prefix, and believes X-Forwarded-For."""
    daemon = Daemon(tmp_path_factory.mktemp("guarded"), config=CONFIG.format(issuer=issuer.url, audience=AUDIENCE))
    yield daemon.start()
    daemon.stop()
    assert "Traceback" not in daemon.log.read_text()
