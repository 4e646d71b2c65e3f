"""A button does what it says, once."""

from tests.pages.support import drifted, silently_drifted
from tests.support.files import Stack


def test_every_mute_is_shown_with_its_reach_and_only_who_may_can_lift_it(admin, site, stack):
    ours, theirs = (Stack(site, f"{stack}/{it}") for it in "ab")
    moved = {"a": {f"size_{stack[-12:]}": 9}}, {"a": {f"size_{stack[-12:]}": 1}}
    finding, _ = drifted(ours, *moved), drifted(theirs, *moved)
    site.post("/v1/mutes", json={"finding": finding, "reason": "ours"})
    site.post("/v1/mutes", json={"stack": "*", "path": f"size_{stack[-12:]}", "reason": "everywhere"})
    admin.open(f"findings/{finding}")
    alone, wide = admin.texts("form.notice")
    assert ("this finding alone" in alone, "2 findings in 2 stacks" in wide) == (True, True)
    assert admin.texts("form.notice button") == ["Lift it", "Lift it for every stack"]

    admin.sign_in(site.new_token("read", "record", stacks=[ours.name])).open(f"findings/{finding}")
    assert admin.texts("form.notice button") == ["Lift it"]
    assert "needs a token with record for every stack" in admin.press("Lift it")
    assert [it["reason"] for it in site.get("/v1/mutes")["mutes"]] == ["everywhere"]


def test_a_double_click_acts_once_and_ends_on_the_page(admin, app):
    admin.open(f"findings/{drifted(app)}")
    admin.page.get_by_label("Reason").fill("twice")
    # A browser drops the first of two clicks only if it is quick enough, so both are sent here.
    twice = """button => Promise.all([0, 1].map(async () => (await fetch(location, {
        method: "POST", body: new URLSearchParams(new FormData(button.form, button))})).status))"""
    for name, types in (("Mute", ["finding.muted"]), ("Lift it", ["finding.muted", "finding.unmuted"])):
        assert admin.page.get_by_role("button", name=name).evaluate(twice) == [200, 200]
        assert app.types("finding.*") == types
        admin.page.reload()


def test_accepting_silent_drift_says_whether_it_is_for_good_and_then_who_and_why(admin, app):
    shown = admin.open(f"findings/{silently_drifted(app)}")
    assert "Accept with no end resolves it for good" in shown
    admin.page.get_by_label("Reason").fill("for a week")
    assert "Accepted by admin: for a week" in admin.press("Accept")
    assert [it["status"] for it in app.get("findings", status="all")] == ["muted"]
    admin.press("Lift it")
    admin.page.get_by_label("Reason").fill("incident 77")
    admin.page.locator("[name=length]").select_option("no end")
    assert "admin accepted the new value for good: incident 77" in admin.press("Accept")


def test_an_expired_session_keeps_the_form_and_the_place(admin, app):
    admin.open(f"findings/{drifted(app)}")
    place = admin.page.url
    admin.page.context.clear_cookies()
    assert "Sign in" in admin.enter("Reason", "a long reason")
    assert "Nothing was done" in admin.enter("Token", app.daemon.token)
    assert (admin.page.url, app.types("finding.*")) == (place, [])
    assert "Muted by admin: a long reason" in admin.press("Mute")
