import asyncio
import re
import time
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import httpx
import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from store.errors import SetupError, ThrottledError, UnauthenticatedError, UnavailableError
from store.pipeline.uploads.client import Client
from store.settings import Oidc, OidcRule
from store.web.auth.issuer_keys import FRESH_SECONDS, REFETCH_SECONDS, STALE_SECONDS, IssuerKeys
from store.web.auth.oidc import Issuers
from tests.access.conftest import CONFIG
from tests.access.support import AUDIENCE, Issuer
from tests.support.files import state
from tests.support.programs import require
from tests.support.terraform import Workspace

GITHUB = "https://token.actions.githubusercontent.com"


def write(daemon, token, stack="acme/app/prod"):
    return daemon.http.post(f"/state/{stack}", content=state(1, {}), headers={"Authorization": f"Bearer {token}"})


def in_github(issuer):
    job = {
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{issuer.url}/job?api-version=2",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "runner",
    }
    return job | {"DRIFTLOG_TOKEN": "", "DRIFTLOG_OIDC_AUDIENCE": AUDIENCE}


def test_the_first_rule_that_fits_gives_the_scopes_and_stacks(guarded, issuer):
    assert write(guarded, issuer.token()).status_code == 200
    assert {event["actor"] for event in guarded.events("acme/app/prod")} == {"oidc:repo:acme/app:ref:main"}
    assert write(guarded, issuer.token(), "acme/other/prod").status_code == 403
    assert "needs the scope" in write(guarded, issuer.token(ref="refs/pull/1/merge")).text
    assert "no rule" in write(guarded, issuer.token(repository="else/app", repository_owner="else")).text


@pytest.mark.parametrize("repository", ["*", "acme/*", "acme/ap?", "", None, "acme/x/../app", ["acme/app", "b"], {}])
def test_a_claim_is_never_a_wildcard(guarded, issuer, repository):
    assert write(guarded, issuer.token(repository=repository)).status_code == 403


def test_tokens_that_are_not_valid_are_refused_with_the_cause(guarded, issuer):
    with Issuer() as stranger:
        refused = [
            ("expired", issuer.token(exp=time.time() - 120)),
            ("exp", issuer.token(exp=None)),
            ("sub", issuer.token(sub=None)),
            ("not yet valid", issuer.token(nbf=time.time() + 120)),
            ("audience", issuer.token(aud="elsewhere")),
            ("aud", issuer.token(aud=None)),
            ("signature", issuer.token(key=stranger.keys["first"])),
            ("signature", issuer.token(key=ec.generate_private_key(ec.SECP256R1()), algorithm="ES256")),
            ("RS256", issuer.token(key="s" * 32, algorithm="HS256")),
            ("RS256", issuer.token(key="", algorithm="none")),
            ("no [[oidc]] entry", stranger.token()),
            ("cannot be read", "eyJ.x.y"),
            ("limit", issuer.token(padding="x" * 13_000)),
        ]
        for cause, token in refused:
            reply = write(guarded, token)
            assert reply.status_code == 401 and cause in reply.json()["detail"], (cause, reply.text)
        assert not stranger.asked


def test_a_long_token_works_as_the_basic_password(guarded, issuer):
    token = issuer.token(padding="x" * 11_500)
    assert httpx.get(f"{guarded.url}/v1/stacks", auth=("ci", token)).status_code == 200


def test_an_exchanged_token_has_the_same_rights_for_hours_and_cannot_be_renewed(guarded, issuer):
    with Client.from_environment(guarded.env | {"DRIFTLOG_TOKEN": issuer.token(sub="exchanger")}) as client:
        token = client.token
    [made] = [it for it in guarded.get("/v1/tokens")["tokens"] if it["name"] == "oidc:exchanger"]
    assert (made["scopes"], made["stacks"]) == (["read", "record", "state:read", "state:write"], ["acme/app/*"])
    assert round((datetime.fromisoformat(made["expires"]) - datetime.now(UTC)).total_seconds() / 3600) == 4
    assert write(guarded, token).status_code == 200
    assert guarded.http.post("/v1/tokens/exchange", headers={"Authorization": f"Bearer {token}"}).status_code == 403


def test_a_github_job_needs_no_secret(guarded, issuer, tmp_path):
    space = Workspace(tmp_path, require("terraform"), guarded, "acme/app/job")
    space.init('resource "terraform_data" "it" {}\n').apply(env=in_github(issuer))
    assert {event["actor"] for event in space.get("events", type="lock.*,apply.*")} == {"oidc:repo:acme/app:ref:main"}
    printed = guarded.cli("token", "print", env=in_github(issuer)).stdout.strip()
    assert printed.startswith("dl_") and write(guarded, printed).status_code == 200


