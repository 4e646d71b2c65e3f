"""What each release wrote still opens, and what programs were written against is still there."""

import gzip
import json

import pytest

from tests.compatibility.snapshot import KEY, RELEASES, own_states, surface
from tests.support.daemon import Daemon

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def cut_to(new, old):
    """Later releases may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [cut_to(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_serves(daemon, release):
    recorded = json.loads(gzip.decompress((release / "replies.json.gz").read_bytes()))
    try:
        daemon.start()
        assert daemon.client(recorded["token"]).get("/state/own").content == own_states()[-1]
        assert cut_to(daemon.events("*")[: len(recorded["events"])], recorded["events"]) == recorded["events"]
        for path, reply in recorded["replies"].items():
            assert cut_to(daemon.http.get(path).json(), reply) == reply, path
        daemon.cli("verify", *daemon.location)
    finally:
        daemon.stop()


def test_its_database_opens(release, tmp_path):
    daemon = Daemon(tmp_path, key=KEY)
    daemon.data.mkdir()
    (daemon.data / "driftlog.db").write_bytes(gzip.decompress((release / "driftlog.db.gz").read_bytes()))
    assert_serves(daemon, release)


@pytest.mark.postgres_only
def test_its_archive_imports(release, tmp_path, new_database):
    daemon = Daemon(tmp_path, new_database(), key=KEY)
    daemon.cli("import", release / "archive.driftlog", *daemon.location)
    assert_serves(daemon, release)


@pytest.mark.sqlite_only
def test_its_routes_fields_settings_commands_and_flags_remain(release, daemon):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface(daemon)) == set()
