"""Who changed a token, a destination or the key, who read a state, and that signing out ends a session."""

import json
import re

import httpx

from tests.support.files import Stack, state

AUDITED = "token.*,webhook.*,key.*"
IN_FILE = '[[webhooks]]\nname = "ops"\nurl = "{url}"\nstacks = ["{stacks}"]\n'


def told(daemon):
    return [(it["type"], it["actor"], it["data"].get("change")) for it in daemon.events("*", AUDITED)]


def test_changes_to_access_are_events_with_their_actor_and_no_secret(start_daemon, receiver):
    daemon = start_daemon()
    with daemon.client(daemon.new_token("admin", name="olive")) as http:
        token = http.post("/v1/tokens", json={"name": "ci", "scopes": ["read"], "stacks": ["app"]}).json()
        for _ in range(2):
            http.delete(f"/v1/tokens/{token['id']}").raise_for_status()
        hook = http.post("/v1/webhooks", json={"url": f"{receiver.url}/private-path"}).json()
        rotated = http.post(f"/v1/webhooks/{hook['id']}/rotate", json={}).json()
        http.post(f"/v1/webhooks/{hook['id']}/enable").raise_for_status()
        http.delete(f"/v1/webhooks/{hook['id']}").raise_for_status()
        assert http.delete(f"/v1/webhooks/{hook['id']}").status_code == 404
    new_key = "A" * 43 + "="
    daemon.cli("rotate-key", *daemon.location, env={"DRIFTLOG_KEY": f"{new_key},{daemon.key}"})
    *remote, (kind, actor, _) = told(daemon)
    assert remote == [
        ("token.created", "admin", None),
        ("token.created", "olive", None),
        ("token.revoked", "olive", None),
        ("webhook.created", "olive", None),
        ("webhook.changed", "olive", "secret"),
        ("webhook.changed", "olive", "enabled"),
        ("webhook.deleted", "olive", None),
    ]
    assert kind == "key.rotated" and actor.startswith("local:")
    text = json.dumps(daemon.events("*"))
    secrets = [token["token"], hook["secret"], rotated["secret"], "private-path", "127.0.0.1", new_key, daemon.key]
    assert token["id"] in text and [it for it in secrets if it in text] == []
    for reader in (daemon.new_token("read"), daemon.new_token("admin", stacks=["?*"])):
        with daemon.client(reader) as http:
            assert http.get("/v1/events").json()["events"] == []


def test_the_file_changes_a_destination_once_however_often_the_daemon_starts(start_daemon, receiver):
    daemon = start_daemon(config=IN_FILE.format(url=receiver.url, stacks="a"))
    for text in (*(IN_FILE.format(url=receiver.url, stacks=it) for it in "ab"), ""):
        daemon.stop()
        (daemon.folder / "driftlog.toml").write_text(text)
        daemon.start()
    assert [change for _, _, change in told(daemon)] == [None, "settings", "disabled"]


def test_reading_a_raw_state_is_in_the_request_log(daemon, stack):
    Stack(daemon, stack).run(state(1, {"a": {"size": 1}}))
    paths = [f"/state/{stack}", f"/outputs/{stack}", "/v1/versions/current/state"]
    with daemon.client(daemon.new_token("state:read", "read", name=f"reader of {stack}")) as http:
        for path in (*paths, "/v1/resources"):
            http.get(path, params={"stack": stack} if path.startswith("/v1") else None).raise_for_status()
    lines = [it for it in daemon.log.read_text().splitlines() if f"reader of {stack}" in it]
    assert len(lines) == len(paths)
    for path, line in zip(paths, lines, strict=True):
        assert path in line and re.search(f"stack\\W+{stack}", line)


def test_signing_out_ends_the_session_on_the_server(daemon):
    def signed_in():
        reply = httpx.post(f"{daemon.url}/ui/sign-in", data={"token": daemon.token}, trust_env=False)
        return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}

    leaving, staying = signed_in(), signed_in()
    with daemon.client(None) as http:
        [form_token] = re.findall(r'name="form_token" value="([^"]+)"', http.get("/ui/search", headers=leaving).text)
        assert http.post("/ui/sign-out", data={"form_token": form_token}, headers=leaving).status_code == 303
        assert "sign-in" in http.get("/ui/search", headers=leaving).headers["Location"]
        assert http.get("/ui/search", headers=staying).status_code == 200
