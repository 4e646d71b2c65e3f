"""Leases and conditions, with the test in the watcher's place."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from store.settings import MAX_WATCHES
from tests.support.daemon import eventually
from tests.support.files import Stack, state
from tests.watch.support import NEVER_SOON, conditions, toml

PACE = {"replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0, "lease_seconds": 60}


def enrol(daemon, stacks, **pace):
    reply = daemon.http.put("/v1/watches", json={"watcher": str(id(daemon)), "pace": PACE | pace, "stacks": stacks})
    assert reply.status_code == 204, reply.text


def claim(daemon, stack, **options):
    return daemon.post("/v1/leases", json={"watcher": str(id(daemon)), "stacks": [stack], **options})["lease"]


def finish(daemon, lease, result):
    return daemon.post(f"/v1/leases/{lease['id']}", json={"result": result}, stack=lease["stack"])


def test_replicas_share_out_checks_and_raise_each_condition_once(start_daemon):
    config = toml(stale_lock_seconds=0.3, check_overdue_seconds=0.3, replan_overdue_seconds=0.3)
    first = start_daemon(config)
    second = start_daemon(config, beside=first)
    enrol(first, {"shared": {"interval": 3600}, "dead": {"interval": 3600}})
    with ThreadPoolExecutor(8) as pool:
        [lease] = filter(None, pool.map(lambda daemon: claim(daemon, "shared"), [first, second] * 4))
    finish(second, lease, "checked")
    assert claim(first, "shared") is None

    locked, piped, plain, destroyed = (Stack(first, name) for name in ("locked", "piped", "plain", "destroyed"))
    plain.run(state(1, {"a": {"size": 1}}))
    destroyed.apply(destroyed.plan({"a": {"size": 1}}, {}, mode="destroy"))
    piped.apply(piped.plan({}, {"a": {"size": 1}}))
    locked.lock("forgotten")
    raised = {"dead": "check.overdue", "locked": "lock.stale", "piped": "replan.overdue"}
    eventually(lambda: all(conditions(second, stack) == [name] for stack, name in raised.items()))
    first.kill()
    first.start()

    enrol(first, {"shared": {"interval": 3600}})
    locked.unlock("forgotten")
    piped.plan({"a": {"size": 1}}, {"a": {"size": 1}})
    eventually(lambda: not any(conditions(second, stack) for stack in raised))

    told = [
        (it["stack"], it["type"]) for it in first.events("*") if it["actor"] == "driftlog" and "reason" in it["data"]
    ]
    assert sorted(told) == sorted((stack, name + end) for stack, name in raised.items() for end in ("", ".cleared"))


def test_a_leases_token_is_for_one_stack_and_ends_with_it(daemon, stack):
    enrol(daemon, {stack: {"interval": 3600}})
    lease = claim(daemon, stack)
    check = daemon.client(lease["token"])

    assert check.get("/v1/runs", params={"stack": stack}).status_code == 200
    assert check.get("/v1/runs", params={"stack": "other"}).status_code == 403
    assert check.post(f"/state/{stack}", content=state(1, {})).status_code == 403
    finish(daemon, lease, "checked")
    assert check.get("/v1/runs", params={"stack": stack}).status_code == 401


@pytest.mark.sqlite_only
def test_a_lease_gives_no_more_than_its_claimant_has(daemon, stack):
    enrol(daemon, {stack: {"interval": 3600}})
    wanted = {"watcher": "w", "stacks": [stack]}
    for token in (daemon.new_token("read"), daemon.new_token("record", stacks=["other"])):
        assert daemon.client(token).post("/v1/leases", json=wanted).status_code == 403

    lease = daemon.client(daemon.new_token("record")).post("/v1/leases", json=wanted).json()["lease"]

    assert daemon.client(lease["token"]).get(f"/state/{stack}").status_code == 403


def test_a_dead_watchers_check_goes_to_another(daemon, stack):
    enrol(daemon, {stack: {"interval": 3600}}, lease_seconds=1)
    lost = claim(daemon, stack)

    assert eventually(lambda: claim(daemon, stack))["id"] != lost["id"]
    assert daemon.http.put(f"/v1/leases/{lost['id']}", params={"stack": stack}).status_code == 404


def test_a_failure_is_tried_again_before_it_is_told(daemon, wire, stack):
    enrol(daemon, {stack: {"interval": 3600}})
    assert finish(daemon, claim(daemon, stack), "init") == {"again": True}
    assert wire.types() == []
    finish(daemon, claim(daemon, stack), "init")
    assert claim(daemon, stack) is None
    finish(daemon, claim(daemon, stack, now=True), "plan")
    assert wire.types() == ["check.failed"]

    daemon.cli("watch", "--forget", stack)

    assert wire.types() == ["check.failed", "check.failed.cleared"]


def test_a_replan_is_owed_once_and_only_if_the_pipeline_sent_none(daemon, wire, stack):
    enrol(daemon, {stack: {"cron": NEVER_SOON}})
    wire.deploy({"a": {"size": 1}})
    assert claim(daemon, stack) is None

    wire.run(state(5, {"a": {"size": 2}}))
    wire.lock("real-run")
    assert claim(daemon, stack, now=True) is None
    wire.unlock("real-run")
    enrol(daemon, {stack: {"cron": NEVER_SOON}}, replan_delay_seconds=3600)
    assert claim(daemon, stack) is None
    enrol(daemon, {stack: {"cron": NEVER_SOON}})
    finish(daemon, claim(daemon, stack), "checked")

    assert claim(daemon, stack) is None


def test_only_a_comparable_check_clears_a_watched_stacks_incomparable(daemon, wire, stack):
    things, edited = {"a": {"size": 1}}, {"a": {"size": 2}}
    enrol(daemon, {stack: {"cron": NEVER_SOON}})
    wire.deploy(things)

    def check(after, config):
        lease = claim(daemon, stack, now=True)
        wire.plan(things, after, config=config, check=True)
        finish(daemon, lease, "checked")

    check(edited, "2")
    wire.plan(things, things)
    check(edited, "2")
    assert wire.types("check.*") == ["check.incomparable"]
    check(things, "1")
    assert wire.types("check.*") == ["check.incomparable", "check.incomparable.cleared"]


@pytest.mark.sqlite_only
def test_a_first_check_with_findings_is_not_also_called_incomparable(daemon, wire, stack):
    things, moved = {"a": {"size": 1}}, {"a": {"size": 9}}
    enrol(daemon, {stack: {"cron": NEVER_SOON}})
    lease = claim(daemon, stack, now=True)
    assert wire.plan(moved, things, stored=things, check=True)["findings"]
    finish(daemon, lease, "checked")
    assert wire.types("check.*") == []

    lease = claim(daemon, stack, now=True)
    assert not wire.plan(things, things | {"b": {}}, check=True)["findings"]
    finish(daemon, lease, "checked")
    assert wire.types("check.*") == ["check.incomparable"]


@pytest.mark.sqlite_only
def test_a_watcher_may_have_as_many_stacks_as_its_file_allows(start_daemon):
    daemon, names = start_daemon(), [f"{number:04}".ljust(200, "x") for number in range(MAX_WATCHES)]
    enrol(daemon, {name: {"interval": 3600} for name in names})
    offer = daemon.post("/v1/leases", json={"watcher": str(id(daemon)), "stacks": names})
    assert (offer["lease"]["stack"] in names, offer["unknown"]) == (True, [])
