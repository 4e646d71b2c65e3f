"""Every page of the demo: no dead link, and usable on a phone, by keyboard and with a screen reader."""

import html
import re
from pathlib import Path
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest

from store.cli.demo import estate
from store.pipeline.uploads.client import Client
from tests.pages.support import Visitor
from tests.support.daemon import Daemon
from tests.support.programs import missing
from tests.support.receiver import Receiver

AXE = Path(__file__).parents[2] / ".tools/axe/package/axe.min.js"
PREFIX = "/tools/drift"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    daemon, receiver = Daemon(tmp_path_factory.mktemp("demo"), config=f'path_prefix = "{PREFIX}"').start(), Receiver()
    daemon.url += PREFIX
    daemon.post("/v1/webhooks", json={"url": receiver.url})
    daemon.new_token("record")
    with Client(daemon.url, daemon.token) as client:
        estate.load(client)
    yield daemon
    daemon.stop()
    receiver.close()


def main_pages(demo):
    fight = demo.findings("prod/logging")[0]["id"]
    apply = next(it for it in demo.get("/v1/runs", stack="prod/app")["runs"] if it["kind"] == "apply")
    first = demo.get("/v1/versions", stack="prod/app")["versions"][-1]["position"]
    paths = ["", "problems", "digest", "events", "search?q=subnet", "deliveries", "destinations", "tokens", "login"]
    paths += [f"stacks/prod/app?tab={tab}" for tab in ("timeline", "findings", "resources", "versions", "outputs")]
    paths += [f"findings/{fight}", f"runs/{apply['id']}", "resource?stack=prod/app&address=aws_instance.app"]
    return [*paths, f"diff?stack=prod/app&after=@{first}", f"stacks/prod/app?at=@{first}", "sign-in"]


def test_no_link_is_dead_and_nothing_is_only_in_a_tooltip(demo):
    """Each page is fetched as it is now, and each kind of page of each stack also in the past."""
    waiting, seen = [(f"{demo.url}/ui/", "the start")], set()
    while waiting:
        url, source = waiting.pop(0)
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        kind = path.rpartition("/")[0] if "/runs/" in path or "/findings/" in path else path
        key = (kind, *sorted(query), *query.get("stack", ()), *query.get("tab", ())) if "at" in query else url
        if key in seen:
            continue
        seen.add(key)
        reply = demo.http.get(url)
        assert (url.startswith(f"{demo.url}/ui/"), reply.status_code) == (True, 200), f"{url}, from {source}"
        assert not re.search(r'FAKE-SECRET|<\w[^>]* title="', reply.text), url
        links = {html.unescape(it) for it in re.findall(r' (?:href|src)="([^"#]+)"', reply.text)}
        waiting += [(urljoin(url, it), url) for it in sorted(links) if not it.startswith("https://")]
    assert len(seen) > 300


def test_the_main_pages_fit_a_phone_and_pass_axe_in_both_themes(page, demo):
    axe = AXE.read_text() if AXE.exists() else missing("axe-core is not installed: run `make .tools/axe`")
    visitor, faults = Visitor(page, demo).sign_in(demo.token), []
    for number, path in enumerate(main_pages(demo)):
        visitor.open(path)
        page.evaluate(axe)
        for width, theme in zip((1280, 360), ("light", "dark")[:: 1 if number % 2 else -1], strict=True):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(color_scheme=theme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
            faults += [(path, theme, it["id"], it["nodes"][0]["html"]) for it in found if it["impact"] != "minor"]
    assert faults == []


def test_from_the_fleet_to_muting_a_finding_by_keyboard_alone(page, demo):
    def tab_to(words):
        for _ in range(80):
            page.keyboard.press("Tab")
            focused = page.locator(":focus")
            assert focused.evaluate("it => getComputedStyle(it).outlineStyle") != "none"
            if words in focused.evaluate("it => it.innerText || it.name || ''"):
                return
        pytest.fail(f"Tab never reached {words}")

    def enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    visitor = Visitor(page, demo)
    visitor.open("")
    page.keyboard.type(demo.token)
    enter()
    tab_to("Skip to the content")
    page.keyboard.press("Enter")
    for words in ("prod/logging", demo.findings("prod/logging")[0]["address"]):
        tab_to(words)
        enter()
    tab_to("reason")
    page.keyboard.type("by keyboard")
    enter()
    assert "Muted by admin: by keyboard" in visitor.reads()
    tab_to("Lift it")
    enter()
    assert "Muted by" not in visitor.reads()
