import re
import subprocess

import pytest

from tests.support.daemon import DRIFTLOG
from tests.support.programs import require


@pytest.mark.parametrize("story", ["live", "recorded runs"])
def test_the_demo_shows_the_whole_job_and_leaves_nothing(tmp_path, story):
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    if story == "live":
        env["DRIFTLOG_TERRAFORM"] = str(require("terraform"))
    done = subprocess.run([*DRIFTLOG, "demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert story in done.stdout.splitlines()[0]
    for text in ("demo/web: not-converged", "demo/web: converged", "apply.recorded", "ATTRIBUTES"):
        assert text in done.stdout
    ending = done.stdout.partition("$ driftlog fix --write")[2]
    assert re.search(r'^-    deployed_at = timestamp\(\)\n\+    deployed_at = "20[\w:-]+Z"$', ending, re.MULTILINE)
    assert "a plan proved the fix of 1 of 1 finding" in ending
    assert done.stdout.count("signature is verified") == 2
    assert list(tmp_path.glob("driftlog*")) == []
