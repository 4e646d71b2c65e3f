"""A large state is also kept whole. That copy is only a cache, and never outlives its version."""

import random
from contextlib import closing

import pytest
import sqlalchemy as sa

from store.log.database import Database
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.maintenance.prune import Policy, prune
from store.service.states import backend
from store.service.store import Store
from store.service.stored.packs import MIN_RESOURCES, write_packs
from tests.support.files import state

THINGS = {f"n{number}": {"note": "a plain text"} for number in range(MIN_RESOURCES)}
FIRST, SECOND = state(1, THINGS), state(2, THINGS | {"n1": {"note": "edited"}})


@pytest.fixture
def packed(store):
    backend.write_state(store, DAEMON, "app", FIRST, None)
    write_packs(store)
    return store


def cold_read(store):
    """Returns what a daemon that has just started reads, and whether it had to piece that together."""
    with closing(Store(Database(store.database.url.render_as_string(hide_password=False)), store.keys)) as other:
        return backend.read_state(other, "app"), "app" in other.to_pack


def packs(store):
    with store.database.read() as connection:
        return connection.scalars(sa.select(LIVE.packs.c.sealed)).all()


def test_another_daemon_reads_it_whole_and_it_is_encrypted(packed):
    assert cold_read(packed) == (FIRST, False)
    [sealed] = packs(packed)
    assert b"\x28\xb5\x2f\xfd" not in sealed[:64] and b"a plain text" not in sealed


def test_one_of_an_older_version_is_not_read(packed):
    backend.write_state(packed, DAEMON, "app", SECOND, None)
    assert cold_read(packed) == (SECOND, True)
    write_packs(packed)
    assert cold_read(packed) == (SECOND, False) and len(packs(packed)) == 1


@pytest.mark.parametrize(
    "harm", [LIVE.packs.delete(), LIVE.packs.update().values(sealed=b"damaged" * 20)], ids=["lost", "damaged"]
)
def test_losing_it_only_makes_a_read_slower(packed, harm):
    with packed.database.write() as connection:
        connection.execute(harm)
    assert cold_read(packed) == (FIRST, True)


def test_a_prune_erases_it_with_its_version(packed):
    backend.write_state(packed, DAEMON, "app", SECOND, None)
    assert [it.versions for it in prune(packed, DAEMON, "app", Policy(keep=1))] == [1]
    assert packs(packed) == [] and cold_read(packed)[0] == SECOND


@pytest.mark.postgres_only
def test_a_replaced_one_gives_its_room_to_the_next(store):
    noise = random.Random(1)
    things = {name: {"note": noise.randbytes(200).hex()} for name in THINGS}
    for serial in range(1, 11):
        backend.write_state(store, DAEMON, "app", state(serial, things), None)
        write_packs(store)
    with store.database.read() as connection:
        room = connection.scalar(sa.select(sa.func.pg_table_size(LIVE.packs.name)))
    assert room < 5 * len(packs(store)[0])
