"""The pages in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from store.cli.demo import estate
from store.pipeline.uploads.client import Client
from tests.support.programs import require

pytestmark = pytest.mark.sqlite_only

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A blocked resource, a script's error or a dialog fails the test."""
    context, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    page = context.new_page()
    page.on("console", lambda message: faults.extend([message.text] * ("Content Security Policy" in message.text)))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    assert faults == []


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_from_an_alerts_link_through_sign_in_to_muting_the_finding(page, wire, receiver):
    wire.daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [wire.name]})
    name, wanted, found = f'a["{MARKUP}"]', {"note": "plain"}, {"note": f"<script>alert(2)</script>{MARKUP}"}
    wire.deploy({name: wanted})
    wire.plan({name: found}, {name: wanted}, stored={name: wanted}, url="javascript:alert(3)")
    link = re.search(r'http://[^"]+/ui/findings/\w+', receiver.wait(1)[0].body.decode())[0]

    page.goto(link)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(page, wire.daemon.new_token("read", "record", stacks=[wire.name], name="on-call"))
    expect(page.get_by_role("heading", level=1)).to_have_text(f"acme_thing.{name}.note")
    expect(page.locator(".old mark").first).to_have_text(found["note"])
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("button", name="Copy the bug report").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert found["note"] in page.evaluate("navigator.clipboard.readText()")

    page.get_by_label("Reason").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text(f"Muted by on-call: {MARKUP}")
    assert [it["status"] for it in wire.get("findings", status="all")] == ["muted"]

    page.get_by_role("link", name=wire.name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(wire.name)
    assert page.locator('main img, a[href^="javascript"]').count() == 0
    page.get_by_role("button", name="Sign out").click()
    page.goto(link)
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_the_feed_is_live_and_the_theme_is_kept(page, wire):
    page.goto(f"{wire.daemon.url}/ui/events?stack={wire.name}")
    sign_in(page, wire.daemon.token)
    expect(page.get_by_role("heading", name="No events yet")).to_be_visible()
    wire.daemon.post(f"/lock/{wire.name}", json={"ID": "a", "Who": MARKUP})
    expect(page.locator("tbody tr")).to_contain_text([MARKUP])

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="theme").click()
    page.reload()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_every_kind_of_page_fits_a_phone(page, start_daemon):
    daemon = start_daemon()
    with Client(daemon.url, daemon.token) as client:
        estate.load(client)
    fight = daemon.findings("prod/logging")[0]["id"]
    paths = ["", "problems", "events", "search?q=subnet", "deliveries", f"findings/{fight}"]
    paths += [f"stacks/prod/app?tab={tab}" for tab in ("timeline", "findings", "resources", "versions", "outputs")]
    paths += ["resource?stack=prod/app&address=aws_instance.app"]
    paths += [f"diff?stack=prod/app&before=@{daemon.get('/v1/versions', stack='prod/app')['versions'][-1]['position']}"]
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_extra_http_headers({"Authorization": f"Bearer {daemon.token}"})
    for path in paths:
        assert page.goto(f"{daemon.url}/ui/{path}").status == 200, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert "FAKE-SECRET" not in page.content()
