"""`driftlog scan` on real repositories."""

import json
import re
import shutil
import signal
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

from tests.support.daemon import DRIFTLOG, Daemon, eventually
from tests.support.providers import PLUGINS
from tests.support.repository import ELSEWHERE, FILE, Repository, statuses

pytestmark = pytest.mark.sqlite_only
CALLING = 'module "file" {\n  source = "../../modules/file"\n  name = "NAME"\n}\n'
ARCHIVE = (
    'data "archive_file" "z" {\n type = "zip"\n source_file = "main.tf"\n output_path = "${path.module}/out/z.zip"\n}\n'
)


@pytest.fixture
def repository(tmp_path):
    """Its commands know of no daemon."""
    return Repository(tmp_path)


def http_backend(daemon, name):
    return f'terraform {{\n  backend "http" {{\n    address = "{daemon.url}/state/{name}"\n  }}\n}}\n'


def test_with_no_daemon_it_ranks_what_it_finds_changes_nothing_and_a_later_daemon_shows_it(repository, tmp_path):
    repository.write("modules/file/main.tf", 'variable "name" {}\n' + FILE.replace("NAME", "${var.name}"))
    repository.write("examples/basic/main.tf", CALLING)
    repository.deploy("envs/a", CALLING + ARCHIVE)
    repository.deploy("envs/my app", ELSEWHERE + CALLING, workspaces=("dev", "prod"))
    repository.deploy("edited")
    repository.deploy("broken")
    repository.write("edited/terraform.tfvars", 'text = "new"')
    repository.write("broken/extra.tf", 'output "x" { value = var.absent }')
    repository.write("fresh/main.tf", ELSEWHERE + FILE)
    shutil.rmtree(repository.top / "envs/a/out")
    (repository.top / "envs/a/.terraform.lock.hcl").unlink()
    for name in ("a-default", "my app-prod"):
        (repository.world / name).unlink()
    files = repository.files()

    found = repository.scan(expect=1)

    assert repository.files() == files
    assert statuses(found) == {
        "broken": "failed",
        "edited": "pending",
        "envs/a": "findings",
        "envs/my-app": "no-state",
        "envs/my-app/dev": "clean",
        "envs/my-app/prod": "findings",
        "fresh": "no-state",
    }
    [problem] = found["problems"]
    assert (problem["resource_type"], problem["stacks"]) == ("local_file", ["envs/a", "envs/my-app/prod"])
    assert [name for name, it in found["stacks"].items() if it["pending"]] == ["edited"]
    assert found["stacks"]["broken"]["errors"][0]["location"] == "extra.tf:1"
    assert len(list((tmp_path / "home/.cache").rglob("local/*/*"))) == 1
    for form in ([], ["--markdown"]):
        said = repository.driftlog("scan", *form, expect=1).stdout
        assert (
            "undeclared input variable" in said and "module.file.local_file.f" in said and "driftlog-scan" not in said
        )
    data = tmp_path / "home/.local/share/driftlog"
    daemon = Daemon(tmp_path / "daemon", key=(data / "encryption.key").read_text().strip())
    daemon.location = ["--data", str(data)]
    try:
        assert {it["stack"] for it in daemon.start().findings("*")} == {"envs/a", "envs/my-app/prod"}
    finally:
        daemon.stop()


def test_it_never_guesses_a_variable_file_or_a_backend_and_one_file_settles_both(repository):
    for name in ("dev", "prod"):
        repository.write(f"app/env/{name}.tfvars", f'text = "{name}"')
        repository.write(f"net/{name}.tfbackend", f'path = "STATES/net-{name}"')
        source = 'terraform {\n  backend "local" {}\n}\nresource "terraform_data" "a" {}'
        repository.deploy("net", source, init=[f"-backend-config={name}.tfbackend"])
    repository.deploy("app", workspaces=("dev", "prod"), apply=["-var-file=env/{workspace}.tfvars"])
    repository.write("s3/main.tf", 'terraform {\n  backend "s3" {}\n}')

    found = repository.scan(expect=1)["stacks"]

    assert 'var_files = ["env/{workspace}.tfvars"]' in found["app/prod"]["suggested_rule"]
    assert "dev.tfbackend, prod.tfbackend" in found["net"]["problem"] and "no bucket or key" in found["s3"]["problem"]
    rules = '[[stack]]\npath = "app"\nvar_files = ["env/{workspace}.tfvars"]\n[[stack]]\npath = "s3"\nskip = true\n'
    rules += "".join(
        f'[[stack]]\npath = "net"\nname = "net/{it}"\nbackend_config = ["{it}.tfbackend"]\n' for it in ("dev", "prod")
    )
    (repository.top / ".driftlog.toml").write_text(
        f'prefix = "acme"\n{rules}'.replace("\n", "\r\n"), encoding="utf-8-sig"
    )
    clean = [name for name, it in statuses(repository.scan(expect=0)).items() if it == "clean"]
    assert clean == ["acme/app/dev", "acme/app/prod", "acme/net/dev", "acme/net/prod"]
    repository.write(".driftlog.toml", '[[stack]]\npath = "app"\nvar_file = []')
    assert "Did you mean `stack.var_files`" in repository.driftlog("scan", expect=1).stderr


def test_a_plan_that_holds_its_folders_path_is_no_false_alarm(repository):
    repository.deploy("app", apply=[], text=FILE.replace("var.text\n", "abspath(path.module)\n"))
    assert statuses(repository.scan(expect=0)) == {"app": "clean"}


