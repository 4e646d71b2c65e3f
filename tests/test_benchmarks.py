"""The suite runs no benchmark, so it checks that a change has not broken their imports."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


# `benchmarks.peers` needs packages that the tests do not install.
@pytest.mark.parametrize("module", ["growth.history", "growth.resources", "growth.rules", "scan.__main__", "storage"])
def test_it_imports(module):
    done = subprocess.run(
        [sys.executable, "-c", f"import benchmarks.{module}"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
