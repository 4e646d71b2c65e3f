"""python -m tests.faults --database sqlite|postgres --kills 200 --promotions 0 --seed 1"""

import argparse
import json
import pickle
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.checks import violations
from tests.faults.clients import CLOUD_STACK
from tests.faults.harness import Harness
from tests.faults.timelines import Timelines, write_key, writes_of
from tests.support.forking import preload


def main():
    parser = argparse.ArgumentParser(description="Use the store while it is killed, cut off and starved; check it.")
    parser.add_argument("--database", choices=("sqlite", "postgres"), required=True)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--promotions", type=int, default=0, help="failovers to a standby that lags (PostgreSQL)")
    parser.add_argument("--seed", type=int, default=1, help="fixes the series of faults, though not their timing")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a Markdown table")
    options = parser.parse_args()
    if options.promotions and options.database != "postgres":
        parser.error("--promotions needs --database postgres")
    preload("tests.faults.preloaded")
    logs, started = Path(tempfile.mkdtemp(prefix="driftlog-faults-")), time.monotonic()
    print(f"The daemons' logs and the history stay in {logs} if the run fails.", file=sys.stderr)
    with Harness(options.database, options.seed, logs) as harness:
        history = harness.run(options.kills, options.promotions, lambda text: print(text, file=sys.stderr))
    found = violations(history)
    figures = dict(sorted(harness.faults.items())) | _figures(history)
    figures |= {"disk": "tmpfs" if harness.disk.is_tmpfs else "file size limit"}
    figures |= {"seconds": round(time.monotonic() - started)}
    print(json.dumps(figures | {"violations": found}) if options.json else _table(options.database, figures, found))
    if found:
        (logs / "history.pickle").write_bytes(pickle.dumps(history))
    else:
        shutil.rmtree(logs)
    return 1 if found else 0


def _figures(history):
    kinds, final = Counter(it["type"] for it in history.events), Timelines(history).final
    writes = [write_key(hold, step) for hold in history.holds for step in writes_of(hold)]
    failovers = {
        "events that the standbys never got": sum(len(it.lost) for it in history.failovers),
        "acknowledged writes among them": sum(key not in final.writes for key in writes),
        "rewinds recorded": kinds["log.rewound"],
    }
    return (failovers if history.failovers else {}) | {
        "locks acknowledged": len(history.holds),
        "writes acknowledged": len(writes),
        "cloud writes among them": sum(len(writes_of(it)) for it in history.holds if it.stack == CLOUD_STACK),
        "uploads acknowledged": len(history.uploads),
        "rollbacks acknowledged": len(history.rollbacks),
        "reads under a lock": history.count("read"),
        "events": len(history.events),
        "versions read back": sum(body is not None for body in history.versions.values()),
        "versions pruned": len(final.pruned),
        "drift events": sum(count for kind, count in kinds.items() if kind.startswith("drift.")),
        "alerts received": len(history.alerts),
        "alerts that had a secret to hide": history.copies_seen["alert"],
        "replies that had a secret to hide": history.copies_seen.total() - history.copies_seen["alert"],
        "replies of 503": history.statuses.count(503),
    }


def _table(database, figures, found):
    rows = [f"| {name} | {f'{value:,}' if isinstance(value, int) else value} |" for name, value in figures.items()]
    last = f"| **lost, doubled, shown or otherwise wrong** | **{len(found)}** |"
    return "\n".join([f"| | {database} |", "|---|---|", *rows, last, "", *found]).rstrip()


if __name__ == "__main__":
    sys.exit(main())
