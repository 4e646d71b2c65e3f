"""No page says that all is well when it is not."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.pages.support import V1, drifted, silently_drifted
from tests.support.daemon import eventually
from tests.support.files import Stack, send_case, state


def test_problems_marks_what_is_muted_and_a_mistyped_filter_is_no_all_clear(admin, app):
    app.daemon.post("/v1/mutes", json={"finding": drifted(app), "reason": "known"})
    assert re.search(r"acme_thing.size .*muted", admin.open(f"problems?name={app.name}"))
    assert "No finding is open" not in admin.enter("Stack name", f"{app.name}x")
    assert admin.problem_beside("Stack name")[1] == f"No stack matches “{app.name}x”. Did you mean {app.name}?"


def test_an_open_knock_on_of_a_muted_root_is_a_problem(admin, site, stack):
    for step, name, _ in send_case(site, "aws-normalization", stack):
        if step["send"] == "plan" and (followers := [it for it in site.findings(name) if it["root"]]):
            break
    root = site.get(f"/v1/findings/{followers[0]['root']}")
    site.post("/v1/mutes", json={"stack": name, "address": root["address"], "reason": "known"})
    still_open = site.findings(name)
    shown = admin.open(f"problems?name={stack}")
    assert still_open
    assert ("No finding is open" in shown, f"{still_open[0]['resource_type']}." in shown) == (False, True)


def test_a_failed_apply_and_a_refused_write_come_before_all_that_is_green(admin, site, stack):
    fine, quiet, failed, refused = (
        Stack(site, f"{stack}/{it}") for it in ("a-fine", "b-open", "y-failed", "z-refused")
    )
    fine.deploy(V1)
    silently_drifted(quiet)
    failed.apply(failed.plan({}, V1), "failed")
    refused.run(state(5, V1))
    assert refused.write(state(2, V1)).status_code == 409
    admin.open(f"?name={stack}")
    rows = [it.removeprefix(f"{stack}/") for it in admin.texts("tbody tr:has(.name)")]
    assert (rows[0].startswith("y-failed ✕ apply-failed"), rows[-1].startswith("a-fine ✓ converged")) == (True, True)
    assert [it.split()[0] for it in rows if "A request was refused" in it] == ["z-refused"]
    assert [it.split()[0] for it in rows if "✓ converged" in it] == ["a-fine"]


def test_an_alert_that_is_being_retried_shows_under_failed_and_can_be_tried_now(admin, app, receiver):
    receiver.answer = lambda message: 503
    app.daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [app.name]})
    drifted(app)
    eventually(lambda: "1 alert is being retried" in admin.open("deliveries?status=failed"))
    assert "add a destination" not in admin.reads().lower()
    receiver.answer = lambda message: 204
    admin.follow("1 alert is being retried")
    admin.press("Try now")
    receiver.wait(1)
    eventually(lambda: "Send again" in admin.open("deliveries"))
    admin.press("Send again")
    assert len({message.headers["webhook-id"] for message in receiver.wait(2)}) == 1


def test_the_report_of_silent_drift_has_each_value_under_its_step(admin, app):
    admin.open(f"findings/{silently_drifted(app)}")
    steps = re.findall(r"\*\*\d\. (.*)\*\*\n```hcl\n(.*)", admin.page.locator("#report").text_content())
    assert steps == [("In the state", '"coded"'), ("Read back by the refresh", '"edited"')]


def test_a_resolved_finding_reads_as_over(admin, app):
    finding = drifted(app)
    app.plan(V1, V1)
    shown = admin.open(f"findings/{finding}")
    assert ("Resolved at" in shown, "Nothing is left to do" in shown) == (True, True)
    assert not re.search("It is now|Applying again will|Quiet it", shown)


def test_an_encrypted_state_does_not_read_as_empty(admin, app):
    sealed = {"serial": 1, "lineage": "l", "meta": {}, "encrypted_data": "AAAA", "encryption_version": "v0"}
    app.run(json.dumps(sealed).encode())
    for tab in ("resources", "outputs"):
        shown = admin.open(f"stacks/{app.name}?tab={tab}")
        assert ("It is not empty" in shown, re.search("0 resources|No resources|No outputs", shown)) == (True, None)


@pytest.mark.postgres_only
def test_next_skips_no_event_after_a_long_watch(admin, app):
    app.run()
    admin.open(f"events?stack={app.name}")
    for _ in range(260):
        app.run()
    every = [f"@{it['position']}" for it in reversed(app.daemon.events(app.name))]
    expect(admin.page.locator("[data-label=Position]").first).to_have_text(every[0])
    seen = admin.texts("[data-label=Position]")
    while "Next →" in admin.reads("nav.pages"):
        admin.follow("Next →")
        seen += admin.texts("[data-label=Position]")
    assert (len(every) > 500, seen) == (True, every)
