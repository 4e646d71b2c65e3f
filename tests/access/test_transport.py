"""TLS and path prefixes, with real Terraform."""

from types import SimpleNamespace

import pytest

from store.errors import SetupError, UnavailableError
from store.pipeline.uploads import client
from store.pipeline.uploads.trust import Trust, read_certificates
from store.settings import Settings, Tls
from store.web.prefix import with_prefix
from store.web.tls import load_tls
from tests.access.support import Proxy, write_certificates
from tests.support.daemon import Daemon, eventually
from tests.support.programs import require
from tests.support.terraform import Workspace
from tests.watch.support import NEVER_SOON, STEADY, toml


def seen_at(url, daemon, **env):
    return SimpleNamespace(url=url, token=daemon.token, get=daemon.get, env=daemon.env | {"DRIFTLOG_URL": url} | env)


@pytest.mark.parametrize("strips", [True, False])
def test_an_apply_through_a_proxy_with_a_prefix(guarded, tmp_path, stack, strips):
    with Proxy(guarded.port, "/tools/driftlog", strips=strips) as proxy:
        space = Workspace(tmp_path, require("terraform"), seen_at(f"{proxy.url}/tools/driftlog", guarded), stack)
        space.init(STEADY).apply()
    assert space.get("stacks")[0]["verdict"] == "converged"
    assert space.get("versions") and "lock.released" in space.event_types()


def test_a_wrong_prefix_is_not_an_empty_state(guarded):
    assert guarded.http.get("/elsewhere/state/app").status_code == 400
    assert guarded.http.get("/tools/driftlog/state/app").status_code == 404


def test_an_apply_and_the_daemons_own_check_over_tls_with_a_prefix(tmp_path, stack, monkeypatch):
    daemon = Daemon(tmp_path / "daemon", config="")
    write_certificates(daemon.folder)
    public, ca = f"https://localhost:{daemon.port}/driftlog", daemon.folder / "ca.pem"
    daemon.http.base_url = f"https://127.0.0.1:{daemon.port}"
    space = Workspace(tmp_path, require("terraform"), seen_at(public, daemon, DRIFTLOG_CA_FILE=str(ca)), stack)
    watch = toml({"stack": stack, "folder": space.folder, "tool": space.tool, "cron": NEVER_SOON})
    tls = 'tls = { cert = "cert.pem", key = "cert.key", ca = "ca.pem" }'
    (daemon.folder / "driftlog.toml").write_text(f'public_url = "{public}"\n{tls}\n{watch}')
    try:
        daemon.start()
        space.env["TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"] = ca.read_text()
        space.init(STEADY).run("apply", "-auto-approve")
        eventually(lambda: [it for it in daemon.events(stack, "plan.judged") if it["data"]["check"]], 60)
        del space.env["TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"]
        assert space.json("plan")["verdict"] == "converged"

        monkeypatch.setattr(client, "RETRY_WAITS", ())
        for url, trust in ((public, Trust()), (str(daemon.http.base_url), Trust(ca.read_text()))):
            with client.Client(url, daemon.token, trust) as wary, pytest.raises(UnavailableError, match="not trusted"):
                wary.get("/v1/stacks")
    finally:
        daemon.stop()


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("cert.pem", None, "needs both"),
        ("missing.pem", "cert.key", "cannot read the TLS certificate"),
        ("cert.pem", "missing.key", "cannot read the TLS key"),
        ("cert.key", "cert.pem", "holds no certificate"),
        ("cert.pem", "ca.key", "is not the key of"),
        ("cert.pem", "ca.pem", "a private one"),
        ("cert.pem", "locked.key", "passphrase"),
    ],
)
def test_wrong_tls_files_are_named(tmp_path, cert, key, cause):
    write_certificates(tmp_path)
    with pytest.raises(SetupError, match=cause):
        load_tls(Settings(tls=Tls(cert=cert, key=key), file=str(tmp_path / "driftlog.toml")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_ca_file_as_windows_saves_it(tmp_path, encoding):
    write_certificates(tmp_path)
    clean = (tmp_path / "ca.pem").read_text()
    (tmp_path / "saved.pem").write_text(f"Société\n{clean}", encoding, newline="\r\n")
    assert read_certificates(tmp_path / "saved.pem", "the CA file") == clean


@pytest.mark.parametrize("given", [{"public_url": "https://h/a/b/"}, {"public_url": "https://h", "path_prefix": "a/b"}])
def test_either_setting_gives_the_prefix(given):
    settings = with_prefix(Settings(**given), [])
    assert (settings.path_prefix, settings.public_url) == ("/a/b", "https://h/a/b")


@pytest.mark.parametrize("prefix", ["/state", "/a/..", "/{a}", "/a//b"])
def test_a_prefix_that_could_be_misread_is_refused(prefix):
    with pytest.raises(SetupError, match="prefix"):
        with_prefix(Settings(path_prefix=prefix), ["/state/{stack}"])


def test_a_prefix_cannot_begin_as_the_pages_do(tmp_path):
    daemon = Daemon(tmp_path, config='path_prefix = "/ui"').start(wait=False)
    try:
        eventually(lambda: "cannot begin with /ui" in daemon.log.read_text())
    finally:
        daemon.stop()
