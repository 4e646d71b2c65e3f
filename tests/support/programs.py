"""Real programs that tests drive."""

import os
import shutil
from pathlib import Path

import pytest


def find(name):
    """Debian keeps PostgreSQL's server programs off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[4]))
    return shutil.which(name) or (str(debian[-1]) if debian else None)


def require(name):
    return find(name) or missing(f"{name} is not installed")


def missing(reason):
    """CI installs all that the tests need, so there a skip would hide a broken step."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
