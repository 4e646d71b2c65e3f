import json

import pytest

from store.log.blobs import erase
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.states import backend
from store.service.states.history import HistoryQuery, resource_history
from store.service.stored.indexing import catch_up
from tests.support.files import Stack, plan, state
from tests.support.terraform import Workspace


def history(wire, name, **query):
    return wire.daemon.get("/v1/history", stack=wire.name, address=f"acme_thing.{name}", **query)


def story(wire, name):
    return [(it["address"].removeprefix("acme_thing."), it["action"]) for it in history(wire, name)["history"]]


def placed(serial, **ids):
    return state(serial, {name: {"id": remote} for name, remote in ids.items()})


def test_each_change_says_who_and_what_brought_it(wire):
    one, two = {"a": {"size": 1}, "b": {"size": 1}}, {"a": {"size": 2}, "b": {"size": 7}}
    wire.run(state(1, one))
    planned = wire.plan(one | {"b": two["b"]}, two, stored=one, commit="c0ffee")
    wire.run(state(2, two))
    applied = wire.apply(planned, commit="c0ffee")
    wire.run(state(3, two | {"a": {"size": 3}}), operation="OperationTypeRefresh")
    refreshed, updated, created = history(wire, "a")["history"]
    assert (refreshed["brought_by"], updated["brought_by"], created["action"]) == ("refresh", "apply", "created")
    assert (updated["who"], updated["commit"], updated["run"]) == ("runner@ci", "c0ffee", applied["id"])
    assert updated["changes"] == [{"path": "size", "before": 1, "after": 2}]
    assert {it["path"]: it["after"] for it in created["changes"]} == {"id": "a", "size": 1}
    assert history(wire, "b")["history"][0]["brought_by"] == "refresh", "the apply only stored what its refresh found"
    first = history(wire, "a", limit=2)
    rest = history(wire, "a", after=first["next"])
    assert (first["history"] + rest["history"], rest["next"]) == ([refreshed, updated, created], None)
    assert wire.get("resources", at=updated["position"], address="acme_thing.a")[0]["attributes"]["size"] == 2


def test_a_chain_of_moves_is_found_by_any_of_its_addresses(wire):
    wire.run(placed(1, a="x"), placed(2, b="x"))
    wire.run(placed(3, c="x"), operation="state-mv")
    assert (
        story(wire, "a") == story(wire, "b") == story(wire, "c") == [("c", "moved"), ("b", "moved"), ("a", "created")]
    )
    assert history(wire, "a")["history"][0]["brought_by"] == "state-mv"
    wire.run(placed(4, a="y", c="x"))
    assert story(wire, "a") == [("a", "created")]
    assert len(story(wire, "c")) == 3


def test_swaps_and_shifts_keep_each_resource_to_its_own_past(wire):
    wire.run(placed(1, a="x", b="y"), placed(2, a="y", b="x"), placed(3, b="y", c="x"))
    assert story(wire, "c") == [("c", "moved"), ("b", "moved"), ("a", "created")]
    assert story(wire, "b") == story(wire, "a") == [("b", "moved"), ("a", "moved"), ("b", "created")]
    wire.run(placed(4, c="y"))
    assert [it["changes"] for it in history(wire, "c")["history"][:3]] == [[], [], []]


def test_the_last_refresh_stands_beside_what_is_stored(wire):
    stored, seen = {"a": {"size": 1}, "b": {"size": 1}, "c": {}}, {"a": {"size": 5}, "c": {}}
    wire.run(state(1, stored))
    assert history(wire, "a")["refresh"] is None
    wire.plan(seen, stored, stored=stored, speculative=True)
    refresh = history(wire, "a")["refresh"]
    assert refresh["changes"] == [{"path": "size", "before": 1, "after": 5}]
    assert (refresh["speculative"], refresh["written_since"]) == (True, False)
    assert "size: 1 -> 5" in wire.daemon.cli("history", "acme_thing.a", "--stack", wire.name).stdout
    assert [history(wire, name)["refresh"]["saw"] for name in "abc"] == ["changed", "gone", "same"]
    wire.run(state(2, seen | {"d": {}}))
    refresh = history(wire, "a")["refresh"]
    assert (refresh["changes"], refresh["written_since"]) == ([], True)
    assert history(wire, "d")["refresh"]["saw"] == "unknown"
    wire.daemon.post("/v1/refreshes", plan({"a": {"size": 6}}, {"a": {"size": 6}}, stored=seen), stack=wire.name)
    assert history(wire, "a")["refresh"]["changes"] == [{"path": "size", "before": 5, "after": 6}]


