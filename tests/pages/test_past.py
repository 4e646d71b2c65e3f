"""Earlier moments, runs and the timeline, in Chromium."""

import re

from tests.pages.support import applied
from tests.support.files import send_case, state

OLD, NEW = {"db": {"port": 5432}}, {"db": {"port": 6432}}


def test_an_earlier_version_has_its_own_values_through_every_link(admin, app):
    applied(app, 1, {}, OLD)
    applied(app, 2, OLD, NEW)
    app.plan({"db": {"port": 1}}, NEW, stored=NEW, config="2")
    admin.open(f"stacks/{app.name}?tab=versions")
    then = admin.follow(re.compile(r"^serial 1 "))
    assert ("This is the past" in then, "port = 5432" in then, "6432" in then) == (True, True, False)
    for link in ("Timeline", "Findings", "Versions", "Outputs", "Resources", "Its history", app.name, "Events"):
        shown = admin.follow(link)
        assert "This is the past" in shown, link
        assert not re.search(r"6432|serial 2|external-drift", shown.replace(app.name, "")), link
    admin.open(f"stacks/{app.name}?tab=resources&at=1")
    now = admin.follow("Back to now")
    assert ("This is the past" in now, "port = 6432" in now) == (False, True)


def test_as_of_takes_what_the_pages_and_commands_print(admin, app):
    applied(app, 1, {}, OLD)
    [version] = app.get("versions")
    admin.open(f"stacks/{app.name}?tab=versions")
    name, time = admin.texts("tbody th")[0], admin.texts("tbody [data-label=When]")[0]
    admin.open(f"stacks/{app.name}?tab=resources")
    for text in (name, time, version["time"], f"@{version['position']}", " 1 ", "Serial 1"):
        assert f"The state was {name}." in admin.enter("As of", text), text
    assert "5432" not in admin.enter("As of", "last tuesday").replace(app.name, "")
    typed, problem = admin.problem_beside("As of")
    assert (typed, "Give a serial" in problem) == ("last tuesday", True)


def test_a_run_has_a_page(admin, app):
    applied(app, 1, {}, OLD)
    run = applied(app, 2, OLD, NEW, commit="c0ffee" * 6)
    admin.open(f"stacks/{app.name}")
    shown = admin.follow("Apply")
    assert admin.page.url.endswith(run)
    for words in ("Who admin", "c0ffee" * 6, "update acme_thing.db", "What the replan left ✓ converged"):
        assert words in shown
    assert admin.texts(".diff .old, .diff .new") == ["\N{MINUS SIGN} 5432", "+ 6432"]
    assert "From serial 1" in admin.follow("the diff of the state")


def test_a_failed_apply_says_what_failed_and_why(admin, site, stack):
    runs = [reply for step, _, reply in send_case(site, "failed-partial-apply", stack) if step["send"] == "apply"]
    shown = admin.open(f"runs/{runs[0]['id']}")
    assert "provisioner error" in admin.reads(".notice.bad")
    statuses = [it.split()[-1] for it in admin.texts("details.change > summary")[:3]]
    assert (sorted(statuses), "apply-failed" in shown) == (["done", "failed", "skipped"], True)


def test_the_timeline_has_every_write_and_names_the_actor(admin, app):
    both = OLD | {"cache": {}}
    app.run(state(1, both))
    app.run(state(2, OLD), operation="state-rm")
    assert app.write(state(3, NEW)).status_code == 200
    app.daemon.post("/v1/rollbacks", stack=app.name, version="1")
    app.run(state(5, NEW), operation="OperationTypeRefresh")
    admin.open(f"stacks/{app.name}")
    names = ["Refresh", "Rollback", "Write without a lock", "State rm", "Apply"]
    assert admin.texts(".timeline .step b a") == names
    assert all(" · admin" in it for it in admin.texts(".timeline > li"))


def test_a_page_boundary_does_not_part_an_apply_from_its_replan(admin, app):
    applied(app, 1, {}, OLD)
    for number in range(99):
        app.plan(OLD, NEW, config=f"branch-{number}", speculative="true")
    first = admin.open(f"stacks/{app.name}")
    rest = admin.follow("Next →") if "Next →" in first else ""
    assert ((first + rest).count("Replan ✓ converged"), "none recorded" in first + rest) == (1, False)
