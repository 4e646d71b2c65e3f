"""A repository of stacks whose resources are files in a folder beside it."""

import json
import os
import subprocess

from tests.support.forking import run_driftlog
from tests.support.programs import missing, require
from tests.support.providers import INSTALL, PLUGINS
from tests.support.terraform import INHERITED

FILE = """
variable "text" { default = "x" }
resource "local_file" "f" {
  filename = "WORLD/NAME-${terraform.workspace}"
  content  = var.text
}
"""
ELSEWHERE = 'terraform {\n  backend "local" {\n    path = "STATES/NAME"\n    workspace_dir = "STATES/NAME.d"\n  }\n}\n'


class Repository:
    def __init__(self, root, daemon=None):
        if not any(PLUGINS.glob("*/*/local")):
            missing(f"the local provider is not installed: run `{INSTALL}`")
        self.root, self.top, self.world = root, root / "repository", root / "world"
        self.top.mkdir()
        (root / "tfrc").write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{PLUGINS}" }}\n}}\n')
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ} | (daemon.env if daemon else {})
        self.env |= {"HOME": str(root / "home"), "TF_CLI_CONFIG_FILE": str(root / "tfrc"), "CHECKPOINT_DISABLE": "1"}
        self.env |= {"DRIFTLOG_TERRAFORM": require("terraform")}

    def write(self, name, text):
        path = self.top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = text.replace("WORLD", str(self.world)).replace("STATES", str(self.root / "states"))
        path.write_text(text.replace("NAME", path.parent.name))

    def run(self, folder, *words, program="terraform", env=None):
        done = subprocess.run(
            [require(program), *words],
            cwd=self.top / folder,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def deploy(self, folder, text=FILE, workspaces=("default",), init=(), apply=(), env=None):
        self.write(f"{folder}/main.tf", text)
        self.run(folder, "init", "-reconfigure", *init, env=env)
        for name in workspaces:
            if name != "default":
                self.run(folder, "workspace", "new", name)
            self.run(folder, "apply", "-auto-approve", *(it.format(workspace=name) for it in apply), env=env)

    def commit(self):
        self.write(".gitignore", ".terraform\n.terragrunt-cache\n")
        for words in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "A change"]):
            self.run(".", "-c", "user.name=test", "-c", "user.email=test@example.com", *words, program="git")

    def driftlog(self, *words, expect):
        done = run_driftlog(words, self.env, cwd=self.top)
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def scan(self, *words, expect):
        """Return the inventory, with its stacks by name."""
        found = json.loads(self.driftlog("scan", "--json", *words, expect=expect).stdout)
        return found | {"stacks": {it["stack"]: it for it in found["stacks"]}}

    def files(self):
        return {
            it: (it.stat().st_mtime_ns, it.is_file() and it.read_bytes())
            for it in self.top.rglob("*")
            if not it.is_symlink()
        }


def statuses(inventory):
    return {name: it["status"] for name, it in inventory["stacks"].items()}
