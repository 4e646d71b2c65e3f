"""From an alert to its finding in Chromium, with markup in every text, and the live feed."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.sqlite_only

MARKUP = "<img src=x onerror=alert(1)>"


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
    expect(page.locator("#report-status")).to_have_text("Copied.")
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