@pytest.mark.sqlite_only
def test_an_apply_that_outlasts_its_token_saves_unlocks_and_is_recorded(start_daemon, issuer, tmp_path):
    daemon = start_daemon(
        CONFIG.replace("[[oidc]]", "[[oidc]]\ntoken_seconds = 5").format(issuer=issuer.url, audience=AUDIENCE)
    )
    space = Workspace(tmp_path, require("terraform"), daemon, "acme/app/slow")
    space.init('resource "terraform_data" "it" {\n provisioner "local-exec" { command = "sleep 5" }\n}\n')
    holder, idle = (daemon.client(issuer.token()).post("/v1/tokens/exchange").json()["token"] for _ in range(2))
    assert daemon.client(holder).request("LOCK", "/state/acme/app/held", json={"ID": "1"}).is_success

    assert space.apply(env={"DRIFTLOG_TOKEN": issuer.token()})["verdict"] == "converged"
    assert (space.get("stacks")[0]["lock"], space.get("stacks")[0]["resources"]) == (None, 1)

    # An expired token keeps only what ends the run that holds its lock.
    assert write(daemon, idle, "acme/app/held").status_code == 401
    assert [write(daemon, holder).status_code, daemon.client(holder).get("/v1/stacks").status_code] == [403, 403]
    assert daemon.client(holder).request("UNLOCK", "/state/acme/app/held", json={"ID": "1"}).is_success
    assert write(daemon, holder, "acme/app/held").status_code == 401


def test_keys_are_cached_fetched_at_a_bounded_rate_and_outlast_an_outage():
    async def story(issuer):
        now = 0.0
        keys = IssuerKeys(issuer.url, lambda: now)
        assert all(await asyncio.gather(*(keys.find("first") for _ in range(20))))
        issuer.keys["second"] = rsa.generate_private_key(65537, 2048)
        now += 1
        with pytest.raises(ThrottledError):
            await keys.find("second")
        assert issuer.asked.count("/keys") == 1
        now += REFETCH_SECONDS
        assert await keys.find("second")
        del issuer.keys["first"]
        now += FRESH_SECONDS
        with pytest.raises(UnauthenticatedError):
            await keys.find("first")
        issuer.is_away = True
        now += FRESH_SECONDS
        assert await keys.find("second")
        with pytest.raises(UnavailableError):
            await keys.find("third")
        now += STALE_SECONDS
        with pytest.raises(UnavailableError):
            await keys.find("second")

    with Issuer() as issuer:
        asyncio.run(story(issuer))


@pytest.mark.parametrize(
    ("url", "change", "cause"),
    [
        ("https://id.example.com", {"claims": {}}, "narrow down"),
        ("https://id.example.com", {"claims": {"sub": "*"}}, "narrow down"),
        ("http://id.example.com", {}, "https"),
        (GITHUB, {"claims": {"ref": "refs/heads/main"}}, "name the owner"),
        (GITHUB, {"claims": {"sub": "repo:acme*"}}, "name the owner"),
        (GITHUB, {"claims": {"repository": "*/app"}}, "name the owner"),
        (GITHUB, {"scopes": ("write",)}, "not a scope"),
        (GITHUB, {"stacks": ("{repository",)}, "no stack"),
    ],
)
def test_a_rule_that_is_unsafe_or_mistaken_stops_the_start(url, change, cause):
    rule = OidcRule(**{"claims": {"repository": "acme/*"}, "scopes": ("read",), "stacks": ("*",)} | change)
    with pytest.raises(SetupError, match=cause):
        Issuers([Oidc(issuer=url, audience=AUDIENCE, rules=(rule,))])


@pytest.mark.parametrize(
    ("claims", "scope", "warned"),
    [
        ({"ref": "refs/heads/main"}, "state:write", True),
        ({"sub": "repo:acme/app:ref:refs/heads/main"}, "admin", True),
        ({"ref": "refs/heads/main", "event_name": "*_run"}, "state:write", True),
        ({"ref": "refs/heads/main", "event_name": "push"}, "state:write", False),
        ({"environment": "production"}, "state:write", False),
        ({"ref": "refs/heads/main"}, "state:read", False),
    ],
)
def test_a_rule_that_lets_a_strangers_job_write_is_warned_of(caplog, claims, scope, warned):
    rule = OidcRule(claims={"repository": "acme/*"} | claims, scopes=(scope,), stacks=("*",))
    Issuers([Oidc(issuer=GITHUB, audience=AUDIENCE, rules=(rule,))])
    assert ("rule 1" in caplog.text and "workflow_run" in caplog.text) is warned


def test_the_documented_rules_raise_no_warning(caplog):
    page = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
    [sample] = re.findall(r"```toml\n(\[\[oidc\]\].*?)```", page, re.DOTALL)
    [entry] = msgspec.convert(tomllib.loads(sample)["oidc"], list[Oidc])
    Issuers([entry])
    assert any("state:write" in rule.scopes for rule in entry.rules) and not caplog.records
