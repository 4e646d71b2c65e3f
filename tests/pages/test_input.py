"""Input as people type and paste it."""

import re

import pytest

from tests.pages.support import V1
from tests.support.daemon import eventually
from tests.support.files import Stack, state


def test_a_pasted_id_is_found(admin, app):
    wanted, label = f"vpc-{app.name[-12:]}", "A whole value, or part of an address"
    app.run(state(1, {"net": {"id": wanted}}))
    eventually(lambda: "acme_thing.net" in admin.open(f"search?q={wanted}"))
    for text in (f" {wanted} ", f'"{wanted}"', f'"{wanted}",', f"`{wanted}`", f"“{wanted}”"):
        assert "acme_thing.net" in admin.enter(label, text), text
    assert "acme_thing.net" in admin.enter("Type", "ACME_Thing")


def test_filters_ignore_case_and_take_lists_with_spaces(admin, site, stack):
    names = [f"{stack}/{it}" for it in ("Alpha", "beta", "gamma")]
    for name in names:
        Stack(site, name).deploy(V1)
    for path, label in (("", "Stack name"), ("events", "Stacks")):
        admin.open(path)
        admin.enter(label, f"{names[0].lower()}, {names[1].upper()}")
        assert set(re.findall(rf"{stack}/\w+", admin.reads("tbody"))) == set(names[:2]), path
    admin.enter("Types", "Plan.Judged, apply")
    assert set(admin.texts("tbody th")) == {"plan.judged", "apply.recorded"}


def test_a_typo_keeps_the_form_and_is_explained_beside_its_field(admin, app):
    app.run(state(1, V1))
    for path, label, typed, words in (
        ("events", "Types", "plan.judgd", "Did you mean plan.judged?"),
        ("digest", "Since", "7 dais", "names no moment"),
        (f"diff?stack={app.name}", "From", "7", "has had no serial 7"),
        (f"resource?stack={app.name}&address=acme_thing.a", "As of", "@99999999", "no position @99999999"),
        ("destinations", "URL", "hooks.example", "http"),
    ):
        admin.open(path)
        admin.enter(label, typed)
        kept, problem = admin.problem_beside(label)
        assert (kept, words in problem) == (typed, True), problem


def test_no_odd_query_is_a_server_error(site, stack):
    Stack(site, stack).deploy(V1)
    paths = ["", "problems", "problem", "digest", "search", "events", "deliveries", "resource", "diff"]
    paths += [f"stacks/{stack}?tab={tab}" for tab in ("timeline", "findings", "resources", "versions", "outputs")]
    fields = "status after start at before since name type show min_severity address cause back q".split()  # noqa: SIM905
    for text in (",", "-1", "9" * 30, "\x00", "[", "0001-01-01"):
        for path, _, query in (it.partition("?") for it in paths):
            given = dict.fromkeys(fields, text) | {"stack": stack, "tab": query.removeprefix("tab=")}
            for sent in (given, given | {"at": "", "name": ""}):
                assert site.http.get(f"/ui/{path}", params=sent).status_code < 500, (path, text)


@pytest.mark.sqlite_only
def test_lists_go_forward_to_the_last_page_and_back(admin, app):
    app.run(*(state(serial, {f"n{it}": {} for it in range(1 + 249 * (serial == 205))}) for serial in range(1, 206)))
    for tab, selector, count in (("resources", "summary .strong", 250), ("versions", "tbody th", 205)):
        admin.open(f"stacks/{app.name}?tab={tab}")
        pages = [admin.texts(selector)]
        while "Next →" in admin.reads("nav.pages"):
            admin.follow("Next →")
            pages.append(admin.texts(selector))
        assert len({it for page in pages for it in page}) == count
        for page in reversed(pages[:-1]):
            admin.follow("← Previous")
            assert admin.texts(selector) == page
