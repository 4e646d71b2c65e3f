import re

import pytest

from store.web.pages.routes import LOGIN_PATH, PAGES
from tests.pages.support import V1, drifted
from tests.support.files import Stack, send_case

PUBLIC = ("/", "/ui", "/ui/static/{name}", LOGIN_PATH, "/ui/sign-in", "/ui/sign-in/provider", "/ui/sign-in/callback")


def signed_in(daemon, token):
    browser = daemon.client(None)
    assert browser.post("/ui/sign-in", data={"token": token}).status_code == 303
    return browser


def form_token(page):
    return re.search(r'name="form_token" value="([^"]+)"', page.text)[1]


@pytest.mark.sqlite_only
def test_every_page_needs_a_token_with_read(daemon):
    anonymous, writer = daemon.client(None), daemon.client(daemon.new_token("record", "state:read"))
    for method, template, _ in PAGES:
        if template not in PUBLIC:
            path = re.sub(r"\{.*\}", "x", template)
            assert anonymous.request(method, path).headers["location"].startswith("/ui/sign-in"), path
            assert writer.request(method, path).status_code == 403, path


def test_pages_keep_to_the_tokens_stacks_and_scopes(daemon, stack):
    list(send_case(daemon, "aws-two-stacks", stack))
    ours, theirs = (daemon.findings(f"{stack}/{name}")[0]["id"] for name in "ab")
    reader = daemon.client(daemon.new_token("read", stacks=[f"{stack}/a"]))
    for path in ("", "problems", "events", "search?q=aws", f"findings/{ours}", f"stacks/{stack}/a"):
        page = reader.get(f"/ui/{path}")
        assert (page.status_code, f"{stack}/a" in page.text, f"{stack}/b" in page.text) == (200, True, False), path
        assert "script-src 'self';" in page.headers["content-security-policy"]
    for path in (f"findings/{theirs}", f"stacks/{stack}/b", "deliveries", f"diff?stack={stack}/b&before=1"):
        assert reader.get(f"/ui/{path}").status_code == 403, path
    assert reader.post(f"/ui/findings/{ours}", data={"reason": "x"}).status_code == 403


@pytest.mark.sqlite_only
def test_a_form_from_another_site_does_nothing(wire):
    path, browser = f"/ui/findings/{drifted(wire)}", signed_in(wire.daemon, wire.daemon.token)
    form = {"reason": "x", "form_token": form_token(browser.get(path))}
    refused = [
        browser.post(path, data={"reason": "x"}),
        browser.post(path, data=form, headers={"Sec-Fetch-Site": "same-site"}),
        browser.post(path, data=form, headers={"Origin": "http://elsewhere.example"}),
        browser.post(path, data=form, headers={"Origin": "null"}),
        browser.post("/ui/sign-in", data={"token": wire.daemon.token}, headers={"Sec-Fetch-Site": "cross-site"}),
    ]
    assert ([reply.status_code for reply in refused], wire.types("finding.*")) == ([403] * 5, [])
    assert browser.get("/v1/stacks").status_code == 401
    assert browser.post(path, data=form | {"action": "accept"}, headers={"Origin": wire.daemon.url}).status_code == 303
    assert wire.types("finding.*") == ["finding.accepted"]


@pytest.mark.sqlite_only
def test_a_session_ends_with_its_token_and_signing_in_leads_nowhere_else(daemon):
    made = daemon.post("/v1/tokens", json={"name": "viewer", "scopes": ["read"]})
    browser = daemon.client(None)
    reply = browser.post("/ui/sign-in", params={"next": "//elsewhere.example/ui/"}, data={"token": made["token"]})
    assert (reply.headers["location"], made["token"] in reply.headers["set-cookie"]) == ("/ui/", False)
    assert browser.get("/ui/").status_code == 200
    daemon.http.delete(f"/v1/tokens/{made['id']}")
    assert browser.get("/ui/").status_code == 303


@pytest.mark.sqlite_only
def test_links_keep_the_path_prefix(start_daemon):
    browser = start_daemon('path_prefix = "/tools/drift"').client(None)
    for path in ("/tools/drift/ui/search?q=a", "/ui/search?q=a"):
        assert (
            browser.get(path).headers["location"]
            == "/tools/drift/ui/sign-in?next=%2Ftools%2Fdrift%2Fui%2Fsearch%3Fq%3Da"
        )
    links = re.findall(r'(?:href|src|action)="([^"#]+)"', browser.get("/ui/sign-in").text)
    assert {link.startswith("/tools/drift/ui/") for link in links} == {True}


def test_one_bug_in_many_stacks_is_one_problem_and_the_worst_stack_is_first(daemon, stack):
    Stack(daemon, f"{stack}/a-fine").deploy(V1)
    for name in "bcd":
        drifted(Stack(daemon, f"{stack}/{name}"))
    page = daemon.http.get("/ui/", params={"name": stack}).text
    assert (page.count(">acme_thing.size<"), "3 stacks" in page) == (1, True)
    assert re.findall(rf">{stack}/([\w-]+)<", page) == ["b", "c", "d", "a-fine"]
