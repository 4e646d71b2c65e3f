"""A read whose version is pruned under it says so, or moves on to the newer one. Only real loss is damage."""

import pytest

from store.errors import DamagedError, PrunedError
from store.log import tables
from store.service.access import DAEMON
from store.service.maintenance.prune import Policy, prune
from store.service.states import backend
from store.service.states.history import HistoryQuery, resource_history
from store.service.states.outputs import outputs_state
from store.service.states.resources import MomentQuery, ResourceQuery, list_outputs, list_resources
from store.service.states.rollback import Rollback, roll_back
from store.service.states.search import SearchQuery, search
from store.service.states.version_diff import DiffQuery, diff_versions
from store.service.stored.indexing import catch_up
from tests.support.files import state

pytestmark = pytest.mark.sqlite_only


def version(serial):
    return state(serial, {"a": {"size": serial}}, outputs={"size": {"value": serial, "type": "number"}})


def overtake_the_next_read(store, monkeypatch, *, serial):
    """Just before its blobs are fetched, a new version is written and all others are pruned."""
    catch_up(store)

    def overtaken(names):
        monkeypatch.undo()
        backend.write_state(store, DAEMON, "s", version(serial), None)
        prune(store, DAEMON, "s", Policy(keep=1))
        return store.blobs.get_all(names)

    monkeypatch.setattr(store.files, "get", lambda name: None)
    monkeypatch.setattr(store.blobs, "get_all", overtaken)


@pytest.mark.parametrize(
    "read",
    [
        lambda store: list_resources(store, DAEMON, ResourceQuery(at="1")),
        lambda store: list_outputs(store, DAEMON, MomentQuery(at="1")),
        lambda store: diff_versions(store, DAEMON, DiffQuery(stack="s", before="@1")),
        lambda store: roll_back(store, DAEMON, Rollback(stack="s", version="@1", dry_run=True)),
    ],
)
def test_a_read_of_an_old_version_is_told_that_it_was_pruned(store, monkeypatch, read):
    for serial in (1, 2):
        backend.write_state(store, DAEMON, "s", version(serial), None)
    overtake_the_next_read(store, monkeypatch, serial=3)
    with pytest.raises(PrunedError, match="version 1 of s was pruned"):
        read(store)


@pytest.mark.parametrize(
    "reads_the_newer",
    [
        lambda store: backend.read_state(store, "s") == version(2),
        lambda store: outputs_state(store, DAEMON, "s").serial == 2,
        lambda store: search(store, DAEMON, SearchQuery(type="acme_thing")).resources[0].attributes["size"] == 2,
        lambda store: resource_history(store, DAEMON, HistoryQuery(address="acme_thing.a")).stored["size"] == 2,
    ],
)
def test_a_read_of_the_current_state_moves_on(store, monkeypatch, reads_the_newer):
    backend.write_state(store, DAEMON, "s", version(1), None)
    overtake_the_next_read(store, monkeypatch, serial=2)
    assert reads_the_newer(store)


def test_a_blob_that_no_prune_erased_is_still_damage(store):
    backend.write_state(store, DAEMON, "s", version(1), None)
    with store.database.write() as connection:
        connection.execute(tables.blobs.delete())
    with pytest.raises(DamagedError, match="is missing"):
        list_resources(store, DAEMON, ResourceQuery())
