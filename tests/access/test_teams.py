"""An admin token for some stacks manages tokens and destinations within them, and never beyond."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.files import Stack


@pytest.fixture
def team(daemon, stack):
    with daemon.client(daemon.new_token("admin", stacks=[f"{stack}/*"], name="team")) as http:
        yield http


def test_tokens_stay_within_the_teams_stacks(daemon, stack, team):
    others = daemon.post("/v1/tokens", json={"name": "wide", "scopes": ["read"], "stacks": [f"{stack}/a", "other"]})
    made = team.post("/v1/tokens", json={"name": "own", "scopes": ["record"]}).raise_for_status().json()
    listed = {it["name"]: it["stacks"] for it in team.get("/v1/tokens").json()["tokens"]}
    assert listed == {"team": [f"{stack}/*"], "own": [f"{stack}/*"]}
    for glob in ("*", stack, f"{stack}*", f"{stack}?a", f"*{stack}/*", "other"):
        reply = team.post("/v1/tokens", json={"name": "more", "scopes": ["read"], "stacks": [f"{stack}/a", glob]})
        assert reply.status_code == 403, glob
    assert [team.delete(f"/v1/tokens/{it['id']}").status_code for it in (others, made)] == [403, 204]


@pytest.mark.sqlite_only
def test_one_wildcard_does_not_stand_for_many(daemon, stack):
    with daemon.client(daemon.new_token("admin", stacks=[f"{stack}/?"])) as http:
        asked = [{"name": "x", "scopes": ["read"], "stacks": [f"{stack}/{it}"]} for it in "a?*"]
        assert [http.post("/v1/tokens", json=it).status_code for it in asked] == [201, 201, 403]


@pytest.mark.sqlite_only
def test_a_teams_token_makes_none_that_outlasts_it(daemon, stack):
    soon, later = ((datetime.now(UTC) + timedelta(days=days)).isoformat() for days in (1, 2))
    own = daemon.post("/v1/tokens", json={"name": "team", "scopes": ["admin"], "stacks": [stack], "expires": soon})
    with daemon.client(own["token"]) as http:
        assert http.post("/v1/tokens", json={"name": "x", "scopes": ["admin"], "expires": later}).status_code == 403
        http.post("/v1/tokens", json={"name": "x", "scopes": ["admin"]}).raise_for_status()
        assert len({it["expires"] for it in http.get("/v1/tokens").json()["tokens"]}) == 1


def test_a_teams_destination_hears_only_of_its_stacks(daemon, stack, team, receiver):
    wide = daemon.post("/v1/webhooks", json={"url": receiver.url, "types": ["key.rotated"]})["id"]
    assert team.post("/v1/webhooks", json={"url": receiver.url, "stacks": ["other/*"]}).status_code == 403
    env = {"DRIFTLOG_TOKEN": team.headers["Authorization"].split()[1]}
    daemon.cli("webhook", "add", receiver.url, "--name", "own", "--type", "drift.*", "--type", "token.*", env=env)
    assert [it["name"] for it in team.get("/v1/webhooks").json()["webhooks"]] == ["own"]
    assert "was delivered" in daemon.cli("webhook", "test", "own", env=env).stdout
    for action in ("test", "enable", "rotate"):
        assert team.post(f"/v1/webhooks/{wide}/{action}").status_code == 403
    assert team.delete(f"/v1/webhooks/{wide}").status_code == 403
    daemon.new_token("read")
    for name in (f"{stack}-not", f"{stack}/a"):
        Stack(daemon, name).plan({"a": {"size": 2}}, {"a": {"size": 1}}, stored={"a": {"size": 1}})
    assert [it.json["data"]["stack"] for it in receiver.wait(2)] == [None, f"{stack}/a"]
