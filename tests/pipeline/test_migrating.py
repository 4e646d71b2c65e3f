"""The steps of "Moving a stack in and out" in docs/state.md."""

import json

import pytest

from tests.pipeline.configurations import FROM_VARIABLE, STABLE, data

pytestmark = pytest.mark.sqlite_only

MIGRATE = ("init", "-migrate-state", "-force-copy")


def use(workspace, backend, **settings):
    lines = "".join(f'    {name} = "{value}"\n' for name, value in settings.items())
    workspace.write(f'terraform {{\n  backend "{backend}" {{\n{lines}  }}\n}}\n', "backend.tf")


def use_driftlog(workspace, stack):
    addresses = dict.fromkeys(("address", "lock_address", "unlock_address"), f"{workspace.daemon.url}/state/{stack}")
    use(workspace, "http", **addresses)


def resources(workspace):
    return json.loads(workspace.run("state", "pull").stdout)["resources"]


@pytest.mark.parametrize("backend", ["local", "pg"])
def test_a_stack_moves_in_and_back_out_with_no_finding(workspace, backend, request):
    other = {}
    if backend == "pg":
        other["conn_str"] = f"{request.getfixturevalue('cluster').new_database()}?sslmode=disable"
    use(workspace, backend, **other)
    workspace.init(STABLE, backend="local").apply()
    before = resources(workspace)

    use_driftlog(workspace, workspace.stack)
    workspace.run(*MIGRATE)
    assert workspace.daemon.get(f"/state/{workspace.stack}")["resources"] == before
    assert workspace.json("check")["verdict"] == "converged"
    workspace.write(data("a", '"two"'))
    workspace.apply()
    before = resources(workspace)

    use(workspace, backend, **other)
    workspace.run(*MIGRATE)
    assert resources(workspace) == before
    assert "driftlog state delete" in workspace.driftlog("check", expect=None).stderr
    assert workspace.daemon.cli("state", "delete", "--stack", workspace.stack, check=False).returncode == 1
    workspace.daemon.cli("state", "delete", "--stack", workspace.stack, "--yes")
    workspace.write(data("a", '"three"'))
    assert workspace.apply()["verdict"] == "converged"
    assert workspace.event_types("drift.*") == []


def test_each_workspace_is_a_stack_and_moves_in_by_itself(terraform):
    terraform.init(FROM_VARIABLE, backend="local")
    assert terraform.apply("-var=size=1")["stack"] == terraform.stack
    terraform.run("workspace", "new", "prod")
    prod = f"{terraform.stack}/prod"
    assert terraform.apply("-var=size=2")["stack"] == prod
    assert terraform.json("check", "--stack", prod, "-var=size=2")["stack"] == prod
    assert terraform.json("check", "-var=size=1", env={"TF_WORKSPACE": "default"})["stack"] == terraform.stack

    terraform.write(terraform.run("state", "pull").stdout, "prod.tfstate")
    terraform.run("workspace", "select", "default")
    use_driftlog(terraform, prod)
    terraform.env["TF_DATA_DIR"] = ".terraform-prod"
    for old in ("terraform.tfstate", "terraform.tfstate.d"):
        (terraform.folder / old).rename(terraform.home / old)
    terraform.run("init")
    terraform.run("state", "push", "prod.tfstate")
    assert terraform.json("check", "--stack", prod, "-var=size=2")["verdict"] == "converged"
