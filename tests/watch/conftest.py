import pytest

from tests.support.daemon import Daemon
from tests.support.programs import require
from tests.support.terraform import Workspace
from tests.watch.support import Watching


@pytest.fixture
def watching(tmp_path, stack):
    """With a private daemon that is not started yet."""
    daemon = Daemon(tmp_path / "daemon", config="")
    yield Watching(Workspace(tmp_path, require("terraform"), daemon, stack))
    daemon.stop()


@pytest.fixture
def remote(daemon, tmp_path, stack):
    """With the shared daemon, which watches nothing itself."""
    return Watching(Workspace(tmp_path, require("terraform"), daemon, stack))
