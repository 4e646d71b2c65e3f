"""What each release wrote still opens, and what programs were written against is still there."""

import gzip
import json
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from store.log.database import Database
from store.log.migrate import alembic_config
from tests.compatibility.snapshot import KEY, RELEASES, own_states, surface
from tests.support.daemon import Daemon

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
SCHEMAS = {"0.1": "0001", "0.2": "0002", "0.3": "0002"}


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
        # Signing in needs the table that migration 0002 adds.
        browser = daemon.client(None)
        assert browser.post("/ui/sign-in", data={"token": daemon.token}, follow_redirects=True).url.path == "/ui/"
        daemon.cli("verify", *daemon.location)
    finally:
        daemon.stop()


def schema_revision(url):
    with closing(Database(url)) as database, database.read() as connection:
        return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def copy_database(source_url, target_url):
    """A release's fixture is a SQLite file, so PostgreSQL gets its rows under the schema of that release."""
    config, tables = alembic_config(), sa.MetaData()
    with (
        closing(Database(source_url)) as source,
        closing(Database(target_url)) as target,
        source.read() as reading,
        target.write() as writing,
    ):
        config.attributes["connection"] = writing
        command.upgrade(config, schema_revision(source_url))
        tables.reflect(writing)
        for table in tables.sorted_tables:
            # The migration itself writes a first row, such as the log's head.
            if writing.execute(table.select()).first():
                writing.execute(table.delete())
            if rows := reading.execute(table.select()).mappings().all():
                writing.execute(table.insert(), [dict(row) for row in rows])


def test_its_database_is_migrated_and_serves_what_it_did(release, tmp_path, new_database):
    daemon = Daemon(tmp_path, new_database(), key=KEY)
    daemon.data.mkdir()
    file = (tmp_path if daemon.database else daemon.data) / "driftlog.db"
    file.write_bytes(gzip.decompress((release / "driftlog.db.gz").read_bytes()))
    url = daemon.database or f"sqlite:///{file}"
    if daemon.database:
        copy_database(f"sqlite:///{file}", url)
    assert schema_revision(url) == SCHEMAS[release.name]

    assert_serves(daemon, release)

    assert schema_revision(url) == ScriptDirectory.from_config(alembic_config()).get_current_head()


@pytest.mark.postgres_only
def test_its_archive_imports(release, tmp_path, new_database):
    daemon = Daemon(tmp_path, new_database(), key=KEY)
    daemon.cli("import", release / "archive.driftlog", *daemon.location)
    assert_serves(daemon, release)


@pytest.mark.sqlite_only
def test_its_routes_fields_settings_commands_and_flags_remain(release, daemon):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface(daemon)) == set()
