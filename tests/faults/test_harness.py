import json
import subprocess
import sys
from pathlib import Path

from tests.support.programs import require

# The run must have done each of these, or its silence would prove nothing.
DONE = [
    "full disks",
    "prunes",
    "rebuilds",
    "writes acknowledged",
    "cloud writes among them",
    "uploads acknowledged",
    "rollbacks acknowledged",
    "versions read back",
    "alerts that had a secret to hide",
    "replies that had a secret to hide",
]
ON_POSTGRES = ["restarts of PostgreSQL", "promotions", "acknowledged writes among them", "rewinds recorded"]


def test_a_short_run_loses_nothing(engine):
    require("prlimit")  # It fills the disk where no tmpfs can be mounted.
    if engine == "postgres":
        require("initdb")
    kills, promotions = {"sqlite": ("4", "0"), "postgres": ("8", "1")}[engine]
    options = ["--database", engine, "--kills", kills, "--promotions", promotions, "--seed", "1", "--json"]
    command = [sys.executable, "-m", "tests.faults", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["kills"] == int(kills)
    assert [name for name in DONE + (ON_POSTGRES if engine == "postgres" else []) if not report.get(name)] == []
