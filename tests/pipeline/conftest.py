import pytest

from tests.support.programs import require
from tests.support.terraform import Workspace


@pytest.fixture
def terraform(tmp_path, daemon, stack):
    """A workspace for behaviour that does not depend on the tool. `workspace` runs both."""
    return Workspace(tmp_path, require("terraform"), daemon, stack)


@pytest.fixture
def workspace(tmp_path, tool, daemon, stack):
    return Workspace(tmp_path, tool, daemon, stack)


@pytest.fixture
def tofu(tmp_path, daemon, stack):
    return Workspace(tmp_path, require("tofu"), daemon, stack)
