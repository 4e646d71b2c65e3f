"""A repository of many stacks, applied with real providers, and then changed behind Terraform's back."""

import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MODULE = """
variable "name" {}
variable "world" {}
variable "port" { default = 8080 }
resource "random_password" "database" { length = 24 }
resource "tls_private_key" "deploy" { algorithm = "ED25519" }
resource "local_file" "settings" {
  for_each = toset(["web", "worker", "cron"])
  filename = "${var.world}/${var.name}-${each.key}.conf"
  content  = "port = ${var.port}"
}
output "public_key" { value = tls_private_key.deploy.public_key_openssh }
"""
ROOT = """
terraform {{
  backend "local" {{
    path          = "{states}/default.tfstate"
    workspace_dir = "{states}"
  }}
}}
module "service" {{
  source = "../../../modules/service"
  name   = "{name}-${{terraform.workspace}}"
  world  = "{world}"
}}
resource "time_static" "created" {{}}
"""
WORKSPACES = ("staging", "prod")
DRIFTED_SHARE = 0.1


@dataclass(frozen=True)
class Stack:
    folder: Path
    workspace: str
    name: str


def build(home: Path, count: int, tool: str, env: dict[str, str]) -> tuple[list[Stack], set[tuple[str, str]]]:
    """Return the stacks, and the stack and address of each drift. Every fifth folder has two workspaces."""
    repository, world, stacks = home / "repository", home / "world", list[Stack]()
    (repository / "modules/service").mkdir(parents=True)
    (repository / "modules/service/main.tf").write_text(MODULE)
    number = 0
    while len(stacks) < count:
        path = f"teams/team-{number % 10}/app-{number}"
        (folder := repository / path).mkdir(parents=True)
        (folder / "main.tf").write_text(
            ROOT.format(states=home / "states" / folder.name, name=folder.name, world=world)
        )
        own = [Stack(folder, it, f"{path}/{it}") for it in WORKSPACES] if number % 5 == 0 else []
        stacks += (own or [Stack(folder, "default", path)])[: count - len(stacks)]
        number += 1

    def apply(folder: Path) -> None:
        commands = [["init"]]
        for stack in (it for it in stacks if it.folder == folder):
            commands += [["workspace", "select", "-or-create", stack.workspace], ["apply", "-auto-approve"]]
        for words in commands:
            subprocess.run([tool, *words], cwd=folder, env=env, check=True, capture_output=True)
        shutil.rmtree(folder / ".terraform")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(apply, dict.fromkeys(it.folder for it in stacks)))
    chance, planted = random.Random(1), set()
    for stack in chance.sample(stacks, round(count * DRIFTED_SHARE)):
        key = chance.choice(["web", "worker", "cron"])
        file = world / f"{stack.folder.name}-{stack.workspace}-{key}.conf"
        file.write_text("port = 22") if chance.random() < 0.5 else file.unlink()
        planted.add((stack.name, f'module.service.local_file.settings["{key}"]'))
    return stacks, planted
