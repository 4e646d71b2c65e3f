"""The fix on a finding's page, and the fleet over time."""

import re

from tests.pages.support import MOVED, V1, drifted
from tests.watch.test_leases import PACE

PATCH = '--- a/main.tf\n+++ b/main.tf\n@@ -2 +2 @@\n-  location = "West Europe"\n+  location = "westeurope"\n'


def test_a_finding_has_its_certainty_severity_and_proved_patch(admin, app):
    wanted = {"a": {"location": "West Europe"}}
    app.apply(app.plan({}, wanted))
    judged = app.plan({"a": {"location": "westeurope"}}, wanted)
    [finding] = judged["findings"]
    proof = {"finding": finding["id"], "plan": judged["id"], "remedy": finding["remedies"][0]["id"]}
    app.daemon.post("/v1/fixes", json=proof | {"proved": True, "patch": PATCH}, stack=app.name)
    shown = admin.open(f"findings/{finding['id']}")
    assert ("Certainty: shown" in shown, f"Severity: {finding['severity']}" in shown) == (True, True)
    assert admin.texts(".patch .new")[-1] == '+ location = "westeurope"'
    admin.page.get_by_role("button", name="Copy", exact=True).click()
    command = admin.page.evaluate("navigator.clipboard.readText()")
    assert command == app.daemon.get(f"/v1/findings/{finding['id']}")["patch"]["command"]


def test_the_fleet_has_a_chart_and_a_strip_and_the_digest_is_a_page(admin, app):
    finding = drifted(app)
    severity = app.get("findings")[0]["severity"]
    admin.open(f"?name={app.name}")
    assert admin.page.locator(".chart rect").evaluate_all("all => all.map(it => it.classList[0])") == [severity]
    admin.page.get_by_text("The numbers.").click()
    assert admin.texts(f".chart [data-label={severity}]")[:2] == ["1", "0"]
    assert admin.page.get_by_role("img", name=re.compile("apply: succeeded, check: external-drift")).is_visible()

    admin.follow(app.name)
    assert "acme_thing.a" in admin.follow("external-drift")
    app.plan(V1, V1)
    app.plan(MOVED, V1, stored=V1)
    admin.open(f"digest?stack={app.name}")
    admin.follow("acme_thing.a.size")
    assert admin.page.url.endswith(finding)


def test_the_fleet_says_whether_main_is_deployed(admin, app):
    site = app.daemon
    app.deploy(V1, commit="a" * 40)
    assert "not known" in admin.open(f"?name={app.name}")
    roster = {"watcher": app.name[-12:], "pace": PACE, "stacks": {app.name: {"interval": 3600}}}
    site.http.put("/v1/watches", json=roster).raise_for_status()
    lease = site.post("/v1/leases", json={"watcher": roster["watcher"], "stacks": [app.name]})["lease"]
    for commits, words in ((2, "2 commits not deployed"), (0, "✓ deployed")):
        source = {"commit": "a" * 40, "commits": commits}
        site.http.put(f"/v1/leases/{lease['id']}/source", json=source, params={"stack": app.name}).raise_for_status()
        admin.page.reload()
        assert words in admin.reads("[data-label=Main]")
