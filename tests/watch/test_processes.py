"""What a check's processes get, and that none outlives it. The tool is a script that hangs."""

import sys

import pytest

from tests.support.files import Stack
from tests.watch.support import conditions, is_alive, script

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]


@pytest.fixture
def hanging(watching):
    """Deaf to signals, with a helper in a session of its own."""
    root = watching.root
    body = f"""trap '' INT TERM
env > {root}/env
(setsid sleep 300 & echo $! > {root}/pids.new)
echo $$ $PPID >> {root}/pids.new; mv {root}/pids.new {root}/pids
exec sleep 300"""
    return script(root / "hanging", body)


def started(watching):
    watching.wait((watching.root / "pids").exists)
    return (watching.root / "pids").read_text().split()


@pytest.mark.parametrize("end", ["stop", "kill", "apply"])
def test_no_process_outlives_a_check(watching, hanging, end):
    watching.start(watching.entry(interval="1h", tool=hanging))
    pids = started(watching)
    assert all(map(is_alive, pids))

    if end == "apply":
        assert Stack(watching.daemon, watching.stack).lock("real-run").status_code == 200
    else:
        getattr(watching.daemon, end)()

    watching.wait(lambda: not any(map(is_alive, pids)))
    if end == "apply":
        watching.wait(lambda: not watching.daemon.get("/v1/watches")["watches"][0]["running"])
        assert watching.daemon.get("/v1/watches")["watches"][0]["failures"] == 0


def test_a_check_gets_only_what_is_listed_and_runs_out_of_time(watching, monkeypatch):
    root = watching.root
    tool = script(root / "slow", f"env > {root}/env\n(setsid sleep 300 & echo $! >> {root}/pids)\nexec sleep 300")
    given = {"PGPASSWORD": "pg", "P_WANTED": "yes", "P_COPY": watching.daemon.token, "UNLISTED": "no"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    watching.start(watching.entry(interval="1h", tool=tool, timeout=2, pass_env=["P*", "D*"], env={"LITERAL": "1"}))

    watching.wait(lambda: conditions(watching.daemon, watching.stack) == ["check.failed"])

    assert "ran out of time" in watching.daemon.events(watching.stack, "check.failed")[0]["data"]["reason"]
    assert not any(map(is_alive, started(watching)))
    env = (root / "env").read_text()
    assert {"P_WANTED=yes", "LITERAL=1"} <= set(env.splitlines())
    for hidden in ("PGPASSWORD", "UNLISTED", "DRIFTLOG_", watching.daemon.token, watching.daemon.key):
        assert hidden not in env
