import json

import pytest

from store.web.auth.sign_ins import MAX_ADDRESSES, WINDOW_SECONDS, SignIns


def status(daemon, token, client="192.0.2.1"):
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": client}
    return daemon.http.get("/v1/stacks", headers=headers).status_code


def test_a_token_is_made_listed_and_revoked(guarded):
    words = ("token", "create", "deploy", "--scope", "read,record", "--stack", "prod/*", "--expires", "90d")
    token = guarded.cli(*words).stdout.strip()
    assert status(guarded, token) == 200
    listed = guarded.cli("token", "list").stdout
    assert {"read,record", "prod/*", "active"} < set(next(it for it in listed.splitlines() if "deploy" in it).split())
    assert token not in listed
    guarded.cli("token", "revoke", "deploy")
    assert status(guarded, token) == 401
    assert "deploy" not in [it["name"] for it in json.loads(guarded.cli("token", "list", "--json").stdout)["tokens"]]


@pytest.mark.parametrize(
    "name", ["admin", "Admin", "admin ", "\u0430dmin", "driftlog", "oidc:repo:a/b", "local:root", "check for admin"]
)
def test_a_token_cannot_pass_for_another_kind_of_actor(guarded, name):
    assert guarded.http.post("/v1/tokens", json={"name": name, "scopes": ["read"]}).status_code == 400


def test_a_pattern_that_can_match_no_stack_is_refused(guarded):
    reply = guarded.http.post("/v1/tokens", json={"name": "administrator", "scopes": ["read"], "stacks": ["a/*, b/*"]})
    assert "can match no stack" in reply.text


def test_failed_sign_ins_are_limited_and_lock_out_no_valid_token(guarded, issuer):
    assert [status(guarded, f"guess-{it}", "192.0.2.7") for it in range(62)] == [401] * 60 + [429] * 2
    assert status(guarded, "guess", "192.0.2.99, 192.0.2.7") == 429
    assert status(guarded, "guess", "192.0.2.8") == 401
    for valid in (guarded.token, guarded.new_token("read"), issuer.token()):
        assert status(guarded, valid, "192.0.2.7") == 200


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", ["192.0.2.2"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.3, 192.0.2.2:4711", "10.0.0.2"], "192.0.2.2"),
        ("::ffff:10.0.0.1", ["[2001:db8::5]:80"], "2001:db8::/64"),
        ("10.0.0.1", ["192.0.2.2, unknown"], "10.0.0.1"),
        ("10.0.0.1", [], "10.0.0.1"),
    ],
)
def test_only_trusted_proxies_say_who_the_client_is(peer, forwarded, client):
    assert SignIns(1, ["10.0.0.0/8"]).client(peer, forwarded) == client


def test_failures_are_forgotten_with_time_and_past_the_bound_on_memory():
    now = 0
    sign_ins = SignIns(1, [], lambda: now)
    assert [sign_ins.fail("a"), sign_ins.fail("a")] == [False, True]
    now += WINDOW_SECONDS
    assert [sign_ins.fail("a"), sign_ins.fail("a")] == [False, True]
    for number in range(MAX_ADDRESSES):
        sign_ins.fail(str(number))
    assert not sign_ins.fail("a")
