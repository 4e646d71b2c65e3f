import subprocess

import pytest

from store.log.keys import new_key
from tests.support.daemon import DRIFTLOG, Daemon
from tests.support.files import Stack, state

ONE, TWO = (state(serial, {"a": {"pin": "1234"}, f"n{serial}": {}}, sensitive=["pin"]) for serial in (1, 2))


def refusal_to_start(daemon, key):
    command = [*DRIFTLOG, "serve", *daemon.location, "--listen", "127.0.0.1:0"]
    done = subprocess.run(command, env={"DRIFTLOG_KEY": key}, capture_output=True, text=True, timeout=100)
    assert done.returncode == 1
    return done.stderr


def test_a_key_rotates_while_serving_and_the_old_one_then_stops_the_start(start_daemon):
    daemon, new = start_daemon(), new_key()
    wire, old = Stack(daemon, "a"), daemon.key
    wire.run(ONE)
    fingerprint = wire.get("resources")[0]["attributes"]["pin"]
    daemon.cli("rotate-key", *daemon.location, env={"DRIFTLOG_KEY": f"{new},{old}"})
    wire.run(TWO)
    daemon.stop()

    assert "not the key that the data was encrypted with" in refusal_to_start(daemon, old)
    assert "DRIFTLOG_KEY is not set" in refusal_to_start(daemon, "")
    daemon.key = new
    daemon.start()
    assert (wire.read().content, wire.get("resources")[0]["attributes"]["pin"]) == (TWO, fingerprint)


@pytest.mark.sqlite_only
def test_a_daemons_own_key_and_token_are_private_and_the_key_rotates_in_its_file(start_daemon, tmp_path):
    daemon = start_daemon(env={"DRIFTLOG_KEY": "", "DRIFTLOG_ADMIN_TOKEN": ""})
    daemon.http = daemon.client((daemon.data / "admin.token").read_text().strip())
    Stack(daemon, "a").run(ONE)
    assert '"a"' in daemon.cli("status", "--json", env={"DRIFTLOG_TOKEN": ""}).stdout
    old = (daemon.data / "encryption.key").read_text()
    daemon.cli("rotate-key", *daemon.location, env={"DRIFTLOG_KEY": ""})
    assert [path.read_text() for path in daemon.data.glob("*.old")] == [old]
    assert old.strip() not in (daemon.data / "encryption.key").read_text()
    assert [path.name for path in (daemon.data, *daemon.data.iterdir()) if path.stat().st_mode & 0o077] == []
    daemon.stop()
    assert daemon.start().http.get("/state/a").content == ONE


def test_a_key_of_the_wrong_form_is_named(tmp_path):
    assert "32 bytes in base64" in refusal_to_start(Daemon(tmp_path), "short")
