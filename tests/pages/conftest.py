"""Headless Chromium, and a daemon for it: at the root on SQLite, and behind a path prefix on PostgreSQL."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages.identity import CLIENT, SECRET, IdentityProvider
from tests.pages.support import Visitor
from tests.support.daemon import Daemon
from tests.support.files import Stack
from tests.support.programs import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CONFIG = f"""
public_url = "{{url}}"
delivery = {{{{ first_retry_seconds = 600 }}}}

[sign_in]
issuer = "{{issuer}}"
client_id = "{CLIENT}"
client_secret_env = "CLIENT_SECRET"
groups = [
  {{{{ group = "platform", scopes = ["admin"], stacks = ["*"] }}}},
  {{{{ group = "payments", scopes = ["read", "record"], stacks = ["payments/*"] }}}},
]
"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium-headless-shell")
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


@pytest.fixture(scope="session")
def identity_provider():
    with IdentityProvider() as provider:
        yield provider


@pytest.fixture(scope="session")
def sites():
    daemons = {}
    yield daemons
    for daemon in daemons.values():
        daemon.stop()


@pytest.fixture
def site(engine, new_database, sites, identity_provider, tmp_path_factory):
    if engine not in sites:
        daemon = Daemon(tmp_path_factory.mktemp("site"), new_database(), config="", env={"CLIENT_SECRET": SECRET})
        daemon.url += "/tools/drift" * (engine == "postgres")
        daemon.http.base_url = daemon.env["DRIFTLOG_URL"] = daemon.url
        (daemon.folder / "driftlog.toml").write_text(CONFIG.format(url=daemon.url, issuer=identity_provider.url))
        sites[engine] = daemon.start()
    site = sites[engine]
    yield site
    for webhook in site.get("/v1/webhooks")["webhooks"]:
        site.http.delete(f"/v1/webhooks/{webhook['id']}")
    for mute in site.get("/v1/mutes")["mutes"]:
        site.http.delete(f"/v1/mutes/{mute['id']}")
    faults = site.log.read_text()
    site.log.write_text("")
    assert "Traceback" not in faults, faults


@pytest.fixture
def app(site, stack):
    return Stack(site, stack)


@pytest.fixture
def admin(page, site):
    return Visitor(page, site).sign_in(site.token)
