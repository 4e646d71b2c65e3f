import shutil
import sys
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.terraform import Workspace


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def job(tmp_path, daemon, stack):
    """A workspace whose shell has `driftlog` and `terraform`, as a CI job's does."""
    workspace = Workspace(tmp_path, require("terraform"), daemon, stack)
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "driftlog").symlink_to(shutil.which("driftlog", path=Path(sys.executable).parent))
    workspace.env["PATH"] = f"{programs}:{workspace.env['PATH']}"
    return workspace
