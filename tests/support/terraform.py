"""A folder in which tests run real Terraform or OpenTofu, and the real `driftlog` command."""

import json
import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.support.daemon import DRIFTLOG
from tests.support.forking import run_driftlog

LAB = 'terraform {\n  required_providers {\n    lab = { source = "example.com/lab/lab" }\n  }\n}\n'
# What a test inherits. The rest would let the machine's own CI, proxy or Terraform settings change the result.
INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
_LAB_PLUGIN = """#!/bin/bash
trap '' INT
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\\n' "$PWD" "$TF_LOG_SDK_PROTO_DATA_DIR" >&3
exec /bin/cat <&3
"""


class Workspace:
    """`root` holds the configuration in `folder`, and beside it the run's own home and temporary folders."""

    def __init__(self, root, tool, daemon, stack):
        self.tool, self.daemon, self.stack = str(tool), daemon, stack
        self.folder, self.home, self.temporary = root / "stack", root / "home", root / "tmp"
        for folder in (self.folder, self.home, self.temporary):
            folder.mkdir(parents=True)
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ} | daemon.env
        self.env |= {"HOME": str(self.home), "DRIFTLOG_TERRAFORM": self.tool, "CHECKPOINT_DISABLE": "1"}
        self._plugins = root / "plugins"

    def write(self, text, name="main.tf"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    def init(self, text=None, *, backend="http", lab=False):
        """Write `main.tf` and initialise, with the daemon as the backend unless `backend` is "local"."""
        if text is not None:
            self.write(text)
        if backend == "http":
            address = f"{self.daemon.url}/state/{self.stack}"
            settings = "".join(f'    {name} = "{address}"\n' for name in ("address", "lock_address", "unlock_address"))
            self.write(f'terraform {{\n  backend "http" {{\n{settings}  }}\n}}\n', "backend.tf")
        if lab:
            self.write(LAB, "providers.tf")
            install_lab_provider(self._plugins)
        self.run("init", "-input=false", *([f"-plugin-dir={self._plugins}"] if lab else []))
        return self

    def run(self, *arguments, expect=0):
        """Run the tool by itself."""
        env = self.env | {"TF_HTTP_USERNAME": "test", "TF_HTTP_PASSWORD": self.daemon.token}
        done = subprocess.run(
            [self.tool, *arguments], cwd=self.folder, env=env, input="", capture_output=True, text=True
        )
        return _ended(done, expect)

    def driftlog(self, command, *arguments, expect=0, stdin="", env=None, cwd=None):
        words = [command, "--stack", self.stack, *arguments]
        return _ended(run_driftlog(words, self.env | (env or {}), cwd=cwd or self.folder, input=stdin), expect)

    def json(self, command, *arguments, **options):
        return json.loads(self.driftlog(command, "--json", *arguments, **options).stdout)

    def apply(self, *tool_arguments, **options):
        return self.json("apply", "--auto-approve", "--", *tool_arguments, **options)

    def start(self, command, *arguments):
        """Start `driftlog` and return its process, with both outputs on `stdout`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        words = [*DRIFTLOG, command, "--stack", self.stack, *arguments]
        return subprocess.Popen(words, cwd=self.folder, env=self.env, text=True, **pipes)

    def get(self, name, **query):
        """This stack's part of one of the daemon's lists, such as "runs"."""
        return self.daemon.get(f"/v1/{name}", stack=self.stack, limit=1000, **query)[name]

    def event_types(self, pattern="*"):
        return [event["type"] for event in self.get("events", type=pattern)]

    def edit_remote(self, object_id, **attributes):
        """Change one of the lab provider's objects behind Terraform's back."""
        remote = json.loads((self.folder / "remote.json").read_text())
        remote[object_id].update(attributes)
        self.write(json.dumps(remote), "remote.json")


def install_lab_provider(plugins):
    """Put the lab provider where `init -plugin-dir=PLUGINS` finds it."""
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    program = plugins / f"example.com/lab/lab/0.1.0/{sys.platform}_{machine}/terraform-provider-lab_v0.1.0"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(_LAB_PLUGIN.format(port=_lab_port()))
    program.chmod(0o755)


@cache
def _lab_port():
    command, root = [sys.executable, "-m", "tests.support.lab_plugin"], Path(__file__).parents[2]
    forker = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return int(forker.stdout.readline())


def _ended(done, expect):
    assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