def test_two_states_never_share_a_name(repository):
    for folder in ("prod/app", "dev/app"):
        repository.deploy(folder, 'resource "terraform_data" "a" {}')
    repository.scan("prod", expect=0)
    assert "as another state" in repository.scan("dev", expect=1)["stacks"]["app"]["problem"]
    assert statuses(repository.scan("dev", "--prefix", "dev", expect=0)) == {"dev/app": "clean"}
    assert "There is no stack in" in repository.driftlog("scan", str(repository.world.parent / "home"), expect=1).stderr


def test_a_stack_in_the_daemon_goes_by_its_address_takes_no_lock_and_can_be_watched(daemon, stack, tmp_path):
    repository, password = Repository(tmp_path, daemon), {"TF_HTTP_USERNAME": "x", "TF_HTTP_PASSWORD": daemon.token}
    repository.deploy("hosted", http_backend(daemon, f"{stack}/by-address") + FILE, env=password)
    repository.deploy("spaces", workspaces=("prod",))
    repository.deploy("retired")
    repository.scan("--prefix", stack, expect=0)
    daemon.cli("stack", "archive", f"{stack}/retired")
    for name in ("hosted-default", "spaces-prod", "retired-default"):
        (repository.world / name).unlink()

    found = repository.scan("--prefix", stack, "--write-watch", "../watch.toml", expect=2)

    drifted = [f"{stack}/by-address", f"{stack}/spaces/prod"]
    assert statuses(found) == dict.fromkeys(drifted, "findings") | {
        f"{stack}/spaces": "no-state",
        f"{stack}/retired": "archived",
    }
    assert daemon.events(f"{stack}/*", "lock.*") == []
    said = repository.driftlog("watch", "--config", "../watch.toml", "--once", expect=2).stdout
    assert [line.split()[:2] for line in said.splitlines()[1:]] == [[name, "external-drift"] for name in drifted]
    assert "needs a new file" in repository.driftlog("scan", "--write-watch", "../watch.toml", expect=1).stderr


def test_terragrunt_units_are_stacks_and_their_modules_are_not(repository):
    backend = (
        'remote_state {\n backend = "local"\n config = { path = "STATES/${path_relative_to_include()}.tfstate" }\n}\n'
    )
    repository.write("live/terragrunt.hcl", backend)
    module = 'terraform {\n  backend "local" {}\n}\nvariable "name" {}\noutput "name" { value = var.name }\n'
    repository.write("modules/file/main.tf", module + FILE.replace("NAME", "${var.name}"))
    unit = 'include { path = find_in_parent_folders() }\nterraform { source = "../../modules//file" }\n'
    repository.write("live/base/terragrunt.hcl", unit + 'inputs = { name = "base" }')
    needing = 'dependency "base" { config_path = "../base" }\ninputs = { name = "on-${dependency.base.outputs.name}" }'
    repository.write("live/app/terragrunt.hcl", unit + needing)
    for name in ("base", "app"):
        repository.run(f"live/{name}", "apply", "-auto-approve", program="terragrunt", env={"TG_TF_PATH": "terraform"})
    repository.write("live/typo/terragrunt.hcl", unit + "inputs = { name = local.absent }")
    (repository.world / "on-base-default").unlink()
    files = repository.files()

    found = repository.scan(expect=1)

    assert statuses(found) == {"live/app": "findings", "live/base": "clean", "live/typo": "failed"}
    assert "local" in json.dumps(found["stacks"]["live/typo"]["errors"]) and repository.files() == files


def test_a_provider_that_must_be_unpacked_is_so_once_whatever_the_lock_files_say(repository, tmp_path):
    [unpacked] = PLUGINS.glob("*/*/local/*/*")
    name = f"terraform-provider-local_{unpacked.parent.name}_{unpacked.name}"
    archive = Path(shutil.make_archive(tmp_path / "zips/registry.terraform.io/hashicorp/local" / name, "zip", unpacked))
    for number in range(4):
        repository.deploy(f"app-{number}")
        lock_file = repository.top / f"app-{number}/.terraform.lock.hcl"
        # A lock file from another platform has only the checksum of the archive.
        lock_file.write_text(
            re.sub(r"h1:[^\"]+", f"zh:{sha256(archive.read_bytes()).hexdigest()}", lock_file.read_text())
        )
    lock_file.unlink()
    (tmp_path / "tfrc").write_text((tmp_path / "tfrc").read_text().replace(str(PLUGINS), str(tmp_path / "zips")))

    # The stack with no lock file goes first, so nothing yet ties the archive's checksum to the unpacked provider.
    repository.driftlog("scan", "app-3", expect=0)
    [program] = (tmp_path / "home/.cache").rglob("terraform-provider-local*")
    written = program.stat().st_mtime_ns
    for _ in range(2):
        assert set(statuses(repository.scan(expect=0)).values()) == {"clean"}
    assert program.stat().st_mtime_ns == written


def test_an_interrupted_scan_leaves_nothing_behind_and_calls_nothing_clean(repository, tmp_path):
    slow = 'data "external" "slow" { program = ["sh", "-c", "touch WORLD/started; exec sleep 100"] }'
    for name in "ab":
        repository.deploy(name)
        repository.write(f"{name}/slow.tf", slow)
    (tmp_path / "tmp").mkdir()
    env = repository.env | {"TMPDIR": str(tmp_path / "tmp")}
    words = [*DRIFTLOG, "scan", "--json", "--parallelism", "1"]
    with subprocess.Popen(
        words, cwd=repository.top, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as scan:
        eventually((repository.world / "started").exists, 90)
        scan.send_signal(signal.SIGINT)
        found = json.loads(scan.communicate(timeout=60)[0])
    assert (scan.returncode, [it["status"] for it in found["stacks"]]) == (1, ["failed", "failed"])
    assert list((tmp_path / "tmp").glob("driftlog*")) == []
