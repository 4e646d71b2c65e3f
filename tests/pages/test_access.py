"""Signing in through an identity provider, and managing tokens and destinations."""

import pytest

from tests.pages.support import Visitor, drifted
from tests.support.files import Stack

PAYMENTS = {"email": "dev@example.com", "groups": ["everyone", "payments"]}
SIGN_IN = "Sign in with your identity provider"


def test_a_group_gives_its_scopes_and_stacks(page, site, identity_provider, stack):
    visitor, ours = Visitor(page, site), Stack(site, f"payments/{stack}")
    finding, other = drifted(ours), drifted(Stack(site, stack))
    identity_provider.person = PAYMENTS
    visitor.open(f"findings/{finding}")
    assert "acme_thing.a.size" in visitor.follow(SIGN_IN)
    assert "Muted by oidc:dev@example.com: ours" in visitor.enter("Reason", "ours")
    for path in (f"findings/{other}", "tokens"):
        visitor.open(path, 403)

    identity_provider.person = PAYMENTS | {"groups": ["platform"]}
    page.get_by_role("button", name="Sign out").click()
    visitor.open("tokens")
    assert "Make a token" in visitor.follow(SIGN_IN)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("person", "words"),
    [
        (None, "answered access_denied"),
        (PAYMENTS | {"groups": ["everyone"]}, "none of the groups"),
        (PAYMENTS | {"groups": None}, "named no group"),
        (PAYMENTS | {"nonce": "of another"}, "another sign-in"),
        (PAYMENTS | {"aud": "another client"}, "Not signed in"),
        (PAYMENTS | {"exp": 1}, "expired"),
    ],
)
def test_a_wrong_answer_signs_nobody_in(page, site, identity_provider, person, words):
    visitor, identity_provider.person = Visitor(page, site), person
    visitor.open("")
    assert words in visitor.follow(SIGN_IN)
    assert visitor.open("").startswith("Sign in")


@pytest.mark.sqlite_only
def test_an_answer_counts_only_in_the_browser_that_asked(page, site, identity_provider):
    identity_provider.person = PAYMENTS
    other = site.client(None)
    answer = other.get(other.get("/ui/sign-in/provider").headers["location"]).headers["location"]
    assert page.goto(answer).status == 401
    assert other.get(answer).status_code == 303


def test_an_admin_makes_and_revokes_a_token_within_their_own_stacks(admin, site, stack):
    admin.sign_in(site.new_token("admin", stacks=[f"{stack}/*"])).open("tokens")
    admin.page.get_by_label("Name").fill(name := f"reader-{stack[-12:]}")
    admin.enter("Stacks", "prod/*")
    assert "prod/*" in admin.problem_beside("Stacks")[1]
    admin.enter("Stacks", f"{stack}/a, {stack}/b")
    made = site.client(admin.reads("#secret"))
    assert [made.get("/v1/findings", params={"stack": f"{stack}/{it}"}).status_code for it in "abc"] == [200, 200, 403]
    admin.page.locator("tr", has_text=name).get_by_text("Revoke…").click()
    assert "The token is revoked" in admin.press(f"Revoke {name}")
    assert made.get("/v1/stacks").status_code == 401


def test_an_admin_adds_tests_and_removes_a_destination(admin, site, receiver):
    admin.open("destinations")
    admin.page.get_by_label("Name").fill("on-call")
    admin.enter("URL", receiver.url)
    first = admin.reads("#secret")
    admin.press("New secret")
    assert (first.startswith("whsec_"), admin.reads("#secret") != first) == (True, True)
    admin.press("Send a test")
    assert len(receiver.wait(1)[0].headers["webhook-signature"].split()) == 2
    admin.open("destinations")
    admin.page.get_by_text("Remove…").click()
    admin.press("Remove on-call")
    assert site.get("/v1/webhooks")["webhooks"] == []


def test_a_token_for_login_can_do_no_more_than_its_maker_and_ends_with_them(admin, site, stack):
    own = site.post("/v1/tokens", json={"name": "dev", "scopes": ["read", "state:read"], "stacks": [stack]})
    admin.sign_in(own["token"]).page.goto(f"{site.url}/app/settings/tokens?source=terraform-login")
    admin.press("Make the token")
    made = site.client(admin.reads("#secret"))
    replies = made.get(f"/state/{stack}"), made.get("/state/other"), made.post(f"/state/{stack}", content=b"{}")
    assert [it.status_code for it in replies] == [404, 403, 403]
    site.http.delete(f"/v1/tokens/{own['id']}")
    assert made.get("/v1/stacks").status_code == 401
