"""python -m tests.faults --database sqlite|postgres --kills 200 --seed 1"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.harness import Harness
from tests.faults.history import violations


def main():
    parser = argparse.ArgumentParser(description="Use the store while it is killed, cut off and starved; check it.")
    parser.add_argument("--database", choices=("sqlite", "postgres"), required=True)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="fixes the series of faults, though not their timing")
    options = parser.parse_args()
    logs, started = Path(tempfile.mkdtemp(prefix="driftlog-faults-")), time.monotonic()
    print(f"The daemons' logs stay in {logs} if the run fails.", file=sys.stderr)
    with Harness(options.database, options.seed, logs) as harness:
        history = harness.run(options.kills, lambda kills: print(f"{kills} kills", file=sys.stderr))
    found = violations(history)
    report = {
        "faults": harness.faults,
        "disk": "tmpfs" if harness.disk.is_tmpfs else "file size limit",
        "locks": len(history.holds),
        "writes": history.count("write"),
        "reads": history.count("read"),
        "uploads": len(history.uploads),
        "events": len(history.events),
        "statuses": Counter(history.statuses),
        "seconds": round(time.monotonic() - started),
        "violations": found,
    }
    print(json.dumps(report, indent=2))
    if not found:
        shutil.rmtree(logs)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
