"""Real programs that tests drive."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

OLDEST_SUPPORTED = {"terraform": (1, 5), "tofu": (1, 9)}


def find(name):
    """Debian keeps PostgreSQL's server programs off PATH, and PgBouncer off that of all but root."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[4]))
    return shutil.which(name) or (str(debian[-1]) if debian else shutil.which(name, path="/usr/sbin"))


def require(name):
    path = find(name) or missing(f"{name} is not installed")
    if name in OLDEST_SUPPORTED and not is_at_least(path, **OLDEST_SUPPORTED):
        missing(f"{path} is older than {_dotted(OLDEST_SUPPORTED[name])}, the oldest release that is supported")
    return path


def is_at_least(tool, **releases):
    """`releases` gives the minor release of each tool, as in `terraform=(1, 10), tofu=(1, 11)`."""
    return _release(tool) >= releases[Path(tool).name]


def skip_before(tool, feature, **releases):
    if not is_at_least(tool, **releases):
        pytest.skip(f"{Path(tool).name} {_dotted(_release(tool))} has no {feature}")


def missing(reason):
    """CI installs all that the tests need, so there a skip would hide a broken step."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def _release(tool):
    env = os.environ | {"CHECKPOINT_DISABLE": "1"}
    said = subprocess.run([tool, "version"], env=env, capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"^(?:Terraform|OpenTofu) v(\d+)\.(\d+)", said, re.MULTILINE).groups()))


def _dotted(release):
    return ".".join(map(str, release))
