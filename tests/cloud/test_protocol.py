"""What the tools never send on a good day."""

import base64

import pytest

from store.errors import ForbiddenError
from store.service.access import Principal
from store.service.states import announced_writes, workspaces
from store.web.cloud.routes import CLOUD_ROUTES
from tests.cloud.support import Cloud
from tests.support.files import state


@pytest.fixture
def cloud(daemon, stack):
    return Cloud(daemon, stack)


def refusal(reply):
    return reply.status_code, reply.json()["errors"][0]["detail"]


def test_a_stale_serial_another_lineage_and_a_wrong_md5_are_refused(cloud):
    first, second = state(2, {"a": {}}), state(3, {"b": {}})
    assert cloud.http.get(f"{cloud.path}/current-state-version").status_code == 404
    cloud.write(first)
    for body, words in ((state(1, {}), "serial 1"), (state(2, {}), "serial 2"), (state(3, {}, lineage="x"), "lineage")):
        status, detail = refusal(cloud.announce(body))
        assert (status, words in detail) == (409, True)
    assert "MD5" in refusal(cloud.put(cloud.url_for(second), state(3, {"c": {}})))[1]
    stale = state(1, {})
    assert "not the one that was announced" in refusal(cloud.put(cloud.url_for(stale, serial=9), stale))[1]
    assert cloud.read() == first
    assert "announced" in cloud.daemon.get("/v1/stacks", stack=cloud.stack)["stacks"][0]["refusal"]["reason"]
    cloud.write(stale, force=True)
    assert cloud.read() == cloud.daemon.http.get(f"/state/{cloud.stack}").content == stale


def test_an_upload_url_is_good_for_one_version_and_a_retry_of_it(cloud):
    first, second = state(1, {"a": {}}), state(2, {"b": {}})
    announced = cloud.announce(first, force=True).json()["data"]
    url = announced["attributes"]["hosted-state-upload-url"]

    def status():
        return cloud.http.get(f"/v1/tfe/state-versions/{announced['id']}").json()["data"]["attributes"]["status"]

    assert status() == "pending"
    assert cloud.put(url[:-4] + "AAAA", first).status_code == cloud.put(url.partition("?")[0], first).status_code == 403
    assert [cloud.put(url, first).status_code for _ in range(2)] == [200, 200]
    assert status() == "finalized"
    cloud.write(first)
    cloud.write(second)
    assert cloud.put(url, first).status_code == 409
    assert (cloud.read(), len(cloud.daemon.events(cloud.stack, "state.*"))) == (second, 2)


@pytest.mark.sqlite_only
def test_an_upload_url_expires(store, monkeypatch):
    workspaces.configure(store, Principal("ci"), "acme/app", {})
    monkeypatch.setattr(announced_writes, "PERMIT_SECONDS", -1)
    permit = announced_writes.announce(store, Principal("ci"), "acme/app", "0" * 32, 1, None, forced=False)
    with pytest.raises(ForbiddenError, match="expired"):
        announced_writes.opened(store, announced_writes.sealed(store, permit))


def test_a_lock_belongs_to_its_token_and_holds_against_both_backends(cloud, daemon, stack):
    other, body = Cloud(daemon, stack, daemon.new_token("state:write", "state:read")), state(1, {"a": {}})
    assert other.act("lock").status_code == 200
    assert [it.act("lock").status_code for it in (cloud, other)] == [409, 409]
    assert "is locked by User ci" in refusal(cloud.act("unlock"))[1]
    assert cloud.announce(body).status_code == cloud.http.delete(cloud.by_name).status_code == 409
    assert daemon.http.post(f"/state/{stack}", content=body).status_code == 423
    assert daemon.http.request("LOCK", f"/state/{stack}", json={"ID": "x"}).json()["Who"] == "ci"

    url = other.url_for(body)
    assert [cloud.act("force-unlock").status_code for _ in range(2)] == [200, 409]
    assert "no longer held" in refusal(other.put(url, body))[1]
    assert other.act("unlock").status_code == 200


def test_an_acknowledged_write_outlives_a_kill_and_a_replica_takes_the_upload(start_daemon):
    daemon = start_daemon()
    replica, cloud, body = start_daemon(beside=daemon), Cloud(daemon, "acme/app"), state(1, {"a": {}})
    url = cloud.url_for(body).replace(daemon.url, replica.url)
    assert cloud.put(url, body).status_code == 200
    replica.kill()
    assert cloud.read() == body


def test_an_older_release_sends_the_state_inline(cloud):
    body = state(1, {"a": {}})
    assert cloud.announce(body, state=base64.b64encode(body).decode()).status_code == 201
    assert cloud.read() == body


@pytest.mark.sqlite_only
def test_a_number_that_a_float_would_round_sends_the_tool_to_the_state(cloud):
    outputs = {"big": {"value": 2**53 + 1, "type": "number"}, "small": {"value": 0.1, "type": "number"}}
    cloud.write(
        state(1, {}, outputs=outputs | {"key": {"value": "hunter2-hunter2", "type": "string", "sensitive": True}})
    )
    listed = cloud.http.get(f"{cloud.path}/current-state-version-outputs")
    assert ["detailed-type" in it["attributes"] for it in listed.json()["data"]] == [False, True, True]
    assert "hunter2" not in listed.text


@pytest.mark.sqlite_only
def test_every_route_keeps_to_the_tokens_scopes_and_stacks(cloud, daemon, stack):
    cloud.write(state(1, {}, outputs={"a": {"value": 1, "type": "number"}}))
    ids = {
        "workspaces": cloud.path.rpartition("/")[2],
        "state-versions": cloud.http.get(f"{cloud.path}/current-state-version").json()["data"]["id"],
        "state-version-outputs": cloud.http.get(f"{cloud.path}/current-state-version-outputs").json()["data"][0]["id"],
    }
    organization, name = stack.split("/")
    stranger, reader = (
        daemon.client(daemon.new_token("admin", stacks=["other/*"])),
        daemon.client(daemon.new_token("read")),
    )
    for route in CLOUD_ROUTES:
        path = route.path.format(
            organization=organization, name=name, id=ids.get(route.path.split("/")[3 % len(route.path.split("/"))])
        )
        body = {"data": {"attributes": {"name": name}}}
        if route.scopes:
            assert daemon.client(None).request(route.method, path).status_code == 401, path
        if route.scopes and "read" not in route.scopes:
            assert reader.request(route.method, path, json=body).status_code == 403, path
            reply = stranger.request(route.method, path, json=body)
            assert reply.status_code == 403 or reply.json()["data"] == [], path


@pytest.mark.sqlite_only
def test_a_renamed_stack_or_a_bad_id_never_reads_as_an_empty_state(cloud, daemon, stack):
    cloud.write(state(1, {"a": {}}))
    daemon.cli("stack", "rename", stack, f"{stack}-new")
    for path in (cloud.by_name, f"{cloud.path}/current-state-version"):
        assert refusal(cloud.http.get(path))[0] == 410
    assert cloud.http.get("/v1/tfe/workspaces/ws-%ff/current-state-version").status_code == 400