def test_without_a_stack_it_takes_the_only_one_or_names_them(daemon, stack):
    name = f"n{stack[5:]}"
    query = {"address": f"acme_thing.{name}"}
    assert daemon.http.get("/v1/history", params=query).status_code == 404
    Stack(daemon, f"{stack}/one").run(state(1, {name: {}}))
    assert daemon.get("/v1/history", **query)["stack"] == f"{stack}/one"
    Stack(daemon, f"{stack}/two").run(state(1, {name: {}}))
    refusal = daemon.http.get("/v1/history", params=query)
    assert refusal.status_code == 409
    assert f"{stack}/one, {stack}/two" in refusal.text
    narrow = daemon.client(daemon.new_token("read", stacks=[f"{stack}/two"]))
    assert narrow.get("/v1/history", params=query).json()["stack"] == f"{stack}/two"


def test_a_secret_is_hidden_in_the_changes_from_before_it_was_marked(wire):
    wire.run(state(1, {"a": {"key": "first-secret"}}), state(2, {"a": {"key": "first-secret"}}, sensitive=["key"]))
    keyed = [{"tags": {"first-secret": size}, "rules": [{"first-secret": size}]} for size in (1, 2)]
    wire.run(*(state(3 + at, {"a": {"key": "first-secret"} | it}, sensitive=["key"]) for at, it in enumerate(keyed)))
    wire.run(state(5, {"a": {"key": "second-secret"} | keyed[1]}, sensitive=["key"]))
    reply = history(wire, "a")
    assert "-secret" not in json.dumps(reply)
    assert [it["path"] for it in reply["history"][0]["changes"]] == ["key"]


def test_an_encrypted_version_is_not_a_removal(wire):
    wire.run(placed(1, a="x"), b'{"serial": 2, "lineage": "lineage-1", "encrypted_data": "AAAA"}')
    assert story(wire, "a") == [("a", "unreadable"), ("a", "created")]


def test_erased_pieces_are_called_pruned_and_leave_no_terms(store):
    backend.write_state(store, DAEMON, "s", state(1, {"a": {"zone": "old"}}), None)
    catch_up(store)
    old = store.manifests.load(store.stack("s").state.manifest).objects["acme_thing.a", ""].blob
    backend.write_state(store, DAEMON, "s", state(2, {"a": {"zone": "new"}}), None)
    with store.database.write() as connection:
        erase(connection, {old})
    changes = resource_history(store, DAEMON, HistoryQuery(address="acme_thing.a")).history
    assert [(it.action, it.pruned, it.changes) for it in changes] == [
        ("updated", True, []),
        ("created", True, []),
    ]
    with store.database.read() as connection:
        terms = {row.term for row in connection.execute(LIVE.search_terms.select())}
    assert [store.terms.of("value", text) in terms for text in ("old", "new", "a")] == [False, True, True]


@pytest.mark.sqlite_only
def test_real_moves_and_deposed_objects(tmp_path, tool, daemon, stack):
    def thing(name, trigger, extra=""):
        lifecycle = "lifecycle {\n create_before_destroy = true\n}"
        return f'resource "terraform_data" "{name}" {{\n triggers_replace = {trigger}\n {lifecycle}\n{extra}\n}}\n'

    work = Workspace(tmp_path, tool, daemon, stack).init(thing("a", 1))
    work.run("apply", "-auto-approve")
    work.write(thing("b", 1) + "moved {\n from = terraform_data.a\n to = terraform_data.b\n}\n")
    work.run("apply", "-auto-approve")
    work.run("state", "mv", "terraform_data.b", "terraform_data.c")
    # A dependent that fails keeps the old object from being destroyed.
    failing = 'input = terraform_data.c.id\n provisioner "local-exec" {\n command = "false"\n}'
    work.write(thing("c", 2) + thing("z", 1, failing))
    work.run("apply", "-auto-approve", expect=1)
    assert "(deposed " in work.driftlog("resources").stdout
    work.write(thing("c", 2))
    work.run("apply", "-auto-approve")
    changes = work.json("history", "terraform_data.a")["history"]
    current = [(it["action"], it["brought_by"]) for it in changes if not it["deposed"]]
    assert current == [("replaced", "apply"), ("moved", "state-mv"), ("moved", "apply"), ("created", "apply")]
    assert [it["action"] for it in changes if it["deposed"]] == ["removed", "deposed"]
    text = work.driftlog("history", "terraform_data.c").stdout
    assert "moved from terraform_data.a to terraform_data.b" in text
    then = work.json("resources", "--at", str(changes[-1]["position"]))["resources"]
    assert [it["address"] for it in then] == ["terraform_data.a"]
