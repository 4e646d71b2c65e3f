"""Every test that takes a daemon or a store runs on both databases, unless it is marked `sqlite_only`."""

import itertools
import os
import uuid

import pytest
from hypothesis import settings

from store.service.maintenance.opening import Location, open_store
from store.settings import Settings
from tests.support.daemon import Daemon
from tests.support.files import Stack
from tests.support.postgres import Cluster
from tests.support.programs import require
from tests.support.receiver import Receiver

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

KEY = "dGVzdC1rZXktdGVzdC1rZXktdGVzdC1rZXktdGVzdCE="


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: nothing in it depends on the database")
    config.addinivalue_line("markers", "postgres_only: it is about PostgreSQL")


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        only = [name for name in ("sqlite", "postgres") if metafunc.definition.get_closest_marker(f"{name}_only")]
        metafunc.parametrize("engine", only or ["sqlite", "postgres"])


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Nothing of the machine's own settings, home folder or CI reaches a test."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("DRIFTLOG_", "TF_", "ACTIONS_", "GITHUB_", "GITLAB_", "CI_")) or name.lower().endswith(
                "_proxy"
            ):
                patch.delenv(name)
        for name in ("XDG_STATE_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(home))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Hundreds of processes would each compile the package.
        patch.setenv("CHECKPOINT_DISABLE", "1")
        yield


@pytest.fixture(scope="session")
def cluster():
    cluster = Cluster()
    yield cluster
    cluster.remove()


@pytest.fixture
def new_database(request, engine):
    """Makes an empty database's URL, which for SQLite is None."""
    return request.getfixturevalue("cluster").new_database if engine == "postgres" else lambda: None


@pytest.fixture(scope="session")
def shared_daemons():
    daemons = {}
    yield daemons
    for daemon in daemons.values():
        daemon.stop()


@pytest.fixture
def daemon(engine, new_database, shared_daemons, tmp_path_factory):
    """Shared between tests, each of which keeps to its own `stack`."""
    if engine not in shared_daemons:
        shared_daemons[engine] = Daemon(tmp_path_factory.mktemp("daemon"), new_database()).start()
    shared = shared_daemons[engine]
    yield shared
    for webhook in shared.get("/v1/webhooks")["webhooks"]:
        shared.http.delete(f"/v1/webhooks/{webhook['id']}")
    faults = shared.log.read_text()
    shared.log.write_text("")
    assert "Traceback" not in faults, faults


@pytest.fixture
def start_daemon(new_database, tmp_path):
    """Starts a private daemon. With `beside`, it is a replica of that one."""
    started, numbers = [], itertools.count()

    def start(config=None, *, beside=None, wait=True, **options):
        folder = tmp_path / f"daemon-{next(numbers)}"
        if beside:
            database = beside.database or f"sqlite:///{beside.data / 'driftlog.db'}"
            options = {"key": beside.key, "token": beside.token} | options
        else:
            database = new_database()
        started.append(Daemon(folder, database, config=config, **options))
        return started[-1].start(wait=wait)

    yield start
    for daemon in started:
        daemon.stop()


@pytest.fixture
def store(new_database, tmp_path):
    """The service layer in this process, on an empty database."""
    opened = open_store(
        Location.of(Settings(data=str(tmp_path / "store"), database=new_database())), {"DRIFTLOG_KEY": KEY}
    )
    yield opened
    opened.close()


@pytest.fixture
def stack():
    return f"test/{uuid.uuid4().hex[:12]}"


@pytest.fixture
def wire(daemon, stack):
    return Stack(daemon, stack)


@pytest.fixture
def receiver():
    receiver = Receiver()
    yield receiver
    receiver.close()


@pytest.fixture(params=["terraform", "tofu"])
def tool(request):
    return require(request.param)
