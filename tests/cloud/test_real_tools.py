"""Terraform and OpenTofu themselves, through a `cloud` block and the `remote` backend."""

import json
import re
from urllib.parse import urlsplit

import pytest

from tests.cloud.support import CloudFolder, start_over_tls
from tests.pipeline.configurations import STABLE, data
from tests.support.daemon import eventually
from tests.support.programs import require
from tests.support.terraform import LAB, install_lab_provider
from tests.watch.support import NEVER_SOON, toml

NAMED = data("a", "terraform.workspace")
GROUP = 'resource "lab_resource_group" "main" {\n name = terraform.workspace\n location = "westeurope"\n}\n'
OUTPUTS = """
output "plain" { value = { list = [1, 0.1], set = toset(["a"]), none = null } }
output "secret" {
  value     = "hunter2-hunter2"
  sensitive = true
}
"""


@pytest.fixture
def folder(tmp_path, tool, host, organization):
    return CloudFolder(tmp_path, tool, host, organization)


def stacks(folder):
    listed = folder.daemon.get("/v1/stacks", stack=f"{folder.organization}/*")["stacks"]
    return {it["name"].partition("/")[2]: it for it in listed}


def test_two_workspaces_from_a_migration_in_to_a_drift_alert(folder, tmp_path, receiver):
    host, organization, plugins = folder.daemon, folder.organization, f"-plugin-dir={tmp_path / 'plugins'}"
    install_lab_provider(tmp_path / "plugins")
    folder.write(LAB + GROUP)
    folder.run("init", plugins)
    states = {}
    for name in ("dev", "prod"):
        folder.run("workspace", "new", name)
        folder.run("apply", "-auto-approve")
        states[name] = json.loads(folder.run("state", "pull").stdout)["resources"]

    folder.use('tags = ["app"]').run("init", plugins, answer="2\n")
    assert folder.workspaces() == ["dev", "prod"]
    assert {name: host.get(f"/state/{organization}/{name}")["resources"] for name in stacks(folder)} == states

    host.post("/v1/webhooks", json={"url": receiver.url, "stacks": [f"{organization}/*"]})
    folder.run("workspace", "select", "prod")
    applied = folder.json("apply", "--auto-approve")
    assert (applied["stack"], applied["verdict"]) == (f"{organization}/prod", "converged")
    runs = host.get("/v1/runs", stack=f"{organization}/prod")["runs"][:3]
    assert [(it["kind"], it["observed"], it["recorded"]) for it in runs] == [
        (kind, True, True) for kind in ("plan", "apply", "plan")
    ]

    remote = json.loads((folder.folder / "remote.json").read_text())
    folder.edit_remote(next(key for key, it in remote.items() if it["name"] == "prod"), location="northeurope")
    assert folder.json("check", expect=2)["verdict"] == "external-drift"
    assert folder.json("check", env={"TF_WORKSPACE": "dev"})["verdict"] == "converged"
    [alert] = receiver.wait(1)
    assert (alert.json["type"], alert.json["data"]["stack"]) == ("drift.detected", f"{organization}/prod")
    assert "permit" not in host.log.read_text()


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("kind", "workspaces", "prefix"),
    [("cloud", 'tags = ["a", "b"]\nproject = "web shop"', ""), ('backend "remote"', 'prefix = "app-"', "app-")],
)
def test_workspaces_are_made_listed_selected_and_deleted(folder, kind, workspaces, prefix):
    folder.daemon.post(f"/state/{folder.organization}/other", content=b'{"version": 4, "serial": 1, "lineage": "x"}')
    folder.write(NAMED)
    folder.use(workspaces, kind).run("init", answer="one\n", expect=0 if kind == "cloud" else 1)
    if kind != "cloud":
        folder.run("workspace", "new", "one")
        folder.run("init")
    folder.run("workspace", "new", "two")
    assert folder.workspaces() == ["one", "two"]
    assert folder.json("apply", "--auto-approve")["stack"] == f"{folder.organization}/{prefix}two"
    assert '"two"' in folder.daemon.http.get(f"/state/{folder.organization}/{prefix}two").text

    folder.run("workspace", "select", "one")
    folder.run("workspace", "delete", "two", expect=1)
    folder.run("workspace", "delete", "-force", "two")
    folder.run("workspace", "new", "three")
    folder.run("workspace", "delete", "one")
    assert (folder.workspaces(), set(stacks(folder))) == (["three"], {f"{prefix}three", "other"})


@pytest.mark.sqlite_only
def test_tags_with_values_choose_workspaces(tmp_path, host, organization):
    red, blue = (CloudFolder(tmp_path / it, require("terraform"), host, organization) for it in ("red", "blue"))
    for folder, name in ((red, "red"), (blue, "blue")):
        folder.use(f'tags = {{ team = "{name}" }}').run("init", answer=f"{name}\n")
    assert (red.workspaces(), blue.workspaces()) == (["red"], ["blue"])


