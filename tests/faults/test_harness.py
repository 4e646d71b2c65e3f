import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.history import History, Hold, violations
from tests.support.programs import require


def test_a_short_run_loses_nothing(engine):
    require("prlimit")  # It fills the disk where no tmpfs can be mounted.
    if engine == "postgres":
        require("initdb")
    kills = {"sqlite": "4", "postgres": "8"}[engine]
    command = [sys.executable, "-m", "tests.faults", "--database", engine, "--kills", kills, "--seed", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["faults"]["kills"] == int(kills)
    assert report["faults"]["full disks"] and report["writes"] and report["uploads"]
    assert engine == "sqlite" or report["faults"]["restarts of PostgreSQL"]


def sound_history():
    told = [
        ("lock.acquired", {"id": "a"}),
        ("state.written", {"lock": "a"}),
        ("lock.released", {"id": "a"}),
        ("lock.acquired", {"id": "b"}),
        ("state.written", {"lock": "b"}),
        ("plan.recorded", {"run": "r"}),
    ]
    events = [
        {"position": position, "id": str(position), "stack": "s", "type": kind, "data": data}
        for position, (kind, data) in enumerate(told, 1)
    ]
    holds = [
        Hold("s", "a", 0, 1, [("read", None), ("write", b"1")]),
        Hold("s", "b", 2, 3, [("read", b"1"), ("write", b"2")]),
    ]
    return History(holds, ["r"], events[:4], [200, 423, 503], events=events, versions={"s": [b"1", b"2"]})


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda it: it.versions["s"].pop(), "writes are lost"),
        (lambda it: it.versions.update(s=[b"1", b"2\n"]), "writes are lost"),
        (lambda it: it.versions["s"].append(b"1"), "once each and in order"),
        (lambda it: it.holds[1].steps.append(("read", b"1")), "did not see the last"),
        (lambda it: setattr(it.holds[0], "end", 2.5), "two clients held the lock"),
        (lambda it: it.events[2].update(type="plan.observed"), "grants a lock that is held"),
        (lambda it: it.events[2].update(data={"id": "b"}), "releases a lock that is not held"),
        (lambda it: it.events[4].update(data={"lock": "a"}), "outside its lock"),
        (lambda it: it.events.pop(), "there 0 times"),
        (lambda it: it.events.append(it.events[-1] | {"position": 7}), "there 2 times"),
        (lambda it: it.events[-1].update(position=7), "has a gap"),
        (lambda it: it.followed.pop(1), "followed differs"),
        (lambda it: it.statuses.append(500), "was a 500"),
        (lambda it: setattr(it, "verify_failure", "exit 1"), "verify failed"),
    ],
)
def test_the_checker_notices(damage, complaint):
    history = sound_history()
    assert violations(history) == []
    damage(history)
    [found] = violations(history)
    assert complaint in found