@pytest.mark.sqlite_only
def test_outputs_locks_state_commands_and_the_way_out(folder, tmp_path):
    host, stack = folder.daemon, f"{folder.organization}/one"
    folder.write(STABLE + data("b", '"two"') + OUTPUTS)
    folder.use('name = "one"').run("init")
    folder.run("apply", "-auto-approve")
    assert folder.json("plan")["stack"] == stack

    outputs = json.loads(folder.run("output", "-json", token=host.new_token("outputs")).stdout)
    assert outputs["plain"]["value"] == {"list": [1, 0.1], "set": ["a"], "none": None}
    assert outputs["secret"]["value"] == "hunter2-hunter2"
    reader = CloudFolder(tmp_path / "reader", folder.tool, host, folder.organization)
    config = f'hostname = "{host.hostname}", organization = "{folder.organization}", workspaces = {{ name = "one" }}'
    reader.write(
        f'data "terraform_remote_state" "a" {{\n backend = "remote"\n config = {{ {config} }}\n}}\n'
        'output "got" { value = data.terraform_remote_state.a.outputs.plain.list[1] }'
    )
    assert "got = 0.1" in reader.run("apply", "-auto-approve", token=host.new_token("state:read")).stdout

    assert host.http.request("LOCK", f"/state/{stack}", json={"ID": "by-http", "Who": "ann"}).is_success
    assert "locked by ann" in folder.driftlog("plan", expect=1).stderr
    folder.run("force-unlock", "-force", stack)

    old = folder.run("state", "pull").stdout
    folder.run("state", "rm", "terraform_data.b")
    pending = folder.json("check", expect=2)
    assert (pending["verdict"], pending["findings"]) == ("pending", [])
    inferred = host.get("/v1/runs", stack=stack, kind="apply")["runs"][0]
    assert (inferred["inferred"], inferred["changed"], inferred["who"]) == (True, True, "admin")
    folder.write(old, "old.json")
    assert "serial 2 is stored" in folder.run("state", "push", "-force", "old.json", expect=1).stderr
    # The tool keeps the lock after an upload that failed.
    folder.run("force-unlock", "-force", stack)
    folder.driftlog("state", "rollback", "1", "--yes")

    assert host.http.get(f"/state/{stack}").json()["resources"] == json.loads(old)["resources"]
    folder.write(folder.run("state", "pull").stdout, "out.json")
    (folder.folder / "backend.tf").unlink()
    for name in ("terraform.tfstate", "environment"):
        (folder.folder / ".terraform" / name).unlink()
    folder.run("init")
    folder.run("state", "push", "out.json")
    folder.run("plan", "-detailed-exitcode")


@pytest.mark.sqlite_only
def test_a_scan_and_a_watch_take_each_name_from_the_block(folder, tmp_path):
    host, organization = folder.daemon, folder.organization
    folder.write(NAMED)
    folder.use('tags = ["app"]').run("init", answer="dev\n")
    folder.run("apply", "-auto-approve")
    folder.run("workspace", "new", "prod")
    folder.run("apply", "-auto-approve")
    scanned = folder.json("scan")["stacks"]
    assert [(it["stack"], it["status"]) for it in scanned] == [
        (f"{organization}/{it}", "clean") for it in ("dev", "prod")
    ]

    entry = {"stack": f"{organization}/dev", "folder": folder.folder, "tool": folder.tool, "cron": NEVER_SOON}
    (tmp_path / "watch.toml").write_text(toml(entry))
    folder.driftlog("watch", "--config", str(tmp_path / "watch.toml"), "--once")
    assert [len(host.events(f"{organization}/{it}", "plan.judged")) for it in ("dev", "prod")] == [2, 1]


@pytest.mark.sqlite_only
def test_the_daemons_own_watch_and_another_hosts_block(tmp_path, host, organization):
    """To the second daemon the block names some other host, as it would HCP Terraform."""
    folder = CloudFolder(tmp_path, require("terraform"), host, organization)
    folder.write(STABLE)
    entry = {"stack": f"{organization}/one", "folder": folder.folder, "tool": folder.tool, "interval": 1}
    own = start_over_tls(tmp_path / "own", config=lambda _: toml(entry))
    try:
        folder.use('name = "one"').run("init")
        signed_in = {f"TF_TOKEN_{host.hostname}": host.token, "SSL_CERT_FILE": host.ca} | own.env
        names = [folder.json("plan", *given, env=signed_in)["stack"] for given in ([], ["--stack=one"], ["--stack=a"])]
        assert names == [f"{organization}/one", "one", "a/one"]

        hosted = CloudFolder(tmp_path / "hosted", folder.tool, own, organization)
        hosted.write(STABLE)
        hosted.use('name = "one"').run("init")
        hosted.run("apply", "-auto-approve")
        folder.write((hosted.folder / "backend.tf").read_text(), "backend.tf")
        eventually(lambda: own.get("/v1/stacks", stack=entry["stack"])["stacks"][0]["verdict"] == "converged", 90)
    finally:
        own.stop()


@pytest.mark.sqlite_only
def test_login_leads_to_a_page_whose_token_the_tool_and_driftlog_then_use(folder, tmp_path):
    host, home = folder.daemon, tmp_path / "person"
    (home / ".terraform.d").mkdir(parents=True)
    # This stands in for the browser, so that nothing is opened.
    (home / "xdg-open").write_text(f'#!/bin/sh\necho "$1" > {home}/opened\n')
    (home / "xdg-open").chmod(0o700)
    own = host.client(host.new_token("read", "record", "state:read", "state:write", name="dev"))
    page = own.post("/ui/login", data={"scopes": ["read", "record", "state:read", "state:write"]}).text
    token = re.search(r'id="secret">([^<]+)', page)[1]
    env = {"HOME": str(home), "PATH": f"{home}:{folder.env['PATH']}", "DRIFTLOG_TOKEN": ""}
    folder.log_in(token, env)
    opened = urlsplit((home / "opened").read_text().strip())
    assert own.get(f"https://{host.hostname}{opened.path}", follow_redirects=True).url.path == "/driftlog/ui/login"

    folder.write(NAMED)
    folder.use('name = "one"').run("init")
    folder.driftlog("apply", "--auto-approve", env=env)
    assert {it["actor"] for it in host.get("/v1/runs", stack=f"{folder.organization}/one")["runs"]} == {"dev"}
